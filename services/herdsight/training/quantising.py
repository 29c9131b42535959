"""INT8, by NNCF's post-training quantisation."""

import io
import re
from collections.abc import Iterable
from contextlib import redirect_stdout

import onnx

from herdsight.arrays import Image
from herdsight.inference.model import INPUT, Model
from herdsight.training.hub import quiet
from herdsight.video.images import fit_crops

INNER = r"/(stages\.[1-9]|neck|trunk\.[4-9])\b"  # of a detector or an embedder
JOINS = r"/neck/(Concat|Resize)"


def precise_nodes(graph: onnx.GraphProto) -> list[str]:
    """The first layer and the last need their precision, and so do the joins in a detector's neck.

    Joined maps would share one range, and a backbone's can be fifty times the neck's, which leaves that five levels.
    """
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    inner = [index for index, node in enumerate(nodes) if re.search(INNER, node.name)]
    joins = [node for node in nodes if re.search(JOINS, node.name)]
    joined = {name for node in joins for name in node.output}
    readers = [node for node in nodes if joined.intersection(node.input)]
    return sorted({node.name for node in nodes[: inner[0]] + joins + readers + nodes[inner[-1] + 1 :]})


def quantise(model: Model, images: Iterable[Image]) -> Model:
    """`images`, of any size, show the range of each layer's values. A few dozen are enough."""
    graph, info = onnx.load_from_string(model.content), model.info
    samples = [{INPUT: image[None]} for image in fit_crops(images, info.width, info.height, info.fit)]
    with quiet(), redirect_stdout(io.StringIO()):  # NNCF draws its progress there
        import nncf

        quantised = nncf.quantize(
            graph,
            nncf.Dataset(samples),
            subset_size=len(samples),
            preset=nncf.QuantizationPreset.MIXED,
            target_device=nncf.TargetDevice.CPU,
            ignored_scope=nncf.Scope(names=precise_nodes(graph.graph), validate=False),
            # 7-bit weights: without VNNI a processor's 8-bit products overflow, which costs about a point of AP50.
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
    return Model.describe(quantised, info.model_copy(update={"id": "", "source": f"{info.source}, INT8"}))
