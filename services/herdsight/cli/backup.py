"""herdsight backup and herdsight restore"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from herdsight.cli.app import app
from herdsight.cli.serve import Database, State
from herdsight.errors import HerdsightError

if TYPE_CHECKING:
    from herdsight.store.database import Store


@app.command()
def backup(
    out: Annotated[Path, Option(help="The file to write.")],
    herd: Annotated[str, Option()] = "default",
    database: Database = None,
    state: State = None,
) -> None:
    """Save a herd with its history, crops and models. Cameras may go on streaming."""
    from herdsight.store.backup import back_up
    from herdsight.store.database import existing_state

    with closing(open_store(database, state and existing_state(state))) as store:
        back_up(store, herd, out)
    print(f"Saved herd {herd!r} to {out}")


@app.command()
def restore(
    file: Annotated[Path, Argument(help="What `herdsight backup` wrote.")],
    database: Database = None,
    state: State = None,
    replace: Annotated[bool, Option("--replace", help="Discard the herd of that name, if there is one.")] = False,
) -> None:
    """Put a saved herd into a database, SQLite or PostgreSQL."""
    from herdsight.store import backup

    with closing(open_store(database, state)) as store:
        print(f"Restored herd {backup.restore(store, file, replace=replace)!r}")


def open_store(database: str | None, state: Path | None) -> Store:
    from herdsight.store.database import Store, state_url

    if bool(state) == bool(database):
        raise HerdsightError("give --state or --database")
    return Store(state_url(state) if state else database or "")
