"""How groups of tracklets stand to each other in time, as a matrix over their pairs."""

import numpy as np

from herdsight.arrays import Array
from herdsight.identity.evidence import Tracklets


def continuations(tracklets: Tracklets, numbers: Array) -> Array:
    """For each pair of groups, how often a tracklet of one was cut from a tracklet of the other."""
    animals = dict(zip(tracklets.ids.tolist(), tracklets.animals.tolist(), strict=True))
    pairs = np.c_[tracklets.animals, [animals.get(key, 0) for key in tracklets.predecessors.tolist()]]
    pairs = np.searchsorted(numbers, pairs[np.isin(pairs, numbers).all(axis=1) & (tracklets.margins >= 0)])
    counts = np.zeros((len(numbers), len(numbers)))
    np.add.at(counts, (pairs[:, 0], pairs[:, 1]), 1)
    return counts + counts.T


def seconds_together(tracklets: Tracklets, cameras: Array, numbers: Array) -> Array:
    """For each pair of groups, how long one camera saw both; on the diagonal, how long it saw each."""
    together = np.zeros((len(numbers), len(numbers)))
    for camera in np.unique(cameras):
        part = tracklets[(cameras == camera) & np.isin(tracklets.animals, numbers)]
        groups = np.searchsorted(numbers, part.animals)
        for row, last in enumerate(np.searchsorted(part.starts, part.ends, "right")):
            shared = np.minimum(part.ends[row:last], part.ends[row]) - part.starts[row:last] + 0.01
            np.add.at(together[groups[row]], groups[row:last], shared)
    return np.asarray(together + together.T - np.diag(together.diagonal()))


def seconds_by_chance(tracklets: Tracklets, cameras: Array, numbers: Array) -> Array:
    """For how long one camera would see both, if each came and went evenly between its first and last sight there."""
    expected = np.zeros((len(numbers), len(numbers)))
    for camera in np.unique(cameras):
        part = tracklets[(cameras == camera) & np.isin(tracklets.animals, numbers)]
        present, groups = np.unique(np.searchsorted(numbers, part.animals), return_inverse=True)
        firsts, lasts = np.full(len(present), np.inf), np.full(len(present), -np.inf)
        np.minimum.at(firsts, groups, part.starts)
        np.maximum.at(lasts, groups, part.ends)
        shares = np.bincount(groups, part.ends - part.starts) / (lasts - firsts + 1)
        common = np.minimum(lasts[:, None], lasts) - np.maximum(firsts[:, None], firsts)
        expected[np.ix_(present, present)] += np.maximum(common, 0) * np.outer(shares, shares)
    return expected


def most_at_once(tracklets: Tracklets, cameras: Array) -> int:
    """The most tracklets that one camera had at a time."""
    most = 1
    for camera in np.unique(cameras):
        starts, ends = (np.sort(times[cameras == camera]) for times in (tracklets.starts, tracklets.ends))
        most = max(most, int((np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts)).max()))
    return most
