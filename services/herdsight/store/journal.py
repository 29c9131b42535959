"""The steps of a person's correction, each noted so that it can be taken back."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, insert, select, update

from herdsight.errors import HerdsightError, Reason
from herdsight.store import animals, assignments, cuts, herds, schema
from herdsight.store.database import upsert
from herdsight.store.evidence import during
from herdsight.store.schema import corrections, metadata, tracklets

type Step = dict[str, Any]
type Placing = tuple[int | None, float, bool]  # a tracklet's animal, confidence, and whether a person said so


class Journal:
    def __init__(self, db: Connection, herd: str) -> None:
        self.db, self.herd = db, herd
        self.steps: list[Step] = []

    def set(self, table: Table, key: dict[str, Any], **values: Any) -> None:
        before = self.db.execute(select(*table.c[tuple(values)]).filter_by(**key)).one()
        self.db.execute(update(table).filter_by(**key).values(values))
        self.steps.append({"kind": "set", "table": table.name, "keys": [key], "before": before._asdict()})

    def insert(self, table: Table, **values: Any) -> None:
        key = self.db.execute(insert(table).values(values).returning(table.c.id)).scalar_one()
        self.steps.append({"kind": "insert", "table": table.name, "keys": [{"id": key}]})

    def new_animal(self, herd: str) -> int:
        """One that the machine may remove again, once the step that vouches for it is undone."""
        return animals.add(self.db, herd, time.time())

    def place(self, rows: Sequence[Row[Any]], placing: Placing) -> None:
        before = [(row.guess, row.confidence, row.corrected) for row in rows]
        self.steps.append(
            {"kind": "place", "table": "tracklets", "keys": [{"id": row.id} for row in rows], "before": before}
        )
        displaced = place(self.db, self.herd, rows, [placing] * len(rows))
        # Undoing puts these back too, but a later correction of one of them does not stand in its way.
        self.steps[-1]["displaced"] = [(row.id, row.guess, row.confidence) for row in displaced]

    def cut(self, row: Row[Any], at: float) -> int:
        piece = cuts.cut(self.db, row, at)
        self.steps.append({"kind": "cut", "table": "tracklets", "keys": [{"id": row.id}, {"id": piece}]})
        return piece


def place(db: Connection, herd: str, rows: Sequence[Row[Any]], placings: Sequence[Placing]) -> list[Row[Any]]:
    """Give tracklets animals. Others that had those animals at the time are assigned again, and returned."""
    ids, displaced = {row.id for row in rows}, {}
    for row, (animal, _, corrected) in zip(rows, placings, strict=True):
        db.execute(update(tracklets).where(tracklets.c.id == row.id).values(corrected=corrected))
        if not animal:
            continue
        upsert(db, schema.animals, [{"herd": herd, "number": animal, "join_time": row.start_time}])
        rivals = select(tracklets).where(
            during(herd, row.camera, row.start_time, row.end_time), tracklets.c.guess == animal
        )
        for rival in (rival for rival in db.execute(rivals) if rival.id not in ids):
            if rival.corrected:
                message = (
                    f"a person has said that tracklet {rival.id} is animal {animal} at that time: correct that first"
                )
                raise HerdsightError(message, Reason.CONFLICT)
            displaced[rival.id] = rival
    others = list(displaced.values())
    guesses = [placing[0] for placing in placings] + [None] * len(others)
    confidences = [placing[1] for placing in placings] + [0.0] * len(others)
    # A displaced tracklet is often the animal that the corrected one had been taken for, so that one must outlive this.
    assignments.move(db, herd, [*rows, *others], guesses, confidences, tidy=False)
    for camera in {row.camera for row in others}:
        assignments.reassign_held(db, herd, tracklets.c.id.in_([row.id for row in others if row.camera == camera]))
    assignments.drop_emptied(db, herd, {row.guess for row in rows})
    return others


def correct(
    db: Connection, herd: str, request_id: str, change: Callable[[Journal], tuple[str, int]], also: str | None = None
) -> Row[Any]:
    """Make a change, which returns its description and its subject, unless this request has made it before."""
    for name in sorted({herd, also or herd}):
        herds.lock(db, name, create=name == also)
    same = select(corrections).where(corrections.c.herd == herd, corrections.c.request_id == request_id)
    if request_id and (made := db.execute(same).first()):
        return made
    journal = Journal(db, herd)
    description, subject = change(journal)
    for name in {herd, also or herd}:
        herds.change(db, name)
    values = {"herd": herd, "receive_time": time.time(), "description": description, "subject": subject}
    row = insert(corrections).values(values | {"request_id": request_id or None, "journal": journal.steps})
    return db.execute(row.returning(corrections)).one()


def page(db: Connection, herd: str, before: int, count: int) -> list[Row[Any]]:
    query = select(*corrections.c["id", "receive_time", "description", "undone"]).where(corrections.c.herd == herd)
    return list(
        db.execute(query.where(corrections.c.id < (before or 2**62)).order_by(corrections.c.id.desc()).limit(count))
    )


def undo(db: Connection, herd: str, correction: int) -> Row[Any]:
    this = select(corrections).where(corrections.c.herd == herd, corrections.c.id == min(correction, 2**62))
    if (row := db.execute(this).first()) is None:
        raise HerdsightError(f"herd {herd!r} has no correction {correction}", Reason.NOT_FOUND)
    touched = sorted({key.get("herd", herd) for step in row.journal for key in step["keys"]} | {herd})
    for name in touched:
        herds.lock(db, name)
        herds.change(db, name)
    if (row := db.execute(this).one()).undone:
        return row
    later = select(corrections).where(corrections.c.herd.in_(touched), corrections.c.id > row.id, ~corrections.c.undone)
    for other in db.execute(later.order_by(corrections.c.id.desc())):
        if subjects(other.journal) & subjects(row.journal):
            raise HerdsightError(f"undo correction {other.id} first: it changed the same things", Reason.CONFLICT)
    for step in reversed(row.journal):
        take_back(db, herd, step)
    for key in (key for step in row.journal if step["table"] == "animals" for key in step["keys"]):
        assignments.drop_emptied(db, key["herd"], [key["number"]])
    return db.execute(
        update(corrections).where(corrections.c.id == row.id).values(undone=True).returning(corrections)
    ).one()


def subjects(steps: Sequence[Step]) -> set[tuple[str, frozenset[Any]]]:
    return {(step["table"], frozenset(key.items())) for step in steps for key in step["keys"]}


def take_back(db: Connection, herd: str, step: Step) -> None:
    table, keys = metadata.tables[step["table"]], step["keys"]
    if step["kind"] == "insert":
        db.execute(delete(table).filter_by(**keys[0]))
    elif step["kind"] == "cut":
        cuts.join(db, keys[0]["id"], keys[1]["id"])
    elif step["kind"] == "set":
        db.execute(update(table).filter_by(**keys[0]).values(step["before"]))
        if table is schema.tags:
            check_worn_once(db, db.execute(select(table).filter_by(**keys[0])).one())
    else:
        placings: dict[int, Placing] = {key: (animal, sure, False) for key, animal, sure in step["displaced"]}
        own = {key["id"]: tuple(before) for key, before in zip(keys, step["before"], strict=True)}
        found = (db.execute(select(tracklets).where(tracklets.c.id == key)).first() for key in placings | own)
        rows = [row for row in found if row and (row.id in own or not row.corrected)]
        placings |= own
        place(db, herd, rows, [placings[row.id] for row in rows])


def check_worn_once(db: Connection, tag: Row[Any]) -> None:
    wearers = db.scalars(select(schema.tags.c.animal).filter_by(herd=tag.herd, tag=tag.tag, end_time=None)).all()
    if len(wearers) > 1:
        raise HerdsightError(f"another animal has tag {tag.tag!r} now: take it from that one first", Reason.CONFLICT)
