"""Runs a model file in this process, on OpenVINO."""

import os
import threading
from collections.abc import Sequence

import numpy as np
import openvino

from herdsight.arrays import Array, Image
from herdsight.inference.model import Model
from herdsight.video.images import fit_crops

BATCH = 16


class Runner:
    """A compiled model that any number of threads may call.

    HERDSIGHT_PRECISION=f32 turns off bf16, which OpenVINO uses where the processor has it.
    """

    def __init__(self, model: Model, *, parallel: bool = False) -> None:
        """With `parallel` each call takes one core, which is best when several run at once."""
        self.info = model.info
        core = openvino.Core()
        settings = {"PERFORMANCE_HINT": "THROUGHPUT" if parallel else "LATENCY", "ENABLE_CPU_PINNING": "NO"}
        if precision := os.environ.get("HERDSIGHT_PRECISION"):
            settings["INFERENCE_PRECISION_HINT"] = precision
        graph = core.read_model(model.content)
        if self.info.kind == "detector":  # a fixed shape is faster, and batches of frames gain nothing on a CPU
            graph.reshape([1, self.info.height, self.info.width, 3])
        self._batch = 1 if self.info.kind == "detector" else BATCH
        self._compiled = core.compile_model(graph, "CPU", settings)
        self._local = threading.local()
        # OpenVINO's bindings set themselves up in their first call, and two threads that make it at once can deadlock.
        self._compiled.create_infer_request().infer([np.zeros((1, self.info.height, self.info.width, 3), np.uint8)])

    def __call__(self, batch: Array) -> Array:
        """Run images that already have the model's size."""
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        parts = (batch[start : start + self._batch] for start in range(0, len(batch), self._batch))
        return np.concatenate([self._local.request.infer([part])[0] for part in parts])

    def run_crops(self, crops: Sequence[Image]) -> Array:
        """Run an embedder or a classifier on crops of any size."""
        return self(fit_crops(crops, self.info.width, self.info.height, self.info.fit))
