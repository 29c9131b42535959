"""Reading tracklets, with the names of their animals."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from herdsight.errors import HerdsightError, Reason
from herdsight.store.animals import TAG
from herdsight.store.schema import STREAM_SPAN, animals, events, streams, tracklets

WITH_ANIMAL = tracklets.outerjoin(
    animals, (animals.c.herd == tracklets.c.herd) & (animals.c.number == tracklets.c.animal)
)
NAMED = select(*tracklets.c["id", "animal", "confidence"], animals.c.name, TAG).select_from(WITH_ANIMAL)
DOUBT = (1 - tracklets.c.confidence) * (tracklets.c.end_time - tracklets.c.start_time)  # seconds likely misnamed


def described(herd: str) -> Select[Any]:
    source_seconds = (tracklets.c.start_time - streams.c.shift - streams.c.source_start_time).label("source_seconds")
    query = NAMED.add_columns(*tracklets.c["camera", "start_time", "end_time", "corrected", "ends"])
    query = query.add_columns(streams.c.source, source_seconds).where(tracklets.c.herd == herd)
    return query.outerjoin(streams, streams.c.id == tracklets.c.id // STREAM_SPAN)


def find(db: Connection, query: Select[Any], herd: str, tracklet: int) -> Row[Any]:
    if tracklet < 2**63 and (
        row := db.execute(query.where(tracklets.c.herd == herd, tracklets.c.id == tracklet)).first()
    ):
        return row
    raise HerdsightError(f"herd {herd!r} has no tracklet {tracklet}", Reason.NOT_FOUND)


def get(db: Connection, herd: str, tracklet: int) -> Row[Any]:
    return find(db, described(herd), herd, tracklet)


def page(
    db: Connection,
    herd: str,
    token: int,
    count: int,
    *,
    camera: str,
    animal: int | None,
    start: float | None,
    end: float | None,
    by_doubt: bool,
) -> list[Row[Any]]:
    """`token` is the last id so far or, by doubt, the number of rows so far."""
    query = described(herd).limit(count)
    if camera:
        query = query.where(tracklets.c.camera == camera)
    if animal is not None:
        query = query.where(tracklets.c.animal == (min(animal, 2**31 - 1) or None))
    if start is not None:
        query = query.where(tracklets.c.end_time >= start)
    if end is not None:
        query = query.where(tracklets.c.start_time <= end)
    if by_doubt:
        return list(
            db.execute(query.where(~tracklets.c.corrected).order_by(DOUBT.desc(), tracklets.c.id).offset(token))
        )
    return list(db.execute(query.where(tracklets.c.id > token).order_by(tracklets.c.id)))


def identities(db: Connection, ids: Collection[int]) -> list[Row[Any]]:
    keys = sorted(ids)
    parts = (keys[start : start + 5000] for start in range(0, len(keys), 5000))
    return [row for part in parts for row in db.execute(NAMED.where(tracklets.c.id.in_(part)).order_by(tracklets.c.id))]


def news(db: Connection, stream: Row[Any], cursor: int, asked: Collection[int]) -> tuple[list[Row[Any]], int]:
    """The identities of some tracklets, and of the stream's others that were revised since a cursor; a new cursor."""
    query = select(events.c.id, events.c.content).where(events.c.herd == stream.herd, events.c.id > cursor)
    revisions = db.execute(query.where(events.c.kind == "revision")).all()
    revised = {row.content["tracklet"] for row in revisions if row.content["tracklet"] // STREAM_SPAN == stream.id}
    return identities(db, revised | set(asked)), max((row.id for row in revisions), default=cursor)
