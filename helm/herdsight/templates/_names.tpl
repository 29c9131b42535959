{{/* Short enough for a CronJob's name, which has 52 characters at most. */}}
{{- define "herdsight.name" -}}
{{- ternary .Release.Name (printf "%s-herdsight" .Release.Name) (contains "herdsight" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* The templates below take (list $ COMPONENT). */}}
{{- define "herdsight.selector" -}}
app.kubernetes.io/name: herdsight
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "herdsight.metadata" -}}
{{- $ := first . -}}
name: {{ include "herdsight.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "herdsight.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* The name of the Secret for "settings", "tokens", "inner", "tls" or "inner-tls". */}}
{{- define "herdsight.secret" -}}
{{- $ := first . -}}
{{- $given := dict "settings" $.Values.existingSettingsSecret "tokens" $.Values.access.existingSecret "inner" $.Values.access.existingInnerSecret "tls" $.Values.tls.existingSecret "inner-tls" $.Values.tls.existingInnerSecret -}}
{{- get $given (last .) | default (printf "%s-%s" (include "herdsight.name" $) (last . | replace "inner-tls" "tls")) -}}
{{- end }}

{{- define "herdsight.address" -}}
{{- $ := first . -}}
{{ if not $.Values.tls.enabled }}grpc://{{ end }}kubernetes:{{ include "herdsight.name" $ }}-{{ last . }}
{{- end }}

{{/* The components that run as Deployments, between spaces. */}}
{{- define "herdsight.deployments" -}}
gateway detection reid tracking{{ if .Values.triton.enabled }} triton{{ end }}
{{- end }}

{{/* The tokens that are not withdrawn, as JSON in the form of the tokens file. */}}
{{- define "herdsight.tokens" -}}
{{- $tokens := dict }}
{{- range $name, $token := .Values.access.tokens }}
{{- if $token }}
{{- $entry := merge (dict "file" $name) (omit $token "callsPerSecond") }}
{{- with $token.callsPerSecond }}{{ $_ := set $entry "calls_per_second" . }}{{ end }}
{{- $_ := set $tokens $name $entry }}
{{- end }}
{{- end }}
{{- toJson $tokens }}
{{- end }}
