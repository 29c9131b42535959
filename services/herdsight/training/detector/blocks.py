"""The layers from which backbones and necks are built."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Kit:
    """Makes convolutions with one activation, and channel counts at one width."""

    activation: Callable[[], nn.Module]
    width: float

    def channels(self, full: int) -> int:
        return max(8, round(full * self.width / 8) * 8)

    def conv(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), self.activation())


def enlarge(small: Tensor, like: Tensor) -> Tensor:
    """Double a map's sides, which may overshoot an odd side by one."""
    height, width = map(int, like.shape[2:])
    doubled = functional.interpolate(small, scale_factor=2.0)
    return doubled if height % 2 == width % 2 == 0 else doubled[:, :, :height, :width]


class Residual(nn.Module):
    """Darknet's unit: a 1×1 and a 3×3 convolution, added to the input."""

    def __init__(self, kit: Kit, channels: int, hidden: int) -> None:
        super().__init__()
        self.body = nn.Sequential(kit.conv(channels, hidden), kit.conv(hidden, channels, 3))

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.body(x)
        return x + change


class CrossStage(nn.Module):
    """A cross-stage partial block: half of the channels bypass the units."""

    def __init__(self, kit: Kit, inputs: int, outputs: int, depth: int, *, shortcuts: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        units = [Residual(kit, half, half) for _ in range(depth)]
        self.main = nn.Sequential(kit.conv(inputs, half), *(unit if shortcuts else unit.body for unit in units))
        self.bypass = kit.conv(inputs, half)
        self.merge = kit.conv(2 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        merged: Tensor = self.merge(torch.cat([self.main(x), self.bypass(x)], dim=1))
        return merged


class PyramidPooling(nn.Module):
    """Joins a map with its maxima over 5, 9 and 13 cells."""

    def __init__(self, kit: Kit, channels: int) -> None:
        super().__init__()
        self.reduce, self.merge = kit.conv(channels, channels // 2), kit.conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.reduce(x)]
        for _ in range(3):
            maps.append(functional.max_pool2d(maps[-1], 5, 1, 2))
        merged: Tensor = self.merge(torch.cat(maps, dim=1))
        return merged


class Cbam(nn.Module):
    """Convolutional block attention: weighs the channels, then the places."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(4, channels // 16)
        self.channel = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        pooled = self.channel(x.mean((2, 3), keepdim=True)) + self.channel(x.amax((2, 3), keepdim=True))
        x = x * torch.sigmoid(pooled)
        return x * torch.sigmoid(self.spatial(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)))


class Fpa(nn.Module):
    """Feature pyramid attention without global pooling: a U of `depth` levels, added to a 1×1 convolution."""

    def __init__(self, kit: Kit, channels: int, depth: int) -> None:
        super().__init__()
        inner = max(8, channels // 4)
        self.direct, self.restore = kit.conv(channels, channels), kit.conv(inner, channels)
        self.down = nn.ModuleList(
            nn.Sequential(kit.conv(inner if level else channels, inner, 3), nn.MaxPool2d(2, ceil_mode=True))
            for level in range(depth)
        )
        self.across = nn.ModuleList(kit.conv(inner, inner, 3 + 2 * level) for level in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        level, maps = x, []
        for down, across in zip(self.down, self.across, strict=True):
            level = down(level)
            maps.append(across(level))
        fused = maps.pop()
        for finer in reversed(maps):
            fused = finer + enlarge(fused, finer)
        total: Tensor = self.direct(x) + enlarge(self.restore(fused), x)
        return total
