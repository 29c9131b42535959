"""Loads what assignment needs, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Double,
    Row,
    Select,
    Text,
    and_,
    bindparam,
    false,
    func,
    literal,
    or_,
    select,
    true,
    union_all,
)

from herdsight.arrays import Array
from herdsight.boxes import centred
from herdsight.identity.assignment import SURE
from herdsight.identity.evidence import Gallery, Herd, Tracklets
from herdsight.store import herds
from herdsight.store.crops import to_vectors
from herdsight.store.herds import HERD
from herdsight.store.schema import animals, crops, tracklets
from herdsight.tracking.tracker import LONGEST_SECONDS

type Name = str | ColumnElement[str]  # a value, or the parameter that stands for one
type Time = float | ColumnElement[Any]

TRACKLET_BOUND_SECONDS = 2 * LONGEST_SECONDS  # no tracklet is longer, which bounds searches by end time
_sure = or_(tracklets.c.exemplar, tracklets.c.confidence >= SURE).label("sure")
_looks = select(*tracklets.c["id", "guess", "look", "crop_count", "settled"], _sure)
GUESSED = func.coalesce(tracklets.c.guess, 0) > 0  # a plain comparison would lead to an index of every tracklet
_looks = _looks.where(tracklets.c.herd == HERD, GUESSED, tracklets.c.crop_count > 0)
GALLERY: CompoundSelect[Any] = union_all(
    _looks.where(tracklets.c.exemplar == True),  # noqa: E712  (SQLite uses an index only for a comparison)
    _looks.where(tracklets.c.settled == False, ~tracklets.c.exemplar),  # noqa: E712
    select(literal(0), crops.c.animal, crops.c.embedding, literal(2), true(), true()).where(
        crops.c.herd == HERD, crops.c.animal > 0
    ),
)


@dataclass(frozen=True)
class Evidence:
    version: int
    embedder: str | None
    rows: dict[int, Row[Any]]  # the free tracklets, by id
    tracklets: Tracklets
    cameras: Array
    doubted: Array  # whether each tracklet is fixed, but with no more than a guess at its animal
    gallery: Gallery
    herd: Herd


def load(db: Connection, herd: str, free: ColumnElement[bool]) -> Evidence:
    """The tracklets that `free` selects, except the corrected ones; those around them, as fixed; and the herd."""
    free = and_(tracklets.c.herd == herd, free, ~tracklets.c.corrected)
    rows = {row.id: row for row in db.execute(select(tracklets).where(free))}
    around: dict[int, Row[Any]] = {}
    for camera in {row.camera for row in rows.values()}:
        start = min(row.start_time for row in rows.values() if row.camera == camera)
        end = max(row.end_time for row in rows.values() if row.camera == camera)
        span = {"herd": herd, "camera": camera, "start": start, "end": end + 10}
        around |= {row.id: row for query in context() for row in db.execute(query, span) if row.id not in rows}
    every = [*rows.values(), *around.values()]

    elsewhere = select(tracklets.c.id).where(tracklets.c.herd == herd, tracklets.c.guess == animals.c.number, ~free)
    roll = select(*animals.c["number", "leave_time", "founder", "vouched"], elsewhere.exists().label("used"))
    members = db.execute(roll.where(animals.c.herd == herd).order_by(animals.c.number)).all()
    # The camera that made an animal defines it. What others have made of it since must not rename it there.
    founded = {row.number for row in members if row.founder in rows and rows[row.founder].guess == row.number}
    seen = [row for row in db.execute(GALLERY, {"herd": herd}) if row.settled or row.guess not in founded]
    # With no sure look an animal goes by its guesses, or every tracklet would be as likely to be it.
    known = {row.guess for row in seen if row.sure}
    seen = [row for row in seen if row.sure or (row.guess not in known and row.id not in rows)]
    seen.sort(key=lambda row: (row.id, row.guess, bytes(row.look)))
    looks = to_vectors([row.look for row in [*seen, *every]])
    gallery = Gallery(column(seen, "id"), column(seen, "guess"), looks[: len(seen)], column(seen, "crop_count"))
    ends = np.frombuffer(b"".join(row.ends for row in every), "<f4").reshape(-1, 2, 4).astype(float)
    found = Tracklets(
        ids=column(every, "id"),
        animals=column(every, "guess"),
        looks=looks[len(seen) :],
        crop_counts=column(every, "crop_count"),
        starts=column(every, "start_time", float),
        ends=column(every, "end_time", float),
        box_counts=column(every, "box_count"),
        firsts=centred(ends[:, 0]),
        lasts=centred(ends[:, 1]),
        predecessors=column(every, "predecessor"),
        margins=column(every, "margin", float),
        hints=column(every, "hint"),
        fixed=np.arange(len(every)) >= len(rows),
    )

    leave_times = np.array([np.inf if row.leave_time is None else row.leave_time for row in members])
    row = herds.get(db, herd)
    kept = np.array([each.vouched or (each.used and each.number not in founded) for each in members], bool)
    group = Herd(column(members, "number"), kept, leave_times, row.size, row.threshold)
    cameras, doubted = np.array([row.camera for row in every]), found.fixed & (column(every, "animal") == 0)
    return Evidence(row.version, row.embedder, rows, found, cameras, doubted, gallery, group)


def load_herd(db: Connection, herd: str) -> Evidence:
    return load(db, herd, false())


@cache
def context() -> list[Select[Any]]:
    """A camera's named tracklets between two times, and each animal's last one before."""
    herd, camera = HERD, bindparam("camera", type_=Text)
    start, end = bindparam("start", type_=Double), bindparam("end", type_=Double)
    inner = tracklets.alias()
    last = select(inner.c.id).where(inner.c.herd == herd, inner.c.guess == animals.c.number, inner.c.camera == camera)
    before = last.where(inner.c.end_time < start).order_by(inner.c.end_time.desc()).limit(1).scalar_subquery()
    return [
        select(tracklets).where(during(herd, camera, start, end), GUESSED),
        select(tracklets).where(tracklets.c.id.in_(select(before).where(animals.c.herd == herd))),
    ]


def during(herd: Name, camera: Name, start: Time, end: Time) -> ColumnElement[bool]:
    """Selects a camera's tracklets that touch a span of time."""
    return and_(tracklets.c.herd == herd, tracklets.c.camera == camera, touching(start, end))


def touching(start: Time, end: Time) -> ColumnElement[bool]:
    return and_(tracklets.c.end_time.between(start, end + TRACKLET_BOUND_SECONDS), tracklets.c.start_time <= end)


def column(rows: Sequence[Any], name: str, kind: type = int) -> Array:
    index = rows[0]._fields.index(name) if rows else 0
    return np.array([row[index] or 0 for row in rows], kind)
