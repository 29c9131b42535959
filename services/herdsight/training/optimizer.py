"""Muon for the convolutions and Adam for the rest: in a budget of minutes it learns much more than Adam alone."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9


class Muon(torch.optim.Adam):
    """The dense weights of each of `parts` step along their orthogonalised momentum, by its share of their length."""

    def __init__(self, network: nn.Module, parts: Iterable[tuple[nn.Module, float]], adam_rate: float) -> None:
        groups: list[dict[str, Any]] = [
            {"params": dense_weights(part), "lr": share, "orthogonal": True} for part, share in parts
        ]
        dense = {id(weight) for group in groups for weight in group["params"]}
        rest = [weight for weight in network.parameters() if weight.requires_grad and id(weight) not in dense]
        super().__init__([*groups, {"params": rest, "lr": adam_rate}], betas=(MOMENTUM, 0.99), fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"] if group.get("orthogonal") else ():
                if not self.state[weight]:
                    self.state[weight] = {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                direction = orthogonalise(weight.grad.lerp(momentum, MOMENTUM).flatten(1)).view(weight.shape)
                weight -= direction * (group["lr"] * weight.norm() / (direction.norm() + 1e-9))
                weight.grad = None  # so that Adam passes it over
        super().step()


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by Newton–Schulz steps on the smaller Gram matrix."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    gram = matrix @ matrix.T
    scale = gram.norm() + 1e-20
    gram, identity = gram / scale, torch.eye(len(gram), device=gram.device)
    product = identity / scale.sqrt()
    for remaining in reversed(range(4)):
        factor = torch.addmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
        product = factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return torch.mm(product, matrix)


def dense_weights(network: nn.Module) -> list[nn.Parameter]:
    """The trainable weights of the convolutions that mix channels."""
    convolutions = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.groups == 1)
    return [
        layer.weight for layer in convolutions if isinstance(layer.weight, nn.Parameter) and layer.weight.requires_grad
    ]
