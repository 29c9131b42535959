"""Models that need no training."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from herdsight.inference.model import Model, ModelInfo


def colour_embedder(seed=0, side=16):
    """Projects the shares of each colour in a crop. Each seed gives another model."""
    weights = np.random.default_rng(seed).normal(size=(3, 8)).astype(np.float32)
    nodes = [
        helper.make_node("Cast", ["images"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["means"], axes=[1, 2], keepdims=0),
        helper.make_node("Sub", ["means", "grey"], ["centred"]),
        helper.make_node("MatMul", ["centred", "weights"], ["projected"]),
        helper.make_node("LpNormalization", ["projected"], ["embeddings"], axis=1),
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("images", TensorProto.UINT8, ["batch", side, side, 3])],
        [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, ["batch", 8])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(np.float32(100.5), "grey")],
    )
    onnx = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return Model.describe(onnx, ModelInfo(kind="embedder", source="mean colour", width=side, height=side))
