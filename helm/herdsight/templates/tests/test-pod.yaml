{{- $pod := include "herdsight.pod" (list . "test") | fromYaml }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "herdsight.metadata" (list . "test") | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") .Values.podAnnotations | toJson }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      args:
        - check
        - --herd=helm test
        - --server={{ if not .Values.tls.enabled }}grpc://{{ end }}{{ include "herdsight.name" . }}-gateway:{{ .Values.gateway.service.port }}
        {{- if .Values.tls.enabled }}
        - --certificate=/etc/herdsight/tls/tls.crt
        {{- end }}
      {{- include "herdsight.image" . | nindent 6 }}
        {{- include "herdsight.innerEnv" (list . "HERDSIGHT_TOKEN" "test-token") | nindent 8 }}
      {{- include "herdsight.smallResources" . | nindent 6 }}
      {{- include "herdsight.container" . | nindent 6 }}
        {{- if .Values.tls.enabled }}
        - {name: tls, mountPath: /etc/herdsight/tls, readOnly: true}
        {{- end }}
  {{- include "herdsight.volumes" . | nindent 2 }}
    {{- if .Values.tls.enabled }}
    - name: tls
      secret:
        secretName: {{ include "herdsight.secret" (list . "tls") | quote }}
        items: [{key: tls.crt, path: tls.crt}]
    {{- end }}
