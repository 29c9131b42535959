"""Removing weights and channels from a detector, and counting what is left."""

from collections.abc import Iterable

import torch
import torch_pruning
from torch import Tensor, nn

from herdsight.training import loop
from herdsight.training.detector.blocks import Cbam
from herdsight.training.detector.network import Detector
from herdsight.training.optimizer import dense_weights

type Masks = list[tuple[Tensor, Tensor]]  # weights, each with which of its values stay


def full_masks(network: Detector) -> Masks:
    """The prunable weights: the trainable convolutions that mix channels, but for the last ones, which predict."""
    weights = dense_weights(network.stages) + dense_weights(network.neck)
    return [(weight, torch.ones_like(weight, dtype=torch.bool)) for weight in weights]


def layer_importances(masks: Masks, losses: Iterable[Tensor]) -> Tensor:
    """For each layer, how much the losses depend on its weights."""
    weights = [weight for weight, _ in masks]
    squares = torch.zeros(len(weights), device=weights[0].device)
    for loss in losses:
        pairs = zip(weights, torch.autograd.grad(loss, weights), strict=True)
        squares += torch.stack([(weight.detach() * gradient).square().sum() for weight, gradient in pairs])
    return squares.sqrt()


@torch.no_grad()
def mask_smallest(masks: Masks, rate: float, importances: Tensor) -> Masks:
    """Mask a share of the remaining weights. Batch norm leaves a layer's scale free, so its importance sets it."""
    sizes = [
        torch.where(mask, importance * weight.abs() / weight.norm().clamp(min=1e-12), -1)
        for (weight, mask), importance in zip(masks, importances, strict=True)
    ]
    every = torch.cat([size.flatten() for size in sizes])
    kept = torch.zeros_like(every, dtype=torch.bool)
    kept[every.topk(round((1 - rate) * int((every >= 0).sum())), sorted=False).indices] = True
    parts = kept.split([size.numel() for size in sizes])
    return [(weight, part.view(weight.shape)) for (weight, _), part in zip(masks, parts, strict=True)]


@torch.no_grad()
def rewind(network: Detector, start: dict[str, Tensor], masks: Masks) -> None:
    network.load_state_dict(start)
    for weight, mask in masks:
        weight *= mask


def prune_channels(network: Detector, ratio: float, losses: Iterable[Tensor]) -> None:
    """Remove from each layer the share of its channels on which the losses depend least."""
    network.eval().zero_grad()
    for loss in losses:
        loss.backward()
    fixed = [*network.heads, *(layer.spatial for layer in network.modules() if isinstance(layer, Cbam))]
    torch_pruning.pruner.BasePruner(
        network,
        torch.zeros(1, 3, 64, 64, device=loop.DEVICE),
        torch_pruning.importance.GroupTaylorImportance(),
        pruning_ratio=ratio,
        round_to=8,  # a processor's vector
        ignored_layers=fixed,
        forward_fn=lambda network, images: network.maps(images),
    ).step()
    network.zero_grad()


@torch.no_grad()
def count(network: Detector, width: int, height: int) -> dict[str, float]:
    """The weights that are not zero, and the convolutions' work on one image: as it runs, and if zeros were free."""
    work = {"gflops": 0.0, "sparse_gflops": 0.0}

    def add(layer: nn.Conv2d, _: object, output: Tensor) -> None:
        per_weight = 2 * output.shape[2] * output.shape[3] / 1e9
        work["gflops"] += per_weight * layer.weight.numel()
        work["sparse_gflops"] += per_weight * int(layer.weight.count_nonzero())

    hooks = [layer.register_forward_hook(add) for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    network.eval().maps(torch.zeros(1, 3, height, width, device=network.anchors.device))
    for hook in hooks:
        hook.remove()
    weights = sum(int(weight.count_nonzero()) for weight in network.parameters())
    return {"weights": weights} | {name: round(value, 3) for name, value in work.items()}
