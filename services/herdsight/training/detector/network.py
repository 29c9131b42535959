"""The detector: a backbone, a neck, and a prediction for every anchor of every cell."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.training.detector.backbones import backbone_stages
from herdsight.training.detector.blocks import Cbam, Fpa, Kit
from herdsight.training.detector.design import Design
from herdsight.training.detector.necks import LIGHT, STRIDES, Neck
from herdsight.training.export import detection_rows

ROWS = 1000  # the most that a model returns
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {"pan": nn.SiLU} | dict.fromkeys(
    LIGHT, partial(nn.ReLU, inplace=True)
)


class Predictions(NamedTuple):
    """Each is batch × candidates × values, but `priors`, which has no batch."""

    shapes: Tensor  # centre x, centre y, width and height, in pixels
    logits: Tensor  # a value per class
    deviations: Tensor | None  # of each value of a shape, as a share of the box's side
    priors: Tensor  # the cell's centre, the anchor's size, and the stride


class Detector(nn.Module):
    anchors: Tensor

    def __init__(self, design: Design, classes: int, anchors: Array, *, pretrained: bool = True) -> None:
        """`anchors` holds widths and heights, smallest first. Without `pretrained` nothing is downloaded."""
        super().__init__()
        self.design, self.classes, self.strides = design, classes, STRIDES[design.neck]
        self.register_buffer("anchors", torch.tensor(anchors, dtype=torch.float32).view(len(self.strides), -1, 2))
        kit = Kit(ACTIVATIONS.get(design.neck, partial(nn.LeakyReLU, 0.1, inplace=True)), design.width)
        stages = [nn.Sequential(*layers) for layers in backbone_stages(design, kit, pretrained=pretrained)]
        stages = stages[:-1] if design.neck == "shallow" else stages
        probe, channels = torch.zeros(1, 3, 64, 64), []
        for stage in stages:
            probe = stage.eval()(probe)
            channels.append(probe.shape[1])
        if design.fpa:
            stages[3].append(Fpa(kit, channels[3], design.fpa))
        if design.cbam:
            for stage, count in zip(stages[2:], channels[2:], strict=True):
                stage.append(Cbam(count))
        self.stages = nn.ModuleList(stages)
        self.neck = Neck(design, kit, channels[2:])
        self.values = classes + (8 if design.gaussian else 4)
        self.heads = nn.ModuleList(self._head(count) for count in self.neck.channels)
        self.train()

    def _head(self, channels: int) -> nn.Conv2d:
        head = nn.Conv2d(channels, self.design.anchors * self.values, 1)
        nn.init.normal_(head.weight, std=0.01)
        start = [0.0] * 4 + [-4.0] * self.classes + [-1.0] * 4  # the anchor itself, an unlikely animal, a wide spread
        head.bias = nn.Parameter(torch.tensor(start[: self.values] * self.design.anchors))
        return head

    def load_pruned(self, state: dict[str, Tensor]) -> None:
        """Load weights whose layers may have lost channels."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.data = state[name].clone()
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.num_features = len(layer.weight)
            elif isinstance(layer, nn.Conv2d):
                layer.groups = len(layer.weight) if layer.groups == layer.out_channels > 1 else layer.groups
                layer.out_channels, layer.in_channels = len(layer.weight), layer.weight.shape[1] * layer.groups

    def maps(self, images: Tensor) -> list[Tensor]:
        features = [images]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return [head(level) for head, level in zip(self.heads, self.neck(features[-3:]), strict=True)]

    def _priors(self, maps: Sequence[Tensor]) -> Tensor:
        levels = []
        for level, anchors, stride in zip(maps, self.anchors, self.strides, strict=True):
            rows, columns = (torch.arange(int(side), device=anchors.device) for side in level.shape[2:])
            cells = (torch.cartesian_prod(rows, columns).flip(1) + 0.5) * stride
            parts = cells.repeat_interleave(len(anchors), dim=0), anchors.repeat(len(cells), 1)
            levels.append(nn.functional.pad(torch.cat(parts, dim=1), (0, 1), value=stride))
        return torch.cat(levels)

    def decode(self, maps: Sequence[Tensor]) -> Predictions:
        priors = self._priors(maps)
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            priors = torch.tensor(priors.tolist())  # a constant of the graph, not the steps that made it
        flat = [level.permute(0, 2, 3, 1).reshape(level.shape[0], -1, self.values) for level in maps]
        raw = torch.cat(flat, dim=1).float()
        centres = priors[:, :2] + raw[..., :2] * priors[:, 2:4] / 4
        sides = priors[:, 2:4] * (raw[..., 2:4] / 2).clamp(-4, 3).exp()
        deviations = 0.01 + raw[..., -4:].sigmoid() if self.design.gaussian else None
        return Predictions(torch.cat([centres, sides], dim=-1), raw[..., 4 : 4 + self.classes], deviations, priors)

    def forward(self, images: Tensor) -> Tensor:
        """The best rows of a model file's `detections`."""
        shapes, logits, deviations, priors = self.decode(self.maps(images))
        variances = None if deviations is None else (deviations * shapes[..., [2, 3, 2, 3]]).square()
        rows = detection_rows(shapes, logits.sigmoid(), variances)
        best = rows[..., 4].topk(min(ROWS, len(priors)), dim=1).indices
        return rows.gather(1, best[..., None].expand(-1, -1, 10))
