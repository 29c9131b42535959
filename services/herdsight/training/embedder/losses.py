"""Losses on embeddings."""

import torch
from torch import Tensor, nn

from herdsight.arrays import Array

TEMPERATURE = 0.15


def contrastive(features: Tensor, same: Array, apart: Array) -> Tensor:
    """Each pair of one animal must be nearer than the pairs known to be two. Other pairs count for nothing."""
    rows = nn.functional.normalize(features.float())
    logits = (rows @ rows.T).float() / TEMPERATURE
    positive = torch.from_numpy(same).to(rows.device).fill_diagonal_(False)
    rivals = logits.masked_fill(~torch.from_numpy(apart).to(rows.device), -1e4).logsumexp(1, keepdim=True)
    losses = nn.functional.softplus(rivals - logits) * positive
    return (losses.sum(1) / positive.sum(1).clamp(min=1)).mean()
