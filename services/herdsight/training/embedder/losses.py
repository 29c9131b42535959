"""Losses of the crop models."""

import torch
from torch import Tensor, nn

from herdsight.arrays import Array

TEMPERATURE = 0.15
TRIPLET_MARGIN = 0.2  # FaceNet's
COSINE_MARGIN, COSINE_SCALE = 0.2, 16


def contrastive(features: Tensor, same: Array, apart: Array) -> Tensor:
    """Each pair of one animal must be nearer than the pairs known to be two. Other pairs count for nothing."""
    rows = nn.functional.normalize(features.float())
    logits = (rows @ rows.T).float() / TEMPERATURE
    positive = torch.from_numpy(same).to(rows.device).fill_diagonal_(False)
    rivals = logits.masked_fill(~torch.from_numpy(apart).to(rows.device), -1e4).logsumexp(1, keepdim=True)
    losses = nn.functional.softplus(rivals - logits) * positive
    return (losses.sum(1) / positive.sum(1).clamp(min=1)).mean()


def triplet(features: Tensor, labels: Tensor) -> Tensor:
    """The mean hinge on squared distances over all of a batch's triplets, with no mining of hard ones."""
    rows = nn.functional.normalize(features.float())
    distances = 2 - 2 * (rows @ rows.T).float()
    same = labels[:, None] == labels
    triplets = same.clone().fill_diagonal_(False)[:, :, None] & ~same[:, None]
    hinges = (distances[:, :, None] - distances[:, None] + TRIPLET_MARGIN).relu()
    return (hinges * triplets).sum() / triplets.sum().clamp(min=1)


def cosine_margin(features: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy on the cosines to a learnt centre for each animal, where the right one must win by a margin."""
    cosines = (nn.functional.normalize(features.float()) @ nn.functional.normalize(centres).T).float()
    margins = COSINE_MARGIN * nn.functional.one_hot(labels, len(centres))
    return nn.functional.cross_entropy(COSINE_SCALE * (cosines - margins), labels)


def disagreement(first: Tensor, second: Tensor) -> Tensor:
    """The mean Kullback–Leibler divergence, taken both ways, between two sets of class logits."""
    return ((first.softmax(1) - second.softmax(1)) * (first - second)).sum(1).mean()
