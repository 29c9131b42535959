"""What each simulated animal really did, from the simulation's own steps and not from boxes."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from herdsight.simulation.habits import STEP, Activity
from herdsight.simulation.pen import Pen


@dataclass(frozen=True)
class TrueBudget:
    animal: int
    observed_seconds: float
    feeding_seconds: float
    waiting_seconds: float
    lying_seconds: float
    distance_metres: float


@dataclass(frozen=True)
class TruePassage:
    seconds: float
    animal: int
    direction: str


@dataclass(frozen=True)
class Truth:
    budgets: list[TrueBudget]
    passages: list[TruePassage]


def truth_of(pen: Pen) -> Truth:
    steps = islice(pen.steps(), round(pen.seconds / STEP) + 1)
    places, _, activities = (np.array(column) for column in zip(*steps, strict=True))
    in_view = places.real[:-1] < pen.layout.width
    doing = (activities[:-1] == activity for activity in (Activity.FEEDING, Activity.WAITING, Activity.LYING))
    seconds = [STEP * when.sum(axis=0) for when in (in_view, *doing)]
    metres = (np.abs(np.diff(places, axis=0)) * in_view).sum(axis=0)
    totals = np.column_stack([*seconds, metres]).round(1).tolist()
    crossings = np.diff((places.real > pen.layout.fence).astype(int), axis=0)
    return Truth(
        [TrueBudget(number, *row) for number, row in enumerate(totals, 1)],
        [
            TruePassage(round((step + 0.5) * STEP, 1), row + 1, "out" if crossings[step, row] > 0 else "in")
            for step, row in np.argwhere(crossings).tolist()
        ],
    )
