"""INT8, by NNCF's post-training quantisation."""

import io
import re
from collections.abc import Sequence
from contextlib import redirect_stdout

import onnx

from herdsight.detection.decoding import Framing
from herdsight.evaluation.pictures import Picture
from herdsight.inference.model import INPUT, Model
from herdsight.training.hub import quiet
from herdsight.video.images import read_image

SAMPLES = 32
INNER = r"/(stages\.[1-9]|neck)\b"


def quantise(model: Model, pictures: Sequence[Picture]) -> Model:
    """Quantise the backbone and the neck. The first layer, the heads and the boxes need their precision."""
    graph = onnx.load_from_string(model.content)
    inner = [index for index, node in enumerate(graph.graph.node) if re.search(INNER, node.name)]
    outer = graph.graph.node[: inner[0]] + graph.graph.node[inner[-1] + 1 :]
    precise = [node.name for node in outer if node.op_type != "Constant"]
    chosen = pictures[:: max(1, len(pictures) // SAMPLES)]
    samples = [{INPUT: Framing(read_image(picture.path), model.info).pixels[None]} for picture in chosen]
    with quiet(), redirect_stdout(io.StringIO()):  # NNCF draws its progress there
        import nncf

        quantised = nncf.quantize(
            graph,
            nncf.Dataset(samples),
            subset_size=len(samples),
            preset=nncf.QuantizationPreset.MIXED,
            target_device=nncf.TargetDevice.CPU,
            ignored_scope=nncf.IgnoredScope(names=precise, validate=False),
            # 7-bit weights: without VNNI a processor's 8-bit products overflow, which costs about a point of AP50.
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
    return Model.describe(quantised, model.info.model_copy(update={"id": "", "source": f"{model.info.source}, INT8"}))
