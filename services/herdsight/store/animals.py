"""Animals and their tags."""

from typing import Any

from sqlalchemy import Connection, Row, Select, func, insert, or_, select, update

from herdsight.errors import HerdsightError, Reason
from herdsight.store.schema import animals, crops, herds, tags, tracklets

# For queries on `animals`: the tag that one has now, or had when it left.
TAG = (
    select(tags.c.tag)
    .where(tags.c.herd == animals.c.herd, tags.c.animal == animals.c.number)
    .where(or_(tags.c.end_time.is_(None), tags.c.end_time == animals.c.leave_time))
    .order_by(tags.c.id.desc())
    .limit(1)
    .scalar_subquery()
    .label("tag")
)
LAST_SEEN = (
    select(func.max(tracklets.c.end_time))
    .where(tracklets.c.herd == animals.c.herd, tracklets.c.animal == animals.c.number)
    .scalar_subquery()
    .label("last_seen_time")
)


def display_name(number: int | None, name: str | None, tag: str | None) -> str:
    return (name or tag or f"Animal {number}") if number else ""


def described(herd: str) -> Select[Any]:
    return select(animals, TAG, LAST_SEEN).where(animals.c.herd == herd)


def get(db: Connection, herd: str, number: int) -> Row[Any]:
    if number < 2**31 and (found := db.execute(described(herd).where(animals.c.number == number)).first()):
        return found
    raise HerdsightError(f"herd {herd!r} has no animal {number}", Reason.NOT_FOUND)


def page(db: Connection, herd: str, after: int, count: int, *, show_left: bool) -> list[Row[Any]]:
    query = described(herd).where(animals.c.number > after).order_by(animals.c.number).limit(count)
    return list(db.execute(query if show_left else query.where(animals.c.leave_time.is_(None))))


def next_number(db: Connection, herd: str) -> int:
    raised = update(herds).where(herds.c.name == herd).values(last_animal=herds.c.last_animal + 1)
    return int(db.execute(raised.returning(herds.c.last_animal)).scalar_one())


def add(db: Connection, herd: str, join_time: float, founder: int | None = None) -> int:
    number = next_number(db, herd)
    db.execute(insert(animals).values(herd=herd, number=number, join_time=join_time, founder=founder))
    return number


def wearer(db: Connection, herd: str, tag: str, time: float) -> int | None:
    """Who had a tag at a time. People enter tags late, so it is the first wearer who had not yet given it up."""
    worn = select(tags.c.animal).where(tags.c.herd == herd, tags.c.tag == tag)
    worn = worn.where(or_(tags.c.end_time.is_(None), tags.c.end_time > time))
    found: int | None = db.scalar(worn.order_by(tags.c.end_time.asc().nulls_last()).limit(1))
    return found


def best_tracklet(db: Connection, herd: str, number: int) -> int | None:
    """The tracklet that shows an animal best. Its photo comes from it, so a name that a person gives stays with it."""
    pictured = select(crops.c.id).where(crops.c.tracklet == tracklets.c.id).exists()
    query = select(tracklets.c.id).where(tracklets.c.herd == herd, tracklets.c.animal == number)
    query = query.order_by(tracklets.c.corrected.desc(), (tracklets.c.confidence * tracklets.c.crop_count).desc())
    query = query.order_by(tracklets.c.box_count.desc(), tracklets.c.id).limit(1)
    found: int | None = db.scalar(query.where(pictured)) or db.scalar(query)
    return found


def photo(db: Connection, herd: str, number: int) -> bytes:
    enrolled = select(crops.c.jpeg).where(crops.c.herd == herd, crops.c.animal == number).order_by(crops.c.id)
    if found := db.scalar(enrolled.limit(1)):
        return bytes(found)
    seen = select(crops.c.jpeg).where(crops.c.tracklet == (best_tracklet(db, herd, number) or 0))
    return bytes(db.scalar(seen.order_by(func.length(crops.c.jpeg).desc(), crops.c.id).limit(1)) or b"")
