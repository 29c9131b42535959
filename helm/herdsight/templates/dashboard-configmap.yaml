{{- if .Values.monitoring.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "herdsight.metadata" (list . "dashboard") | fromYaml | merge (dict "labels" (merge (dict "grafana_dashboard" "1") .Values.monitoring.labels)) | toJson }}
data:
  herdsight.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
