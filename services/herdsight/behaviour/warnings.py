"""Warnings: each animal's last 24 hours against the same hours of its own earlier days.

An hour is compared only with earlier ones in which the same cameras worked, so a camera's outage warns of no animal.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.timeline import TOTALS
from herdsight.settings import WarningSettings

DAY = 24
# A day's hours. Its ends fade, or a meal that comes a little early or late would count as one more or one fewer.
WEIGHTS = np.convolve(np.ones(DAY - 2), np.ones(3) / 3)
FEWEST_DAYS = 3  # of history, for an hour to be compared
LEAST_SHARE = 0.9  # of an animal's usual day that the compared hours must hold
WORKING, OFF = 0.9, 0.02  # shares of an hour; between the two, a camera makes the hour unlike any other
LEAST_USUAL_SECONDS = 600.0  # less than this a day is too little to judge
HERD_DAYS = 20  # an animal's few days say little of how it varies, so the herd's variation counts as this many more


class Kind(IntEnum):
    """The values are stored, and are those of the API's WarningKind."""

    FEEDING_LESS = 1
    TROUGH_LESS = 2
    LYING_LONGER = 3
    MOVING_LESS = 4
    NOT_SEEN = 5


class Verdict(NamedTuple):
    """For each animal. Where neither `raised` nor `cleared` holds, a warning stays as it is."""

    kind: Kind
    raised: Array
    cleared: Array
    seconds: Array
    usual_seconds: Array


@dataclass(frozen=True)
class Hours:
    """A run of hours of one herd."""

    totals: Array  # animals × hours × TOTALS
    unassigned: Array  # hours × TOTALS
    cameras: Array  # cameras × hours: the share of each hour in which each worked
    leaving: Array  # for each animal, how many hours after the start it left the herd, or infinity
    _sums: dict[tuple[str, ...], Array] = field(default_factory=dict)

    @cached_property
    def present(self) -> Array:
        """Animals × hours: from the hour after the first in which each was seen, until it left."""
        seen = np.cumsum(self.seconds("observed"), axis=1) > 0
        return np.asarray(
            np.pad(seen, ((0, 0), (1, 0)))[:, :-1] & (np.arange(seen.shape[1]) + 1 <= self.leaving[:, None])
        )

    def seconds(self, *names: str) -> Array:
        """Animals × hours: the time in any of these activities."""
        if names not in self._sums:
            self._sums[names] = self.totals[..., [TOTALS.index(f"{name}_seconds") for name in names]].sum(axis=2)
        return self._sums[names]


def hours_needed(settings: WarningSettings) -> int:
    return DAY * settings.history_days + 2 * max(DAY, math.ceil(settings.not_seen_hours or 0))


class Turn(NamedTuple):
    """A warning begins or, with no figures, ends."""

    hour: int
    row: int
    kind: Kind
    figures: tuple[float, float] | None  # seconds, and usual seconds


def turns(hours: Hours, settings: WarningSettings, in_force: Collection[tuple[int, Kind]] = ()) -> Iterator[Turn]:
    """Judge each hour after the first `hours_needed`, given the rows and kinds of the warnings in force by then."""
    judge, raised = _Judge(hours, settings), set(in_force)
    for hour in range(hours_needed(settings) + 1, hours.cameras.shape[1] + 1):
        verdicts = {verdict.kind: verdict for verdict in judge.verdicts(hour)}
        for row, kind in sorted(raised):
            if kind not in verdicts or verdicts[kind].cleared[row] or hours.leaving[row] < hour:
                raised.remove((row, kind))
                yield Turn(hour, row, kind, None)
        for kind, verdict in verdicts.items():
            for row in np.flatnonzero(verdict.raised & hours.present[:, hour - 1]).tolist():
                if (row, kind) not in raised:
                    raised.add((row, kind))
                    yield Turn(hour, row, kind, (float(verdict.seconds[row]), float(verdict.usual_seconds[row])))


class _Judge:
    def __init__(self, hours: Hours, settings: WarningSettings) -> None:
        self._hours, self._settings = hours, settings
        working = hours.cameras >= WORKING
        steady = (working | (hours.cameras <= OFF)).all(axis=0) & working.any(axis=0)
        self._setup = np.where(steady, np.unique(working, axis=1, return_inverse=True)[1].ravel(), -1)
        self._watched = hours.cameras.max(axis=0) >= WORKING

    def verdicts(self, end: int) -> Iterator[Verdict]:
        """As things stood when hour `end` began."""
        settings, day = (
            self._settings,
            _Comparison(self._hours, self._setup, self._watched, end, WEIGHTS, self._settings),
        )
        if settings.feeding_drop:
            feeding = day.change(
                Kind.FEEDING_LESS, -settings.feeding_drop, "feeding", among=("feeding", "waiting", "roaming")
            )
            trough = day.change(Kind.TROUGH_LESS, -settings.feeding_drop, "trough", among=("observed",))
            yield feeding
            yield trough._replace(raised=trough.raised & (feeding.usual_seconds < LEAST_USUAL_SECONDS))
        if settings.lying_rise:
            yield day.change(Kind.LYING_LONGER, settings.lying_rise, "lying", among=("lying", "standing"), own=True)
        if settings.moving_drop:
            yield day.change(Kind.MOVING_LESS, -settings.moving_drop, "moving", among=("observed",), own=True)
        if settings.not_seen_hours:
            length = math.ceil(settings.not_seen_hours)
            yield _Comparison(self._hours, self._setup, self._watched, end, np.ones(length), settings).absence()


