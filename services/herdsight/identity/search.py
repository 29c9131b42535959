"""A beam search for the best way to put tracklets into slots, one slot for each animal."""

from dataclasses import dataclass

import numpy as np

from herdsight.arrays import Array

WIDTH = 48
DEPTH = 14.0  # a reading that scores this far below the best is given up


@dataclass(frozen=True)
class Problem:
    """Log scores, for tracklets in order of their start."""

    fits: Array  # tracklets × slots: of being in a slot
    births: Array  # tracklets × slots: of being the first in a slot that is `empty`
    unknown: Array  # of being in none
    links: Array  # tracklets × tracklets: of following another in its slot
    empty: Array  # the slots that stand for animals that may not exist
    room: int  # how many of those may be filled
    excess: float  # of filling one more than that


@dataclass(frozen=True)
class Step:
    """The ways from the readings before a tracklet to those after it."""

    parents: Array
    slots: Array
    scores: Array
    children: Array  # -1 where the child was given up
    best_ways: Array  # into each child


def search(problem: Problem) -> tuple[Array, Array]:
    """Each tracklet's slot, -1 for none, and the probability of that against the best readings that say otherwise."""
    steps = forward(problem)
    slots, confidences = np.zeros(len(steps), int), np.zeros(len(steps))
    reading, future = 0, np.zeros(WIDTH)  # the most that each reading still gains
    for row in reversed(range(len(steps))):
        step = steps[row]
        way = step.best_ways[reading]
        # A reading that was given up is taken to go on as well as the winner.
        totals = step.scores + np.where(step.children < 0, future[reading], future[step.children])
        by_slot = np.full(len(problem.empty) + 1, -np.inf)
        np.maximum.at(by_slot, step.slots, totals)
        slots[row], confidences[row] = step.slots[way], 1 / np.exp(by_slot - by_slot[step.slots[way]]).sum()
        reading = step.parents[way]
        if row:
            before = steps[row - 1].scores[steps[row - 1].best_ways]
            future = np.full(len(before), -np.inf)
            np.maximum.at(future, step.parents, totals - before[step.parents])
            future = np.where(np.isinf(future), future[reading] - DEPTH, future)
    return np.where(slots == len(problem.empty), -1, slots), confidences


def forward(problem: Problem) -> list[Step]:
    """A reading is the last tracklet in each slot. Readings that come to the same are merged."""
    count = len(problem.empty)
    links = np.hstack([problem.links.T, np.zeros((len(problem.links), 1))])  # -1 stands for no last tracklet
    salts = np.append(np.random.default_rng(0).integers(2**62, size=count), 0)
    lasts, scores, keys = np.full((1, count + 1), -1), np.zeros(1), np.zeros(1, np.int64)
    births = np.zeros(1, int)
    empty = np.append(problem.empty, False)
    steps = []
    for row, (fits, birth, unknown) in enumerate(zip(problem.fits, problem.births, problem.unknown, strict=True)):
        gains = links[row][lasts]
        gains[:, :-1] += fits
        gains[:, -1] = unknown
        vacant = empty & (lasts < 0)
        if count and empty.any():
            first = birth + problem.excess * (births >= problem.room)[:, None]
            np.copyto(gains[:, :-1], first, where=vacant[:, :-1])
        totals = (gains + scores[:, None]).ravel()
        ways = np.flatnonzero(totals >= totals.max() - DEPTH)
        ways = ways[np.argsort(-totals[ways], kind="stable")[: 4 * WIDTH]]
        parents, slots = np.divmod(ways, count + 1)
        new_keys = keys[parents] + salts[slots] * (row - lasts[parents, slots])
        _, firsts, groups = np.unique(new_keys, return_index=True, return_inverse=True)
        best = np.sort(firsts)[:WIDTH]
        child = np.full(len(ways), -1)
        child[best] = np.arange(len(best))
        steps.append(Step(parents, slots, totals[ways], child[firsts[groups]], best))
        births = births[parents[best]] + vacant[parents[best], slots[best]]
        lasts, scores, keys = lasts[parents[best]], totals[ways[best]], new_keys[best]
        lasts[np.arange(len(best)), slots[best]] = row
    return steps
