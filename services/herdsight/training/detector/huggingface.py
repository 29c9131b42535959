"""Imports a Hugging Face detector: DETR, RT-DETR or D-FINE."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from herdsight.errors import HerdsightError
from herdsight.inference.model import Model, ModelInfo
from herdsight.training.detector.classes import ANY_ANIMAL, group_classes
from herdsight.training.export import IMAGENET_MEAN, IMAGENET_STD, Normalise, detection_rows, export
from herdsight.training.hub import fetching, weights_hash

PART_AREA = 0.3  # of an animal's box: anything smaller may be a part of it
PART_REACH = 0.3  # of a side: how far parts stick out of an animal's box
PART_DOUBT = 9
SIZES = {"detr": (800, 448), "rt_detr": (640, 640), "rt_detr_v2": (640, 640), "d_fine": (640, 640)}


class Detr(nn.Module):
    """DETR at one input size, which needs no padding masks and has constant position embeddings."""

    def __init__(self, source: Any, width: int, height: int) -> None:
        super().__init__()
        self.source = source
        backbone = source.model.backbone.model
        _thaw_norms(backbone)
        with torch.no_grad():
            shape = self._features(torch.zeros(1, 3, height, width)).shape
            positions = source.model.position_embedding(shape=shape, device="cpu", dtype=torch.float32)
        self.register_buffer("positions", positions.flatten(2).transpose(1, 2))

    def _features(self, images: Tensor) -> Tensor:
        maps = self.source.model.backbone.model(images)
        last: Tensor = getattr(maps, "feature_maps", maps)[-1]
        return last

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        core = self.source.model
        memory = core.input_projection(self._features(images)).flatten(2).transpose(1, 2)
        for layer in core.encoder.layers:
            memory = layer(memory, None, spatial_position_embeddings=self.positions)
        queries = core.query_position_embeddings.weight[None]
        states = torch.zeros_like(queries).expand(images.shape[0], -1, -1)
        for layer in core.decoder.layers:
            states = layer(states, None, self.positions, queries, memory)
        states = core.decoder.layernorm(states)
        return self.source.bbox_predictor(states).sigmoid(), self.source.class_labels_classifier(states).softmax(-1)


class RealTimeDetr(nn.Module):
    """RT-DETR and D-FINE, which score each class on its own."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.source = source

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.source(pixel_values=images)
        return output.pred_boxes, output.logits.sigmoid()


class Rows(nn.Module):
    """Turns relative boxes and class scores into detections. Each label sums the scores of a group of classes."""

    size: Tensor
    groups: Tensor

    def __init__(self, network: nn.Module, info: ModelInfo, groups: Tensor) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("size", torch.tensor([info.width, info.height] * 2, dtype=torch.float32))
        self.register_buffer("groups", groups)

    def forward(self, images: Tensor) -> Tensor:
        shapes, scores = self.network(images)
        return detection_rows(shapes * self.size, (scores[..., : len(self.groups)] @ self.groups).clamp(max=1))


class DoubtParts(nn.Module):
    """Lowers the score of a small box in or beside a large one: it is more often a leg or a head than a calf.

    The score is raised to a power, so a calf that the model is very sure of keeps most of it.
    """

    def forward(self, rows: Tensor) -> Tensor:
        corners, scores, extents = rows[..., :4], rows[..., 4:5], rows[..., 2:4] - rows[..., :2]
        own, other = corners[:, :, None], (corners + PART_REACH * torch.cat([-extents, extents], dim=-1))[:, None]
        sides = (torch.minimum(own[..., 2:], other[..., 2:]) - torch.maximum(own[..., :2], other[..., :2])).relu()
        shares = sides / (extents[:, :, None] + 1e-3)  # shares, since areas in pixels overflow FP16
        ratios = (extents[:, :, None] / (extents[:, None] + 1e-3)).clamp(max=100)
        lesser = (ratios[..., 0] * ratios[..., 1] < PART_AREA) & (scores.transpose(1, 2) > 0.5)
        covered = (shares[..., 0] * shares[..., 1] * lesser).amax(dim=2, keepdim=True)
        return torch.cat([corners, scores ** (1 + PART_DOUBT * covered), rows[..., 5:]], dim=-1)


def import_detector(name: str, size: tuple[int, int] | None = None, keep: Sequence[str] = (), **facts: object) -> Model:
    """Import by name or folder. `facts` are further fields of its ModelInfo."""
    import transformers

    transformers.logging.disable_progress_bar()
    with fetching(name):
        try:
            architecture = transformers.AutoConfig.from_pretrained(name).model_type
        except ValueError:
            raise HerdsightError(f"{name} has no config.json of a Hugging Face model") from None
        if architecture not in SIZES:
            raise HerdsightError(f"{name} is a {architecture} model; DETR, RT-DETR and D-FINE can be imported")
        source = transformers.AutoModelForObjectDetection.from_pretrained(name, attn_implementation="eager").eval()
        processing: dict[str, Any] = {}
        with suppress(OSError):  # a folder of weights may lack it
            processing = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    labels, groups = group_classes([source.config.id2label[index] for index in range(source.config.num_labels)], keep)
    detr, stated = architecture == "detr", processing.get("size")
    if not size and not detr and isinstance(stated, dict) and stated.get("width"):
        size = stated["width"], stated["height"]
    width, height = size or SIZES[architecture]
    settings = {"fit": "pad" if detr else "stretch", "threshold": 0.8 if detr else 0.5, "nms_threshold": 0.7} | facts
    info = ModelInfo(kind="detector", source=name, width=width, height=height, labels=labels, nms="iou")
    info = info.model_copy(update=settings)
    info = info.model_copy(
        update={"id": weights_hash(source, repr((info.model_dump_json(), PART_AREA, PART_REACH, PART_DOUBT)))}
    )
    rows = Rows(Detr(source, width, height) if detr else RealTimeDetr(source), info, torch.tensor(groups))
    normalise = Normalise((0.0,) * 3, (1.0,) * 3)
    if processing.get("do_normalize", detr):
        normalise = Normalise(processing.get("image_mean", IMAGENET_MEAN), processing.get("image_std", IMAGENET_STD))
    return export(nn.Sequential(rows, DoubtParts()) if labels == ANY_ANIMAL else rows, info, normalise)


def _thaw_norms(module: nn.Module) -> None:
    """Swap frozen batch norms for torch's own, which the exporter folds into the convolutions."""
    for name, child in module.named_children():
        if type(child).__name__.endswith("FrozenBatchNorm2d"):
            norm = nn.BatchNorm2d(len(child.get_buffer("weight"))).eval()
            norm.load_state_dict(child.state_dict(), strict=False)
            setattr(module, name, norm)
        else:
            _thaw_norms(child)
