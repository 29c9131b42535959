"""Gradients of depthwise convolutions. On a CPU, torch's are many times slower for a wide kernel or a bf16 stride."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional, grad

FAST_COLUMNS = 3  # the widest kernel whose gradient oneDNN has compiled code for


def speed_up(network: nn.Module) -> nn.Module:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups == layer.in_channels == layer.out_channels > 1:
            awkward = layer.kernel_size[1] > FAST_COLUMNS or layer.stride != (1, 1)
            if awkward and layer.bias is None and layer.dilation == (1, 1):
                layer.__class__ = Depthwise
    return network


class Depthwise(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if not (self.training and maps.is_cpu):
            return super().forward(maps)
        result: Tensor = _Convolve.apply(maps, self.weight.to(maps.dtype), self.stride, self.padding)
        return result


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, stride: Any, padding: Any) -> Tensor:
        context.save_for_backward(maps, weight)
        context.stride, context.padding = stride, padding
        return functional.conv2d(maps, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        (maps, weight), stride, (above, beside) = context.saved_tensors, context.stride, context.padding
        gradient, (channels, _, rows, columns) = gradients[0], weight.shape
        kind = weight.dtype if stride == (1, 1) else torch.float32
        of_maps = grad.conv2d_input(
            maps.shape, weight.to(kind), gradient.to(kind), stride, (above, beside), 1, channels
        )
        padded, strips = functional.pad(maps, (beside, beside, above, above)), []
        for first in range(0, columns, FAST_COLUMNS):
            last = min(columns, first + FAST_COLUMNS)
            seen = padded[..., first : padded.shape[3] - columns + last].contiguous(memory_format=torch.channels_last)
            strips.append(grad.conv2d_weight(seen, (channels, 1, rows, last - first), gradient, stride, 0, 1, channels))
        return of_maps.to(maps.dtype), torch.cat(strips, dim=3), None, None
