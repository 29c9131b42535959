"""The two files that `track` and `herdsight report` write."""

from collections.abc import Collection
from pathlib import Path

import grpc

from herdsight.files import replacing
from herdsight.messages import to_timestamp
from herdsight.report import page, tables
from herdsight.report.reader import Reader
from herdsight.v1.history_pb2 import Period

FILES = "animals.csv", "report.html"


def write_report(
    out: Path, channel: grpc.Channel, herd: str, start: float, end: float, *, animals: Collection[int] | None = None
) -> None:
    """Write animals.csv and report.html for a period: of some animals, or of all that were in the herd."""
    reader, period = Reader(channel, herd, animals), Period(start_time=to_timestamp(start), end_time=to_timestamp(end))
    budgets = reader.budgets(period)
    tables.write_csv(out / FILES[0], tables.BUDGET, map(tables.budget_row, budgets.budgets))
    with replacing(out / FILES[1]) as scratch:
        scratch.write_text(page.render(reader, period, budgets), "utf-8")
