"""Paths: a tracklet's boxes, thinned and stored in chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from herdsight.arrays import Array
from herdsight.store.schema import paths, tracklets

SAMPLE = np.dtype([("time", "<f8"), ("box", "<f4", 4), ("label", "<u2"), ("posture", "<u2")])
SAMPLE_SECONDS = 0.5
CHUNK_SECONDS = 30.0  # no chunk spans more


@dataclass(frozen=True)
class Path:
    times: Array
    boxes: Array
    labels: list[str]  # the detector's class
    postures: list[str]  # the posture model's class, or ""

    def box_at(self, time: float) -> Array:
        return np.array([np.interp(time, self.times, side) for side in self.boxes.T])


def pack(times: Sequence[float], boxes: Any, labels: Sequence[str], postures: Sequence[str]) -> dict[str, Any]:
    """The columns of a chunk that hold these samples. Labels and postures become indexes into one list."""
    names = list(dict.fromkeys([*labels, *postures]))
    samples = np.empty(len(times), SAMPLE)
    samples["time"], samples["box"] = times, boxes
    samples["label"], samples["posture"] = ([names.index(name) for name in column] for column in (labels, postures))
    return {"start_time": float(times[0]), "end_time": float(times[-1]), "samples": samples.tobytes(), "labels": names}


def unpack(chunks: Sequence[Row[Any]]) -> Path:
    """Join one tracklet's chunks, which are in time order."""
    parts = [np.frombuffer(chunk.samples, SAMPLE) for chunk in chunks]
    labels, postures = (
        [chunk.labels[index] for chunk, part in zip(chunks, parts, strict=True) for index in part[column].tolist()]
        for column in ("label", "posture")
    )
    samples = np.concatenate(parts)
    return Path(samples["time"], samples["box"].astype(float), labels, postures)


def paths_between(db: Connection, herd: str, camera: str, start: float, end: float) -> dict[int, Path]:
    """By tracklet, the parts of paths that are needed to place every animal between two times."""
    query = (
        select(paths.c.tracklet, paths.c.samples, paths.c.labels)
        .join(tracklets, tracklets.c.id == paths.c.tracklet)
        .where(paths.c.herd == herd, paths.c.camera == camera)
        .where(paths.c.end_time.between(start - CHUNK_SECONDS, end + 2 * CHUNK_SECONDS))
        .where(tracklets.c.start_time <= end, tracklets.c.end_time >= start)
        .order_by(paths.c.tracklet, paths.c.start_time)
    )
    chunks: dict[int, list[Any]] = {}
    for chunk in db.execute(query):
        chunks.setdefault(chunk.tracklet, []).append(chunk)
    return {tracklet: unpack(rows) for tracklet, rows in chunks.items()}
