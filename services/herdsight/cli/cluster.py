"""The commands that the chart's Jobs and init containers run."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import app, models
from herdsight.cli.serve import setting
from herdsight.errors import HerdsightError


@app.command(hidden=True)
def secrets(
    random: Annotated[list[str] | None, Option(metavar="SECRET=KEY,...", help="Keys that need random values.")] = None,
    certificate: Annotated[list[str] | None, Option(metavar="SECRET=HOST,...", help="A CA and certificate.")] = None,
) -> None:
    """Add what is missing to Kubernetes Secrets. The chart runs this before each install and upgrade."""
    from herdsight.cluster.api import find_cluster
    from herdsight.cluster.secrets import maintain, with_random
    from herdsight.serving.authority import certify

    cluster = find_cluster()
    for complete, requests in ((with_random, random), (certify, certificate)):
        for request in requests or ():
            name, _, listed = request.partition("=")
            changed = maintain(cluster, name, partial(complete, [each for each in listed.split(",") if each]))
            print(f"{name}: {'written' if changed else 'unchanged'}")


@app.command(hidden=True)
def adapt_due(
    database: Annotated[str, setting("DATABASE", "URL", "The PostgreSQL database.")],
    config: Annotated[Path | None, setting("CONFIG", "FILE", "The settings, for each herd's adapt_hours.")] = None,
    herd: Annotated[str | None, setting("HERD", "NAME", "This herd alone, whether it is due or not.")] = None,
) -> None:
    """Run `herdsight adapt` for each herd that is due."""
    import asyncio
    from contextlib import closing

    from herdsight.gateway.chores import adapt_herd, due_herds
    from herdsight.serving.server import log_as_json
    from herdsight.settings import load_settings
    from herdsight.store.database import Store

    async def outcomes() -> list[bool]:
        environment = {"HERDSIGHT_DATABASE": database}
        if herd:
            return [await adapt_herd(herd, environment)]
        with closing(Store(database)) as store:
            return [await adapt_herd(due, environment) async for due in due_herds(store, load_settings(config))]

    log_as_json()
    if failed := asyncio.run(outcomes()).count(False):
        raise HerdsightError(f"self-training failed for {failed} of the herds; the lines above say why")


@models.command("add")
def add_model(
    name: Annotated[str, Argument(help="What a camera's `model` or `posture_model` calls it.")],
    model: Annotated[Path, Argument(help="Its ONNX file.")],
    out: Annotated[Path, Option(metavar="DIR", help="Triton's model repository.")] = Path("model_repository"),
) -> None:
    """Add a model to Triton's repository under a name."""
    from herdsight.inference.model import Model
    from herdsight.inference.repository import write_model

    if not re.fullmatch(r"(?!id-)[A-Za-z0-9][\w-]*", name, re.ASCII):
        raise HerdsightError("a model's name takes letters, digits, - and _, and cannot begin with id-")
    loaded = Model.load(model)
    write_model(out, name, loaded)
    print(f"{out / name}: {loaded.info.source}, id {loaded.info.id}")
