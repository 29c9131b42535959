"""report.html: one page that needs no network and runs no script."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from herdsight.behaviour.days import days as days_between
from herdsight.messages import to_seconds, to_timestamp
from herdsight.report import pictures, wording
from herdsight.report.reader import Reader
from herdsight.report.tables import budget_row, local, word
from herdsight.settings import Settings
from herdsight.v1 import history_pb2 as pb

STEPS = 288
MOST_DAYS = 7  # that get a timeline each
MOST_PASSAGES = 300
ONE_STRIP_SECONDS = 26 * 3600
FULL_DAY_SECONDS = 6 * 3600  # days with this much footage share one axis, from midnight to midnight

# Each activity that has a column, with its heading and what one spell of it is called.
COLUMNS = {
    "feeding": ("Feeding", "bout"),
    "waiting": ("Waiting at the rail", "bout"),
    "trough": ("At the trough", "visit"),
    "water": ("At the water", "visit"),
    "lying": ("Lying", "bout"),
    "rest": ("In the rest area", "visit"),
}
LEGEND = {name: heading for name, (heading, _) in COLUMNS.items()} | {"moving": "Walking", "observed": "Seen, other"}


@dataclass(frozen=True)
class Strip:
    """One row of timelines, with the budgets of the same time."""

    label: str
    start: float
    end: float
    timelines: dict[int, list[int]]
    budgets: dict[int, pb.Budget]


def render(reader: Reader, period: pb.Period, budgets: pb.ListBudgetsResponse) -> str:
    history = reader.history(period)
    zone, settings = ZoneInfo(history.time_zone), Settings.model_validate_json(history.settings)
    strips, shared_axis = _strips(reader, history, zone)
    passages = list(reader.passages(period))
    ways = Counter((row.camera, row.line, row.direction) for row in passages)
    drawn = {word(pb.Activity, step) for strip in strips for steps in strip.timelines.values() for step in set(steps)}
    environment = Environment(
        loader=PackageLoader("herdsight.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["any"] = any
    return environment.get_template("report.html.jinja").render(
        herd=reader.herd,
        history=history,
        budgets=budgets,
        photos={row.animal.number: reader.photo(row.animal.number) for row in budgets.budgets},
        columns={name: column for name, column in COLUMNS.items() if _measured(budgets, f"{name}_seconds")},
        metres=_measured(budgets, "distance_metres"),
        legend={name: text for name, text in LEGEND.items() if name in drawn},
        strips=strips,
        ticks=pictures.ticks(strips[-1].start, strips[-1].end, zone) if shared_axis else [],
        steps=STEPS,
        warnings=sorted(reader.warnings(period), key=lambda row: (row.HasField("end_time"), -row.start_time.seconds)),
        maps=[(name, settings.camera(name), reader.map(period, name)) for name in history.cameras],
        has_lines=bool(passages) or any(camera.lines for camera in settings.cameras.values()),
        passages=passages[-MOST_PASSAGES:],
        crossings={
            line: (ways[*line, pb.DIRECTION_IN], ways[*line, pb.DIRECTION_OUT])
            for line in sorted({way[:2] for way in ways})
        },
        local=partial(local, zone=zone),
        budget_row=budget_row,
        activity=partial(word, pb.Activity),
        direction=partial(word, pb.Direction),
        pictures=pictures,
        say=wording,
    )


def _measured(budgets: pb.ListBudgetsResponse, field: str) -> bool:
    return any(field in budget_row(budget) for budget in (*budgets.budgets, budgets.unassigned))


def _strips(reader: Reader, history: pb.GetHistoryResponse, zone: ZoneInfo) -> tuple[list[Strip], bool]:
    """One strip for up to a day of footage, or else one for each of the last days; and whether they share an axis."""

    def strip(label: str, period: pb.Period, budgets: pb.Period | None) -> Strip:
        rows = {row.animal.number: row for row in reader.budgets(budgets).budgets} if budgets else {}
        return Strip(
            label, to_seconds(period.start_time), to_seconds(period.end_time), reader.timelines(period, STEPS), rows
        )

    if not history.days:
        return [], False
    if to_seconds(history.footage.end_time) - to_seconds(history.footage.start_time) <= ONE_STRIP_SECONDS:
        return [strip("", history.footage, None)], True
    days, strips = history.days[-MOST_DAYS:], []
    whole = max(day.watched_seconds for day in days) >= FULL_DAY_SECONDS
    for day in days:
        part = pb.Period(start_time=day.period.start_time, end_time=day.period.end_time)
        label = wording.day(local(part.start_time, zone))
        if whole:
            start, end = days_between(to_seconds(part.start_time), to_seconds(part.start_time), zone)[0]
            strips.append(strip(label, pb.Period(start_time=to_timestamp(start), end_time=to_timestamp(end)), part))
        else:
            footage = reader.history(part).footage
            times = "–".join(wording.clock(local(time, zone)) for time in (footage.start_time, footage.end_time))
            strips.append(strip(f"{label}, {times}", footage, part))
    return strips, whole
