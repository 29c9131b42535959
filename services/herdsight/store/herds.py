"""A herd's row, which is also its lock, and the logs that are written under that lock."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Text, bindparam, insert, select, update

from herdsight.errors import HerdsightError, Reason
from herdsight.store.database import upsert
from herdsight.store.schema import events, herds, stale

# Building a statement takes longer than running it, so those of every transaction are built once, here and elsewhere.
HERD = bindparam("herd", type_=Text)
GET = select(herds).where(herds.c.name == HERD)
LOCK = GET.with_for_update()


def get(db: Connection, herd: str, *, locking: bool = False) -> Row[Any]:
    if found := db.execute(LOCK if locking else GET, {"herd": herd}).first():
        return found
    raise HerdsightError(f"there is no herd {herd!r}", Reason.NOT_FOUND)


def lock(db: Connection, herd: str, *, create: bool = False) -> Row[Any]:
    """Hold the herd until the transaction ends. Every write begins with this."""
    if create:
        upsert(db, herds, [{"name": herd}])
    return get(db, herd, locking=True)


def change(db: Connection, herd: str, **values: Any) -> None:
    """Set columns and raise the version, so that an assignment that is under way is done again."""
    db.execute(update(herds).where(herds.c.name == herd).values(version=herds.c.version + 1, **values))


def names(db: Connection) -> list[str]:
    return list(db.scalars(select(herds.c.name).order_by(herds.c.name)))


def log_events(db: Connection, herd: str, kind: str, entries: Sequence[tuple[float, Mapping[str, Any]]]) -> None:
    """Add events, each a capture time and its content."""
    if entries:
        common = {"herd": herd, "kind": kind, "receive_time": time.time()}
        db.execute(insert(events), [common | {"time": when, "content": content} for when, content in entries])


def mark_stale(db: Connection, herd: str, spans: Iterable[tuple[int | None, float, float]]) -> None:
    """Note that what these animals did between these times has changed."""
    rows: list[dict[str, Any]] = []
    for animal, start, end in sorted(spans, key=lambda span: (span[0] or 0, span[1])):
        if rows and rows[-1]["animal"] == animal and start <= rows[-1]["end_time"] + 60:
            rows[-1]["end_time"] = max(end, rows[-1]["end_time"])
        else:
            rows.append({"herd": herd, "animal": animal, "start_time": start, "end_time": end})
    if rows:
        db.execute(insert(stale), rows)
