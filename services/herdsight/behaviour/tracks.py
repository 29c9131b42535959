"""An animal's paths, joined across the cuts between its tracklets."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from herdsight.arrays import Array, Boxes
from herdsight.behaviour.geometry import sizes
from herdsight.behaviour.spans import Spans, spans_of
from herdsight.boxes import centred
from herdsight.settings import CameraSettings

FASTEST = 2.0  # box sizes a second, beyond one box size, that an animal may have gone between two tracklets
FARTHEST = 2.0  # box sizes; a longer unseen way is more often a wrong name, and would invent passages


@dataclass(frozen=True)
class View:
    """A camera, as far as behaviour depends on it."""

    name: str
    settings: CameraSettings
    working: Spans  # when it delivered real pictures, merged
    size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Track:
    """Samples of one animal in one camera, in time order, between which it counts as seen."""

    view: View
    times: Array
    boxes: Boxes
    classes: Array  # the name of the detector's class, for each sample
    postures: Array  # the posture model's last answer, or ""

    @property
    def span(self) -> Spans:
        return spans_of([(self.times[0], self.times[-1])])


def link(tracks: Iterable[Track], gap: float) -> list[Track]:
    """Join one animal's tracks where the next begins soon after the last, and within its reach."""
    chains: list[list[Track]] = []
    latest: dict[str, list[Track]] = {}
    for track in sorted(tracks, key=lambda track: (track.times[0], track.view.name)):
        chain = latest.get(track.view.name)
        if chain and _follows(chain[-1], track, gap):
            chain.append(track)
            continue
        chains.append([track])
        if not chain or track.times[-1] > chain[-1].times[-1]:
            latest[track.view.name] = chains[-1]
    columns = "times", "boxes", "classes", "postures"
    return [
        Track(chain[0].view, *(np.concatenate([getattr(track, name) for track in chain]) for name in columns))
        for chain in chains
    ]


def _follows(earlier: Track, later: Track, gap: float) -> bool:
    seconds, ends = later.times[0] - earlier.times[-1], np.array([earlier.boxes[-1], later.boxes[0]])
    jump = np.linalg.norm(np.diff(centred(ends)[:, :2], axis=0))
    return bool(0 < seconds <= gap and jump <= sizes(ends).max() * min(1 + FASTEST * seconds, FARTHEST))
