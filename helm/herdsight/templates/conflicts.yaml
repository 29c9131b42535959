{{- with .Values }}
{{- $source := or .models.volume .models.objectStorage.path }}
{{- $files := or .models.detector .models.embedder .models.named }}
{{- if and .settings .existingSettingsSecret }}
{{- fail "give settings or existingSettingsSecret, not both" }}
{{- else if and .models.volume .models.objectStorage.path }}
{{- fail "give models.volume or models.objectStorage.path, not both" }}
{{- else if and $files (not $source) }}
{{- fail "the files in models need a place to come from: give models.volume or models.objectStorage.path" }}
{{- else if and $source (not $files) }}
{{- fail "name the files to use from that place: give models.detector or models.embedder" }}
{{- else if and .models.named (not .triton.enabled) }}
{{- fail "models.named needs Triton: set triton.enabled" }}
{{- else if and (not .tls.enabled) (or .tls.hosts .tls.existingSecret .tls.existingInnerSecret) }}
{{- fail "a certificate is described but tls.enabled is false: remove one or the other" }}
{{- else if and .tls.hosts .tls.existingSecret }}
{{- fail "tls.hosts is for the generated certificate: remove it, or tls.existingSecret" }}
{{- end }}
{{- end }}
{{- range include "herdsight.deployments" . | splitList " " }}
{{- $scaling := (get $.Values .).autoscaling }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "%s.autoscaling.minReplicas is over its maxReplicas" .) }}
{{- end }}
{{- end }}
