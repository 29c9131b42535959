"""The two ways to match a frame's detections to what is being followed."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from herdsight.arrays import Array
from herdsight.tracking import motion

TAILS = 4.0  # degrees of freedom of the errors' Student distribution: animals bolt, and boxes jump
STRANGER = np.log(30 * 2 * np.pi * 0.25**2)  # a new animal may be anywhere in about 30 body areas, of a like size
LEAST_ODDS = -4.0  # new animals are rare, so a box that fits this badly still continues a filter
MISS_COST = 1.0
WEAK_COST = 2.0
USUAL_DISTANCE = 1.4  # the median squared distance of a pair of well-modelled coordinates
LEARNING_RATE = 0.01

APPEARANCE_WEIGHT = 0.98  # StrongSORT's λ
GATE = 9.4877  # 95% of χ² with four degrees of freedom
MOST_COST = 0.45


@dataclass(frozen=True)
class Matches:
    rows: Array  # into what is being followed
    columns: Array  # into the detections
    margins: Array  # log odds of each match against the next best reading


def assign(gains: Array) -> tuple[Array, Array]:
    """The one global assignment with the largest total of positive gains."""
    rows, columns = linear_sum_assignment(gains, maximize=True)
    good = gains[rows, columns] > 0
    return rows[good], columns[good]


def by_motion(state: Array, shapes: Array, noise: Array, costs: Array, spread: Array) -> Matches:
    """Match by the odds that a box continues a filter instead of being a new animal.

    Unlike overlap, these odds still rank boxes when frames are a second apart. `spread` scales the expected errors of
    centre and size, and is nudged here towards what this camera's matches show.
    """
    distances, variances = motion.distances(state, shapes, noise)
    pairs = (distances[..., ::2] + distances[..., 1::2]) / spread
    log_volume = 0.5 * np.log(variances.prod(axis=2)) - 4 * np.log(motion.body_lengths(state[motion.PLACE]))
    fit = np.log1p(pairs / TAILS)
    odds = -(TAILS / 2 + 1) * (fit[..., 0] + 0.6 * fit[..., 1]) - log_volume
    odds += STRANGER - LEAST_ODDS - np.log((2 * np.pi) ** 2 * spread[0] * spread[1])
    gains = np.maximum(odds - costs, 0)
    rows, columns = assign(gains)
    if len(rows):
        above = (pairs[rows, columns] > USUAL_DISTANCE).sum(axis=0)
        spread[:] = np.clip(spread * np.exp(LEARNING_RATE * (2 * above - len(rows))), 1, 25)
    return Matches(rows, columns, margins(gains, rows, columns))


def margins(gains: Array, rows: Array, columns: Array) -> Array:
    """How much the total falls if a match gives way: to no match, to something unmatched, or to a swap."""
    own = gains[rows, columns]
    if not len(own):
        return own
    crossed = gains[rows][:, columns]
    swaps = crossed + crossed.T - own
    np.fill_diagonal(swaps, 0)
    others = gains.copy()
    others[rows[:, None], columns] = 0
    rivals = np.maximum(swaps.max(axis=1), np.maximum(others.max(axis=1)[rows], others.max(axis=0)[columns]))
    return np.asarray(own - rivals)


def by_appearance(state: Array, shapes: Array, noise: Array, averages: Array, embeddings: Array) -> Matches:
    """StrongSORT: λ × appearance + (1 − λ) × motion, gated by motion. It never doubts."""
    distances = motion.distances(state, shapes, noise)[0].sum(axis=2)
    costs = APPEARANCE_WEIGHT * (1 - averages @ embeddings.T) + (1 - APPEARANCE_WEIGHT) * distances
    rows, columns = assign(np.where(distances < GATE, np.maximum(MOST_COST - costs, 0), 0))
    return Matches(rows, columns, np.full(len(rows), np.inf))
