{{- if not .Values.postgresql.existingUrlSecret }}
# Not headless: its address outlasts the pod, so no gateway waits for a DNS cache after a restart.
apiVersion: v1
kind: Service
metadata:
  {{- include "herdsight.metadata" (list . "postgresql") | nindent 2 }}
spec:
  selector:
    {{- include "herdsight.selector" (list . "postgresql") | nindent 4 }}
  ports: [{name: postgresql, port: 5432, targetPort: postgresql}]
{{- end }}
