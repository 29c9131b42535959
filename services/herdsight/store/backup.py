"""Backup and restore of one herd. A backup is a SQLite herd database that holds that herd alone."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, ColumnElement, Connection, Table, delete, func, insert, select, text, update
from sqlalchemy.exc import DatabaseError, IntegrityError

from herdsight.errors import HerdsightError, Reason
from herdsight.files import replacing
from herdsight.store import herds, schema
from herdsight.store.database import Store
from herdsight.store.history_schema import metadata
from herdsight.store.status_schema import camera_statuses

TABLES = [table for table in metadata.sorted_tables if table is not camera_statuses]


def back_up(store: Store, herd: str, file: Path) -> None:
    """Copy the herd as it is at one moment, while its streams go on."""
    if file.exists():
        raise HerdsightError(f"{file} exists: remove it, or choose another name")
    with store.reading() as source:
        herds.get(source, herd)
        with replacing(file) as scratch, closing(_open(scratch)) as backup, backup.writing() as target:
            _copy(source, target, herd)


def restore(store: Store, file: Path, *, replace: bool = False) -> str:
    """Put a backup's herd into a store, in one transaction. Returns its name."""
    with _reading(file) as source, store.writing() as target:
        if len(names := herds.names(source)) != 1:
            raise HerdsightError(f"{file} holds {len(names)} herds, so `herdsight backup` did not write it")
        herd, version, epoch = names[0], 0, 0
        if herd in herds.names(target):
            if not replace:
                raise HerdsightError(f"the database has a herd {herd!r}: give --replace to discard it", Reason.CONFLICT)
            version = herds.lock(target, herd).version
            epoch = target.scalar(select(func.max(schema.streams.c.epoch)).where(_of(schema.streams, herd))) or 0
            for table in TABLES:
                target.execute(delete(table).where(_of(table, herd)))
        try:
            _copy(source, target, herd)
        except IntegrityError:
            remedy = "restore it into the database that it came from, or into an empty one"
            raise HerdsightError(f"other herds use the ids of herd {herd!r}: {remedy}", Reason.CONFLICT) from None
        # An assignment that began before must not commit, and no stream may go on from a state that is gone.
        for column, past in ((schema.herds.c.version, version), (schema.streams.c.epoch, epoch)):
            target.execute(update(column.table).where(_of(column.table, herd)).values({column: column + past}))
        if target.dialect.name == "postgresql":
            _advance_sequences(target)
    return herd


def _open(file: Path) -> Store:
    return Store(URL.create("sqlite", database=str(file)))


@contextmanager
def _reading(file: Path) -> Iterator[Connection]:
    """Opening a store migrates it, so a copy is opened."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(file, Path(folder, file.name)))
        try:
            backup = _open(copy)
        except HerdsightError as error:
            raise HerdsightError(str(error).replace(str(copy), str(file))) from None
        with closing(backup), backup.reading() as source:
            try:
                sound = source.scalar(text("PRAGMA quick_check")) == "ok"
            except DatabaseError:
                sound = False
            if not sound:
                raise HerdsightError(f"{file} is cut off or damaged")
            yield source


def _of(table: Table, herd: str) -> ColumnElement[bool]:
    return (table.c.name if table is schema.herds else table.c.herd) == herd


def _copy(source: Connection, target: Connection, herd: str) -> None:
    for table in TABLES:
        at_once = 1 if table is schema.models else 500
        rows = source.execute(select(table).where(_of(table, herd)).execution_options(yield_per=at_once))
        for part in rows.mappings().partitions():
            target.execute(insert(table), [dict(row) for row in part])


def _advance_sequences(db: Connection) -> None:
    """PostgreSQL does not notice ids that it did not draw."""
    for table in TABLES:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            highest = select(func.coalesce(func.max(column), 0)).scalar_subquery()
            db.execute(select(func.setval(sequence, highest)).where(highest >= func.nextval(sequence)))
