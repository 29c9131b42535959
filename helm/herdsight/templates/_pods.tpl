{{/* Takes (list $ COMPONENT). A pod template up to the middle of its spec, in the restricted Pod Security profile. */}}
{{- define "herdsight.pod" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $user := ternary 999 10001 (eq $component "postgresql") -}}
{{- $watches := or (has $component (list "gateway" "adapt" "secrets")) (and $.Values.triton.enabled (has $component (list "detection" "reid"))) -}}
metadata:
  labels:
    {{- include "herdsight.selector" . | nindent 4 }}
  {{- with $.Values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if $watches }}
  serviceAccountName: {{ include "herdsight.name" $ }}-{{ ternary $component "caller" (has $component (list "gateway" "secrets")) }}
  {{- end }}
  automountServiceAccountToken: {{ $watches }}
  enableServiceLinks: false
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: {{ $user }}
    runAsGroup: {{ $user }}
    fsGroup: {{ $user }}
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with (get $.Values $component | default $.Values.gateway).placement }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What every container has. It ends in the list of volumeMounts, so that more can follow. */}}
{{- define "herdsight.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "herdsight.volumes" -}}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- range .Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The Herdsight image. It ends in the list of env, so that more can follow. */}}
{{- define "herdsight.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
env:
  - {name: HOME, value: /tmp}
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "herdsight.smallResources" -}}
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 4Gi}
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "herdsight.innerEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "herdsight.secret" (list (first .) "inner") | quote }}, key: {{ last . }}}
{{- end }}

{{/* The gateway and the adapt Job: what they need for the database, the settings and the inner services. */}}
{{- define "herdsight.callerEnv" -}}
- {name: HERDSIGHT_CONFIG, value: /etc/herdsight/settings/settings.yaml}
- {name: HERDSIGHT_REID, value: {{ include "herdsight.address" (list . "reid") | quote }}}
{{ include "herdsight.innerEnv" (list . "HERDSIGHT_TOKEN" "inner-token") }}
{{- if .Values.tls.enabled }}
- {name: HERDSIGHT_CA_FILE, value: /etc/herdsight/ca/ca.crt}
{{- end }}
- name: HERDSIGHT_DATABASE
{{- with .Values.postgresql.existingUrlSecret }}
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.postgresql.urlKey }}}
{{- else }}
  value: postgresql://herdsight@{{ include "herdsight.name" . }}-postgresql/herdsight
{{ include "herdsight.innerEnv" (list . "PGPASSWORD" "database-password") }}
{{- end }}
{{- end }}

{{- define "herdsight.callerMounts" -}}
- {name: settings, mountPath: /etc/herdsight/settings, readOnly: true}
{{- if .Values.tls.enabled }}
- {name: ca, mountPath: /etc/herdsight/ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "herdsight.callerVolumes" -}}
- name: settings
  secret: {secretName: {{ include "herdsight.secret" (list . "settings") | quote }}}
{{- if .Values.tls.enabled }}
- name: ca
  secret:
    secretName: {{ include "herdsight.secret" (list . "inner-tls") | quote }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- end }}

{{/* A pod stays until its callers have seen it leave the Service. */}}
{{- define "herdsight.linger" -}}
lifecycle:
  preStop:
    sleep: {seconds: 3}
{{- end }}

{{/* Takes (list $ COMPONENT). A Deployment up to the middle of its pod's spec. */}}
{{- define "herdsight.deployment" -}}
{{- $values := get (first .).Values (last .) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "herdsight.metadata" . | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  progressDeadlineSeconds: 1800
  selector:
    matchLabels:
      {{- include "herdsight.selector" . | nindent 6 }}
  template:
    {{- include "herdsight.pod" . | nindent 4 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "herdsight.selector" . | nindent 14 }}
{{- end }}
