"""How sure it is that a group of tracklets, after a break in the footage, is the earlier animal whose name it has.

Assignment cannot tell: the tracklets of a group vouch for each other, whichever name the group has.
"""

import numpy as np
from scipy.special import expit

from herdsight.arrays import Array
from herdsight.identity.evidence import Gallery, Herd, Tracklets, unit, weights

BREAK_SECONDS = 60.0  # after a longer one, time and place say nothing
SOFTNESS = 0.08  # of similarity, for each unit of log odds


def recognition(tracklets: Tracklets, earlier: Gallery, herd: Herd) -> Array:
    """A probability for each free tracklet. `earlier` holds the looks from before them."""
    free, fixed = tracklets[~tracklets.fixed], tracklets[tracklets.fixed]
    numbers = np.intersect1d(earlier.animals[earlier.crop_counts > 0], herd.numbers)
    chances = np.ones(len(free))
    if not len(numbers) or not free.crop_counts.any():
        return chances
    now = unit(summed_looks(free.gallery, numbers))
    similarities = now @ unit(summed_looks(earlier, numbers)).T
    own = similarities.diagonal()
    # Any animal may look different today, so one that no group has surely claimed is a rival as good as the threshold.
    rivals = np.maximum(similarities, herd.threshold)
    rivals[(own > rivals) | np.eye(len(numbers), dtype=bool)] = -np.inf
    everyone = herd.size is not None and np.isinf(herd.leave_times[np.isin(herd.numbers, numbers)]).sum() >= herd.size
    best = rivals.max(axis=1, initial=-np.inf if everyone else herd.threshold)
    for row in np.flatnonzero(now.any(axis=1)):
        members = free.animals == numbers[row]
        group, known = free[members], fixed[fixed.animals == numbers[row]]
        near = (known.ends > group.starts.min() - BREAK_SECONDS) & (known.starts < group.ends.max() + BREAK_SECONDS)
        if not near.any() and not (group.hints == numbers[row]).any():
            chances[members] = expit((own[row] - best[row]) / SOFTNESS)
    return chances


def summed_looks(gallery: Gallery, numbers: Array) -> Array:
    """For each of these animals, which rise, the sum of its looks by their worth."""
    gallery = gallery[np.isin(gallery.animals, numbers)]
    sums = np.zeros((len(numbers), gallery.looks.shape[1]))
    worth = weights(gallery.crop_counts)[:, None]
    np.add.at(sums, np.searchsorted(numbers, gallery.animals), unit(gallery.looks) * worth)
    return sums
