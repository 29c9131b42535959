"""Muon for the convolutions and Adam for the rest: in a budget of minutes it learns much more than Adam alone."""

from collections.abc import Iterable, Sequence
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
        weights = [weight for group in self.param_groups if group.get("orthogonal") for weight in group["params"]]
        rates = [group["lr"] for group in self.param_groups if group.get("orthogonal") for _ in group["params"]]
        gradients = [weight.grad for weight in weights]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            weight.grad = None  # so that Adam passes it over
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, MOMENTUM)
        directions = orthogonalise([_matrix(gradient) for gradient in gradients])
        lengths = torch.stack(torch._foreach_norm(weights)) / (torch.stack(torch._foreach_norm(directions)) + 1e-9)
        for weight, direction, rate, length in zip(weights, directions, rates, lengths.tolist(), strict=True):
            ordered = weight.movedim(1, -1)
            ordered.sub_(direction.view(ordered.shape), alpha=rate * length)
        super().step()


def _matrix(weight: Tensor) -> Tensor:
    """A row for each output channel. With channels last, this copies nothing."""
    return weight.movedim(1, -1).flatten(1)


def orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Bring all singular values near 1. The work is done on the smaller Gram matrices, those of one size together."""
    results = list(matrices)
    for size in {min(matrix.shape) for matrix in matrices}:
        chosen = {index: matrix for index, matrix in enumerate(matrices) if min(matrix.shape) == size}
        grams = [matrix @ matrix.T if len(matrix) == size else matrix.T @ matrix for matrix in chosen.values()]
        for (index, matrix), root in zip(chosen.items(), _inverse_roots(torch.stack(grams)), strict=True):
            results[index] = root @ matrix if len(matrix) == size else matrix @ root.T
    return results


def _inverse_roots(grams: Tensor) -> Tensor:
    """Roughly, by four Newton–Schulz steps."""
    scales = torch.linalg.matrix_norm(grams, keepdim=True) + 1e-20
    grams, product = grams / scales, None
    for remaining in reversed(range(4)):
        factors = torch.baddbmm(grams, grams, grams, beta=-4.775, alpha=2.0315)
        factors.diagonal(dim1=1, dim2=2).add_(3.4445)
        product = factors if product is None else factors @ product
        if remaining:
            grams = factors @ grams @ factors
    roots: Tensor = product / scales.sqrt()
    return roots


def dense_weights(network: nn.Module) -> list[nn.Parameter]:
    """The trainable weights of the convolutions that mix channels."""
    convolutions = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.groups == 1)
    return [
        layer.weight for layer in convolutions if isinstance(layer.weight, nn.Parameter) and layer.weight.requires_grad
    ]
