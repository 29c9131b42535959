"""What the detector's commands share."""

import re
import tempfile
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

from typer import Option

from herdsight.errors import HerdsightError


class Classes(StrEnum):
    SPECIES = auto()
    BEHAVIOUR = auto()
    INDIVIDUAL = auto()


ClassesOption = Annotated[Classes, Option(help="What the classes stand for.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="List the pictures with bad labels, and leave them out.")]


def parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)(?:\s*[x×]\s*(\d+))?", text.strip().lower())
    size = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if any(side % 32 or not 64 <= side <= 4096 for side in size):
        raise HerdsightError(f"--size {text}: give a width and height like 640x384, multiples of 32 from 64 to 4096")
    return size


def check_output(out: Path, *inputs: Path | None) -> None:
    """Refuse, before any long work, a model file that can't be written or would replace an input."""
    if out.suffix != ".onnx" or out.is_dir():
        raise HerdsightError(f"--out {out}: name a file that ends in .onnx")
    if any(path and path.resolve() == out.resolve() for path in inputs):
        raise HerdsightError(f"{out} is an input of this command: choose another --out")
    tempfile.TemporaryFile(dir=next(folder for folder in out.resolve().parents if folder.exists())).close()
