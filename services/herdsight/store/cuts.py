"""Cutting a stored tracklet in two, and joining it again."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, delete, insert, select, update

from herdsight.errors import HerdsightError, Reason
from herdsight.store import assignments, herds, schema
from herdsight.store.crops import refresh_looks
from herdsight.store.paths import pack, unpack
from herdsight.store.schema import CUT_NUMBERS, STREAM_SPAN, crops, paths, streams, tracklets

APART = -30.0  # the log odds that the later piece continues the earlier, now that a person has said it does not


def cut(db: Connection, row: Row[Any], time: float) -> int:
    """Give the boxes from a time on to a new, unknown tracklet. Returns its id."""
    if row.open:
        raise HerdsightError(f"tracklet {row.id} is still growing: cut it once it has ended", Reason.CONFLICT)
    chunks = db.execute(select(paths).where(paths.c.tracklet == row.id).order_by(paths.c.start_time)).all()
    if not chunks or not chunks[0].start_time < time <= chunks[-1].end_time:
        raise HerdsightError(f"tracklet {row.id} has no stored boxes on one side of that time")
    raised = update(streams).where(streams.c.id == row.id // STREAM_SPAN).values(last_cut=streams.c.last_cut + 1)
    piece = row.id - row.id % STREAM_SPAN + CUT_NUMBERS + db.execute(raised.returning(streams.c.last_cut)).scalar_one()

    db.execute(delete(paths).where(paths.c.tracklet == row.id))
    for chunk in chunks:
        part = unpack([chunk])
        at = int(np.searchsorted(part.times, time))
        for key, side in ((row.id, slice(at)), (piece, slice(at, None))):
            if len(part.times[side]):
                packed = pack(part.times[side].tolist(), part.boxes[side], part.labels[side], part.postures[side])
                db.execute(insert(paths).values(chunk._asdict() | packed | {"tracklet": key}))
    db.execute(update(crops).where(crops.c.tracklet == row.id, crops.c.time >= time).values(tracklet=piece))

    path = unpack(chunks)
    at = int(np.searchsorted(path.times, time))
    kept = max(1, round(row.box_count * at / len(path.times)))
    ends = path.boxes[[0, at - 1, at, -1]].astype("<f4")
    earlier = {"end_time": float(path.times[at - 1]), "box_count": kept, "ends": ends[:2].tobytes()}
    later = {
        "id": piece,
        "start_time": float(path.times[at]),
        "box_count": row.box_count - kept,
        "ends": ends[2:].tobytes(),
    }
    later |= {"animal": None, "guess": None, "hint": None, "confidence": 0.0, "corrected": False, "exemplar": False}
    db.execute(update(tracklets).where(tracklets.c.id == row.id).values(earlier))
    db.execute(
        insert(tracklets).values(row._asdict() | later | {"predecessor": row.id, "margin": APART, "settled": True})
    )
    db.execute(
        update(tracklets).where(tracklets.c.predecessor == row.id, following(row, piece)).values(predecessor=piece)
    )
    refresh_looks(db, [row.id, piece])
    herds.mark_stale(db, row.herd, [(animal, row.start_time, row.end_time) for animal in (row.animal, None)])
    return int(piece)


def join(db: Connection, tracklet: int, piece: int) -> None:
    first, second = (db.execute(select(tracklets).where(tracklets.c.id == key)).first() for key in (tracklet, piece))
    if first is None or second is None:
        raise HerdsightError(f"tracklet {tracklet} has expired", Reason.CONFLICT)
    assignments.move(db, second.herd, [second], [None], [0.0])
    for table in (schema.paths, schema.crops):
        db.execute(update(table).where(table.c.tracklet == piece).values(tracklet=tracklet))
    db.execute(delete(tracklets).where(tracklets.c.id == piece))
    db.execute(
        update(tracklets).where(tracklets.c.predecessor == piece, following(second, piece)).values(predecessor=tracklet)
    )
    whole = {"end_time": second.end_time, "box_count": first.box_count + second.box_count}
    db.execute(
        update(tracklets).where(tracklets.c.id == tracklet).values(whole | {"ends": first.ends[:16] + second.ends[16:]})
    )
    refresh_looks(db, [tracklet])
    herds.mark_stale(db, first.herd, [(animal, first.start_time, second.end_time) for animal in (first.animal, None)])


def following(row: Row[Any], piece: int) -> Any:
    return tracklets.c.id.between(row.id - row.id % STREAM_SPAN, row.id + STREAM_SPAN) & (tracklets.c.id != piece)
