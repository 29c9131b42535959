"""Reading and writing timelines, which are stored an animal's hour to a row."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, and_, delete, func, select, update

from herdsight.arrays import Array
from herdsight.behaviour import timeline as timelines
from herdsight.behaviour.days import HOUR
from herdsight.behaviour.spans import Spans, cut, grid, merge, spans_of
from herdsight.behaviour.timeline import ROW, TOTALS, Timeline
from herdsight.store.database import upsert
from herdsight.store.history_schema import hours


def touching(herd: str, start: float, end: float) -> ColumnElement[bool]:
    return and_(hours.c.herd == herd, hours.c.start_time > start - HOUR, hours.c.start_time < end)


def timeline_in(row: Row[Any] | None) -> Timeline:
    return np.frombuffer(zlib.decompress(row.timeline) if row else b"", ROW)


def frozen_in(row: Row[Any] | None) -> Spans:
    return np.frombuffer(row.frozen or b"" if row else b"", "<f8").reshape(-1, 2)


def rows_of(db: Connection, herd: str, animal: int, start: float, end: float) -> dict[float, Row[Any]]:
    query = select(*hours.c["start_time", "timeline", "frozen", "receive_time"])
    starts = grid(start, end, HOUR)[:, 0].tolist()
    query = query.where(hours.c.herd == herd, hours.c.start_time.in_(starts), hours.c.animal == animal)
    return {row.start_time: row for row in db.execute(query)}


def _one(herd: str, animal: int, hour: float) -> ColumnElement[bool]:
    return and_(hours.c.herd == herd, hours.c.start_time == hour, hours.c.animal == animal)


def columns(timeline: Timeline, receive_time: float) -> dict[str, Any]:
    sums = dict(zip(TOTALS, timelines.totals(timeline).tolist(), strict=True))
    return sums | {"timeline": zlib.compress(timeline.tobytes()), "receive_time": receive_time}


def save(db: Connection, herd: str, animal: int, hour: float, timeline: Timeline, receive_time: float) -> None:
    if len(timeline):
        values = columns(timeline, receive_time)
        upsert(db, hours, [values | {"herd": herd, "start_time": hour, "animal": animal}], list(values))
    else:
        db.execute(delete(hours).where(_one(herd, animal, hour)))


def freeze(db: Connection, herd: str, animal: int, spans: Spans) -> None:
    """Keep what is stored of some merged spans from being derived again."""
    for start, end in merge(spans, gap=HOUR):
        for hour, row in rows_of(db, herd, animal, start, end).items():
            frozen = merge(frozen_in(row), cut(spans, spans_of([(hour, hour + HOUR)]))[1])
            db.execute(update(hours).where(_one(herd, animal, hour)).values(frozen=frozen.astype("<f8").tobytes()))


def timelines_of(db: Connection, herd: str, owners: Mapping[int, int], start: float, end: float) -> dict[int, Timeline]:
    """`owners` maps each stored number that is wanted to the animal that it counts for."""
    query = select(*hours.c["animal", "timeline"]).where(touching(herd, start, end), hours.c.animal.in_(owners))
    parts = defaultdict(list)
    for row in db.execute(query):
        parts[owners[row.animal]].append(timeline_in(row))
    period = spans_of([(start, end)])
    return {animal: timelines.clip(timelines.joined(*found), period) for animal, found in parts.items()}


def totals_of(db: Connection, herd: str, owners: Mapping[int, int], start: float, end: float) -> dict[int, Array]:
    """Each animal's totals over any period, in the order of TOTALS."""
    first = min(-(-start // HOUR) * HOUR, end)
    last = max(end // HOUR * HOUR, first)
    found = {animal: np.zeros(len(TOTALS)) for animal in owners.values()}
    query = select(hours.c.animal, *(func.sum(hours.c[name]) for name in TOTALS)).group_by(hours.c.animal)
    if first < last:
        for animal, *sums in db.execute(query.where(touching(herd, first, last), hours.c.animal.in_(owners))):
            found[owners[animal]] += sums
    for low, high in (start, first), (last, end):
        if low < high:
            for animal, timeline in timelines_of(db, herd, owners, low, high).items():
                found[animal] += timelines.totals(timeline)
    return found


def animals_in(db: Connection, herd: str, start: float, end: float) -> Collection[int]:
    return db.scalars(select(hours.c.animal).distinct().where(touching(herd, start, end))).all()
