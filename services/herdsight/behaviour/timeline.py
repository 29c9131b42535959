"""An animal's timeline: spans of what it did, from which every total and bout is taken."""

from enum import IntEnum

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.spans import Spans, complement, cut, lengths, merge, seconds_in


class Activity(IntEnum):
    """The values are stored, and are those of the API's Activity."""

    OBSERVED = 1
    FEEDING = 2
    WAITING = 3
    ROAMING = 4
    LYING = 5
    STANDING = 6
    TROUGH = 7
    WATER = 8
    REST = 9
    MOVING = 10


BOUTS = Activity.FEEDING, Activity.WAITING, Activity.LYING, Activity.TROUGH, Activity.WATER, Activity.REST
# Where several hold at once, a picture of the timeline shows the first.
SHOWN = (
    Activity.FEEDING,
    Activity.LYING,
    Activity.WAITING,
    Activity.TROUGH,
    Activity.WATER,
    Activity.MOVING,
    Activity.REST,
)
# `scaled_seconds` is the part of `moving_seconds` that was measured in metres.
TOTALS = *(f"{activity.name.lower()}_seconds" for activity in Activity), "metres", "pixels", "scaled_seconds"

ROW = np.dtype([("activity", "u1"), ("span", "<f8", 2), ("metres", "<f4"), ("pixels", "<f4")])
Timeline = Array  # of ROW


def rows(activity: Activity, spans: Spans, metres: Array | float = 0, pixels: Array | float = 0) -> Timeline:
    timeline = np.empty(len(spans), ROW)
    timeline["activity"], timeline["span"], timeline["metres"], timeline["pixels"] = activity, spans, metres, pixels
    return timeline


def joined(*parts: Timeline) -> Timeline:
    return np.frombuffer(b"".join(part.tobytes() for part in parts), ROW)


def when(timeline: Timeline, activity: Activity) -> Spans:
    return np.asarray(timeline["span"][timeline["activity"] == activity])


def clip(timeline: Timeline, within: Spans) -> Timeline:
    """The parts within some merged spans. A walk that is cut keeps its share of the distance."""
    kept, pieces = cut(timeline["span"], within)
    result = timeline[kept]
    share = lengths(pieces) / np.maximum(lengths(result["span"]), 1e-9)
    result["span"], result["metres"], result["pixels"] = pieces, result["metres"] * share, result["pixels"] * share
    return np.asarray(result)


def splice(old: Timeline, new: Timeline, within: Spans, *, one_animal: bool) -> Timeline:
    """`new` within some spans, and `old` outside them. One animal's spans are joined again where they were cut."""
    timeline = joined(clip(old, complement(within)), clip(new, within))
    if not one_animal:
        return timeline
    states = (rows(activity, merge(when(timeline, activity))) for activity in Activity if activity != Activity.MOVING)
    return joined(*states, timeline[timeline["activity"] == Activity.MOVING])


def totals(timeline: Timeline) -> Array:
    """In the order of TOTALS."""
    seconds, metres = lengths(timeline["span"]), timeline["metres"]
    distances = metres.sum(dtype=float), timeline["pixels"].sum(dtype=float), seconds[metres > 0].sum()
    return np.append(np.bincount(timeline["activity"], seconds, len(Activity) + 1)[1:], distances)


def picture(timeline: Timeline, cells: Spans) -> Array:
    """For each cell, the activity that filled most of it, or 0 where the animal was not seen."""
    observed = seconds_in(when(timeline, Activity.OBSERVED), cells)
    union, seconds = merge(), []
    taken = np.zeros(len(cells))
    for activity in SHOWN:
        union = merge(union, when(timeline, activity))
        seconds.append(seconds_in(union, cells) - taken)
        taken = taken + seconds[-1]
    most = np.array([*SHOWN, Activity.OBSERVED])[np.argmax([*seconds, observed - taken], axis=0)]
    return np.where(observed > 0, most, 0)
