"""CSV files of a herd's history. A cell is empty where nothing measured it."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from google.protobuf.timestamp_pb2 import Timestamp

from herdsight.files import replacing
from herdsight.messages import to_seconds
from herdsight.report.reader import Reader
from herdsight.v1 import history_pb2 as pb

type Row = Mapping[str, str | float | None]

ANIMAL = "animal", "name", "tag"
BUDGET = (
    *ANIMAL, "observed_seconds", "feeding_seconds", "lying_seconds", "distance", "distance_unit",
    "unobserved_seconds", "waiting_seconds", "roaming_seconds", "standing_seconds", "trough_seconds", "water_seconds",
    "rest_seconds", "moving_seconds", "speed_metres_per_second",
    "feeding_bouts", "waiting_bouts", "lying_bouts", "trough_bouts", "water_bouts", "rest_bouts",
)  # fmt: skip
DAYS = "date", *BUDGET, "watched_seconds", "herd_unassigned_seconds", "time_zone", "revision", "models", "settings"
PASSAGES = "date", "time", "timestamp", "camera", "line", "direction", "order", *ANIMAL
BOUTS = *ANIMAL, "activity", "start", "end", "seconds"
WARNINGS = *ANIMAL, "warning", "start", "end", "seconds", "usual_seconds"


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> int:
    """Returns the number of rows. Excel needs a byte order mark to read anything beyond ASCII."""
    text, count = io.StringIO(), 0
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)
        count += 1
    with replacing(path) as scratch:
        scratch.write_bytes(text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig"))
    return count


def has_header(path: Path, columns: Sequence[str]) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline().strip() == ",".join(columns)


def _cell(value: str | float | None) -> str | float | None:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return (
            f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")) else value
        )
    return round(value, 2) if value else value


def local(time: Timestamp, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(to_seconds(time), zone)


def word(enum: Any, value: int) -> str:
    """An enum's value without the enum's name, such as feeding_less."""
    return str(enum.Name(value).removeprefix(enum.Name(0).removesuffix("UNSPECIFIED")).lower())


def _animal(animal: pb.Subject) -> dict[str, str | float | None]:
    return {"animal": animal.number or None, "name": animal.name, "tag": animal.tag}


def _stamp(time: Timestamp, zone: tzinfo) -> str:
    return local(time, zone).isoformat(timespec="milliseconds")


def budget_row(budget: pb.Budget) -> dict[str, str | float | None]:
    row = {"observed_seconds": 0.0, "unobserved_seconds": 0.0} | {
        field.name: value for field, value in budget.ListFields()
    }
    unit = next((unit for unit in ("metres", "pixels") if f"distance_{unit}" in row), None)
    return {**row, **_animal(budget.animal), "distance": row.get(f"distance_{unit}"), "distance_unit": unit}


def day_rows(reader: Reader, history: pb.GetHistoryResponse) -> Iterator[Row]:
    for day in history.days:
        period = pb.Period(start_time=day.period.start_time, end_time=day.period.end_time)
        budgets, basis = reader.budgets(period), reader.history(period)
        common: dict[str, str | float | None] = {
            "date": day.period.date,
            "watched_seconds": budgets.watched_seconds,
            "herd_unassigned_seconds": budgets.unassigned.observed_seconds,
            "time_zone": basis.time_zone,
            "revision": basis.revision,
            "models": ", ".join(basis.models),
        }
        for row, budget in enumerate(budgets.budgets):  # the settings are long, so they stand once a day
            yield budget_row(budget) | common | {"settings": None if row else basis.settings}


def passage_rows(reader: Reader, history: pb.GetHistoryResponse) -> Iterator[Row]:
    period, zone = history.footage, ZoneInfo(history.time_zone)
    for passage in reader.passages(period):
        moment = local(passage.pass_time, zone)
        yield _animal(passage.animal) | {
            "date": moment.date().isoformat(),
            "time": f"{moment:%H:%M:%S}",
            "timestamp": _stamp(passage.pass_time, zone),
            "camera": passage.camera,
            "line": passage.line,
            "direction": word(pb.Direction, passage.direction),
            "order": passage.order,
        }


def bout_rows(reader: Reader, history: pb.GetHistoryResponse) -> Iterator[Row]:
    period, zone = history.footage, ZoneInfo(history.time_zone)
    for bout in reader.bouts(period):
        yield _animal(bout.animal) | {
            "activity": word(pb.Activity, bout.activity),
            "start": _stamp(bout.start_time, zone),
            "end": _stamp(bout.end_time, zone),
            "seconds": to_seconds(bout.end_time) - to_seconds(bout.start_time),
        }


def warning_rows(reader: Reader, history: pb.GetHistoryResponse) -> Iterator[Row]:
    period, zone = history.footage, ZoneInfo(history.time_zone)
    for warning in reader.warnings(period):
        yield _animal(warning.animal) | {
            "warning": word(pb.WarningKind, warning.kind),
            "start": _stamp(warning.start_time, zone),
            "end": _stamp(warning.end_time, zone) if warning.HasField("end_time") else None,
            "seconds": warning.seconds,
            "usual_seconds": warning.usual_seconds,
        }


EXPORTS = {
    "days": (DAYS, day_rows),
    "passages": (PASSAGES, passage_rows),
    "bouts": (BOUTS, bout_rows),
    "warnings": (WARNINGS, warning_rows),
}
