"""Stands in for Triton's native ONNX Runtime backend, which NVIDIA's wheel lacks. Triton loads it as model.py."""

import json
import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments):
        path = Path(arguments["model_repository"]) / arguments["model_version"] / "model.onnx"
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        config = json.loads(arguments["model_config"])
        # The native backend refuses a config that contradicts the model, so this one does too.
        types = {"tensor(uint8)": "TYPE_UINT8", "tensor(float)": "TYPE_FP32"}
        for side, (tensor,) in (("input", self.session.get_inputs()), ("output", self.session.get_outputs())):
            stated = [(entry["name"], entry["data_type"], list(map(int, entry["dims"]))) for entry in config[side]]
            assert stated == [(tensor.name, types[tensor.type], tensor.shape[1:])], (stated, tensor.shape)
            assert not isinstance(tensor.shape[0], int), "the batch size is fixed"
        self.input, self.output = config["input"][0]["name"], config["output"][0]["name"]

    def execute(self, requests):
        parts = [triton.get_input_tensor_by_name(request, self.input).as_numpy() for request in requests]
        (joined,) = self.session.run(None, {self.input: np.concatenate(parts)})
        outputs = np.split(joined, np.cumsum([len(part) for part in parts])[:-1])
        return [triton.InferenceResponse([triton.Tensor(self.output, output)]) for output in outputs]
