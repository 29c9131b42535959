{{- if .Values.networkPolicy.enabled }}
{{- $callers := dict "gateway" list "detection" (list "gateway") "tracking" (list "gateway") "reid" (list "gateway" "adapt") "triton" (list "detection" "reid") "postgresql" (list "gateway" "adapt") "adapt" list }}
{{- range $component, $allowed := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "herdsight.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "herdsight.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- if ne $component "adapt" }}
  ingress:
    - ports: [{port: {{ ternary "postgresql" "grpc" (eq $component "postgresql") }}}]
      {{- if $allowed }}
      from:
        {{- range $allowed }}
        - podSelector:
            matchLabels:
              {{- include "herdsight.selector" (list $ .) | nindent 14 }}
        {{- end }}
      {{- else if $.Values.networkPolicy.clients }}
      from:
        - podSelector:
            matchLabels:
              {{- include "herdsight.selector" (list $ "test") | nindent 14 }}
        {{- toYaml $.Values.networkPolicy.clients | nindent 8 }}
      {{- end }}
    {{- with $.Values.networkPolicy.monitoring }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
