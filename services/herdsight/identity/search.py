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
    slots, by_slot = np.zeros(len(steps), int), np.full((len(steps), len(problem.empty) + 1), -np.inf)
    reading, future = 0, np.zeros(WIDTH)  # the most that each reading still gains
    for row in reversed(range(len(steps))):
        step = steps[row]
        way = step.best_ways[reading]
        # A reading that was given up is taken to go on as well as the winner.
        totals = step.scores + np.where(step.children < 0, future[reading], future[step.children])
        np.maximum.at(by_slot[row], step.slots, totals)
        slots[row] = step.slots[way]
        reading = step.parents[way]
        if row:
            before = steps[row - 1].scores[steps[row - 1].best_ways]
            future = np.full(len(before), -np.inf)
            np.maximum.at(future, step.parents, totals - before[step.parents])
            future = np.where(np.isinf(future), future[reading] - DEPTH, future)
    confidences = 1 / np.exp(by_slot - by_slot[np.arange(len(steps)), slots, None]).sum(axis=1)
    return np.where(slots == len(problem.empty), -1, slots), confidences


def forward(problem: Problem) -> list[Step]:
    """A reading is the last tracklet in each slot. Readings that come to the same are merged."""
    count = len(problem.empty)
    links = np.hstack([problem.links.T, np.zeros((len(problem.links), 1))])  # -1 stands for no last tracklet
    salts = np.append(np.random.default_rng(0).integers(2**62, size=count), 0)
    lasts, scores, keys = np.full((1, count + 1), -1), np.zeros(1), np.zeros(1, np.int64)
    births = np.zeros(1, int)
    empty = np.append(problem.empty, False)
    may_found, steps = empty.any(), []
    for row, (fits, birth) in enumerate(
        zip(*np.pad([problem.fits, problem.births], [(0, 0), (0, 0), (0, 1)]), strict=True)
    ):
        gains = links[row].take(lasts) + fits
        gains[:, -1] = problem.unknown[row]
        if may_found:
            vacant = empty & (lasts < 0)
            np.copyto(gains, birth + np.where(births >= problem.room, problem.excess, 0)[:, None], where=vacant)
        totals = (gains + scores[:, None]).ravel()
        ways = (totals >= totals.max() - DEPTH).nonzero()[0]
        ways = ways[(-totals[ways]).argsort(kind="stable")[: 4 * WIDTH]]
        (parents, slots), totals = np.divmod(ways, count + 1), totals[ways]
        new_keys = keys[parents] + salts[slots] * (row - lasts.take(ways))
        best, children = merged(new_keys.tolist())
        steps.append(Step(parents, slots, totals, children, best))
        if may_found:
            births = births[parents[best]] + vacant.take(ways[best])
        lasts, scores, keys = lasts.take(parents[best], 0), totals[best], new_keys[best]
        lasts[np.arange(len(best)), slots[best]] = row
    return steps


def merged(keys: list[int]) -> tuple[Array, Array]:
    """Of ways that are sorted best first: the best into each reading that is kept, and each one's reading, or -1."""
    readings: dict[int, int] = {}
    best: list[int] = []
    for way, key in enumerate(keys):
        if key not in readings and len(best) < WIDTH:
            readings[key] = len(best)
            best.append(way)
    return np.array(best), np.array([readings.get(key, -1) for key in keys])
