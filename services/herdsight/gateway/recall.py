"""Footage that was counted before, which is answered from the store."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sqlalchemy import Connection, Row

from herdsight.boxes import Detections, iou
from herdsight.gateway.naming import identity_of
from herdsight.gateway.sight import Seen
from herdsight.messages import from_detections
from herdsight.store import streams, tracklets
from herdsight.store.database import Store
from herdsight.store.paths import Path, paths_between
from herdsight.v1.gateway_pb2 import Identity, Sighting

SPAN_SECONDS = 60.0
SAME_TIME = 0.001
SAME_BOX = 0.4  # IoU


class Recall:
    def __init__(self, store: Store, stream: Row[Any]) -> None:
        self._store, self._stream = store, stream
        self._counted: Row[Any] | None = None
        self._known_until = -np.inf
        self._paths: dict[int, Path] = {}
        self._identities: dict[int, Identity] = {}
        self._span = (0.0, -1.0)

    async def counted(self, time: float) -> Row[Any] | None:
        """The run of another stream's footage that holds a time. Times must rise."""
        if time > self._known_until:
            self._counted = await self._store.read(streams.counted_by_others, self._stream, time - SAME_TIME)
            self._known_until = self._counted.end_time + SAME_TIME if self._counted else np.inf
        return self._counted if self._counted and self._counted.start_time <= time + SAME_TIME else None

    async def sightings(self, time: float, seen: Seen | None) -> list[Sighting]:
        """The stored boxes at a time or, given the frame's own, those with the names of the stored ones."""
        if not self._span[0] <= time <= self._span[1]:
            self._span = time, time + SPAN_SECONDS
            await self._store.read(self._load)
        ids = [
            key for key, path in self._paths.items() if path.times[0] - SAME_TIME <= time <= path.times[-1] + SAME_TIME
        ]
        stored = Detections.plain(np.array([self._paths[key].box_at(time) for key in ids]), np.ones(len(ids)))
        found = seen.found if seen else stored
        overlaps = iou(found.boxes, stored.boxes)
        sightings = [Sighting(detection=detection) for detection in from_detections(found)]
        for row, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[row, column] >= SAME_BOX:
                path, sighting = self._paths[ids[column]], sightings[row]
                sighting.tracklet, sighting.label = ids[column], path.labels[np.abs(path.times - time).argmin()]
                sighting.identity.CopyFrom(self._identities[ids[column]])
        return [each for row, each in enumerate(sightings) if each.tracklet or (seen and not seen.weak[row])]

    def _load(self, db: Connection) -> None:
        start, end = self._span
        self._paths = paths_between(db, self._stream.herd, self._stream.camera, start - SAME_TIME, end + SAME_TIME)
        self._identities = {row.id: identity_of(row) for row in tracklets.identities(db, self._paths)}
