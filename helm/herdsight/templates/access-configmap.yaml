apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "herdsight.metadata" (list . "access") | nindent 2 }}
data:
  gateway.yaml: |
    tokens:
      helm test: {file: own.token, rights: [read], herds: [helm test]}
      {{- range $name, $token := include "herdsight.tokens" . | fromJson }}
      {{ quote $name }}: {{ toJson $token }}
      {{- end }}
  inner.yaml: |
    tokens:
      inner: {file: own.token, rights: [infer, manage], herds: ["*"], streams: 1000000, calls_per_second: 1000000}
