"""A model file on PyTorch, for a GPU machine that has no other runtime."""

from collections.abc import Callable

import numpy as np
import onnx
import onnx2torch
import torch

from herdsight.arrays import Array
from herdsight.training.loop import DEVICE

BOUNDS = ("lowest", -np.inf), ("highest", np.inf)


def on_torch(content: bytes, *, half: bool) -> Callable[[Array], Array]:
    """With `half`, every weight and every step is FP16."""
    model = onnx.load_from_string(content)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.array(bound, "f4"), name) for name, bound in BOUNDS)
    for node in model.graph.node:
        if node.op_type == "Clip":  # onnx2torch takes a bound that is left out for one that varies
            node.input[1:] = [given or name for given, (name, _) in zip(node.input[1:], BOUNDS, strict=False)]
        for attribute in node.attribute:
            if half and (attribute.name, attribute.i) == ("to", onnx.TensorProto.FLOAT):
                attribute.i = onnx.TensorProto.FLOAT16
    network = onnx2torch.convert(model).to(DEVICE, torch.half if half else torch.float).eval()
    torch.backends.cudnn.allow_tf32 = False

    @torch.no_grad()
    def run(batch: Array) -> Array:
        return np.asarray(network(torch.from_numpy(batch).to(DEVICE)).float().cpu().numpy())

    return run
