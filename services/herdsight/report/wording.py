"""Figures and warnings in a farmer's words."""

from datetime import datetime

from herdsight.v1 import history_pb2 as pb

WARNINGS = {
    pb.WARNING_KIND_FEEDING_LESS: "is feeding much less: {now} in about a day, where {usual} is usual.",
    pb.WARNING_KIND_TROUGH_LESS: "is at the trough much less: {now} in about a day, where {usual} is usual.",
    pb.WARNING_KIND_LYING_LONGER: "is lying much longer: {now} in about a day, where {usual} is usual.",
    pb.WARNING_KIND_MOVING_LESS: "is walking much less: {now} in about a day, where {usual} is usual.",
    pb.WARNING_KIND_NOT_SEEN: "has not been seen, though the cameras work. In those hours, {usual} is usual.",
}


def duration(seconds: float) -> str:
    """
    >>> duration(59.6), duration(125), duration(1500), duration(7199)
    ('1 min', '2 min 5 s', '25 min', '2 h')
    """
    if round(seconds) < 600:
        parts = zip(divmod(round(seconds), 60), ("min", "s"), strict=True)
    else:
        parts = zip(divmod(round(seconds / 60), 60), ("h", "min"), strict=True)
    return " ".join(f"{count:,} {unit}" for count, unit in parts if count) or "0 s"


def day(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b}"


def clock(moment: datetime, *, seconds: bool = False) -> str:
    return f"{moment:%H:%M:%S}" if seconds else f"{moment:%H:%M}"


def period(start: datetime, end: datetime) -> str:
    fine = end.timestamp() - start.timestamp() < 600
    other_day = "" if start.date() == end.date() else f"{day(end)} {end.year}, "
    return f"{day(start)} {start.year}, {clock(start, seconds=fine)} to {other_day}{clock(end, seconds=fine)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def warning(found: pb.Warning) -> str:
    """The sentence after the animal's name."""
    return WARNINGS[found.kind].format(now=duration(found.seconds), usual=duration(found.usual_seconds))
