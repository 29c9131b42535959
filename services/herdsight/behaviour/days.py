"""Days by the farm's own clock, which may have 23 or 25 hours."""

from datetime import date, datetime, time, timedelta, tzinfo

import numpy as np

from herdsight.behaviour.spans import Spans, between

HOUR = 3600
LONGEST_DAY = 26 * HOUR


def date_of(seconds: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(seconds, zone).date()


def midnight(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def days(start: float, end: float, zone: tzinfo) -> Spans:
    """The whole days that hold two times and all between."""
    first = date_of(start, zone)
    count = (date_of(end, zone) - first).days + 2
    return between(np.array([midnight(first + timedelta(days=day), zone) for day in range(count)]))
