{{/* The model files lie in /models: a volume of yours, or a copy of the object storage. */}}
{{- define "herdsight.modelsVolume" -}}
- {{ merge (dict "name" "models") (.Values.models.volume | default (dict "emptyDir" dict)) | toJson }}
{{- end }}

{{- define "herdsight.modelsMount" -}}
- {name: models, mountPath: /models, readOnly: true}
{{- end }}

{{- define "herdsight.modelArguments" -}}
{{- range $kind, $file := pick .Values.models "detector" "embedder" }}
{{- if $file }}
- {{ printf "--%s=/models/%s" $kind $file | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "herdsight.fetchModels" -}}
{{- with .Values.models.objectStorage }}
{{- if .path -}}
- name: fetch-models
  image: {{ quote .image }}
  command: [rclone, copy, {{ quote .path }}, /models]
  env: [{name: HOME, value: /tmp}]
  {{- with .existingSecret }}
  envFrom: [{secretRef: {name: {{ quote . }}}}]
  {{- end }}
  {{- include "herdsight.smallResources" $ | nindent 2 }}
  {{- include "herdsight.container" $ | nindent 2 }}
    - {name: models, mountPath: /models}
{{- end }}
{{- end }}
{{- end }}
