{{- range $component := include "herdsight.deployments" . | splitList " " }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "herdsight.metadata" (list $ $component) | nindent 2 }}
  {{- if and (eq $component "gateway") $.Values.gateway.service.annotations }}
  annotations: {{ toJson $.Values.gateway.service.annotations }}
  {{- end }}
spec:
  selector:
    {{- include "herdsight.selector" (list $ $component) | nindent 4 }}
  {{- if eq $component "gateway" }}
  type: {{ $.Values.gateway.service.type }}
  {{- with $.Values.gateway.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  ports: [{name: grpc, port: {{ $.Values.gateway.service.port }}, targetPort: grpc}]
  {{- else }}
  clusterIP: None
  ports: [{name: grpc, port: {{ ternary 8001 50051 (eq $component "triton") }}, targetPort: grpc}]
  {{- end }}
{{- end }}
