"""Imports an ONNX file that Ultralytics exported, by putting our input before its graph and our output after it."""

import ast
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import openvino
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from herdsight.arrays import Array
from herdsight.errors import HerdsightError
from herdsight.inference.model import INPUT, METADATA_KEY, OUTPUTS, Model, ModelInfo
from herdsight.training.detector.classes import group_classes

ROWS = 1000


class Nodes:
    """Builds nodes, with only operators that are the same in every opset from 11 on."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str | Array | list[int], output: str = "", **attributes: object) -> str:
        """An input is a tensor's name or a constant. TopK's indexes are named after its values, with `.at` added."""
        names = [
            item if isinstance(item, str) else self.add("Constant", value=numpy_helper.from_array(np.asarray(item)))
            for item in inputs
        ]
        output = output or f"herdsight/{self.prefix}/{len(self.nodes)}"
        outputs = [output, f"{output}.at"] if operator == "TopK" else [output]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))  # type: ignore[arg-type]
        return output

    def columns(self, rows: str, start: int, end: int) -> str:
        return self.add("Slice", rows, [start], [end], [2])


def import_ultralytics(path: Path, keep: Sequence[str] = (), **facts: object) -> Model:
    """`facts` are further fields of its ModelInfo."""
    try:
        source = onnx.load_from_string(path.read_bytes())
        metadata = {entry.key: entry.value for entry in source.metadata_props}
        if METADATA_KEY in metadata:
            raise HerdsightError(f"{path} is a Herdsight model already")
        names = [str(name) for name in ast.literal_eval(metadata["names"]).values()]
        stated = ast.literal_eval(metadata.get("imgsz", "[640, 640]"))
    except DecodeError, KeyError, ValueError, SyntaxError, AttributeError:
        raise HerdsightError(f"{path} is not an ONNX file from Ultralytics' `export format=onnx`") from None
    if metadata.get("task", "detect") not in ("detect", "segment", "pose") or "RT-DETR" in metadata.get(
        "description", ""
    ):
        raise HerdsightError(f"{path} is not a YOLO model with upright boxes")
    graph = source.graph
    batch, _, height, width = (dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim)
    height, width = height or stated[0], width or stated[1]
    del graph.output[1:]
    shape = _free_batch(source, batch, height, width)
    if not shape:
        raise HerdsightError(f"{path} can't run several images at once: export it with dynamic=True and without nms")

    before, after = Nodes("input"), Nodes("output")
    channels = before.add("Transpose", before.add("Cast", INPUT, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    scaled = before.add("Mul", before.add("Gather", channels, [2, 1, 0], axis=1), np.array(1 / 255, np.float32))
    before.add("Cast", scaled, to=graph.input[0].type.tensor_type.elem_type, output=f"{graph.input[0].name}.scaled")
    for node in graph.node:
        node.input[:] = [f"{name}.scaled" if name == graph.input[0].name else name for name in node.input]
    labels, groups = group_classes(names, keep)
    count = _decode(after, after.add("Cast", graph.output[0].name, to=TensorProto.FLOAT), shape, groups)
    inputs = [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, ["batch", height, width, 3])]
    outputs = [helper.make_tensor_value_info(OUTPUTS["detector"], TensorProto.FLOAT, ["batch", count, 10])]
    nodes = [*before.nodes, *graph.node, *after.nodes]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, outputs, graph.initializer))
    origin = f"{path.name}, exported by Ultralytics" + (
        f" under {metadata['license']}" if "license" in metadata else ""
    )
    settings = {
        "width": width,
        "height": height,
        "labels": labels,
        "threshold": 0.4,
        "nms": "iou",
        "nms_threshold": 0.7,
    }
    return Model.describe(source, ModelInfo.model_validate({"kind": "detector", "source": origin} | settings | facts))


def _decode(nodes: Nodes, raw: str, shape: tuple[int, ...], groups: Array) -> int:
    """Add the nodes that make detections of the model's output, and return how many rows those have."""
    add, classes = nodes.add, len(groups)
    if shape[0] <= 1000 and shape[1] == 6:  # already decoded: corners, score and class
        count, corners = shape[0], nodes.columns(raw, 0, 4)
        members = add("Gather", groups, add("Cast", add("Gather", raw, np.array(5), axis=2), to=TensorProto.INT64))
        scores = add("Mul", members, nodes.columns(raw, 4, 5))
    else:
        if shape[1] == classes + 5:  # YOLOv5: a row for each anchor, with a score for being an object
            count, scores = shape[0], add("Mul", nodes.columns(raw, 5, 5 + classes), nodes.columns(raw, 4, 5))
        elif classes + 4 <= shape[0] < shape[1]:  # a column for each cell; masks or key points follow the classes
            count, raw = shape[1], add("Transpose", raw, perm=[0, 2, 1])
            scores = nodes.columns(raw, 4, 4 + classes)
        else:
            raise HerdsightError(f"the model's output, {shape[0]}×{shape[1]}, has no known YOLO layout")
        scores = add("Min", add("MatMul", scores, groups), np.array(1, np.float32))
        centres, halves = nodes.columns(raw, 0, 2), add("Mul", nodes.columns(raw, 2, 4), np.array(0.5, np.float32))
        corners = add("Concat", add("Sub", centres, halves), add("Add", centres, halves), axis=2)
    best = add("TopK", scores, [1], axis=2)
    variances = add("Mul", corners, np.array(0, np.float32))
    rows = add("Concat", corners, best, add("Cast", f"{best}.at", to=TensorProto.FLOAT), variances, axis=2)
    surest = add("TopK", best, [min(ROWS, count)], axis=1)
    add("GatherElements", rows, add("Tile", f"{surest}.at", [1, 1, 10]), axis=1, output=OUTPUTS["detector"])
    return min(ROWS, count)


def _free_batch(source: onnx.ModelProto, batch: int, height: int, width: int) -> tuple[int, ...]:
    """Let a graph take any number of images, as Triton needs. Returns one image's output shape, or () on failure."""
    graph = source.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    from_images, replaced = {graph.input[0].name}, set()
    for node in graph.node:
        if from_images.intersection(node.input):
            from_images.update(node.output)
        if batch and node.op_type == "Reshape" and node.input[0] in from_images and node.input[1] in constants:
            sides = numpy_helper.to_array(constants[node.input[1]]).copy()
            if len(sides) > 1 and sides[0] == batch:
                replaced.add(node.input[1])
                sides[0], node.input[1] = 0, f"{node.output[0]}.sides"  # 0 copies the input's side
                graph.initializer.append(numpy_helper.from_array(sides, node.input[1]))
                del node.attribute[:]
    for name in replaced.difference(*(node.input for node in graph.node)):
        if maker := next((node for node in graph.node if name in node.output), None):
            graph.node.remove(maker)
        else:
            graph.initializer.remove(constants[name])
    del graph.value_info[:]
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    graph.output[0].type.tensor_type.ClearField("shape")
    images = np.random.default_rng(0).random((2, 3, height, width), np.float32)
    try:
        core = openvino.Core()
        run = core.compile_model(
            core.read_model(source.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
        )
        together, apart = run(images)[0], np.concatenate([run(image[None])[0] for image in images])
    except RuntimeError:
        return ()
    same = together.ndim == 3 and together.shape == apart.shape and np.isclose(together, apart, 0.01, 0.01).mean() > 0.9
    return tuple(together.shape[1:]) if same and all(node.op_type != "NonMaxSuppression" for node in graph.node) else ()
