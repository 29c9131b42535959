"""From a torch module to a model file."""

import copy
import io
import warnings

import onnx
import torch
from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.inference.model import INPUT, Model, ModelInfo
from herdsight.training.loop import DEVICE

OPSET = 17  # the first with LayerNormalization, which TensorRT needs to keep a transformer accurate in FP16
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Normalise(nn.Module):
    """From uint8 BGR images, batch × height × width × 3, to the RGB channels-first floats that networks take."""

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: tuple[float, ...] = IMAGENET_MEAN, std: tuple[float, ...] = IMAGENET_STD) -> None:
        super().__init__()
        self.register_buffer("scale", 1 / (255 * torch.tensor(std).view(1, 3, 1, 1)), persistent=False)
        self.register_buffer("shift", -(torch.tensor(mean) / torch.tensor(std)).view(1, 3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        # The cast comes first, because TensorRT allows no other operation on uint8.
        return images.float().permute(0, 3, 1, 2)[:, [2, 1, 0]] * self.scale + self.shift


def as_input(images: Array) -> Tensor:
    """A batch of BGR images as a network in training takes it."""
    normalised: Tensor = Normalise().to(DEVICE)(torch.from_numpy(images).to(DEVICE))
    return normalised.contiguous(memory_format=torch.channels_last)


def export(network: nn.Module, info: ModelInfo, normalise: nn.Module | None = None) -> Model:
    """Export a copy of `network`, which takes what `normalise` gives (by default ImageNet's) and returns one tensor."""
    whole = copy.deepcopy(nn.Sequential(normalise or Normalise(), network)).cpu().eval()
    example = torch.zeros(2, info.height, info.width, 3, dtype=torch.uint8)
    file = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        shape = whole(example[:1]).shape
        torch.onnx.export(
            whole,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[info.output],
            dynamic_axes={INPUT: {0: "batch"}, info.output: {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,  # tracing is several times quicker, and folds batch norms into their convolutions
        )
    graph = onnx.load_from_string(file.getvalue())
    declared = onnx.helper.make_tensor_value_info(info.output, onnx.TensorProto.FLOAT, ["batch", *shape[1:]])
    graph.graph.output[0].CopyFrom(declared)
    return Model.describe(graph, info)


def detection_rows(shapes: Tensor, class_scores: Tensor, variances: Tensor | None = None) -> Tensor:
    """A detector's output, from boxes as centres and sizes in pixels and a score for each class."""
    centres, halves = shapes[..., :2], shapes[..., 2:] / 2
    scores, classes = class_scores.max(dim=-1, keepdim=True)
    variances = shapes * 0 if variances is None else variances
    return torch.cat([centres - halves, centres + halves, scores, classes.float(), variances], dim=-1)
