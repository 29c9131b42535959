"""Every Prometheus metric. Label values are bounded: methods, stages, reasons and herds."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

CALLS = Counter("herdsight_calls", "Finished gRPC calls.", ["method", "code"])
CALL_SECONDS = Histogram("herdsight_call_seconds", "Time to answer a unary call.", ["method"], buckets=SECONDS)
QUEUE_DEPTH = Gauge("herdsight_queue_depth", "Calls or streams in progress.", ["queue"])
QUEUE_REFUSALS = Counter("herdsight_queue_refusals", "Calls refused because a queue was full.", ["queue"])
TRITON_ERRORS = Counter("herdsight_triton_errors", "Failed calls to Triton.", ["reason"])
STAGE_SECONDS = Histogram("herdsight_stage_seconds", "Time in a stage of the gateway.", ["stage"], buckets=SECONDS)
FRAMES = Counter("herdsight_frames", "Frames answered.", ["herd", "status"])
SIGHTINGS = Counter("herdsight_sightings", "Boxes in results, by whether the animal was known.", ["herd", "known"])
BAD_BOXES = Counter("herdsight_bad_boxes", "Boxes dropped for having no area in the frame, or a NaN.", ["herd"])
REVISIONS = Counter("herdsight_revisions", "Tracklets moved from one animal to another, or to unknown.", ["herd"])
CERTIFICATE_EXPIRY = Gauge("herdsight_certificate_expiry_timestamp_seconds", "When the certificate ends; 0 if none.")
RELOAD_FAILING = Gauge("herdsight_reload_failing", "1 while a changed file is faulty and so not in use.", ["file"])

# For the cameras in the settings and those that are streaming, so that clients cannot add labels without end.
FRAME_AGE = Gauge("herdsight_camera_frame_age_seconds", "Time since the camera's last frame.", ["herd", "camera"])
CLOCK_SKEW = Gauge("herdsight_camera_clock_skew_seconds", "Capture time less receive time.", ["herd", "camera"])
ANIMALS_SEEN = Gauge("herdsight_animals_seen", "Animals seen in the last day.", ["herd"])
HERD_SIZE = Gauge("herdsight_herd_size", "The most animals that the herd can have, where that is known.", ["herd"])
DATABASE_UP = Gauge("herdsight_database_up", "1 if a gateway's last look at the database worked, else 0.")
