"""Raises, ends and withdraws warnings, for each whole hour of footage whose totals have changed."""

import time
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, insert, or_, select, update

from herdsight.behaviour.days import HOUR
from herdsight.behaviour.spans import grid, seconds_in
from herdsight.behaviour.timeline import TOTALS
from herdsight.behaviour.warnings import Hours, Kind, hours_needed, turns
from herdsight.store import herds, history_footage, history_hours, history_settings
from herdsight.store.history_lists import owners_of
from herdsight.store.history_rebuild import log, remove
from herdsight.store.history_schema import histories, hours, warnings
from herdsight.store.schema import animals, coverage, stale

MOST_HOURS = 48  # in one transaction
SLACK_SECONDS = 60.0  # footage that stops this near an hour's end completes the hour


def due(db: Connection, herd: str) -> tuple[float, float] | None:
    """The next whole hours to judge, if there are any."""
    since = db.scalar(select(histories.c.warn_from).where(histories.c.herd == herd))
    if since is None:
        return None
    runs = select(func.min(coverage.c.start_time), func.max(coverage.c.end_time)).where(coverage.c.herd == herd)
    first, last = db.execute(runs.where(coverage.c.end_time > since)).one()
    if first is None:
        return None
    unready = db.scalar(select(func.min(stale.c.start_time)).where(stale.c.herd == herd))
    start = max(since, first) // HOUR * HOUR
    end = min(last + SLACK_SECONDS, np.inf if unready is None else unready, start + MOST_HOURS * HOUR) // HOUR * HOUR
    return (start, end) if start < end else None


def step(db: Connection, herd: str) -> bool:
    """Judge some of the hours that are due. Returns whether there were any."""
    herds.lock(db, herd)
    if not (period := due(db, herd)):
        return False
    start, end = period
    rules = history_settings.load(db, herd).herd(herd).warnings
    query = select(warnings).where(warnings.c.herd == herd, warnings.c.start_time <= end)
    old = db.execute(query.where(or_(warnings.c.end_time.is_(None), warnings.c.end_time > start))).all()
    origin = start - hours_needed(rules) * HOUR
    numbers, found = _load(db, herd, origin, end)
    new: dict[tuple[int, int, float], dict[str, Any]] = {
        (row.animal, row.kind, row.start_time): {"end_time": None if row.animal in numbers else start + HOUR}
        for row in old
        if row.start_time <= start
    }
    in_force = {(numbers.index(key[0]), Kind(key[1])): values for key, values in new.items() if key[0] in numbers}
    for turn in turns(found, rules, list(in_force)):
        now = origin + turn.hour * HOUR
        if turn.figures:
            values = {"end_time": None, "seconds": turn.figures[0], "usual_seconds": turn.figures[1]}
            new[numbers[turn.row], int(turn.kind), now] = in_force[turn.row, turn.kind] = values
        else:
            in_force.pop((turn.row, turn.kind))["end_time"] = now

    gone = [row for row in old if (row.animal, row.kind, row.start_time) not in new]
    remove(db, warnings, gone)
    log(db, herd, "warning", gone, "start_time", withdrawn=True)
    for stored in old:
        if values := new.pop((stored.animal, stored.kind, stored.start_time), {}):
            if values["end_time"] is None and (stored.end_time or 0) > end:
                values["end_time"] = stored.end_time  # until those later hours are judged again
            changed = db.execute(update(warnings).filter_by(id=stored.id).values(values).returning(warnings)).one()
            log(db, herd, "warning", [changed] if changed.end_time != stored.end_time else [], "start_time")
    if new:
        common = {"herd": herd, "receive_time": time.time()}
        added = [common | dict(zip(("animal", "kind", "start_time"), key, strict=True)) | new[key] for key in new]
        log(db, herd, "warning", db.execute(insert(warnings).returning(warnings), added).all(), "start_time")
    db.execute(update(histories).where(histories.c.herd == herd).values(warn_from=end))
    return True


def _load(db: Connection, herd: str, start: float, end: float) -> tuple[list[int], Hours]:
    query = select(animals.c.number, animals.c.leave_time).where(animals.c.herd == herd)
    members = db.execute(query.where(or_(animals.c.leave_time.is_(None), animals.c.leave_time > start))).all()
    numbers, cells = [member.number for member in members], grid(start, end, HOUR)
    owners, rows = owners_of(db, herd, numbers), {number: row for row, number in enumerate([*numbers, 0])}
    totals = np.zeros((len(rows), len(cells), len(TOTALS)))
    query = select(hours.c.animal, hours.c.start_time, *hours.c[TOTALS]).where(history_hours.touching(herd, start, end))
    for row in db.execute(query.where(hours.c.animal.in_([*owners, 0]))):
        totals[rows[owners.get(row[0], 0)], round((row[1] - start) / HOUR)] += row[2:]
    leaving = (np.array([member.leave_time or np.inf for member in members]) - start) / HOUR
    cameras = [seconds_in(spans, cells) / HOUR for spans in history_footage.working(db, herd, start, end).values()]
    return numbers, Hours(totals[:-1], totals[-1], np.array(cameras or [np.zeros(len(cells))]), leaving)
