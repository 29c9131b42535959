"""Gathers what a stream's frames add to the store between two transactions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Row

from herdsight.store import paths
from herdsight.store.streams import Batch

type Sample = tuple[float, Sequence[float], str, str]  # time, box, label, posture
LEAST_VOTES, LEAST_SHARE = 3, 0.7  # for a detector's class to say which individual a tracklet is


@dataclass
class Entry:
    start: float
    first: Sequence[float]
    latest: Sample
    count: int = 0
    predecessor: int = 0
    margin: float = 0.0
    open: bool = True
    chunk: list[Sample] = field(default_factory=list)
    votes: Counter[str] = field(default_factory=Counter)


class Ledger:
    def __init__(self, recent: Iterable[Row[Any]], run: Row[Any] | None) -> None:
        """`recent` and `run` are the stored tracklets and coverage that the stream may go on with."""
        self._entries: dict[int, Entry] = {}
        self._changed: set[int] = set()
        self._run: dict[str, Any] | None = run._asdict() if run else None
        self._batch = Batch()
        for row in recent:
            first, last = np.frombuffer(row.ends, "<f4").reshape(2, 4).tolist()
            self._entries[row.id] = Entry(
                row.start_time, first, (row.end_time, last, "", ""), row.box_count, open=row.open
            )

    def frame(self, time: float, longest_gap: float, *, alive: bool) -> None:
        if not self._run or time - self._run["end_time"] > longest_gap or alive != self._run["alive"]:
            self._run = {"start_time": time, "alive": alive}
        self._run["end_time"] = time
        if not self._batch.coverage or self._batch.coverage[-1] is not self._run:
            self._batch.coverage.append(self._run)
        if self._batch.since is None:
            self._batch.since = time

    def interrupt(self) -> None:
        """The next frame does not continue the last one's run."""
        self._run = None

    def box(self, tracklet: int, sample: Sample, *, individual: bool = False) -> bool:
        """Add a box to a tracklet. Returns whether that began it."""
        entry = self._entries.get(tracklet)
        if entry is None:
            entry = self._entries[tracklet] = Entry(sample[0], sample[1], sample)
        if entry.chunk and sample[0] - entry.chunk[0][0] > paths.CHUNK_SECONDS:
            self._batch.paths.append(self._packed(tracklet, entry))
            entry.chunk = []
        if entry.chunk and sample[0] - entry.latest[0] > paths.SAMPLE_SECONDS and entry.latest is not entry.chunk[-1]:
            entry.chunk.append(entry.latest)  # the last box before a gap
        if not entry.chunk or sample[0] - entry.chunk[-1][0] >= 0.79 * paths.SAMPLE_SECONDS:
            entry.chunk.append(sample)
        entry.latest, entry.open = sample, True
        entry.count += 1
        if individual:
            entry.votes[sample[2]] += 1
        self._changed.add(tracklet)
        return entry.count == 1

    def start(self, tracklet: int) -> float:
        return self._entries[tracklet].start

    def cut(self, tracklet: int, predecessor: int, margin: float) -> None:
        self._entries[tracklet].predecessor, self._entries[tracklet].margin = predecessor, margin

    def end(self, tracklet: int) -> None:
        if tracklet in self._entries:
            self._entries[tracklet].open = False
            self._changed.add(tracklet)

    def crop(self, tracklet: int, time: float, jpeg: bytes) -> None:
        self._batch.crops.append({"tracklet": tracklet, "time": time, "jpeg": jpeg})

    def view(self, time: float, width: int, height: int, jpeg: bytes) -> None:
        self._batch.views = [{"time": time, "width": width, "height": height, "jpeg": jpeg}]

    def take(self) -> Batch:
        batch, self._batch = self._batch, Batch()
        batch.coverage = [run.copy() for run in batch.coverage]
        for key in sorted(self._changed):
            entry = self._entries[key] if self._entries[key].open else self._entries.pop(key)
            times = {"start_time": entry.start, "end_time": entry.latest[0]}
            ends = np.array([entry.first, entry.latest[1]], "<f4").tobytes()
            link = {"predecessor": entry.predecessor, "margin": entry.margin}
            batch.tracklets.append(
                {"id": key, "box_count": entry.count, "ends": ends, "open": entry.open} | times | link
            )
            if entry.chunk:
                batch.paths.append(self._packed(key, entry))
            for label, votes in entry.votes.most_common(1):
                if votes >= max(LEAST_VOTES, LEAST_SHARE * entry.votes.total()):
                    batch.individuals[key] = label
        self._changed.clear()
        return batch

    def _packed(self, tracklet: int, entry: Entry) -> dict[str, Any]:
        samples = entry.chunk if entry.chunk[-1] is entry.latest else [*entry.chunk, entry.latest]
        return {"tracklet": tracklet} | paths.pack(*zip(*samples, strict=True))
