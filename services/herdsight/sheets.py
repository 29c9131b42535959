"""Tables as spreadsheets and tag readers save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from herdsight.errors import HerdsightError

GUARD = re.compile(r"^'(?=\s*[-=+@])")  # what keeps text in our own exports from running as a formula


def read_sheet(
    path: Path, columns: Mapping[str, Collection[str]], needed: Collection[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, with its line. `columns` gives the headings that each column may have.

    Commas, semicolons or tabs part the cells. Title lines above the header and empty rows are passed over.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise HerdsightError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    meanings = {heading: name for name, headings in columns.items() for heading in (name, *headings)}
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [GUARD.sub("", cell).strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        for at, (_, row) in enumerate(rows):
            names = [meanings.get(re.sub(r"[\W_]+", " ", cell.lower()).strip()) for cell in row]
            if set(needed) <= set(names):
                for line, cells in rows[at + 1 :]:
                    if any(cells) and cells != row and not cells[0].startswith("#"):
                        if any(cells[len(row) :]):
                            raise HerdsightError(f"{path}, line {line}: more cells than the header has")
                        found = dict(zip(names, cells, strict=False))
                        yield line, {name: found.get(name, "") for name in columns}
                return
    raise HerdsightError(f"{path} needs a header row with {', '.join(needed)}")


def number(cell: str) -> float:
    """With a decimal point or comma."""
    if re.fullmatch(r"[1-9][.,]\d{3}", cell):
        raise HerdsightError(f"{cell!r} may or may not be in thousands: save numbers with no thousands separator")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise HerdsightError(f"{cell!r} is not a number") from None
