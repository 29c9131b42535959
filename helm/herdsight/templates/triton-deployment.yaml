{{- if .Values.triton.enabled }}
{{- $resources := deepCopy .Values.triton.resources }}
{{- if .Values.triton.gpu }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
{{- end }}
{{- include "herdsight.deployment" (list . "triton") }}
      initContainers:
        {{- include "herdsight.fetchModels" . | nindent 8 }}
        {{- range $name := prepend (keys .Values.models.named | sortAlpha) "" }}
        - name: {{ if $name }}add-{{ $name }}{{ else }}write-repository{{ end }}
          args:
            - models
            {{- if $name }}
            - add
            - {{ quote $name }}
            - {{ print "/models/" (get $.Values.models.named $name) | quote }}
            {{- else }}
            {{- include "herdsight.modelArguments" $ | nindent 12 }}
            {{- end }}
            - --out=/repository
          {{- include "herdsight.image" $ | nindent 10 }}
          {{- include "herdsight.smallResources" $ | nindent 10 }}
          {{- include "herdsight.container" $ | nindent 10 }}
            {{- include "herdsight.modelsMount" $ | nindent 12 }}
            - {name: repository, mountPath: /repository}
        {{- end }}
      containers:
        - name: triton
          image: {{ quote .Values.triton.image }}
          command:
            - tritonserver
            - --model-repository=/repository
            - --model-control-mode=explicit
            - --load-model=*
            {{- if .Values.triton.gpu }}
            - --model-config-name=gpu
            {{- end }}
            - --strict-readiness=false
            - --allow-http=false
            - --exit-timeout-secs=10
            # Whoever can load a model can run code, so all but the health check needs a token.
            - --grpc-restricted-protocol=metadata,inference,shared-memory,model-config,model-repository,statistics,trace,logging:token=$(TOKEN)
          env:
            - {name: HOME, value: /tmp}
            {{- include "herdsight.innerEnv" (list . "TOKEN" "triton-token") | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          # TensorRT builds its engines before the port opens, which can take many minutes.
          startupProbe:
            grpc: {port: 8001}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 1800
          readinessProbe:
            grpc: {port: 8001}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            grpc: {port: 8001}
            timeoutSeconds: 10
            failureThreshold: 6
          {{- include "herdsight.linger" . | nindent 10 }}
          resources: {{ toJson $resources }}
          {{- include "herdsight.container" . | nindent 10 }}
            - {name: repository, mountPath: /repository, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      {{- include "herdsight.volumes" . | nindent 6 }}
        {{- include "herdsight.modelsVolume" . | nindent 8 }}
        - {name: repository, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
{{- end }}
