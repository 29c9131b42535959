"""Pages of a herd's history. A page goes on after the time and id of the last row of the one before."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Row, Select, Table, and_, func, or_, select, tuple_

from herdsight.behaviour.days import LONGEST_DAY, date_of, midnight
from herdsight.errors import HerdsightError, Reason
from herdsight.store import history_hours
from herdsight.store.animals import TAG
from herdsight.store.history_schema import bouts, histories, passages, warnings
from herdsight.store.schema import animals, events


@dataclass(frozen=True)
class Selection:
    herd: str
    start: float
    end: float
    animals: Collection[int]  # empty for all
    count: int
    after: tuple[float, int] | None


def merged(db: Connection, herd: str) -> dict[int, int]:
    """For each animal that was merged, the one that it is now. Totals whose paths had expired stay under its number."""
    query = select(animals.c.number, animals.c.merged_into).where(animals.c.herd == herd)
    into = {number: other for number, other in db.execute(query.where(animals.c.merged_into.is_not(None)))}  # noqa: C416
    for _ in into:
        into = {number: into.get(other, other) for number, other in into.items()}
    return into


def owners_of(db: Connection, herd: str, numbers: Collection[int]) -> dict[int, int]:
    """Every number under which these animals' history is stored, with the animal that it counts for."""
    into = merged(db, herd)
    own = {number: number for number in numbers if number not in into}
    return own | {number: other for number, other in into.items() if other in own}


def names(db: Connection, herd: str, numbers: Collection[int]) -> dict[int, Row[Any]]:
    """By stored number, the number, name and tag that each animal has now."""
    into = merged(db, herd)
    now = {number: into.get(number, number) for number in numbers}
    query = select(animals.c.number, animals.c.name, TAG).where(animals.c.herd == herd)
    found = {row.number: row for row in db.execute(query.where(animals.c.number.in_(set(now.values()))))}
    return {number: found[other] for number, other in now.items() if other in found}


def members(db: Connection, chosen: Selection) -> list[int]:
    """A page of the animals that were in the herd, or were seen, in the period."""
    query = select(animals.c.number).where(animals.c.herd == chosen.herd)
    into = merged(db, chosen.herd)
    if chosen.animals:
        numbers = set(db.scalars(query)) & set(chosen.animals)
    else:
        query = query.where(or_(animals.c.leave_time.is_(None), animals.c.leave_time > chosen.start))
        seen = history_hours.animals_in(db, chosen.herd, chosen.start, chosen.end)
        numbers = {*db.scalars(query.where(animals.c.join_time < chosen.end)), *seen}
    after = chosen.after[1] if chosen.after else 0
    return sorted(number for number in {into.get(number, number) for number in numbers} if number > after)[
        : chosen.count
    ]


def _overlapping(start: float, end: float) -> ColumnElement[bool]:
    return and_(bouts.c.start_time > start - LONGEST_DAY, bouts.c.start_time < end, bouts.c.end_time > start)


def bout_counts(
    db: Connection, herd: str, owners: Mapping[int, int], start: float, end: float
) -> Counter[tuple[int, int]]:
    """By animal and activity."""
    query = select(bouts.c.animal, bouts.c.activity, func.count()).where(
        bouts.c.herd == herd, bouts.c.animal.in_(owners)
    )
    counts: Counter[tuple[int, int]] = Counter()
    for animal, activity, count in db.execute(
        query.where(_overlapping(start, end)).group_by(bouts.c.animal, bouts.c.activity)
    ):
        counts[owners[animal], activity] += count
    return counts


def _page(
    db: Connection, query: Select[Any], table: Table, dated: Column[Any], chosen: Selection
) -> Sequence[Row[Any]]:
    query = query.where(table.c.herd == chosen.herd).order_by(dated, table.c.id).limit(chosen.count)
    if chosen.animals:
        query = query.where(table.c.animal.in_(owners_of(db, chosen.herd, chosen.animals)))
    if chosen.after:
        query = query.where(dated >= chosen.after[0], tuple_(dated, table.c.id) > chosen.after)
    return db.execute(query).all()


def bout_page(db: Connection, chosen: Selection, activity: int) -> Sequence[Row[Any]]:
    query = select(bouts).where(_overlapping(chosen.start, chosen.end))
    return _page(
        db, query.where(bouts.c.activity == activity) if activity else query, bouts, bouts.c.start_time, chosen
    )


def passage_page(db: Connection, chosen: Selection) -> Sequence[Row[Any]]:
    query = select(passages).where(passages.c.time >= chosen.start, passages.c.time < chosen.end)
    return _page(db, query, passages, passages.c.time, chosen)


def passage_orders(db: Connection, page: Sequence[Row[Any]], zone: tzinfo) -> dict[int, int]:
    """By id, each one's place among its day's passages of its line in its direction."""
    orders = {}
    for day, last in {date_of(row.time, zone): row for row in page}.items():
        query = select(*passages.c["id", "camera", "line", "inward"]).where(passages.c.herd == last.herd)
        query = query.where(passages.c.time.between(midnight(day, zone), last.time))
        counts: Counter[tuple[Any, ...]] = Counter()
        for row in db.execute(query.order_by(passages.c.time, passages.c.id)):
            counts[row[1:]] += 1
            orders[row.id] = counts[row[1:]]
    return orders


def warning_page(db: Connection, chosen: Selection, slack: float) -> Sequence[Row[Any]]:
    """`slack` takes in a warning that is dated at the end of the hour in which the period stops just short."""
    query = select(warnings).where(warnings.c.start_time <= chosen.end + slack)
    query = query.where(or_(warnings.c.end_time.is_(None), warnings.c.end_time > chosen.start))
    return _page(db, query, warnings, warnings.c.start_time, chosen)


def _expired_event(db: Connection, herd: str) -> int:
    return db.scalar(select(histories.c.expired_event).where(histories.c.herd == herd)) or 0


def first_cursor(db: Connection, herd: str, asked: int | None) -> int:
    expired = _expired_event(db, herd)
    newest = db.scalar(select(func.max(events.c.id)).where(events.c.herd == herd)) or expired
    if asked is not None and asked > newest:
        raise HerdsightError(f"herd {herd!r} has given no cursor {asked}; its last is {newest}")
    return newest if asked is None else asked or expired


def events_after(db: Connection, herd: str, cursor: int, count: int) -> Sequence[Row[Any]]:
    if cursor < _expired_event(db, herd):
        advice = "read what was missed with the list calls, and start again at cursor 0"
        raise HerdsightError(f"events after cursor {cursor} have expired: {advice}", Reason.NOT_FOUND)
    query = select(events).where(events.c.herd == herd, events.c.id > cursor)
    return db.execute(query.order_by(events.c.id).limit(count)).all()
