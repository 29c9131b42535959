"""Evidence from looks, calibrated on the herd itself.

How far apart two animals look depends on the embedder, the breed and the light. So the distances of tracklets to
their own animals and to the others are measured afresh each time, and a distance becomes the log odds of the two.
"""

import numpy as np

from herdsight.arrays import Array
from herdsight.identity.evidence import Gallery, unit, weights

MOST_ODDS = 8.0
SMALL_HERD = 20
SAMPLE = 200  # looks that are measured for calibration
# How much an animal's looks that resemble the one in question count above its others. A weak embedder needs that,
# since it finds each pose of an animal different. A good one is better without, since a mistake would confirm itself.
WEAK_FOCUS, GOOD_FOCUS = 3.0, 0.5
GOOD_SEPARATION = 2.0  # between the distances to a look's own animal and to the others, in their spreads
TAILS = 8.0
# What a prior is worth, in measurements. Those of one animal rest on the very assignments that they are to judge.
OTHER_PRIOR_COUNT, SAME_PRIOR_COUNT = 3.0, 16.0
PRIOR_SPREAD, LEAST_SPREAD = 0.4, 0.1
RETURN_SPREADS = 3.0
CEILING = 1.005  # of similarity
GRID = np.linspace(-5.5, 0.8, 128)


def distance(similarity: Array | float) -> Array:
    """A scale on which both kinds of pair spread about evenly around their middle."""
    return np.asarray(np.log(np.maximum(CEILING - similarity, CEILING - 1)))


def likeness_on_return(looks: Array, apart: Array) -> float:
    """The similarity that nearly every look reaches with the nearest of those that are `apart` from it."""
    units = unit(looks)
    nearest = np.max(units @ units.T, axis=1, where=apart, initial=-1)
    middle, spread = fit(distance(nearest), 0, OTHER_PRIOR_COUNT)
    return float(CEILING - np.exp(middle + RETURN_SPREADS * spread))


class Appearance:
    def __init__(self, gallery: Gallery, numbers: Array, threshold: float) -> None:
        """`numbers` are the animals to compare with, rising."""
        usable = np.flatnonzero((gallery.crop_counts > 0) & np.isin(gallery.animals, numbers))
        self._gallery = gallery[usable[np.argsort(gallery.animals[usable], kind="stable")]]
        self._numbers, self._units = numbers, unit(self._gallery.looks)
        present, self._firsts = np.unique(self._gallery.animals, return_index=True)
        self._columns = np.searchsorted(numbers, present)
        self._focus = GOOD_FOCUS
        self._curve, separation = self._calibrate(threshold)
        if separation < GOOD_SEPARATION and len(self._gallery):
            self._focus = WEAK_FOCUS
            self._curve = self._calibrate(threshold)[0]

    def to_animals(self, asked: Gallery, together: Array | None = None) -> Array:
        """For each look and animal, the log odds that it is that animal against its being another.

        `together` marks the asked pairs that were seen at once. If one is an animal the other is not, so neither is
        evidence for the other.
        """
        ignored = None if together is None else together.astype("f4") @ (asked.ids[:, None] == self._gallery.ids) > 0
        odds = self._odds(self._distances(asked, ignored))
        # The limit must not make a look-alike as good as the animal itself. The larger the herd, the more of them there
        # are, and the further they may lag. In a small one they are mostly a second look of that same animal.
        beyond = odds.max(axis=1, keepdims=True, initial=MOST_ODDS) - MOST_ODDS
        least = MOST_ODDS - 2 * np.log(max(1, len(self._numbers) / SMALL_HERD))
        return trusted(np.minimum(odds, np.maximum(odds - beyond, least)), asked.crop_counts[:, None])

    def between(self, asked: Gallery, others: Gallery) -> Array:
        """The same for each pair of looks."""
        counts = np.minimum(asked.crop_counts[:, None], others.crop_counts)
        return trusted(self._odds(distance(unit(asked.looks) @ unit(others.looks).T)), counts)

    def _odds(self, distances: Array) -> Array:
        return np.asarray(np.nan_to_num(np.interp(distances, GRID, self._curve)))

    def _distances(self, asked: Gallery, ignored: Array | None = None) -> Array:
        """To each animal, leaving out the asked tracklet's own look. NaN where there is nothing to compare."""
        distances = np.full((len(asked), len(self._numbers)), np.nan)
        if len(self._gallery) and asked.crop_counts.any():
            similarities = unit(asked.looks) @ self._units.T
            other = (asked.ids[:, None] != self._gallery.ids) | (self._gallery.ids == 0)
            other = other if ignored is None else other & ~ignored
            shares = other * weights(self._gallery.crop_counts) * np.exp(-self._focus * distance(similarities))
            totals = np.add.reduceat(shares, self._firsts, axis=1)
            means = np.add.reduceat(shares * similarities, self._firsts, axis=1) / np.where(totals, totals, np.nan)
            distances[:, self._columns] = distance(means)
        return distances

    def _calibrate(self, threshold: float) -> tuple[Array, float]:
        """The log odds at each distance of GRID, and how well they separate."""
        rows = np.flatnonzero((self._gallery.crop_counts > 1) & (self._gallery.ids > 0))
        sample = self._gallery[rows[:: len(rows) // SAMPLE + 1]]
        distances, own = self._distances(sample), sample.animals[:, None] == self._numbers
        edge = float(distance(threshold))
        same = edge - PRIOR_SPREAD
        if len(varied := sample[sample.crop_counts > 3]):
            # Two tracklets of one animal differ about as much as the crops within a lively one.
            same = max(same, float(np.quantile(distance((varied.looks**2).sum(axis=1)), 0.75)) - PRIOR_SPREAD)
        other, other_spread = fit(distances[~own], max(edge, same) + PRIOR_SPREAD, OTHER_PRIOR_COUNT)
        same, same_spread = fit(distances[own], min(same, other - PRIOR_SPREAD), SAME_PRIOR_COUNT)
        at = np.clip(GRID, min(same, other), other + other_spread)
        curve = log_density(at, same, same_spread) - log_density(at, other, other_spread)
        curve += np.maximum(same - GRID, 0) * max(other - same, 0) / other_spread**2 / 2
        curve -= np.maximum(GRID - other - other_spread, 0) * max(other - same, 0) / other_spread**2 / 2
        return np.maximum.accumulate(curve[::-1])[::-1], (other - same) / (same_spread + other_spread) * 2


def trusted(odds: Array, crop_counts: Array) -> Array:
    """No look is proof, and one from few crops counts for less."""
    return np.asarray(np.clip(odds, -MOST_ODDS, MOST_ODDS) * crop_counts / (crop_counts + 0.7))


def fit(distances: Array, prior: float, prior_count: float) -> tuple[float, float]:
    """The middle and spread of some distances, drawn towards a prior while they are few."""
    distances = distances[~np.isnan(distances)]
    if not len(distances):
        return prior, PRIOR_SPREAD
    low, middle, high = np.quantile(distances, [0.16, 0.5, 0.84])
    trust = len(distances) / (len(distances) + prior_count)
    spread = np.sqrt(trust * ((high - low) / 2) ** 2 + (1 - trust) * PRIOR_SPREAD**2)
    return prior + trust * (middle - prior), max(spread, LEAST_SPREAD)


def log_density(at: Array, middle: float, spread: float) -> Array:
    return np.asarray(-(TAILS + 1) / 2 * np.log1p(((at - middle) / spread) ** 2 / TAILS) - np.log(spread))
