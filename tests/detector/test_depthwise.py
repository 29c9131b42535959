"""The quicker gradients of depthwise convolutions."""

import copy

import pytest
import torch
from torch import nn

from herdsight.training.depthwise import Depthwise, speed_up


@pytest.mark.parametrize(("kind", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 1), (5, 2), (7, 1), (7, 2)])
@pytest.mark.parametrize("size", [(9, 12), (10, 5), (2, 2)])
def test_the_gradients_are_those_of_a_plain_convolution(kernel, stride, size, kind, tolerance):
    torch.manual_seed(0)
    plain = nn.Conv2d(16, 16, kernel, stride, kernel // 2, groups=16, bias=False)
    quick = speed_up(copy.deepcopy(plain))
    assert isinstance(quick, Depthwise)
    maps = torch.randn(3, 16, *size).contiguous(memory_format=torch.channels_last).requires_grad_()
    found = []
    for layer, output in (plain, plain(maps)), (quick, quick(maps.to(kind)).float()):
        found.append([output, *torch.autograd.grad(output.square().sum(), [maps, layer.weight])])
    for expected, actual in zip(*found, strict=True):
        assert (actual - expected).norm() < tolerance * expected.norm()
