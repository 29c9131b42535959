"""Writes who is who: assignments, the animals that they make and empty, and the gallery."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, delete, select, update

from herdsight.identity import gallery
from herdsight.identity.assignment import SURE, assign
from herdsight.identity.evidence import Assignment
from herdsight.identity.grouping import regroup
from herdsight.identity.recognition import recognise
from herdsight.serving.metrics import REVISIONS
from herdsight.store import animals, evidence, herds, schema
from herdsight.store.database import Store
from herdsight.store.evidence import Evidence, column
from herdsight.store.schema import STREAM_SPAN, tracklets

WINDOW_SECONDS = 90.0  # for how long after its end live assignment may revise a tracklet
WINDOW_TRACKLETS = 100

type Decide = Callable[[Evidence], Assignment]


def one_camera(found: Evidence) -> Assignment:
    return recognised(assign(found.tracklets, found.gallery, found.herd), found)


def afresh(found: Evidence) -> Assignment:
    return recognised(regroup(found.tracklets, found.cameras, found.gallery, found.herd), found)


def recognised(decided: Assignment, found: Evidence) -> Assignment:
    return recognise(decided, found.tracklets[~found.doubted], found.gallery, found.herd)


def unsettled(herd: str, stream: int) -> ColumnElement[bool]:
    return and_(tracklets.c.herd == herd, tracklets.c.settled == False, tracklets.c.id // STREAM_SPAN == stream)  # noqa: E712


def reassign(store: Store, herd: str, free: ColumnElement[bool], decide: Decide = one_camera) -> None:
    """Decide some tracklets without holding the herd. If the herd changes meanwhile, hold it and do so again."""
    with store.reading() as db:
        found = evidence.load(db, herd, free)
    if not found.rows:
        return
    decided = decide(found)
    with store.writing() as db:
        if herds.lock(db, herd).version == found.version:
            apply(db, herd, found, decided)
        else:
            reassign_held(db, herd, free, decide)


def reassign_held(db: Connection, herd: str, free: ColumnElement[bool], decide: Decide = one_camera) -> None:
    found = evidence.load(db, herd, free)
    if found.rows:
        apply(db, herd, found, decide(found))


def apply(db: Connection, herd: str, found: Evidence, decided: Assignment) -> None:
    rows = [found.rows[key] for key in decided.ids.tolist()]
    guesses = decided.animals.tolist()
    new = {}
    for draft in sorted({guess for guess in guesses if guess < 0}, reverse=True):
        first = rows[guesses.index(draft)]
        new[draft] = animals.add(db, herd, first.start_time, first.id)
    move(db, herd, rows, [new.get(guess, guess) or None for guess in guesses], decided.confidences.tolist())


def move(
    db: Connection,
    herd: str,
    rows: Sequence[Row[Any]],
    guesses: Sequence[int | None],
    confidences: Sequence[float],
    *,
    tidy: bool = True,
) -> None:
    """Give tracklets their animals. Every change of who is who comes through here."""
    updates, revisions, spans, touched, regathered = [], [], [], set(), set()
    for row, guess, confidence in zip(rows, guesses, confidences, strict=True):
        animal = guess if confidence >= SURE else None
        if (animal, guess, int(100 * confidence)) == (row.animal, row.guess, int(100 * row.confidence)):
            continue
        updates.append({"key": row.id, "animal": animal, "guess": guess, "confidence": confidence})
        if guess != row.guess:
            touched |= {guess, row.guess}
        if row.settled:
            regathered |= {guess, row.guess}
        if animal != row.animal:
            content = {"tracklet": row.id, "camera": row.camera, "animal": animal or 0, "previous": row.animal or 0}
            revisions.append((row.start_time, content | {"confidence": confidence}))
            spans += [(number, row.start_time, row.end_time) for number in (animal, row.animal)]
            REVISIONS.labels(herd).inc(row.animal is not None)
    if updates:
        db.execute(update(tracklets).where(tracklets.c.id == bindparam("key")), updates)
    herds.log_events(db, herd, "revision", revisions)
    herds.mark_stale(db, herd, spans)
    refresh_gallery(db, herd, regathered, [row.id for row in rows if row.settled][-20_000:])
    if touched:
        herds.change(db, herd)
    if touched and tidy:
        drop_emptied(db, herd, touched)


def drop_emptied(db: Connection, herd: str, numbers: Collection[int | None]) -> None:
    """Remove those of these animals that the machine made and that no tracklet is any longer."""
    table = schema.animals
    used = select(tracklets.c.id).where(tracklets.c.herd == herd, tracklets.c.guess == table.c.number).exists()
    db.execute(delete(table).where(table.c.herd == herd, table.c.number.in_(numbers), ~table.c.vouched, ~used))


def settle(db: Connection, herd: str, stream: int, now: float | None) -> None:
    """Take a stream's old tracklets out of the window, and into the gallery. With no time, all of them."""
    herds.lock(db, herd)
    query = select(tracklets.c.id, tracklets.c.guess, tracklets.c.end_time).where(unsettled(herd, stream))
    if now is None:
        rows = db.execute(query).all()
    else:
        rows = db.execute(query.where(~tracklets.c.open).order_by(tracklets.c.end_time.desc(), tracklets.c.id)).all()
        rows = [row for at, row in enumerate(rows) if at >= WINDOW_TRACKLETS or row.end_time < now - WINDOW_SECONDS]
    if rows:
        chosen = [row.id for row in rows]
        db.execute(update(tracklets).where(tracklets.c.id.in_(chosen)).values(settled=True, open=False))
        refresh_gallery(db, herd, {row.guess for row in rows}, chosen)


def refresh_gallery(db: Connection, herd: str, numbers: Collection[int | None], offered: Collection[int]) -> None:
    """Choose these animals' exemplars again, from the present ones and those with the offered ids."""
    if not any(numbers):
        return
    columns = tracklets.c["id", "guess", "end_time", "crop_count", "corrected", "confidence", "exemplar"]
    present = and_(tracklets.c.herd == herd, tracklets.c.exemplar == True)  # noqa: E712
    queries = (select(*columns).where(among) for among in (present, tracklets.c.id.in_(offered)))
    rows = {row.id: row for query in queries for row in db.execute(query)}
    kept = {row.id for row in rows.values() if row.exemplar and row.guess and row.guess not in numbers}
    for number in filter(None, numbers):
        own = [row for _, row in sorted(rows.items()) if row.guess == number and row.crop_count]
        # One that stands for it already needs less, or a later mistake could replace the only look that would show it.
        own = [row for row in own if row.confidence >= (SURE if row.exemplar else gallery.LEAST_CONFIDENCE)] or own
        chosen = gallery.choose(column(own, "end_time", float), column(own, "crop_count"), column(own, "corrected"))
        kept |= {own[index].id for index in chosen}
    changed = [{"key": key, "exemplar": key in kept} for key, row in rows.items() if row.exemplar != (key in kept)]
    if changed:
        db.execute(update(tracklets).where(tracklets.c.id == bindparam("key")), changed)
