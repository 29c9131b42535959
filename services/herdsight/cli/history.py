"""herdsight report, export, events and expire"""

from datetime import date, timedelta
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from herdsight.cli.app import app
from herdsight.cli.reach import Config, Herd, Server, State, reach
from herdsight.errors import HerdsightError

if TYPE_CHECKING:
    from herdsight.report.reader import Reader
    from herdsight.v1.history_pb2 import GetHistoryResponse

REPORT_DAYS = 7

Since = Annotated[str | None, Option(metavar="TIME", help="A date or time in the herd's zone, such as 2024-03-01.")]
Until = Annotated[str | None, Option(metavar="TIME", help="The same. A date includes that day.")]


class Table(StrEnum):
    DAYS = auto()
    PASSAGES = auto()
    BOUTS = auto()
    WARNINGS = auto()


@app.command()
def report(
    out: Annotated[Path, Option(metavar="DIR", help="Where report.html and animals.csv go.")],
    state: State = None,
    server: Server = None,
    herd: Herd = "default",
    config: Config = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Report what each animal did: by default, on the last seven days that have footage."""
    from herdsight.messages import to_seconds
    from herdsight.report.files import write_report
    from herdsight.report.reader import Reader

    _check_config(config, server)
    with reach(state, server, config) as client:
        history = _history(Reader(client.channel, herd), since, until)
        first = history.days[0 if since else -min(REPORT_DAYS, len(history.days))].period.start_time
        start = max(to_seconds(first), to_seconds(history.footage.start_time))
        write_report(out, client.channel, herd, start, to_seconds(history.footage.end_time))
    print(f"See {out / 'report.html'}")


@app.command()
def export(
    table: Annotated[Table, Argument(help="days has a row for each animal and day.")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    state: State = None,
    server: Server = None,
    herd: Herd = "default",
    config: Config = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write a herd's daily budgets, passages, bouts or warnings as CSV."""
    from herdsight.report import tables
    from herdsight.report.reader import Reader

    _check_config(config, server)
    columns, rows = tables.EXPORTS[table]
    if out.is_dir() or (out.is_file() and out.stat().st_size and not tables.has_header(out, columns)):
        raise HerdsightError(f"{out} exists and is not an export of {table}: choose another --out")
    with reach(state, server, config) as client:
        reader = Reader(client.channel, herd)
        count = tables.write_csv(out, columns, rows(reader, _history(reader, since, until)))
    print(f"Wrote {count:,} rows to {out}")


@app.command()
def events(
    server: Annotated[str, Option(metavar="ADDRESS", help="A running gateway.")],
    herd: Herd = "default",
    cursor: Annotated[
        int | None, Option(min=0, max=2**63, help="Start after this event, or with 0 at the oldest. By default, now.")
    ] = None,
) -> None:
    """Print bouts, passages, revisions and warnings as they come, a JSON object a line, until Ctrl-C."""
    import json

    from google.protobuf.json_format import MessageToDict

    from herdsight.report.reader import Reader

    with reach(None, server) as client:
        for event in Reader(client.channel, herd).events(cursor):
            print(json.dumps(MessageToDict(event, preserving_proto_field_name=True), ensure_ascii=False), flush=True)


@app.command()
def expire(
    state: Annotated[Path, Option(metavar="DIR", help="The folder that holds the herd.")],
    config: Config = None,
) -> None:
    """Delete the paths, events and totals that were received longer ago than `retention` in the settings allows.

    By default that is 30 days for paths and events, and two years for totals.
    """
    from herdsight import background
    from herdsight.gateway.history import Historian
    from herdsight.gateway.local import local_gateway
    from herdsight.settings import load_settings
    from herdsight.store import herds
    from herdsight.store.database import existing_state

    settings = load_settings(config)
    with local_gateway(existing_state(state), settings) as local:
        for herd in background.run(local.gateway.store.read(herds.names)):
            background.run(Historian(local.gateway).expire(herd, settings.retention))
    kept = settings.retention
    print(f"Kept {kept.paths_days:g} days of paths, {kept.events_days:g} of events and {kept.totals_days:g} of totals.")


def _check_config(config: Path | None, server: str | None) -> None:
    if config and server:
        raise HerdsightError("with --server, the server's settings hold: drop --config")


def _history(reader: Reader, since: str | None, until: str | None) -> GetHistoryResponse:
    from zoneinfo import ZoneInfo

    from herdsight.behaviour.days import date_of, midnight
    from herdsight.messages import to_timestamp
    from herdsight.v1.history_pb2 import Period
    from herdsight.video.dates import parse_time

    history = reader.history(period := Period())
    zone = ZoneInfo(history.time_zone)
    if since:
        period.start_time.CopyFrom(to_timestamp(parse_time(since, zone)))
    if until:
        end = parse_time(until, zone)
        if len(until.strip()) <= len("2024-03-01"):
            end = midnight(min(date_of(end, zone), date.max - timedelta(days=2)) + timedelta(days=1), zone)
        period.end_time.CopyFrom(to_timestamp(end))
    if not history.days:
        raise HerdsightError(f"herd {reader.herd!r} has no footage")
    if not (chosen := reader.history(period) if since or until else history).days:
        dates = f"{history.days[0].period.date} to {history.days[-1].period.date}"
        raise HerdsightError(f"herd {reader.herd!r} has no footage in that time; its footage runs from {dates}")
    return chosen
