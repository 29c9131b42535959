# For a laptop cluster: one pod of each service, with the models on OpenVINO instead of Triton.
gateway: &small
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 512Mi}
detection: *small
reid: *small
tracking: *small
triton:
  enabled: false
postgresql:
  storage: 5Gi
  resources:
    requests: {cpu: 100m, memory: 256Mi}
adapt:
  resources:
    requests: {cpu: 100m, memory: 1Gi}
