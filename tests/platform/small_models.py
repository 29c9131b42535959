"""Models that need no training."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from herdsight.inference.model import Model, ModelInfo


def colour_embedder(seed=0):
    """Projects a crop's mean colour. Each seed gives another model."""
    weights = np.random.default_rng(seed).normal(size=(3, 8))
    last = helper.make_node("LpNormalization", ["projected"], ["embeddings"], axis=1)
    return from_mean_colour(ModelInfo(kind="embedder", source="mean colour", width=16, height=16), weights, last, [8])


def blind_detector():
    last = helper.make_node("Unsqueeze", ["projected", "one"], ["detections"])
    info = ModelInfo(kind="detector", source="nothing", width=16, height=16, labels=("animal",))
    return from_mean_colour(info, np.zeros((3, 10)), last, [1, 10])


def from_mean_colour(info, weights, last, shape):
    nodes = [
        helper.make_node("Cast", ["images"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["means"], axes=[1, 2], keepdims=0),
        helper.make_node("Sub", ["means", "grey"], ["centred"]),
        helper.make_node("MatMul", ["centred", "weights"], ["projected"]),
        last,
    ]
    constants = {"weights": weights.astype(np.float32), "grey": np.float32(100.5), "one": np.array([1])}
    graph = helper.make_graph(
        nodes,
        info.kind,
        [helper.make_tensor_value_info("images", TensorProto.UINT8, ["batch", info.height, info.width, 3])],
        [helper.make_tensor_value_info(info.output, TensorProto.FLOAT, ["batch", *shape])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return Model.describe(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), info)
