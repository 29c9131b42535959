{{- if not .Values.postgresql.existingUrlSecret }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "herdsight.metadata" (list . "postgresql") | nindent 2 }}
spec:
  serviceName: {{ include "herdsight.name" . }}-postgresql
  replicas: 1
  selector:
    matchLabels:
      {{- include "herdsight.selector" (list . "postgresql") | nindent 6 }}
  template:
    {{- include "herdsight.pod" (list . "postgresql") | nindent 4 }}
      containers:
        - name: postgresql
          image: {{ quote .Values.postgresql.image }}
          args:
            - postgres
            - --max_connections=300
            # A gateway whose node is lost would otherwise hold its herd's lock for two hours.
            - --tcp_keepalives_idle=5
            - --tcp_keepalives_interval=2
            - --tcp_keepalives_count=3
          env:
            - {name: PGDATA, value: /var/lib/postgresql/herdsight}
            - {name: POSTGRES_USER, value: herdsight}
            {{- include "herdsight.innerEnv" (list . "POSTGRES_PASSWORD" "database-password") | nindent 12 }}
          ports: [{name: postgresql, containerPort: 5432}]
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=herdsight]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          resources: {{ toJson .Values.postgresql.resources }}
          {{- include "herdsight.container" . | nindent 10 }}
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: shm, mountPath: /dev/shm}
      {{- include "herdsight.volumes" . | nindent 6 }}
        - {name: sockets, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.postgresql.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.postgresql.storage }}}
{{- end }}
