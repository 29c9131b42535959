"""MOT and DarkLabel text files: a row for each box."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from herdsight.arrays import Array
from herdsight.errors import HerdsightError
from herdsight.files import replacing

# The columns of a table of boxes. Frames count from 1.
FRAME, ID, LEFT, TOP, WIDTH, HEIGHT, SCORE = range(7)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)


def read_mot(path: Path) -> Array:
    """Read `frame, id, left, top, width, height[, score, …]` rows, sorted by frame.

    DarkLabel's own layouts are read too: `frame, class, id, left, top, width, height`, and a line for each frame of
    `frame, count, [id, left, top, width, height, class]…`. Its frames count from 0, as do those of any file with a
    frame 0. Lines of words above the first row are taken for a title or a header.
    """
    rows: list[list[float]] = []
    darklabel = False
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        cells = split(line.replace("−", "-"))
        if not cells or line.startswith("#") or (not rows and not NUMBER.fullmatch(cells[0])):
            continue
        try:
            boxes, named = parse(cells)
        except ValueError:
            raise HerdsightError(f"{path}, line {number}: expected frame, id, left, top, width, height") from None
        rows += boxes
        darklabel |= named
    if not rows and path.stat().st_size > 100:
        raise HerdsightError(f"{path} has no rows of frame, id, left, top, width, height; is it UTF-8 text?")
    table = np.array(rows, float).reshape(-1, 7)
    table[:, FRAME] += darklabel or bool((table[:, FRAME] == 0).any())
    if (table[:, SCORE] == -1).all():  # MOT's mark for a column that is not used
        table[:, SCORE] = 1
    return np.asarray(table[np.argsort(table[:, FRAME], kind="stable")])


def split(line: str) -> list[str]:
    """The cells of a line. Where commas do not part the cells, they are decimal commas."""
    if ";" in line or "\t" in line.strip():
        cells = re.split("[;\t]", line.replace(",", "."))
    else:
        cells = line.split(",") if "," in line else line.split()
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse(cells: list[str]) -> tuple[list[list[float]], bool]:
    """A line's boxes, and whether it is in one of DarkLabel's layouts."""
    frame = float(cells[0])
    if not (frame.is_integer() and frame >= 0) or len(cells) < 2:
        raise ValueError
    if len(cells) >= 7 and not NUMBER.fullmatch(cells[1]) and any(map(str.isalpha, cells[1])):
        return [[frame, *map(float, cells[2:7]), 1]], True
    count = float(cells[1])
    if len(cells) == 2 + 6 * count and (not count or not NUMBER.fullmatch(cells[7])):
        return [[frame, *map(float, cells[start : start + 5]), 1] for start in range(2, len(cells), 6)], True
    if len(cells) < 6:
        raise ValueError
    score = float(cells[6]) if len(cells) > 6 and NUMBER.fullmatch(cells[6]) else 1
    return [[frame, *map(float, cells[1:6]), score]], False


def write_mot(path: Path, tables: Iterable[Array]) -> None:
    with replacing(path) as scratch, scratch.open("w") as file:
        for table in tables:
            file.writelines(
                f"{frame:.0f},{identity:.0f},{left:.1f},{top:.1f},{width:.1f},{height:.1f},{score:.2f},-1,-1,-1\n"
                for frame, identity, left, top, width, height, score in table.tolist()
            )


def corners(table: Array) -> Array:
    """The boxes of a table as left, top, right and bottom."""
    return np.hstack([table[:, LEFT:WIDTH], table[:, LEFT:WIDTH] + table[:, WIDTH:SCORE]])
