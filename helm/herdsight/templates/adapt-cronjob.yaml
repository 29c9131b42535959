apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "herdsight.metadata" (list . "adapt") | nindent 2 }}
spec:
  schedule: {{ quote .Values.adapt.schedule }}
  suspend: {{ .Values.adapt.suspend }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        {{- include "herdsight.pod" (list . "adapt") | nindent 8 }}
          restartPolicy: Never
          {{- if .Values.models.objectStorage.path }}
          initContainers:
            {{- include "herdsight.fetchModels" . | nindent 12 }}
          {{- end }}
          containers:
            - name: adapt
              args: [adapt-due]
              {{- include "herdsight.image" . | nindent 14 }}
                {{- include "herdsight.callerEnv" . | nindent 16 }}
                {{- with .Values.models.embedder }}
                - {name: HERDSIGHT_EMBEDDER, value: {{ print "/models/" . | quote }}}
                {{- end }}
              resources: {{ toJson .Values.adapt.resources }}
              {{- include "herdsight.container" . | nindent 14 }}
                {{- include "herdsight.callerMounts" . | nindent 16 }}
                {{- include "herdsight.modelsMount" . | nindent 16 }}
          {{- include "herdsight.volumes" . | nindent 10 }}
            {{- include "herdsight.callerVolumes" . | nindent 12 }}
            {{- include "herdsight.modelsVolume" . | nindent 12 }}
