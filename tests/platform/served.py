"""A `herdsight serve` process with small models."""

import sys
from contextlib import contextmanager

import numpy as np

from herdsight.boxes import Detections
from herdsight.client import make_frame
from herdsight.simulation.pen import Pen
from herdsight.video.images import encode_jpeg
from tests.platform.small_models import blind_detector, colour_embedder
from tests.support.cluster import fetch
from tests.support.processes import free_address, running, wait_until


@contextmanager
def served(folder, role="gateway", *arguments):
    """Yields the address, and a function that returns the metrics."""
    address, metrics, log = free_address(), free_address(), folder / f"{role}.log"
    blind_detector().save(folder / "detector.onnx")
    colour_embedder().save(folder / "embedder.onnx")
    command = [sys.executable, "-m", "herdsight", "serve", role, "--listen", address, "--metrics", metrics]
    command += ["--detector=detector.onnx", "--embedder=embedder.onnx", *arguments]
    with running(command, log, cwd=folder) as process:
        wait_until(lambda: '"serving"' in log.read_text() or process.poll() is not None, what=role)
        assert process.poll() is None, log.read_text()
        yield address, lambda: fetch(f"http://{metrics}/metrics")


def pen_frames(seconds, start=1.7e9):
    """Frames that bring their own boxes."""
    for frame in Pen(seconds, animals=4).frames():
        own = Detections.plain(frame.boxes, np.ones(len(frame.boxes)))
        yield make_frame(frame.number, start + frame.time, encode_jpeg(frame.image), own)
