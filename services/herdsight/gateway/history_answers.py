"""HistoryService's answers, each read in one transaction."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row

from herdsight.behaviour.days import HOUR, date_of, days
from herdsight.behaviour.spans import between, intersect, lengths, merge, seconds_in, spans_of
from herdsight.behaviour.timeline import BOUTS, joined, picture
from herdsight.errors import HerdsightError, Reason
from herdsight.gateway import history_messages as messages
from herdsight.store import herds, history_footage, history_hours, history_lists, history_settings
from herdsight.store.history_lists import Selection
from herdsight.store.history_rebuild import FAR
from herdsight.store.history_warnings import SLACK_SECONDS
from herdsight.v1 import history_pb2 as pb
from herdsight.v1.common_pb2 import Box

DEFAULT_STEPS, MOST_STEPS = 288, 2000
LONGEST_TIMELINE = (31 * 24 + 1) * HOUR
MAP_CELLS = 48  # along the picture's longer side
EVENT_BATCH = 500


def history(db: Connection, herd: str, start: float, end: float) -> pb.GetHistoryResponse:
    settings, row = history_settings.load(db, herd), herds.get(db, herd)
    zone, cameras = settings.herd(herd).time_zone, history_footage.working(db, herd, start, end)
    rules = settings.herd(herd).model_dump(mode="json", include=history_settings.HERD_FIELDS)
    used = {name: history_settings.essence(settings.camera(name)) for name in cameras}
    response = pb.GetHistoryResponse(
        time_zone=zone.key,
        cameras=cameras,
        revision=row.version,
        models=history_footage.models(db, herd, start, end) + ([f"embedder {row.embedder}"] if row.embedder else []),
        settings=json.dumps({"herds": {herd: rules}, "cameras": used}, ensure_ascii=False),
    )
    if cameras:
        watched = merge(*cameras.values())
        response.footage.CopyFrom(messages.from_period(watched.min(), watched.max()))
        calendar = np.unique(
            np.concatenate([days(low, high, zone) for low, high in merge(watched, gap=24 * HOUR)]), axis=0
        )
        calendar = intersect(calendar, spans_of([(start, end)]))
        for (low, high), seconds in zip(calendar, seconds_in(watched, calendar), strict=True):
            if seconds:
                day = response.days.add(period=messages.from_period(low, high), watched_seconds=seconds)
                day.period.date = date_of(low, zone).isoformat()
    return response


def _bounded(db: Connection, chosen: Selection) -> Selection:
    """With the footage's ends for those that were not given."""
    if max(-chosen.start, chosen.end) < FAR:
        return chosen
    watched = merge(*history_footage.working(db, chosen.herd, chosen.start, chosen.end).values()).ravel().tolist()
    if not watched:
        given = next((end for end in (chosen.start, chosen.end) if abs(end) < FAR), time.time())
        return replace(chosen, start=given, end=given)
    start, end = watched[0] if chosen.start == -FAR else chosen.start, watched[-1] if chosen.end == FAR else chosen.end
    return replace(chosen, start=start, end=end)


def _token(chosen: Selection, page: Sequence[Any], dated: str | None = None) -> str:
    if len(page) < chosen.count:
        return ""
    return f"{getattr(page[-1], dated)!r}/{page[-1].id}" if dated else f"0/{page[-1]}"


def budgets(db: Connection, chosen: Selection) -> pb.ListBudgetsResponse:
    chosen = _bounded(db, chosen)
    herd, period = chosen.herd, (chosen.start, chosen.end)
    numbers = history_lists.members(db, chosen)
    owners, names = history_lists.owners_of(db, herd, numbers), history_lists.names(db, herd, numbers)
    totals = history_hours.totals_of(db, herd, owners | {0: 0}, *period)
    counts = history_lists.bout_counts(db, herd, owners, *period)
    working, settings = history_footage.working(db, herd, *period), history_settings.load(db, herd)
    cameras = [settings.camera(name) for name in working]
    response = pb.ListBudgetsResponse(
        next_page_token=_token(chosen, numbers),
        unassigned=messages.budget(totals[0], cameras, None),
        watched_seconds=lengths(merge(*working.values())).sum(),
    )
    for number in numbers:
        budget = messages.budget(totals[number], cameras, {activity: counts[number, activity] for activity in BOUTS})
        budget.animal.CopyFrom(messages.subject(number, names))
        budget.unobserved_seconds = max(0, chosen.end - chosen.start - budget.observed_seconds)
        response.budgets.append(budget)
    return response


