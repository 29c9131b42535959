{{- range $component := list "gateway" "detection" "reid" "tracking" }}
{{- $gateway := eq $component "gateway" }}
{{- $infers := has $component (list "detection" "reid") }}
{{- $embedded := and $infers (not $.Values.triton.enabled) }}
---
{{ include "herdsight.deployment" (list $ $component) }}
      {{- if and $embedded $.Values.models.objectStorage.path }}
      initContainers:
        {{- include "herdsight.fetchModels" $ | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $component }}
          args:
            - serve
            - {{ $component }}
            - --listen=[::]:50051
            - --probes=[::]:50052
            - --metrics=0.0.0.0:9090
            - --tokens=/etc/herdsight/access/tokens.yaml
            {{- if $.Values.tls.enabled }}
            - --tls-cert=/etc/herdsight/tls/tls.crt
            - --tls-key=/etc/herdsight/tls/tls.key
            {{- else }}
            - --plaintext
            {{- end }}
            {{- if $gateway }}
            - --detection={{ include "herdsight.address" (list $ "detection") }}
            - --tracking={{ include "herdsight.address" (list $ "tracking") }}
            - --leases={{ include "herdsight.name" $ }}
            - --no-adapt
            {{- else if $embedded }}
            {{- include "herdsight.modelArguments" $ | nindent 12 }}
            {{- else if $infers }}
            - --triton=kubernetes:{{ include "herdsight.name" $ }}-triton
            {{- end }}
          {{- include "herdsight.image" $ | nindent 10 }}
            {{- if $gateway }}
            {{- include "herdsight.callerEnv" $ | nindent 12 }}
            {{- else if and $infers (not $embedded) }}
            {{- include "herdsight.innerEnv" (list $ "HERDSIGHT_TRITON_TOKEN" "triton-token") | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 900
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 10
            failureThreshold: 6
          {{- include "herdsight.linger" $ | nindent 10 }}
          resources: {{ toJson (get $.Values $component).resources }}
          {{- include "herdsight.container" $ | nindent 10 }}
            - {name: access, mountPath: /etc/herdsight/access, readOnly: true}
            {{- if $.Values.tls.enabled }}
            - {name: tls, mountPath: /etc/herdsight/tls, readOnly: true}
            {{- end }}
            {{- if $gateway }}
            {{- include "herdsight.callerMounts" $ | nindent 12 }}
            {{- else if $embedded }}
            {{- include "herdsight.modelsMount" $ | nindent 12 }}
            {{- end }}
      {{- include "herdsight.volumes" $ | nindent 6 }}
        - name: access
          projected:
            sources:
              - configMap:
                  name: {{ include "herdsight.name" $ }}-access
                  items: [{key: {{ ternary "gateway" "inner" $gateway }}.yaml, path: tokens.yaml}]
              - secret:
                  name: {{ include "herdsight.secret" (list $ "inner") | quote }}
                  items: [{key: {{ ternary "test" "inner" $gateway }}-token, path: own.token}]
              {{- if $gateway }}
              - secret:
                  name: {{ include "herdsight.secret" (list $ "tokens") | quote }}
              {{- end }}
        {{- if $.Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "herdsight.secret" (list $ (ternary "tls" "inner-tls" $gateway)) | quote }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        {{- end }}
        {{- if $gateway }}
        {{- include "herdsight.callerVolumes" $ | nindent 8 }}
        {{- else if $embedded }}
        {{- include "herdsight.modelsVolume" $ | nindent 8 }}
        {{- end }}
{{- end }}
