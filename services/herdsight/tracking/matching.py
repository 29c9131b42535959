"""The two ways to match a frame's detections to what is being followed."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from herdsight.arrays import Array
from herdsight.boxes import cornered, iou
from herdsight.tracking import motion

TAILS = 4.0  # degrees of freedom of the errors' Student distribution: animals bolt, and boxes jump
STRANGER = math.log(30 * 2 * math.pi * 0.25**2)  # a new animal may be anywhere in about 30 body areas, of a like size
LEAST_ODDS = -4.0  # new animals are rare, so a box that fits this badly still continues a filter
MISS_COST = 1.0
WEAK_COST = 2.0
USUAL_DISTANCE = 1.4  # the median squared distance of a pair of well-modelled coordinates
LEARNING_RATE, MOST_SPREAD = 0.01, 25
MISFIT_WEIGHTS = (TAILS / 2 + 1) * np.array([1, 0.6])  # of centre and size
VOLUME_WEIGHTS = np.full(4, 0.5)

APPEARANCE_WEIGHT = 0.98  # StrongSORT's λ
GATE = 9.4877  # 95% of χ² with four degrees of freedom
MOST_COST = 0.45
LEAST_OVERLAP = 0.3


class Matches(NamedTuple):
    rows: Array  # into what is being followed
    columns: Array  # into the detections
    margins: list[float]  # log odds of each match against the next best reading


def assign(gains: Array) -> tuple[Array, Array, Array]:
    """The one global assignment with the largest total of positive gains: its rows, columns and gains."""
    rows, columns = linear_sum_assignment(gains, maximize=True)
    own = gains[rows, columns]
    if np.count_nonzero(own) == len(own):
        return rows, columns, own
    good = own > 0
    return rows[good], columns[good], own[good]


def by_motion(state: Array, shapes: Array, noise: Array, costs: Array, spread: list[float]) -> Matches:
    """Match by the odds that a box continues a filter instead of being a new animal.

    Unlike overlap, these odds still rank boxes when frames are a second apart. `spread` scales the expected errors of
    centre and size, and is nudged here towards what this camera's matches show.
    """
    distances, variances = motion.distances(state, shapes, noise)
    centre, size = 1 / (TAILS * spread[0]), 1 / (TAILS * spread[1])
    pairs = np.array([[centre, centre, 0, 0], [0, 0, size, size]]).dot(distances.reshape(4, -1))
    misfits = MISFIT_WEIGHTS.dot(np.log1p(pairs)) + VOLUME_WEIGHTS.dot(np.log(variances.reshape(4, -1)))
    prior = STRANGER - LEAST_ODDS - math.log((2 * math.pi) ** 2 * spread[0] * spread[1])
    best = 4.0 * np.log(motion.body_lengths(state[motion.PLACE]))[:, None] + (prior - costs)
    gains = np.maximum(best - misfits.reshape(distances.shape[1:]), 0.0)
    rows, columns, own = assign(gains)
    if not len(own):
        return Matches(rows, columns, [])
    for at, large in enumerate((pairs.reshape(2, *gains.shape)[:, rows, columns] > USUAL_DISTANCE / TAILS).tolist()):
        spread[at] = min(max(spread[at] * math.exp(LEARNING_RATE * (2 * sum(large) - len(large))), 1), MOST_SPREAD)
    return Matches(rows, columns, margins(gains, rows, columns, own).tolist())


def margins(gains: Array, rows: Array, columns: Array, own: Array) -> Array:
    """How much the total falls if a match gives way: to no match, to something unmatched, or to a swap."""
    crossed = gains.take(rows, 0).take(columns, 1)
    swaps = crossed + crossed.T - own
    swaps.flat[:: len(own) + 1] = 0
    rivals = swaps.max(axis=1)
    if gains.size > swaps.size:
        others = gains.copy()
        others[rows[:, None], columns] = 0
        rivals = np.maximum(rivals, np.maximum(others.max(axis=1)[rows], others.max(axis=0)[columns]))
    return np.asarray(own - rivals)


def by_appearance(
    state: Array, shapes: Array, noise: Array, averages: Array, embeddings: Array, just_seen: Array
) -> Matches:
    """StrongSORT: λ × appearance + (1 − λ) × motion, gated by motion. It never doubts.

    Of the filters that are left, those `just_seen` match the boxes that are left by overlap.
    """
    distances = motion.distances(state, shapes, noise)[0].sum(axis=0)
    costs = APPEARANCE_WEIGHT * (1 - averages @ embeddings.T) + (1 - APPEARANCE_WEIGHT) * distances
    rows, columns, _ = assign(np.where(distances < GATE, np.maximum(MOST_COST - costs, 0), 0))
    overlaps = iou(cornered(state[motion.PLACE].T), cornered(shapes.T)) * just_seen[:, None]
    overlaps[rows] = overlaps[:, columns] = 0
    more_rows, more_columns, _ = assign(overlaps * (overlaps >= LEAST_OVERLAP))
    rows, columns = np.r_[rows, more_rows], np.r_[columns, more_columns]
    return Matches(rows, columns, [math.inf] * len(rows))