def timelines(db: Connection, chosen: Selection, steps: int) -> pb.ListTimelinesResponse:
    chosen = _bounded(db, chosen)
    if chosen.end - chosen.start > LONGEST_TIMELINE or steps > MOST_STEPS:
        raise HerdsightError(f"a timeline has at most 31 days and {MOST_STEPS:,} steps", Reason.TOO_LARGE)
    numbers = history_lists.members(db, chosen)
    owners = history_lists.owners_of(db, chosen.herd, numbers)
    found = history_hours.timelines_of(db, chosen.herd, owners, chosen.start, chosen.end)
    cells = between(np.linspace(chosen.start, chosen.end, (steps or DEFAULT_STEPS) + 1))
    return pb.ListTimelinesResponse(
        timelines=[
            pb.Timeline(animal=number, steps=picture(found.get(number, joined()), cells).tolist()) for number in numbers
        ],
        next_page_token=_token(chosen, numbers),
    )


def _names(db: Connection, herd: str, page: Sequence[Row[Any]]) -> messages.Names:
    return history_lists.names(db, herd, {row.animal for row in page})


def bouts(db: Connection, chosen: Selection, activity: int) -> pb.ListBoutsResponse:
    page = history_lists.bout_page(db, chosen, activity)
    names = _names(db, chosen.herd, page)
    return pb.ListBoutsResponse(
        bouts=[messages.bout(row._mapping, names) for row in page], next_page_token=_token(chosen, page, "start_time")
    )


def passages(db: Connection, chosen: Selection) -> pb.ListPassagesResponse:
    page = history_lists.passage_page(db, chosen)
    names, zone = _names(db, chosen.herd, page), history_settings.load(db, chosen.herd).herd(chosen.herd).time_zone
    orders = history_lists.passage_orders(db, page, zone)
    return pb.ListPassagesResponse(
        passages=[messages.passage(row._mapping, names, orders[row.id]) for row in page],
        next_page_token=_token(chosen, page, "time"),
    )


def warnings(db: Connection, chosen: Selection) -> pb.ListWarningsResponse:
    page = history_lists.warning_page(db, chosen, SLACK_SECONDS)
    names = _names(db, chosen.herd, page)
    return pb.ListWarningsResponse(
        warnings=[messages.warning(row._mapping, names) for row in page],
        next_page_token=_token(chosen, page, "start_time"),
    )


def camera_map(db: Connection, herd: str, camera: str, start: float, end: float) -> pb.GetMapResponse:
    if camera not in history_footage.working(db, herd, -FAR, FAR):
        raise HerdsightError(f"herd {herd!r} has no footage from a camera {camera!r}", Reason.NOT_FOUND)
    x, y, seconds = history_footage.places(
        db, herd, camera, history_settings.load(db, herd).camera(camera), start, end
    ).T
    view = history_footage.view(db, herd, camera)
    width, height = (view.width, view.height) if view else (1.05 * x.max(initial=1), 1.05 * y.max(initial=1))
    rows, columns = (max(1, round(MAP_CELLS * side / max(width, height))) for side in (height, width))
    cells = np.histogram2d(y, x, (rows, columns), ((0, height), (0, width)), weights=seconds)[0]
    return pb.GetMapResponse(
        area=Box(right=width, bottom=height),
        column_count=columns,
        shares=(cells.ravel() / max(cells.sum(), 1e-9)).tolist(),
        photo=view.jpeg if view else b"",
    )


def events(db: Connection, herd: str, cursor: int) -> tuple[list[pb.WatchEventsResponse], int]:
    """The next events, and the cursor after them."""
    rows = history_lists.events_after(db, herd, cursor, EVENT_BATCH)
    known = [row for row in rows if row.kind in messages.EVENTS]
    names = history_lists.names(db, herd, {row.content["animal"] for row in known})
    return [messages.event(row, names) for row in known], rows[-1].id if rows else cursor
