"""herdsight adapt"""

from pathlib import Path
from typing import Annotated

from typer import Option

from herdsight.cli.app import AsJson, app, print_scores
from herdsight.cli.serve import Database, State, setting
from herdsight.errors import HerdsightError


@app.command()
def adapt(
    state: State = None,
    database: Database = None,
    herd: Annotated[str, Option(metavar="NAME")] = "default",
    minutes: Annotated[
        float | None, Option(min=0.05, help="How long to train; by default, by the number of crops.")
    ] = None,
    reid: Annotated[str | None, setting("REID", "ADDRESS", "The reid service that re-embeds the stored crops.")] = None,
    triton: Annotated[str | None, setting("TRITON", "ADDRESS", "The Triton that does so, without --reid.")] = None,
    embedder: Annotated[
        Path | None, setting("EMBEDDER", "MODEL", "The file that the herd was first served with.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn a herd's looks from its stored tracklets, with no labels.

    If the new embedder is better on held-out tracklets, the herd switches to it and its last day is named again.
    Services that are running pick it up.
    """
    from dataclasses import asdict

    from herdsight import background
    from herdsight.gateway import adaptation
    from herdsight.gateway.hosts import Wiring, open_gateway
    from herdsight.settings import Settings
    from herdsight.store.database import existing_state, state_url

    if bool(state) == bool(database):
        raise HerdsightError("give --state or --database")
    url = state_url(existing_state(state)) if state else database or ""
    with background.entered(
        open_gateway(url, Wiring(reid=reid, triton=triton, embedder=embedder), Settings())
    ) as gateway:
        recent = adaptation.last_day(gateway, herd)
        outcome = adaptation.adapt(gateway, herd, recent, seconds=minutes and 60 * minutes, served=embedder)
    print_scores(asdict(outcome), as_json)
