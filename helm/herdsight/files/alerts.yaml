# The chart puts the release's namespace in place of "herdsight". Jobs are named herdsight-COMPONENT.
groups:
  - name: herdsight-services
    rules:
      - alert: HerdsightComponentDown
        expr: |
          label_replace(absent(up{namespace="herdsight", job="herdsight-gateway"} == 1), "job", "herdsight-gateway", "", "")
          or label_replace(absent(up{namespace="herdsight", job="herdsight-detection"} == 1), "job", "herdsight-detection", "", "")
          or label_replace(absent(up{namespace="herdsight", job="herdsight-reid"} == 1), "job", "herdsight-reid", "", "")
          or label_replace(absent(up{namespace="herdsight", job="herdsight-tracking"} == 1), "job", "herdsight-tracking", "", "")
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No pod of {{ $labels.job }} answers Prometheus."
          runbook_url: docs/runbooks.md#herdsightcomponentdown
      - alert: HerdsightPodDown
        expr: |
          count by (job) (up{namespace="herdsight", job=~"herdsight-.+"} == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot reach {{ $value }} of the pods of {{ $labels.job }}."
          runbook_url: docs/runbooks.md#herdsightpoddown
      - alert: HerdsightDatabaseDown
        expr: |
          max(herdsight_database_up{namespace="herdsight", job="herdsight-gateway"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No gateway can reach the database."
          runbook_url: docs/runbooks.md#herdsightdatabasedown
      - alert: HerdsightCallsFailing
        expr: |
          sum by (job) (rate(herdsight_calls_total{namespace="herdsight", code=~"INTERNAL|UNAVAILABLE"}[5m]))
          / sum by (job) (rate(herdsight_calls_total{namespace="herdsight"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} fails {{ $value | humanizePercentage }} of its calls."
          runbook_url: docs/runbooks.md#herdsightcallsfailing
      - alert: HerdsightDetectorOverloaded
        expr: |
          sum(rate(herdsight_calls_total{namespace="herdsight", method="Detect", code="RESOURCE_EXHAUSTED"}[5m]))
          / sum(rate(herdsight_calls_total{namespace="herdsight", method="Detect"}[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Detection refuses {{ $value | humanizePercentage }} of its frames because its queues are full."
          runbook_url: docs/runbooks.md#herdsightdetectoroverloaded
      - alert: HerdsightReloadFailing
        expr: |
          max by (file) (herdsight_reload_failing{namespace="herdsight"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The changed {{ $labels.file }} are faulty, so the earlier ones are still in use."
          runbook_url: docs/runbooks.md#herdsightreloadfailing
      - alert: HerdsightCertificateExpiring
        expr: |
          min by (job) (herdsight_certificate_expiry_timestamp_seconds{namespace="herdsight"} > 0) - time()
          < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.job }} ends within 14 days."
          runbook_url: docs/runbooks.md#herdsightcertificateexpiring
  - name: herdsight-herds
    rules:
      - alert: HerdsightCameraStalled
        expr: |
          count by (herd) (min by (herd, camera) (herdsight_camera_frame_age_seconds{namespace="herdsight"}) > 60)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the cameras of herd {{ $labels.herd }} sent no frame for over a minute."
          runbook_url: docs/runbooks.md#herdsightcamerastalled
      - alert: HerdsightClockSkew
        expr: |
          count by (herd) (min by (herd, camera) (abs(herdsight_camera_clock_skew_seconds{namespace="herdsight"})) > 60)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the cameras of herd {{ $labels.herd }} are over a minute off the gateway's clock."
          runbook_url: docs/runbooks.md#herdsightclockskew
      - alert: HerdsightFramesDropped
        expr: |
          sum by (herd) (rate(herdsight_frames_total{namespace="herdsight", status="dropped"}[5m]))
          / sum by (herd) (rate(herdsight_frames_total{namespace="herdsight"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the frames of herd {{ $labels.herd }} are dropped."
          runbook_url: docs/runbooks.md#herdsightframesdropped
      - alert: HerdsightFramesFailing
        expr: |
          sum by (herd) (rate(herdsight_frames_total{namespace="herdsight", status="failed"}[5m]))
          / sum by (herd) (rate(herdsight_frames_total{namespace="herdsight"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the frames of herd {{ $labels.herd }} fail."
          runbook_url: docs/runbooks.md#herdsightframesfailing
      - alert: HerdsightManyUnknown
        expr: |
          sum by (herd) (rate(herdsight_sightings_total{namespace="herdsight", known="false"}[1h]))
          / sum by (herd) (rate(herdsight_sightings_total{namespace="herdsight"}[1h])) > 0.3
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the sightings in herd {{ $labels.herd }} have no name."
          runbook_url: docs/runbooks.md#herdsightmanyunknown
      - alert: HerdsightAnimalsMissing
        expr: |
          max by (herd) (herdsight_animals_seen{namespace="herdsight"})
          / max by (herd) (herdsight_herd_size{namespace="herdsight"}) < 0.8
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of herd {{ $labels.herd }} was seen in the last day."
          runbook_url: docs/runbooks.md#herdsightanimalsmissing
