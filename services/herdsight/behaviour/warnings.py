"""Warnings: each animal's last 24 hours against the same hours of its own earlier days.

An hour is compared only with earlier ones in which the same cameras worked, so a camera's outage warns of no animal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.timeline import TOTALS
from herdsight.settings import WarningSettings

DAY = 24
FEWEST_DAYS = 3  # of history, for an hour to be compared
LEAST_SHARE = 0.9  # of an animal's usual day that the compared hours must hold
WORKING, OFF = 0.9, 0.02  # shares of an hour; between the two, a camera makes the hour unlike any other
LEAST_USUAL_SECONDS = 600.0  # less than this a day is too little to judge
LEAST_SPREADS = 2.0  # a change must also be this many standard deviations of the animal's own days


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
    present: Array  # animals × hours: whether it was in the herd for all of the hour


def hours_needed(settings: WarningSettings) -> int:
    return DAY * settings.history_days + 2 * max(DAY, int(settings.not_seen_hours or 0) + 1) + DAY


class Judge:
    def __init__(self, hours: Hours, settings: WarningSettings) -> None:
        self._hours, self._settings = hours, settings
        working = hours.cameras >= WORKING
        steady = (working | (hours.cameras <= OFF)).all(axis=0) & working.any(axis=0)
        self._setup = np.where(steady, np.unique(working, axis=1, return_inverse=True)[1].ravel(), -1)
        self._watched = hours.cameras.max(axis=0) >= WORKING

    def verdicts(self, end: int) -> Iterator[Verdict]:
        """As things stood when hour `end` began. It must be at least `hours_needed`."""
        settings, day = self._settings, _Comparison(self._hours, self._setup, self._watched, end, DAY, self._settings)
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
            length = int(np.ceil(settings.not_seen_hours))
            yield _Comparison(self._hours, self._setup, self._watched, end, length, settings).absence()


class _Comparison:
    """Some hours up to a moment, beside the same hours of earlier days. Arrays are animals × days × hours."""

    def __init__(
        self, hours: Hours, setup: Array, watched: Array, end: int, length: int, settings: WarningSettings
    ) -> None:
        self._hours, self._now = hours, np.arange(end - length, end)
        nearest = -(-length // DAY)
        self._then = self._now - DAY * np.arange(nearest, nearest + settings.history_days)[:, None]
        present = hours.present[:, self._then] & hours.present[:, None, self._now]
        alike = present & (setup[self._then] == setup[self._now]) & (setup[self._now] >= 0)
        self._compared = alike.sum(axis=1) >= FEWEST_DAYS
        self._alike = alike & self._compared[:, None]
        self._watched = present & watched[self._then]

    def _column(self, *names: str) -> Array:
        return np.asarray(sum(self._hours.totals[..., TOTALS.index(f"{name}_seconds")] for name in names))

    def _sums(self, values: Array) -> tuple[Array, Array, Array]:
        """Over the compared hours: now, usually, and on each earlier day with its missing hours as usual."""
        usual = _mean(values[:, self._then], self._alike)
        days = np.where(self._alike, values[:, self._then], usual[:, None]).sum(axis=2)
        return (values[:, self._now] * self._compared).sum(axis=1), usual.sum(axis=1), days

    def _enough(self, values: Array) -> Array:
        """Whether the compared hours are most of those in which the animal usually does this."""
        usual = _mean(values[:, self._then], self._watched)
        return np.asarray((usual * self._compared).sum(axis=1) >= LEAST_SHARE * usual.sum(axis=1))

    def change(self, kind: Kind, limit: float, name: str, among: tuple[str, ...], own: bool = False) -> Verdict:
        """`among` is the time in which the activity could have been seen.

        With `own`, the activity is taken as a share of the animal's such time. Otherwise it is taken as it is, since
        an animal that stays away from the trough may leave the camera's view too; but where models or identity
        failed for the herd, no warning is raised.
        """
        values, judged = self._column(name), self._column(*among)
        (now, usual, days), (seen, usually_seen, days_seen) = self._sums(values), self._sums(judged)
        sound = (usual >= LEAST_USUAL_SECONDS) & self._enough(values)
        if own:
            sound &= seen >= usually_seen / 2
            now, days = now * _ratio(usually_seen, seen), days * _ratio(usually_seen[:, None], days_seen)
        else:
            herd = judged.sum(axis=0)
            everything = self._column("observed").sum(axis=0) + self._hours.unassigned[:, 0]
            lost = self._sums(np.broadcast_to(everything - herd, judged.shape))
            sound &= lost[0] - lost[1] <= abs(limit) / 2 * self._sums(np.broadcast_to(herd, judged.shape))[1]
        change = (now - usual) * np.sign(limit)
        count = np.maximum(self._alike.any(axis=2).sum(axis=1), 2)
        spread = np.sqrt(((days - usual[:, None]) ** 2).sum(axis=1) / (count - 1))
        raised = sound & (change >= abs(limit) * usual) & (change >= LEAST_SPREADS * spread)
        return Verdict(kind, raised, sound & (change < abs(limit) / 2 * usual), now, usual)

    def absence(self) -> Verdict:
        """Unseen in hours in which it was seen on every earlier day."""
        observed = self._column("observed")
        _, usual, days = self._sums(observed)
        now = observed[:, self._now].sum(axis=1)
        raised = (now == 0) & (days.min(axis=1) > 0) & self._enough(observed)
        return Verdict(Kind.NOT_SEEN, raised, now > 0, now, usual)


def _mean(values: Array, counted: Array) -> Array:
    return _ratio((values * counted).sum(axis=1), counted.sum(axis=1))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(top / np.maximum(bottom, 1e-9))
