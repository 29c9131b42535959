"""Tells crops that have a right way up, as from a camera at eye level, from those seen from above."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from herdsight.arrays import Image
from herdsight.training.embedder.network import Design, Network, embed, squares
from herdsight.training.embedder.tracklets import spread

SAMPLE, SIZE = 160, 64
UPRIGHT = 0.85  # the share of turned crops whose turn can be told; a quarter is chance


def has_right_way_up(crops: Sequence[Image]) -> bool:
    """Whether a linear probe on ImageNet features, fitted to half of the crops, tells the others' quarter turns."""
    sample = squares([crops[index] for index in spread(np.arange(len(crops)), SAMPLE)], SIZE)
    network = Network(Design(SIZE))
    features = nn.Sequential(network.trunk, nn.AdaptiveAvgPool2d(2), nn.Flatten())
    rows = np.stack([embed(features, np.rot90(sample, turn, (1, 2)).copy()) for turn in range(4)], axis=1)
    rows -= rows.mean(axis=1, keepdims=True)
    halves = np.array_split(rows, 2)  # not shuffled, so that near copies stay in one half
    told = [(asked @ known.mean(axis=0).T).argmax(axis=2) == range(4) for known, asked in (halves, halves[::-1])]
    return bool(np.concatenate(told).mean() >= UPRIGHT)
