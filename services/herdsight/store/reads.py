"""Outside evidence of who a tracklet is: tag reads, and detectors with a class for each animal."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, insert, select, update

from herdsight.boxes import centred
from herdsight.store import animals, assignments, herds, schema
from herdsight.store.database import upsert
from herdsight.store.evidence import during
from herdsight.store.paths import paths_between
from herdsight.store.schema import coverage, reads, tags, tracklets

SLACK_SECONDS = 1.0  # between a reader's clock and a camera's
REACH = 0.65  # from a box's centre, in its own sides: a reader is at the ear, which may stick out of the box
ANY_WAITING = select(reads.c.time).where(reads.c.herd == herds.HERD, reads.c.waiting == True).limit(1)  # noqa: E712


def add(db: Connection, herd: str, rows: Sequence[Mapping[str, Any]]) -> int:
    herds.lock(db, herd, create=True)
    upsert(db, reads, [{"herd": herd, **row} for row in rows])
    return sum(match_waiting(db, herd, camera) for camera in {row["camera"] for row in rows})


def match_waiting(db: Connection, herd: str, camera: str) -> int:
    """Use the reads whose frames have come. One that could be either of two animals is no evidence."""
    if not db.execute(ANY_WAITING, {"herd": herd}).first():
        return 0
    seen = select(coverage.c.stream).where(coverage.c.herd == herd, coverage.c.camera == camera)
    seen = seen.where(coverage.c.end_time >= reads.c.time + SLACK_SECONDS, coverage.c.start_time <= reads.c.time)
    due = (reads.c.herd == herd) & (reads.c.waiting == True) & (reads.c.camera == camera) & seen.exists()  # noqa: E712
    matched, rows = 0, db.execute(select(reads).where(due).order_by(reads.c.time)).all()
    for read in rows:
        for slack in (0, SLACK_SECONDS):
            near = paths_between(db, herd, camera, read.time - slack, read.time + slack)
            shapes = {key: centred(path.box_at(read.time)) for key, path in near.items()}
            there = [
                key for key, box in shapes.items() if (np.abs(box[:2] - (read.x, read.y)) <= REACH * box[2:]).all()
            ]
            if there:
                break
        if len(there) == 1:
            hint(db, herd, there[0], read.tag)
            matched += 1
    if rows:
        db.execute(update(reads).where(due).values(waiting=False))
    return matched


def hint(db: Connection, herd: str, tracklet: int, tag: str) -> None:
    """Take it as strong evidence that a tracklet wears a tag. A tag that is new goes to the tracklet's animal."""
    row = db.execute(select(tracklets).where(tracklets.c.id == tracklet)).one()
    animal = animals.wearer(db, herd, tag, row.start_time)
    if animal is None:
        untagged = row.guess and not animals.get(db, herd, row.guess).tag
        animal = row.guess if untagged else animals.add(db, herd, row.start_time)
        own = (schema.animals.c.herd == herd) & (schema.animals.c.number == animal)
        db.execute(update(schema.animals).where(own).values(vouched=True))
        db.execute(insert(tags).values(herd=herd, tag=tag, animal=animal, start_time=min(row.start_time, time.time())))
    if animal != row.hint:
        db.execute(update(tracklets).where(tracklets.c.id == tracklet).values(hint=animal))
        herds.change(db, herd)
    if animal != row.hint and animal != row.animal:
        reach = assignments.WINDOW_SECONDS
        assignments.reassign_held(db, herd, during(herd, row.camera, row.start_time - reach, row.end_time + reach))
