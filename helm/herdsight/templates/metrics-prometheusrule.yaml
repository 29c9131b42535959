{{- if .Values.monitoring.prometheusRule }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ include "herdsight.metadata" (list . "alerts") | fromYaml | merge (dict "labels" (deepCopy .Values.monitoring.labels)) | toJson }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `namespace="herdsight"` (printf "namespace=%q" .Release.Namespace) | replace "docs/runbooks.md" .Values.monitoring.runbookUrl | nindent 2 }}
{{- end }}
