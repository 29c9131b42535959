"""The connection to a herd database, SQLite or PostgreSQL, which is migrated when it opens."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, cast

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Insert, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError, TimeoutError

from herdsight.errors import HerdsightError, Reason

FILE = "herd.db"
THREADS = 8
MIGRATION_LOCK = 0x48455244

_migrating = threading.Lock()  # Alembic keeps its context in a global


def state_url(state: Path) -> URL:
    state.mkdir(parents=True, exist_ok=True)
    return URL.create("sqlite", database=str(state / FILE))


def existing_state(state: Path) -> Path:
    if not (state / FILE).is_file():
        raise HerdsightError(f"{state} holds no herd: give the folder that `track` or `serve` had as --state")
    return state


class Store:
    """Queries are functions of a connection. `read` and `write` run one in a transaction, on a thread."""

    def __init__(self, url: str | URL) -> None:
        try:
            url = make_url(url)
        except ArgumentError, ValueError:
            raise HerdsightError("the database URL must look like postgresql://USER:PASSWORD@HOST/NAME") from None
        self._sqlite = url.get_backend_name() == "sqlite"
        self._name = url.database if self._sqlite else f"{url.host}/{url.database}"
        # SQLite has one writer, and polls for its lock. Threads that wait here are woken at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self._sqlite else nullcontext()
        if self._sqlite:
            self.engine = create_engine(url, connect_args={"timeout": 60, "isolation_level": None}, pool_size=16)
            event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            waits = {"connect_timeout": 5, "tcp_user_timeout": 20_000}
            self.engine = create_engine(url, connect_args=waits, pool_pre_ping=True, hide_parameters=True)
        self._threads = ThreadPoolExecutor(THREADS, "store")
        self._migrate()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "herdsight.store:migrations")
        try:
            with _migrating, self.writing() as connection:
                if not self._sqlite:
                    connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError:
            raise HerdsightError(f"{self._name} was written by a newer Herdsight") from None
        except DatabaseError as error:
            raise HerdsightError(f"{self._name} is not a herd database: {error.orig}") from None

    @contextmanager
    def _transaction(self, sqlite_begin: str, postgresql_level: str) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                if self._sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                else:
                    connection.execution_options(isolation_level=postgresql_level)
                yield connection
                connection.commit()
        except (OperationalError, InterfaceError, TimeoutError) as error:
            cause = str(getattr(error, "orig", "no connection is free")).partition("\n")[0]
            raise HerdsightError(f"the database {self._name}: {cause}", Reason.UNAVAILABLE) from None

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""
        return self._transaction("BEGIN", "REPEATABLE READ")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction whose writers take turns by `store.herds.lock`."""
        with self._writer, self._transaction("BEGIN IMMEDIATE", "READ COMMITTED") as connection:
            yield connection

    async def run[Result](self, work: Callable[..., Result], *args: object) -> Result:
        """Work that may wait for the database has threads of its own, so that decoding never queues behind it."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, work, *args)

    async def read[**Arguments, Result](
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        return await self.run(_within, self.reading(), lambda db: query(db, *args, **kwargs))

    async def write[**Arguments, Result](
        self,
        change: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        return await self.run(_within, self.writing(), lambda db: change(db, *args, **kwargs))

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        self.engine.dispose()


def _within[Result](transaction: AbstractContextManager[Connection], work: Callable[[Connection], Result]) -> Result:
    with transaction as connection:
        return work(connection)


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")


def upsert(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]], changing: Sequence[str] = ()) -> None:
    """Insert rows. Where one's primary key exists, only the columns in `changing` are written."""
    if rows:
        db.execute(_upsert(db.dialect.name, table, tuple(changing)), rows)


@cache
def _upsert(dialect: str, table: Table, changing: tuple[str, ...]) -> Insert:
    statement = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    values = {name: statement.excluded[name] for name in changing}
    if values:
        return cast(Insert, statement.on_conflict_do_update(index_elements=table.primary_key, set_=values))
    return cast(Insert, statement.on_conflict_do_nothing())
