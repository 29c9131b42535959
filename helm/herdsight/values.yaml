# The image that the Dockerfile builds. It runs everything but Triton and PostgreSQL.
image:
  # Where you pushed it.
  repository: herdsight
  # By default the chart's appVersion.
  tag: ""
  # For every image.
  pullPolicy: IfNotPresent
  # For every image, as in a pod's imagePullSecrets.
  pullSecrets: []

# The settings file: herds, cameras and retention. It is kept in a Secret, and a change restarts nothing.
settings: {}
# Instead of `settings`, a Secret with the key settings.yaml. Use it to keep RTSP passwords out of Git.
existingSettingsSecret: ""

access:
  # Bearer tokens by name. Each has `rights` (stream, read, manage) and `herds` ("*" for all), and may have the
  # limits `streams` and `callsPerSecond`. Set a name to null to withdraw it. A change restarts nothing.
  tokens:
    admin:
      rights: [stream, read, manage]
      herds: ["*"]
  # A Secret with a key for each name. By default RELEASE-tokens is generated.
  existingSecret: ""
  # A Secret with the keys database-password, inner-token, triton-token and test-token. By default RELEASE-inner is
  # generated.
  existingInnerSecret: ""

tls:
  # Turn it off only where a service mesh encrypts.
  enabled: true
  # The names and IP addresses by which clients outside the cluster reach the gateway, for the generated certificate.
  hosts: []
  # The gateway's certificate: a Secret with tls.crt and tls.key. A renewal restarts nothing.
  existingSecret: ""
  # The certificate of detection, reid and tracking, for their Services' short names: tls.crt, tls.key and ca.crt.
  existingInnerSecret: ""

models:
  # A file in the volume or the object storage. By default the detector in the image.
  detector: ""
  # A file in the volume or the object storage. By default the embedder in the image.
  embedder: ""
  # Further files by the name under which Triton serves them, for a camera's `model` or `posture_model`.
  named: {}
  # Any volume source that holds the files, such as {persistentVolumeClaim: {claimName: models}}.
  volume: {}
  objectStorage:
    # A folder that holds the files, as rclone names it, such as ":s3:bucket/models".
    path: ""
    # A Secret of environment variables for rclone, such as RCLONE_S3_ACCESS_KEY_ID.
    existingSecret: ""
    # The image that copies the files.
    image: rclone/rclone:1.71

gateway:
  # Unless autoscaling is on.
  replicas: 2
  # For each pod. A gateway is one process, so add replicas rather than cores.
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}
  # A HorizontalPodAutoscaler, with its `metrics`. On CPU it needs metrics-server.
  autoscaling: &autoscaling
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    metrics:
      - type: Resource
        resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  # Where its pods run: nodeSelector, tolerations, affinity and priorityClassName.
  placement: {}
  service:
    # ClusterIP, NodePort or LoadBalancer. No other component can be exposed.
    type: ClusterIP
    # The port that clients call.
    port: 50051
    # A fixed address in the cluster. By default it is drawn.
    clusterIP: ""
    # For the load balancer.
    annotations: {}

# The keys of detection, reid and tracking mean what the gateway's do.
detection:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  autoscaling: *autoscaling
  placement: {}

reid:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  autoscaling: *autoscaling
  placement: {}

tracking:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  autoscaling: *autoscaling
  placement: {}

triton:
  # Without Triton, detection and reid run their models themselves, on OpenVINO.
  enabled: true
  # Take one NVIDIA GPU a pod, and run the models on TensorRT.
  gpu: true
  # Triton 2.51, the version that the tests run.
  image: nvcr.io/nvidia/tritonserver:24.10-py3
  # Unless autoscaling is on. A rollout needs one GPU more than this.
  replicas: 1
  # For each pod, besides the GPU.
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 16Gi}
  # This metric needs an adapter, such as prometheus-adapter.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 4
    metrics:
      - type: Pods
        pods: {metric: {name: nv_inference_pending_request_count}, target: {type: AverageValue, averageValue: "4"}}
  # As for the gateway.
  placement:
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

postgresql:
  # A Secret with the URL of your own database. With it, the chart brings none.
  existingUrlSecret: ""
  # The URL's key in that Secret.
  urlKey: uri
  # The image of the chart's own database. Another major version cannot read its files.
  image: postgres:18
  # The size of its volume, which outlasts `helm uninstall`.
  storage: 20Gi
  # By default the cluster's.
  storageClass: ""
  # For its pod.
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}
  # As for the gateway.
  placement: {}

# The CronJob in which each herd's embedder trains itself, once the herd's `adapt_hours` have passed.
adapt:
  # How often it looks for herds that are due.
  schedule: "17 * * * *"
  # Run it only by hand, with `kubectl create job --from`.
  suspend: false
  # For its pod.
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 8Gi}
  # As for the gateway.
  placement: {}

networkPolicy:
  # Each component accepts only the components that call it.
  enabled: true
  # The peers that may reach the gateway. Empty allows all.
  clients: []
  # The peers that may read metrics. Empty allows none.
  monitoring:
    - namespaceSelector: {}
      podSelector: {matchLabels: {app.kubernetes.io/name: prometheus}}

monitoring:
  # Add a ServiceMonitor, for the Prometheus Operator.
  serviceMonitor: false
  # Add the alerts as a PrometheusRule.
  prometheusRule: false
  # Add the dashboard as a ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # For those three, such as the label by which your Prometheus selects them.
  labels: {}
  # Where your SREs read docs/runbooks.md.
  runbookUrl: docs/runbooks.md

# Added to every pod.
podAnnotations: {}
# Added to every pod.
extraVolumes: []
# Added to every container.
extraVolumeMounts: []
# Added to every container of the Herdsight image.
extraEnv: []
