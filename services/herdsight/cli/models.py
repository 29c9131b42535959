"""herdsight models"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from herdsight.cli.app import models


@models.callback(invoke_without_command=True)
def write_repository(
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="Triton's model repository.")] = Path("model_repository"),
    detector: Annotated[Path | None, Option(metavar="MODEL", help="Serve this detector, not the default.")] = None,
    embedder: Annotated[Path | None, Option(metavar="MODEL", help="Serve this embedder, not the default.")] = None,
) -> None:
    if context.invoked_subcommand:
        return
    from herdsight.inference.defaults import load_or_default
    from herdsight.inference.repository import write_model

    chosen = load_or_default(detector, "detector"), load_or_default(embedder, "embedder")
    for model in chosen:
        write_model(out, model.info.kind, model)
        print(f"{out / model.info.kind}: {model.info.source}, id {model.info.id}")
