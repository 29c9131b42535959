"""Evidence from time and place that one tracklet is the same animal's next."""

import numpy as np

from herdsight.arrays import Array
from herdsight.identity.evidence import Tracklets

VIEW = 30.0  # a camera's view, in body areas
TAILS = 3.0  # degrees of freedom: most animals stay put, and a few bolt
CROSSING_SECONDS = 8.0  # after about this long an animal could be anywhere
RETURN_SECONDS = 30.0  # an animal that has just vanished is likelier to show again than one that is long gone
TRUST = 2.0  # the tracker knows each box's speed, which two ends do not show


def link_odds(tracklets: Tracklets, likeness: Array) -> Array:
    """Log odds that tracklet j continues tracklet i, against an animal that was out of view. Overlap forbids it.

    `likeness` is the log odds of each pair by its looks.
    """
    before, after = tracklets.lasts[:, None], tracklets.firsts[None]
    gaps = tracklets.starts[None] - tracklets.ends[:, None]
    seconds = np.clip(gaps, 0, 1e5)
    body = (before[..., 2] + before[..., 3] + after[..., 2] + after[..., 3]) / 4
    change = ((after - before) / body[..., None]) ** 2
    moved, reshaped = change[..., 0] + change[..., 1], change[..., 2] + change[..., 3]

    still = 0.5 * np.exp(-seconds / 120)
    place = still * density(moved, 0.1**2 + 0.002 * seconds)
    place += (1 - still) * density(moved, 0.15**2 + 0.2 * seconds**1.5)
    shape = density(reshaped, np.minimum(0.1**2 + 0.015 * seconds, 0.25**2)) / density(reshaped, 0.25**2)
    near = VIEW * place * np.sqrt(shape) * RETURN_SECONDS / (seconds + 0.5)
    anywhere = seconds**2 / (seconds**2 + CROSSING_SECONDS**2)
    odds = np.log(near + anywhere + 1e-4)
    # Animals come and go through the same doors. One that only stayed hidden on the spot would look as it did.
    odds += np.clip((seconds - 3) / 4, 0, 1) * np.clip(4 * likeness, -np.maximum(odds, 0), 0)

    odds += (tracklets.ids[:, None] == tracklets.predecessors) * TRUST * tracklets.margins
    return np.where(gaps > 0, odds, -np.inf)


def density(squared_distance: Array, variance: Array | float) -> Array:
    """Student's distribution in two dimensions."""
    return np.asarray((1 + squared_distance / (TAILS * variance)) ** (-TAILS / 2 - 1) / (2 * np.pi * variance))
