"""What tracklets say of who is who: which differ, which may be one animal, and which crops test a model."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from herdsight.arrays import Array
from herdsight.identity.evidence import LEAST_SIMILARITY

HELD_OUT = 10  # one tracklet in this many
FEWEST_HELD = 8
MOST_HELD = 150
OUTLIERS = 6


def pooled(rows: Array, groups: Array, count: int) -> Array:
    """The sum of each group's rows."""
    members = sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))), (count, len(rows)))
    return np.asarray(members @ rows)


def spread(items: Array, most: int) -> Array:
    """At most so many items, evenly from first to last."""
    return np.asarray(items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)])


def known_groups(animals: Array) -> Array:
    """Name each tracklet's group by its first member: a group for each fixed animal, and one for each other."""
    _, firsts, inverse = np.unique(animals, return_index=True, return_inverse=True)
    return np.where(animals > 0, firsts[inverse], np.arange(len(animals)))


def known_apart(together: Array, animals: Array) -> Array:
    """Whether each two tracklets are surely two animals. A person's word outranks being seen together."""
    apart = np.zeros((len(animals),) * 2, bool)
    apart[together[:, 0], together[:, 1]] = apart[together[:, 1], together[:, 0]] = True
    np.fill_diagonal(apart, False)
    fixed = np.flatnonzero(animals > 0)
    apart[np.ix_(fixed, fixed)] = animals[fixed, None] != animals[fixed]
    return apart


def scenes(together: Array, count: int) -> Array:
    """A number for each tracklet, shared by those that a chain of meetings connects, as in one clip.

    >>> scenes(np.array([[0, 1], [1, 2], [3, 4]]), 6).tolist()
    [0, 0, 0, 1, 1, 2]
    """
    meetings = sparse.coo_array((np.ones(len(together)), together.T), (count, count))
    return np.asarray(connected_components(meetings, directed=False)[1])


def fewest_animals(apart: Array) -> int:
    """The size of a large set of tracklets that all differ, grown greedily from the most accompanied ones."""
    company, largest = apart.sum(axis=1), 0
    for first in np.argsort(-company)[:20]:
        size, candidates = 1, apart[first].copy()
        while candidates.any():
            size += 1
            candidates &= apart[np.argmax(company * candidates)]
        largest = max(largest, size)
    return largest


def groups_apart(apart: Array, groups: Array) -> Array:
    """Whether each two tracklets differ, given that each group is one animal."""
    between = pooled(pooled(apart, groups, len(groups)).T, groups, len(groups)) > 0
    np.fill_diagonal(between, False)
    return np.asarray(between[np.ix_(groups, groups)])


def cluster(means: Array, weights: Array, groups: Array, apart: Array, least: float) -> Array:
    """Join groups of tracklets by average similarity, down to `least`, but never two that are apart."""
    count = len(groups)
    mass = np.bincount(groups, weights, count)
    centres = pooled(means * weights[:, None], groups, count) / np.maximum(mass, 1e-9)[:, None]
    links = np.where(groups_apart(apart, groups), -np.inf, centres @ centres.T)
    links[mass == 0] = links[:, mass == 0] = -np.inf
    np.fill_diagonal(links, -np.inf)
    groups, rows, nearest = groups.copy(), np.arange(count), links.argmax(axis=1)
    while (best := links[rows, nearest]).max() >= least:
        kept = best.argmax()
        gone = nearest[kept]
        links[kept] = links[:, kept] = np.average(links[[kept, gone]], axis=0, weights=mass[[kept, gone]])
        links[gone] = links[:, gone] = -np.inf
        mass[kept] += mass[gone]
        groups[groups == gone] = kept
        stale = ((nearest == kept) | (nearest == gone) | (rows == kept)) & (best >= least)
        nearest[stale] = links[stale].argmax(axis=1)
    return groups


def hold_out(crops: Sequence[Sequence[bytes]], apart: Array, animals: Array) -> Array:
    """For each tracklet, how many of its crops training may see. The rest are for the test.

    Whole tracklets are chosen by their content, so that the model in use has not trained on them either. Where that
    gives too few, as in one short clip, each long tracklet keeps back its last quarter instead.
    """
    counts = np.array([len(tracklet) for tracklet in crops])
    usable = (counts >= 3) & apart.any(axis=1)
    lots = np.array([zlib.crc32(tracklet[0]) / 2**32 if tracklet else 1 for tracklet in crops])
    whole = usable & (animals == 0) & (lots < min(1 / HELD_OUT, MOST_HELD / max(1, int(usable.sum()))))
    if whole.sum() >= FEWEST_HELD:
        return np.where(whole, 0, counts)
    ends = spread(np.flatnonzero(usable), MOST_HELD)
    counts[ends] -= np.maximum(1, counts[ends] // 4)
    return counts


def trial_pairs(members: Sequence[Array], seen: Array, apart: Array, rng: Generator) -> tuple[Array, Array]:
    """Pairs of crops of one animal, as far apart in time as can be, and of two. The first of each is held out."""
    same, different = [], []
    for tracklet, crops in enumerate(members):
        held = crops[max(seen[tracklet], len(crops) // 2) :]
        for place, crop in enumerate(spread(held, 3)):
            same.append((crop, crops[min(place, len(crops) // 2 - 1)]))
            rivals = rng.permutation(np.flatnonzero(apart[tracklet]))[:8]
            different += [(crop, members[rival][len(members[rival]) // 2]) for rival in rivals]
    return np.array(same, int).reshape(-1, 2), np.array(different, int).reshape(-1, 2)


def separation(same: Array, different: Array) -> float:
    """How often a similarity of one animal exceeds a similarity of two, in percent: the area under the ROC curve."""
    ranks = rankdata(np.r_[same, different])[: len(same)]
    return float(100 * (ranks.mean() - (len(same) + 1) / 2) / len(different))


def least_similarity(of_two_animals: Array, floor: float = LEAST_SIMILARITY) -> float:
    """The similarity that one pair of different animals in a hundred reaches, and at least `floor`.

    Among few pairs it is one in up to ten, since a single tracklet that is half hidden would otherwise decide.
    """
    share = np.clip(OUTLIERS / len(of_two_animals), 0.01, 0.1)
    return float(np.clip(np.quantile(of_two_animals, 1 - share), floor, 0.99))
