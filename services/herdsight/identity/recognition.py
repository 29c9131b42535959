"""How sure it is that a group of tracklets, after a break in the footage, is the earlier animal whose name it has.

Assignment cannot tell: the tracklets of a group vouch for each other, whichever name the group has.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from herdsight.arrays import Array
from herdsight.identity.assignment import SURE
from herdsight.identity.evidence import Assignment, Gallery, Herd, Tracklets, summed_looks, unit

BREAK_SECONDS = 60.0  # after a longer one, time and place say nothing
SOFTNESS = 0.08  # of similarity, for each unit of log odds
LAG = 0.3  # of similarity: how much less an animal may look like itself than the clearest quarter of the others do


def recognise(decided: Assignment, tracklets: Tracklets, gallery: Gallery, herd: Herd) -> Assignment:
    """Lower the confidence of names that only looks carry over a break. Fixed tracklets must be sure of theirs."""
    decided, free = decided[np.argsort(decided.ids)], tracklets[~tracklets.fixed]
    free = replace(free[np.argsort(free.ids)], animals=decided.animals)
    fixed, confidences = tracklets[tracklets.fixed], decided.confidences.copy()
    stretches = sittings(free)
    if len(stretches) == 1 and np.isin(free.animals, [0, *vouched_for(free, fixed)]).all():
        return decided  # as in most live rounds
    earlier = gallery[np.isin(gallery.animals, herd.numbers) & ~np.isin(gallery.ids, free.ids)]
    numbers = np.union1d(earlier.animals, free.animals[free.animals != 0])
    present = ~np.isin(numbers, herd.numbers[np.isfinite(herd.leave_times)])
    known = summed_looks(earlier, numbers)
    for rows in stretches:
        part, seen = free[rows], known.any(axis=1)
        now = summed_looks(part.gallery, numbers)
        asked = seen & now.any(axis=1) & ~np.isin(numbers, vouched_for(part, fixed))
        everyone = herd.size is not None and int((seen & present).sum()) >= herd.size
        chances = _chances(now[seen], known[seen], herd.strict_threshold, everyone)
        doubted = rows[np.isin(part.animals, numbers[asked])]
        confidences[doubted] *= chances[np.searchsorted(numbers[seen], free.animals[doubted])]
        known += summed_looks(part.gallery[confidences[rows] >= SURE], numbers)
    return replace(decided, confidences=confidences)


def sittings(tracklets: Tracklets) -> list[Array]:
    """The rows of each stretch of footage between two breaks, in order."""
    order = np.argsort(tracklets.starts, kind="stable")
    gaps = tracklets.starts[order][1:] - np.maximum.accumulate(tracklets.ends[order])[:-1]
    return np.split(order, 1 + np.flatnonzero(gaps > BREAK_SECONDS))


def vouched_for(part: Tracklets, fixed: Tracklets) -> Array:
    """The animals that outside evidence names, or that were surely seen just before or after one of their tracklets."""
    near = (fixed.ends > part.starts[:, None] - BREAK_SECONDS) & (fixed.starts < part.ends[:, None] + BREAK_SECONDS)
    followed = (near & (fixed.animals == part.animals[:, None])).any(axis=1)
    return np.asarray(part.animals[followed | (part.hints == part.animals)])


def _chances(now: Array, before: Array, threshold: float, everyone: bool) -> Array:
    """That each row of `now` is the same row of `before`. With `everyone`, it can be no stranger."""
    rows = np.flatnonzero(now.any(axis=1))
    similarities = unit(now[rows]) @ unit(before).T
    itself, own = rows[:, None] == np.arange(len(before)), np.full(len(before), -np.inf)
    own[rows] = similarities[itself]
    if len(rows) and not everyone:
        threshold = max(threshold, float(np.quantile(own[rows], 0.75)) - LAG)
    # Any animal may look different today, so one that no group has surely claimed is a rival as good as the threshold.
    rivals = np.maximum(similarities, threshold)
    rivals[(own > rivals) | itself] = -np.inf
    own[rows] -= rivals.max(axis=1, initial=-np.inf if everyone else threshold)
    return np.asarray(expit(own / SOFTNESS))
