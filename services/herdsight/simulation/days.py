"""Whole days of a herd at the level of bouts, with no pictures: for warnings and for the history's speed."""

from dataclasses import dataclass

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.days import HOUR
from herdsight.behaviour.spans import Spans, grid, merge, seconds_in, spans_of, subtract
from herdsight.behaviour.timeline import TOTALS, Activity, Timeline, clip, joined, rows, when
from herdsight.behaviour.warnings import Hours, Kind, hours_needed, turns
from herdsight.settings import WarningSettings

DAY = 24 * HOUR
MEALS = 9  # a day; each is followed by a walk and a rest
MEAL_DRIFT = 1200.0  # the deviation of a meal's start from the animal's habit, in seconds
USUAL = {Activity.FEEDING: 4.5 * HOUR, Activity.MOVING: 0.8 * HOUR, Activity.LYING: 11.0 * HOUR}
WALKING_SPEED = 0.7


@dataclass(frozen=True)
class Change:
    """From a time on, an animal does something `factor` times as long."""

    animal: int
    activity: Activity
    time: float
    factor: float


@dataclass(frozen=True)
class Days:
    """Time runs from 0. Animals differ by 15%, and each one's days by about `variation`."""

    animals: int = 50
    days: int = 14
    seed: int = 1
    variation: float = 0.1
    changes: tuple[Change, ...] = ()
    outages: tuple[tuple[float, float], ...] = ()

    @property
    def working(self) -> Spans:
        return subtract(spans_of([(0, self.days * DAY)]), merge(spans_of(self.outages)))

    def timeline(self, animal: int) -> Timeline:
        random, count = np.random.default_rng([self.seed, animal]), MEALS * (self.days + 2)
        starts = np.sort(
            (np.arange(count + 1) - MEALS + random.random()) * DAY / MEALS + random.normal(0, MEAL_DRIFT, count + 1)
        )
        at, spans = starts[:-1], {}
        for activity, usual in USUAL.items():
            # Three quarters of a day's variance comes from its single bouts, and the rest from the day as a whole.
            bouts = _about_one(random, self.variation * np.sqrt(0.75 * MEALS), count)
            days = _about_one(random, self.variation / 2, self.days + 2).repeat(MEALS)
            seconds = usual / MEALS * _about_one(random, 0.15, 1) * bouts * days
            for change in self.changes:
                if (change.animal, change.activity) == (animal, activity):
                    seconds[at >= change.time] *= change.factor
            spans[activity] = np.column_stack([at, at := np.minimum(at + seconds, starts[1:])])
        whole, walks = spans_of([(starts[0], starts[-1])]), spans.pop(Activity.MOVING)
        spans[Activity.ROAMING] = subtract(whole, merge(spans[Activity.FEEDING]))
        spans[Activity.STANDING] = subtract(whole, merge(spans[Activity.LYING]))
        states = (rows(activity, found) for activity, found in (spans | {Activity.OBSERVED: whole}).items())
        metres = WALKING_SPEED * np.diff(walks).ravel()
        return clip(joined(*states, rows(Activity.MOVING, walks, metres, 40 * metres)), self.working)

    def hourly_seconds(self) -> Array:
        """Animals × hours × TOTALS, without the distances."""
        cells = grid(0, self.days * DAY, HOUR)
        totals = np.zeros((self.animals, len(cells), len(TOTALS)))
        for row, timeline in enumerate(map(self.timeline, range(1, self.animals + 1))):
            for activity in Activity:
                totals[row, :, activity - 1] = seconds_in(when(timeline, activity), cells)
        return totals

    def warnings(
        self,
        settings: WarningSettings,
        totals: Array | None = None,
        cameras: Array | None = None,
        unassigned: Array | None = None,
    ) -> list[tuple[int, Kind, float]]:
        """The animal, kind and time of each warning that these days raise. The arrays replace those of `Hours`."""
        totals = self.hourly_seconds() if totals is None else totals
        cameras = seconds_in(self.working, grid(0, self.days * DAY, HOUR))[None] / HOUR if cameras is None else cameras
        before = hours_needed(settings)
        totals = np.pad(totals, ((0, 0), (before, 0), (0, 0)))
        unassigned = np.zeros(totals.shape[1:]) if unassigned is None else np.pad(unassigned, ((before, 0), (0, 0)))
        hours = Hours(totals, unassigned, np.pad(cameras, ((0, 0), (before, 0))), np.full(self.animals, np.inf))
        return [
            (turn.row + 1, turn.kind, (turn.hour - before) * HOUR) for turn in turns(hours, settings) if turn.figures
        ]


def _about_one(random: np.random.Generator, deviation: float, count: int) -> Array:
    return random.gamma(deviation**-2, deviation**2, count)