class _Comparison:
    """Some hours up to a moment, beside the same hours of earlier days. Arrays are animals × days × hours."""

    def __init__(
        self, hours: Hours, setup: Array, watched: Array, end: int, weights: Array, settings: WarningSettings
    ) -> None:
        self._hours, self._now, self._settings = hours, np.arange(end - len(weights), end), settings
        nearest = -(-round(weights.sum()) // DAY)
        self._then = self._now - DAY * np.arange(nearest, nearest + settings.history_days)[:, None]
        present = hours.present[:, self._then] & hours.present[:, None, self._now]
        alike = present & (setup[self._then] == setup[self._now]) & (setup[self._now] >= 0)
        compared = alike.sum(axis=1) >= FEWEST_DAYS
        self._weights, self._compared, self._alike = weights, compared * weights, alike & compared[:, None]
        self._watched = present & watched[self._then]

    def _sums(self, values: Array) -> tuple[Array, Array, Array]:
        """Over the compared hours: now, usually, and on each earlier day with its missing hours as usual."""
        usual = _mean(values[:, self._then], self._alike)
        days = np.where(self._alike, values[:, self._then], usual[:, None]) @ self._weights
        return (values[:, self._now] * self._compared).sum(axis=1), usual @ self._weights, days

    def _enough(self, values: Array) -> Array:
        """Whether the compared hours are most of those in which the animal usually does this."""
        usual = _mean(values[:, self._then], self._watched)
        return np.asarray((usual * self._compared).sum(axis=1) >= LEAST_SHARE * usual @ self._weights)

    def change(self, kind: Kind, limit: float, name: str, among: tuple[str, ...], own: bool = False) -> Verdict:
        """`among` is the time in which the activity could have been seen.

        With `own`, the activity is taken as a share of the animal's such time. Otherwise it is taken as it is, since
        an animal that stays away from the trough may leave the camera's view too; but where models or identity
        failed for the herd, no warning is raised.
        """
        values, judged = self._hours.seconds(name), self._hours.seconds(*among)
        (now, usual, days), (seen, usually_seen, days_seen) = self._sums(values), self._sums(judged)
        sound = (usual >= LEAST_USUAL_SECONDS) & self._enough(values)
        if own:
            sound &= seen >= usually_seen / 2
            now, days = now * _ratio(usually_seen, seen), days * _ratio(usually_seen[:, None], days_seen)
        else:
            herd = judged.sum(axis=0)
            everything = self._hours.seconds("observed").sum(axis=0) + self._hours.unassigned[:, 0]
            lost = self._sums(np.broadcast_to(everything - herd, judged.shape))
            sound &= lost[0] - lost[1] <= abs(limit) / 2 * self._sums(np.broadcast_to(herd, judged.shape))[1]
        change = (now - usual) * np.sign(limit)
        raised = sound & (change >= abs(limit) * usual)
        factor = np.exp(self._settings.deviations * self._deviation(days, usual))
        raised &= (now >= usual * factor) | (now <= usual / factor)
        return Verdict(kind, raised, sound & (change < abs(limit) / 2 * usual), now, usual)

    def _deviation(self, days: Array, usual: Array) -> Array:
        """By what share of its usual day an animal that is well can be expected to differ from it."""
        count = np.maximum(self._alike.any(axis=2).sum(axis=1), 2)
        squares = (_ratio(days - usual[:, None], usual[:, None]) ** 2).sum(axis=1)
        judged = usual >= LEAST_USUAL_SECONDS
        herd = _ratio(squares[judged].sum(), (count - 1)[judged].sum())
        return np.asarray(np.sqrt((squares + HERD_DAYS * herd) / (count - 1 + HERD_DAYS) * (1 + 1 / count)))

    def absence(self) -> Verdict:
        """Unseen in hours in which it was seen on every earlier day."""
        observed = self._hours.seconds("observed")
        _, usual, days = self._sums(observed)
        now = observed[:, self._now].sum(axis=1)
        raised = (now == 0) & (days.min(axis=1) > 0) & self._enough(observed)
        return Verdict(Kind.NOT_SEEN, raised, now > 0, now, usual)


def _mean(values: Array, counted: Array) -> Array:
    return _ratio((values * counted).sum(axis=1), counted.sum(axis=1))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(top / np.maximum(bottom, 1e-9))
