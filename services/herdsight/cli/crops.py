"""herdsight crops"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import app
from herdsight.errors import HerdsightError


@app.command()
def crops(
    source: Annotated[Path, Argument(help="A video, a photo, or a folder of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the crops.")],
    detector: Annotated[Path | None, Option(metavar="MODEL", help="A detector's ONNX file.")] = None,
    server: Annotated[str | None, Option(metavar="ADDRESS", help="Use this gateway's detector.")] = None,
    max_fps: Annotated[float, Option(min=0.001, help="Frames of video to look at each second.")] = 1,
    largest: Annotated[bool, Option("--largest", help="Take only each picture's largest animal.")] = False,
) -> None:
    """Cut animals out of footage, to train an embedder on or to enrol.

    Photos keep their folders, so a folder for each animal stays that. A video gives a folder for each tracklet.
    """
    from herdsight.batch.cropping import write_crops

    if server and detector:
        raise HerdsightError("give --detector or --server, not both")
    if out.exists() and any(out.iterdir()):
        raise HerdsightError(f"{out} is not empty: choose another --out")
    print(f"{write_crops(source, out, detector, server, max_fps, largest=largest):,} crops in {out}")
