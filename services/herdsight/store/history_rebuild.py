"""Derives timelines, bouts and passages again wherever they are stale. It needs no video."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, Table, and_, delete, func, insert, or_, select, update

from herdsight.behaviour.activities import influence, timeline_of
from herdsight.behaviour.days import HOUR, LONGEST_DAY, days
from herdsight.behaviour.passages import Passage, lingers, passages_of
from herdsight.behaviour.spans import Spans, contains, grid, intersect, merge, spans_of, subtract
from herdsight.behaviour.timeline import BOUTS, Timeline, joined, splice, when
from herdsight.behaviour.tracks import Track, View, link
from herdsight.settings import Settings
from herdsight.store import herds, history_footage, history_hours, history_settings
from herdsight.store.history_schema import bouts, histories, passages
from herdsight.store.schema import stale
from herdsight.tracking.tracker import LONGEST_GAP_SECONDS

STEP_SECONDS = 0.2  # for about how long one transaction holds the herd
MOST_STALE_ROWS = 20_000
LONGEST_LINGER = 1800.0  # seconds that an animal may stand on a line and still make a passage
QUIET_SECONDS = 15.0  # beyond the bouts' gap, for which a bout must not have changed before its event goes out
FAR = 1e11  # seconds; beyond any capture time


def _waiting(herd: str, start: float, end: float) -> ColumnElement[bool]:
    return and_(stale.c.herd == herd, stale.c.start_time <= end + HOUR, stale.c.end_time >= start - HOUR)


def last_stale(db: Connection, herd: str, start: float = -FAR, end: float = FAR) -> int | None:
    """The id of the newest stale span that may bear on a period."""
    last: int | None = db.scalar(select(func.max(stale.c.id)).where(_waiting(herd, start, end)))
    return last


def step(db: Connection, herd: str, last_id: int, start: float = -FAR, end: float = FAR) -> bool:
    """Work for a moment on the stale spans of a period, up to an id. Returns whether any may be left."""
    herds.lock(db, herd)
    deadline, chosen = time.monotonic() + STEP_SECONDS, _waiting(herd, start, end)
    found = db.execute(
        select(stale).where(chosen, stale.c.id <= last_id).order_by(stale.c.id).limit(MOST_STALE_ROWS)
    ).all()
    if not found:
        return False
    rebuilder, by_animal = _Rebuilder(db, herd, history_settings.load(db, herd)), defaultdict(list)
    for row in found:
        by_animal[row.animal or 0].append((row.start_time, row.end_time))
    left: list[tuple[int, float, float]] = []
    for animal, pairs in by_animal.items():
        for low, high in merge(spans_of(pairs), gap=4 * rebuilder.margin).tolist():
            reached = rebuilder.run(animal, low, high, deadline)
            left += [] if reached is None else [(animal, reached, high)]

    # What is left keeps ids that are within `last_id`, so that a caller is not chased by newer footage.
    db.execute(delete(stale).where(chosen, stale.c.id <= found[-1].id))
    if left:
        rows = [
            {"id": row.id, "herd": herd, "animal": animal or None, "start_time": low, "end_time": high}
            for row, (animal, low, high) in zip(found, left, strict=False)
        ]
        db.execute(insert(stale), rows)
    earliest = min(row.start_time for row in found) - rebuilder.margin
    later = or_(histories.c.warn_from.is_(None), histories.c.warn_from > earliest)
    db.execute(update(histories).where(histories.c.herd == herd, later).values(warn_from=earliest))
    return bool(left) or len(found) == MOST_STALE_ROWS


def announce_bouts(db: Connection, herd: str, caught_up_at: float) -> None:
    """Log the bouts that had stopped growing by the wall-clock time up to which nothing is stale."""
    herds.lock(db, herd)
    quiet = caught_up_at - history_settings.load(db, herd).herd(herd).bouts.gap_seconds - QUIET_SECONDS
    ended = update(bouts).where(bouts.c.herd == herd, bouts.c.change_time < quiet).values(change_time=None)
    log(db, herd, "bout", db.execute(ended.returning(bouts)).all(), "end_time")


def log(db: Connection, herd: str, kind: str, rows: Sequence[Row[Any]], dated: str, *, withdrawn: bool = False) -> None:
    """An event for each row, which holds the row's columns."""
    contents = [row._asdict() | {"withdrawn": withdrawn} for row in rows]
    contents.sort(key=lambda content: (content[dated], content["id"]))
    herds.log_events(db, herd, kind, [(content[dated], content) for content in contents])


def remove(db: Connection, table: Table, rows: Sequence[Row[Any]]) -> None:
    if rows:
        db.execute(delete(table).where(table.c.id.in_([row.id for row in rows])))


