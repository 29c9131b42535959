"""How commands reach a herd: in a state folder, or through a running gateway."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from herdsight.errors import HerdsightError

if TYPE_CHECKING:
    from herdsight.client import Client

State = Annotated[Path | None, Option(metavar="DIR", help="The folder that holds the herd.")]
Server = Annotated[str | None, Option(metavar="ADDRESS", help="A running gateway, in place of --state.")]
Herd = Annotated[str, Option(metavar="NAME", help="The herd.", show_default=False)]
Config = Annotated[Path | None, Option(metavar="FILE", help="Herd and camera settings, in YAML.")]


@contextmanager
def reach(
    state: Path | None, server: str | None, config: Path | None = None, *, creating: bool = False
) -> Iterator[Client]:
    from herdsight.client import Client

    if bool(state) == bool(server):
        raise HerdsightError("give --state or --server")
    with ExitStack() as stack:
        if state:
            from herdsight.gateway.local import local_gateway
            from herdsight.settings import load_settings
            from herdsight.store.database import existing_state

            folder = state if creating else existing_state(state)
            server = stack.enter_context(local_gateway(folder, load_settings(config))).address
        yield stack.enter_context(Client(server or ""))
