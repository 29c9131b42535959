"""The stored crops that self-training learns from."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from sqlalchemy import ColumnElement, Connection, select

from herdsight.arrays import Array
from herdsight.store.schema import crops, tracklets

MOST_CROPS = 15_000
SPELL = 50  # a herd with more crops gives whole spells of this many tracklets, so that some are still seen together
TOGETHER_SECONDS = 0.3  # a briefer overlap may be two boxes on one animal


@dataclass(frozen=True)
class Lessons:
    """Groups of crops that are each one animal: tracklets, then each animal's photos."""

    crops: list[list[bytes]]
    together: Array  # pairs of groups that one camera saw at once
    animals: list[int]  # where a person or a tag read has said which it is, else 0
    recent: Array  # which groups the caller asked about


def load(db: Connection, herd: str, recent: ColumnElement[bool]) -> Lessons:
    columns = tracklets.c[
        "id", "camera", "start_time", "end_time", "crop_count", "corrected", "animal", "hint", "exemplar"
    ]
    pictured = select(crops.c.id).where(crops.c.tracklet == tracklets.c.id).exists()
    query = select(*columns, recent.label("recent")).where(
        tracklets.c.herd == herd, tracklets.c.crop_count > 0, pictured
    )
    rows = db.execute(query.order_by(tracklets.c.camera, tracklets.c.start_time, tracklets.c.id)).all()
    stride = -(-sum(row.crop_count for row in rows) // MOST_CROPS)
    rows = [row for at, row in enumerate(rows) if at // SPELL % stride == 0 or row.exemplar]

    of_one = select(crops.c.jpeg).order_by(crops.c.time)
    groups = [list(map(bytes, db.scalars(of_one.where(crops.c.tracklet == row.id)))) for row in rows]
    animals = [(row.animal if row.corrected or row.hint == row.animal else 0) or 0 for row in rows]
    photos = select(crops.c.animal, crops.c.jpeg).where(crops.c.herd == herd, crops.c.animal > 0)
    for animal, group in groupby(db.execute(photos.order_by(crops.c.animal, crops.c.id)), lambda row: row.animal):
        groups.append([bytes(row.jpeg) for row in group])
        animals.append(animal)

    pairs = []
    for first, row in enumerate(rows):
        for second in range(first + 1, len(rows)):
            other = rows[second]
            if other.camera != row.camera or other.start_time > row.end_time:
                break
            if min(row.end_time, other.end_time) - other.start_time >= TOGETHER_SECONDS:
                pairs.append((first, second))
    asked = np.array([bool(row.recent) for row in rows] + [False] * (len(groups) - len(rows)), bool)
    return Lessons(groups, np.array(pairs, int).reshape(-1, 2), animals, asked)