class _Rebuilder:
    def __init__(self, db: Connection, herd: str, settings: Settings) -> None:
        self._db, self._herd, self._settings, self._rules = db, herd, settings, settings.herd(herd)
        self.margin = influence(self._rules.bouts) + LONGEST_GAP_SECONDS
        self._begun = False
        self._views: dict[float, dict[str, View]] = {}

    def run(self, animal: int, start: float, end: float, deadline: float) -> float | None:
        """Rebuild an hour at a time. Returns where a stale span must begin to hold what time ran out for."""
        period = spans_of([(start - self.margin, end + self.margin)])
        for done, (low, high) in enumerate(intersect(grid(period.min(), period.max(), HOUR), period).tolist()):
            if self._begun and time.monotonic() > deadline and (not done or start < low + self.margin < end):
                return float(low + self.margin) if done else start
            self._rebuild(animal, low, high)
            self._begun = True
        return None

    def _rebuild(self, animal: int, start: float, end: float) -> None:
        db, herd, hour = self._db, self._herd, start // HOUR * HOUR
        tracks, receive_time = self._tracks(animal, start, end, self.margin)
        if any(lingers(track, start) for track in tracks):
            tracks, receive_time = self._tracks(animal, start, end, LONGEST_LINGER)
        groups = [tracks] if animal else [[track] for track in tracks]
        fresh = joined(*(timeline_of(group, self._rules.bouts) for group in groups))

        stored = history_hours.rows_of(db, herd, animal, start - 2 * self.margin, end + 2 * self.margin)
        row = stored.pop(hour, None)
        within = subtract(spans_of([(start, end)]), history_hours.frozen_in(row))
        timeline = splice(history_hours.timeline_in(row), fresh, within, one_animal=bool(animal))
        history_hours.save(db, herd, animal, hour, timeline, max(receive_time, row.receive_time if row else 0))
        if animal:
            self._bouts(animal, joined(timeline, *map(history_hours.timeline_in, stored.values())), start, end)
        self._passages(animal, [passage for track in tracks for passage in passages_of(track)], within)

    def _tracks(self, animal: int, start: float, end: float, before: float) -> tuple[list[Track], float]:
        if (hour := start // HOUR * HOUR) not in self._views:
            self._views[hour] = history_footage.views_of(
                self._db, self._herd, self._settings, hour - HOUR, hour + 2 * HOUR
            )
        tracks, receive_time = history_footage.tracks(
            self._db, self._herd, animal, self._views[hour], start - before, end + self.margin
        )
        return link(tracks, self._rules.bouts.gap_seconds) if animal else tracks, receive_time

    def _bouts(self, animal: int, timeline: Timeline, start: float, end: float) -> None:
        db, gap = self._db, self._rules.bouts.gap_seconds
        low, high = start - gap, end + gap
        own = {"herd": self._herd, "animal": animal}
        query = select(bouts).filter_by(**own).where(bouts.c.start_time.between(low - LONGEST_DAY, high))
        old = {(row.activity, row.start_time): row for row in db.execute(query.where(bouts.c.end_time >= low))}
        window, calendar = spans_of([(low, high)]), days(low - LONGEST_DAY, high + LONGEST_DAY, self._rules.time_zone)
        new: dict[tuple[int, float], float] = {}
        for activity in BOUTS:
            before = spans_of([(row.start_time, row.end_time) for row in old.values() if row.activity == activity])
            now = merge(when(timeline, activity), gap=gap)
            if len(before) or len(now):
                spans = intersect(merge(subtract(before, window), intersect(now, window)), calendar)
                new |= {(int(activity), first): last for first, last in spans.tolist()}

        gone = []
        for key, row in old.items():
            if new.get(key) == row.end_time:
                del new[key]
            elif key in new and row.change_time:
                db.execute(update(bouts).filter_by(id=row.id).values(end_time=new.pop(key), change_time=time.time()))
            else:
                gone.append(row)
        remove(db, bouts, gone)
        log(db, self._herd, "bout", [row for row in gone if not row.change_time], "end_time", withdrawn=True)
        if new:
            common = own | {"change_time": time.time()}
            rows = [common | {"activity": key[0], "start_time": key[1], "end_time": last} for key, last in new.items()]
            db.execute(insert(bouts), rows)

    def _passages(self, animal: int, found: list[Passage], within: Spans) -> None:
        if not len(within):
            return
        db, own = self._db, {"herd": self._herd, "animal": animal}

        def held(seconds: float) -> bool:
            return bool(contains(within, np.array(seconds)))

        query = (
            select(passages).filter_by(**own).where(passages.c.time.between(float(within.min()), float(within.max())))
        )
        old = {Passage(row.camera, row.line, row.inward, row.time): row for row in db.execute(query) if held(row.time)}
        new = {passage for passage in found if held(passage.time)}
        gone = [row for passage, row in old.items() if passage not in new]
        remove(db, passages, gone)
        log(db, self._herd, "passage", gone, "time", withdrawn=True)
        if added := [own | passage._asdict() for passage in sorted(new - old.keys())]:
            log(db, self._herd, "passage", db.execute(insert(passages).returning(passages), added).all(), "time")
