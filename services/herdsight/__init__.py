"""Herdsight turns farm camera video into named animals."""

import os
import sys

# Herdsight sends nothing anywhere, so the libraries that would are silenced before they load.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's failures are reported as errors, not as log lines
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
