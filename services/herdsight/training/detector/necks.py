"""Necks: from the backbone's maps at strides 8, 16 and 32 to the maps on which boxes are predicted."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from herdsight.training.detector.blocks import Cbam, CrossStage, Kit, Residual, enlarge
from herdsight.training.detector.design import Design

LIGHT = ("light", "shallow")  # the second is for small animals, and has no use for stride 32
STRIDES = {
    "light": (8,), "shallow": (8,), "tiny": (16, 32), "yolo3": (8, 16, 32), "residual": (8, 16, 32), "pan": (8, 16, 32),
}  # fmt: skip
CHANNELS = {
    "light": (64, 96, 96), "shallow": (32, 48), "tiny": (256, 256), "yolo3": (128, 256, 512),
    "residual": (128, 256, 512), "pan": (128, 256, 512),
}  # fmt: skip


class Neck(nn.Module):
    """A top-down path, in `pan` a bottom-up path too, and a last convolution for each output. Fine maps come first."""

    def __init__(self, design: Design, kit: Kit, inputs: Sequence[int]) -> None:
        super().__init__()
        kind = design.neck
        widths = [kit.channels(full) for full in CHANNELS[kind]]
        inputs = inputs[-len(widths) :]
        passed = [width // 2 for width in widths[1:]]

        def block(inputs: int, outputs: int, level: int) -> nn.Module:
            layers = _block(kind, kit, inputs, outputs, top=level == len(widths) - 1)
            return nn.Sequential(*layers, Cbam(outputs)) if design.cbam else nn.Sequential(*layers)

        self.reduce = nn.ModuleList(map(kit.conv, widths[1:], passed, strict=True))
        joined = [own + above for own, above in zip(inputs, [*passed, 0], strict=True)]
        self.top_down = nn.ModuleList(map(block, joined, widths, range(len(widths)), strict=True))
        pairs = list(pairwise(widths)) if kind == "pan" else []
        self.shrink = nn.ModuleList(kit.conv(fine, fine, 3, 2) for fine, _ in pairs)
        self.bottom_up = nn.ModuleList(block(fine + coarse // 2, coarse, 0) for fine, coarse in pairs)
        self.towers = nn.ModuleList()
        self.channels = []
        for stride, width in zip(STRIDES[kind], widths, strict=False):
            bare = kind == "pan" or (kind == "tiny" and stride == 16)
            self.channels.append(width if bare or kind in LIGHT else 2 * width)
            self.towers.append(nn.Identity() if bare else kit.conv(width, self.channels[-1], 3))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = maps[-len(self.top_down) :]
        maps[-1] = self.top_down[-1](maps[-1])
        passed = {}
        for level in reversed(range(len(maps) - 1)):
            passed[level] = self.reduce[level](maps[level + 1])
            maps[level] = self.top_down[level](torch.cat([maps[level], enlarge(passed[level], maps[level])], dim=1))
        for level, (shrink, block) in enumerate(zip(self.shrink, self.bottom_up, strict=True)):
            maps[level + 1] = block(torch.cat([shrink(maps[level]), passed[level]], dim=1))
        return [tower(features) for tower, features in zip(self.towers, maps, strict=False)]


def _block(kind: str, kit: Kit, inputs: int, outputs: int, *, top: bool) -> Sequence[nn.Module]:
    match kind:
        case "light" | "shallow":
            return [kit.conv(inputs, outputs)] + ([] if top else [kit.conv(outputs, outputs, 3)])
        case "tiny":
            return [kit.conv(inputs, outputs, 1 if top else 3)]
        case "pan":
            return [
                nn.Identity() if top and inputs == outputs else CrossStage(kit, inputs, outputs, 1, shortcuts=False)
            ]
        case "residual":
            return [Residual(kit, inputs, outputs), Residual(kit, inputs, outputs), kit.conv(inputs, outputs)]
    wide = 2 * outputs
    sizes = (inputs, outputs, 1), (outputs, wide, 3), (wide, outputs, 1), (outputs, wide, 3), (wide, outputs, 1)
    return [kit.conv(*size) for size in sizes]
