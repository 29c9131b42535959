"""Between HistoryService's messages and the store's rows."""

from collections.abc import Mapping
from datetime import date, timedelta, tzinfo
from typing import Any

from sqlalchemy import Row

from herdsight.arrays import Array
from herdsight.behaviour import activities
from herdsight.behaviour.days import midnight
from herdsight.behaviour.timeline import BOUTS, TOTALS
from herdsight.errors import HerdsightError
from herdsight.messages import to_seconds, to_timestamp
from herdsight.settings import CameraSettings
from herdsight.store.animals import display_name
from herdsight.store.history_rebuild import FAR
from herdsight.v1 import history_pb2 as pb

type Names = Mapping[int, Row[Any]]
type Columns = Mapping[Any, Any]  # a row's, or an event's content

JUDGED_TOGETHER = ("feeding", "waiting", "roaming"), ("lying", "standing")
ZONES = {kind: activity.name.lower() for kind, activity in activities.ZONES.items()}


def to_period(period: pb.Period, zone: tzinfo) -> tuple[float, float]:
    """An end that is not given is FAR away."""
    start = to_seconds(period.start_time) if period.HasField("start_time") else -FAR
    end = to_seconds(period.end_time) if period.HasField("end_time") else FAR
    if period.date:
        if (start, end) != (-FAR, FAR):
            raise HerdsightError("give a period either a date or times")
        try:
            day = date.fromisoformat(period.date)
            return midnight(day, zone), midnight(day + timedelta(days=1), zone)
        except ValueError, OverflowError:
            raise HerdsightError(f"{period.date!r} is not a date such as 2027-01-31") from None
    if end < start:
        raise HerdsightError("the period ends before it starts")
    return min(max(start, -FAR), FAR), min(max(end, -FAR), FAR)


def from_period(start: float, end: float) -> pb.Period:
    return pb.Period(start_time=to_timestamp(start), end_time=to_timestamp(end))


def subject(number: int, names: Names) -> pb.Subject:
    if row := names.get(number):
        return pb.Subject(number=row.number, name=display_name(row.number, row.name, row.tag), tag=row.tag)
    return pb.Subject(number=number, name=display_name(number, None, None))


def budget(totals: Array, cameras: list[CameraSettings], counts: Mapping[int, int] | None) -> pb.Budget:
    """Only what was measured: no figure for feeding without a detector that judges it, nor for a zone with none."""
    total = dict(zip((name.removesuffix("_seconds") for name in TOTALS), totals.tolist(), strict=True))
    message = pb.Budget(observed_seconds=total["observed"])
    if not total["observed"]:
        return message
    measured = {name for name in ZONES.values() if total[name]}
    measured |= {ZONES[zone.kind] for camera in cameras for zone in camera.zones.values()}
    measured |= {name for names in JUDGED_TOGETHER if any(total[name] for name in names) for name in names}
    if total["moving"] or not all(camera.moving for camera in cameras):
        measured.add("moving")
        message.distance_pixels = total["pixels"]
    if total["scaled"]:
        message.distance_metres, message.speed_metres_per_second = total["metres"], total["metres"] / total["scaled"]
    elif not total["moving"] and any(camera.floor and not camera.moving for camera in cameras):
        message.distance_metres = 0
    for name in measured:
        setattr(message, f"{name}_seconds", total[name])
    for activity in BOUTS:
        if counts is not None and activity.name.lower() in measured:
            setattr(message, f"{activity.name.lower()}_bouts", counts[activity])
    return message


def bout(row: Columns, names: Names) -> pb.Bout:
    return pb.Bout(
        id=row["id"],
        animal=subject(row["animal"], names),
        activity=row["activity"],
        start_time=to_timestamp(row["start_time"]),
        end_time=to_timestamp(row["end_time"]),
    )


def passage(row: Columns, names: Names, order: int = 0) -> pb.Passage:
    return pb.Passage(
        id=row["id"],
        animal=subject(row["animal"], names),
        camera=row["camera"],
        line=row["line"],
        direction=pb.DIRECTION_IN if row["inward"] else pb.DIRECTION_OUT,
        pass_time=to_timestamp(row["time"]),
        order=order,
    )


def warning(row: Columns, names: Names) -> pb.Warning:
    return pb.Warning(
        id=row["id"],
        animal=subject(row["animal"], names),
        kind=row["kind"],
        start_time=to_timestamp(row["start_time"]),
        end_time=None if row["end_time"] is None else to_timestamp(row["end_time"]),
        seconds=row["seconds"],
        usual_seconds=row["usual_seconds"],
    )


def revision(row: Columns, names: Names) -> pb.RevisionEvent:
    return pb.RevisionEvent(
        tracklet=row["tracklet"],
        camera=row["camera"],
        animal=subject(row["animal"], names),
        previous_animal=row["previous"],
        confidence=row["confidence"],
    )


EVENTS: dict[str, Any] = {"bout": bout, "passage": passage, "warning": warning, "revision": revision}


def event(row: Row[Any], names: Names) -> pb.WatchEventsResponse:
    content = {row.kind: EVENTS[row.kind](row.content, names)}
    return pb.WatchEventsResponse(cursor=row.id, withdrawn=row.content.get("withdrawn", False), **content)
