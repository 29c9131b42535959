{{- if not .Values.existingSettingsSecret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "herdsight.metadata" (list . "settings") | nindent 2 }}
data:
  settings.yaml: {{ toYaml .Values.settings | b64enc }}
{{- end }}
