"""Crossings of a camera's counting lines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.geometry import beside, positions, sizes
from herdsight.behaviour.tracks import Track
from herdsight.settings import Line

BAND = 0.12  # box sizes on each side of a line, all of which an animal must cross: one that stands on it makes none
LATEST_SECONDS = 5.0  # a passage is dated at most this long before the animal cleared the band


class Passage(NamedTuple):
    camera: str
    line: str
    inward: bool
    time: float


def passages_of(track: Track) -> Iterator[Passage]:
    times = track.times
    for name, line in track.view.settings.lines.items():
        across, along, clear = _place(track, line)
        for turn in np.flatnonzero(np.diff(across[clear] > 0)):
            first, last = clear[turn], clear[turn + 1]
            step = first + np.flatnonzero(np.diff(across[first : last + 1] > 0))[-1]
            share = across[step] / (across[step] - across[step + 1])
            if 0 <= along[step] + share * (along[step + 1] - along[step]) <= 1:
                time = max(times[step] + share * (times[step + 1] - times[step]), times[last - 1] - LATEST_SECONDS)
                yield Passage(track.view.name, name, bool(across[last] > 0), round(float(time), 3))


def lingers(track: Track, until: float) -> bool:
    """Whether the track is on a line from its start to a time, so that only earlier samples tell where it came from."""
    lines = track.view.settings.lines.values()
    return bool(track.times[0] < until) and any(
        not (track.times[_place(track, line)[2]] < until).any() for line in lines
    )


def _place(track: Track, line: Line) -> tuple[Array, Array, Array]:
    across, along = beside(positions(track.boxes, track.view.settings), line)
    return across, along, np.flatnonzero(np.abs(across) > BAND * sizes(track.boxes))
