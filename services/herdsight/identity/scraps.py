"""Takes apart the groups of tracklets that are no animal of their own."""

import numpy as np

from herdsight.arrays import Array
from herdsight.identity.evidence import Tracklets
from herdsight.identity.meetings import continuations, seconds_together

SCRAP, SLIGHT = 0.15, 0.05  # shares of another group's time in view, and of the usual one's
LONGEST_SCRAP_SECONDS = 120.0
PATCHWORK = 0.5  # of the usual group's time in view
FEWEST_SEAMS, SEAM_RATE = 2, 2.0  # the latter is in times the herd's rate


def without_patchworks(tracklets: Tracklets, cameras: Array, anchors: Array) -> Array:
    """Free the tracklets of each small group that the tracker saw go on as larger ones unusually often.

    Such a group is made of the moments when animals stood in each other's way. A true visitor has few such seams.
    """
    numbers = np.unique(tracklets.animals[tracklets.animals > 0])
    if not len(numbers):
        return tracklets.animals
    seen, joined = seconds_together(tracklets, cameras, numbers).diagonal(), continuations(tracklets, numbers)
    seams, usual = (joined * (seen > seen[:, None])).sum(axis=1), (joined.sum() - joined.trace()) / seen.sum()
    patched = (seen < PATCHWORK * np.median(seen)) & (seams >= FEWEST_SEAMS) & (seams > SEAM_RATE * usual * seen)
    return np.where(np.isin(tracklets.animals, np.setdiff1d(numbers[patched], anchors)), 0, tracklets.animals)


def without_scraps(tracklets: Tracklets, cameras: Array, anchors: Array) -> Array:
    """A group that was barely seen is most often an animal behind another, whose crops show the one in front.

    It joins the group that the tracker saw it go on as, if they never met. Failing that, a very slight one is unknown.
    """
    animals = tracklets.animals.copy()
    numbers = np.unique(animals[animals > 0])
    together, joined = seconds_together(tracklets, cameras, numbers), continuations(tracklets, numbers)
    seen = together.diagonal().copy()
    for row in np.flatnonzero((seen < LONGEST_SCRAP_SECONDS) & ~np.isin(numbers, anchors)):
        homes = joined[row] * (together[row] == 0) * (seen[row] < SCRAP * seen) * np.isin(numbers, animals)
        if homes.any():
            home = homes.argmax()
            animals[animals == numbers[row]] = numbers[home]
            together[home] += together[row]
            together[:, home] += together[:, row]
        elif seen[row] < SLIGHT * np.median(seen):
            animals[animals == numbers[row]] = 0
    return animals
