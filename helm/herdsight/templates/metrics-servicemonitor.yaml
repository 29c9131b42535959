{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ include "herdsight.metadata" (list . "metrics") | fromYaml | merge (dict "labels" (deepCopy .Values.monitoring.labels)) | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "herdsight.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: herdsight-$1
{{- end }}
