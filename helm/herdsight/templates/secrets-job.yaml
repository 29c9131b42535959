{{- /*
A Job makes the Secrets, because a template cannot: Argo CD renders without `lookup`, so each sync would draw new
passwords. The Job only adds what is missing.
*/}}
{{- $name := include "herdsight.name" . }}
{{- $arguments := list }}
{{- $secrets := list }}
{{- if not .Values.access.existingInnerSecret }}
{{- $secrets = append $secrets (print $name "-inner") }}
{{- $arguments = append $arguments (print "--random=" $name "-inner=database-password,inner-token,triton-token,test-token") }}
{{- end }}
{{- if not .Values.access.existingSecret }}
{{- $secrets = append $secrets (print $name "-tokens") }}
{{- $arguments = append $arguments (print "--random=" $name "-tokens=" (include "herdsight.tokens" . | fromJson | keys | sortAlpha | join ",")) }}
{{- end }}
{{- if and .Values.tls.enabled (not (and .Values.tls.existingSecret .Values.tls.existingInnerSecret)) }}
{{- $gateway := printf "%s-gateway.%s" $name .Release.Namespace }}
{{- $hosts := concat (list "localhost" "127.0.0.1" $gateway (print $gateway ".svc") (print $gateway ".svc.cluster.local")) .Values.tls.hosts }}
{{- range list "gateway" "detection" "reid" "tracking" }}
{{- $hosts = append $hosts (print $name "-" .) }}
{{- end }}
{{- $secrets = append $secrets (print $name "-tls") }}
{{- $arguments = append $arguments (print "--certificate=" $name "-tls=" (join "," $hosts)) }}
{{- end }}
{{- if $secrets }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $own := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "update") "resourceNames" $secrets }}
{{- $new := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create") }}
{{ include "herdsight.account" (list . "secrets" (list $own $new) (merge (dict "helm.sh/hook-weight" "-1") $hook)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "herdsight.metadata" (list . "secrets") | nindent 2 }}
  annotations: {{ toJson $hook }}
spec:
  backoffLimit: 3
  template:
    {{- include "herdsight.pod" (list . "secrets") | nindent 4 }}
      restartPolicy: Never
      containers:
        - name: secrets
          args: {{ prepend $arguments "secrets" | toJson }}
          {{- include "herdsight.image" . | nindent 10 }}
          {{- include "herdsight.smallResources" . | nindent 10 }}
          {{- include "herdsight.container" . | nindent 10 }}
      {{- include "herdsight.volumes" . | nindent 6 }}
{{- end }}
