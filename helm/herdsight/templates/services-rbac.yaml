{{- $endpoints := dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "verbs" (list "list" "watch") }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "list" "create" "update" "delete") }}
{{ include "herdsight.account" (list . "gateway" (list $endpoints $leases) dict) }}
{{ include "herdsight.account" (list . "caller" (list $endpoints) dict) }}
