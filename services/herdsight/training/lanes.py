"""Training on several cores. Torch spreads a small convolution over them badly, so each takes a part of the batch."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.training.loop import DEVICE, autocast

MOST_LANES = 4
SMALLEST_PART = 3  # images; batch norm needs a few


class Lanes[Network: nn.Module]:
    """Gives the outputs and gradients of `forward(network, images)`, except that batch norm sees a part at a time."""

    def __init__(self, network: Network, forward: Callable[[Network, Array], Sequence[Tensor]]) -> None:
        self._network, self._forward = network, forward
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]

    @cached_property
    def _twins(self) -> list[Network]:
        """They share the network's weights, but not its running statistics, for which they would race."""
        shared = {id(weight): weight for weight in self._network.parameters()}
        return [self._network, *(copy.deepcopy(self._network, shared.copy()) for _ in range(MOST_LANES - 1))]

    def __call__(self, images: Array) -> Sequence[Tensor]:
        cores = torch.get_num_threads()
        count = min(MOST_LANES, cores, len(images) // SMALLEST_PART)
        if count < 2 or DEVICE.type != "cpu":
            return self._forward(self._network, images)
        pool = _pool(count, cores // count)
        parts = list(pool.map(self._run, self._twins, np.array_split(images, count)))
        joined: Sequence[Tensor] = _Join.apply(pool, parts, *self.weights)
        return joined

    def _run(self, twin: Network, images: Array) -> Sequence[Tensor]:
        with autocast():
            return self._forward(twin, images)


@cache
def _pool(lanes: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(lanes, "lane", torch.set_num_threads, (threads,))


class _Join(torch.autograd.Function):
    """Joins the lanes' outputs, and has each lane find its own gradients."""

    @staticmethod
    def forward(context: Any, pool: ThreadPoolExecutor, parts: list[Sequence[Tensor]], *weights: Tensor) -> Any:
        context.pool, context.parts, context.weights = pool, parts, weights
        return tuple(torch.cat(pieces) for pieces in zip(*parts, strict=True))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        def find(outputs: Sequence[Tensor], *shares: Tensor) -> Any:
            return torch.autograd.grad(outputs, context.weights, shares)

        shares = (gradient.tensor_split(len(context.parts)) for gradient in gradients)
        first, *others = context.pool.map(find, context.parts, *shares)
        for other in others:
            first = torch._foreach_add(first, other)
        return None, None, *first
