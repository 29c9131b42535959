{{/* Takes (list $ NAME RULES ANNOTATIONS). A service account with its own Role. */}}
{{- define "herdsight.account" -}}
{{- $ := first . -}}
{{- $name := printf "%s-%s" (include "herdsight.name" $) (index . 1) -}}
{{- $metadata := include "herdsight.metadata" (list $ (index . 1)) | fromYaml -}}
{{- with last . }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules: {{ toJson (index . 2) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}]
{{- end }}
