"""What the cameras saw: when they worked, their pictures, their models and the animals' tracks."""

import math
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, func, select

from herdsight.arrays import Array
from herdsight.behaviour.geometry import positions
from herdsight.behaviour.spans import Spans, intersect, merge, spans_of
from herdsight.behaviour.tracks import Track, View
from herdsight.settings import CameraSettings, Settings
from herdsight.store.evidence import during, touching
from herdsight.store.paths import CHUNK_SECONDS, unpack
from herdsight.store.schema import coverage, paths, streams, tracklets, views
from herdsight.tracking.tracker import LONGEST_GAP_SECONDS

MAP_TRACKLETS = 1500  # a map of more takes a sample


def working(db: Connection, herd: str, start: float, end: float) -> dict[str, Spans]:
    """By camera, when it delivered real pictures in a period. The moment between two files is no break."""
    query = select(coverage.c.camera, coverage.c.start_time, coverage.c.end_time).where(coverage.c.herd == herd)
    query = query.where(coverage.c.alive, coverage.c.end_time >= start - LONGEST_GAP_SECONDS)
    query = query.where(coverage.c.start_time <= end + LONGEST_GAP_SECONDS).order_by(coverage.c.camera)
    found = {}
    for camera, runs in groupby(db.execute(query), lambda run: run.camera):
        spans = merge(spans_of([run[1:] for run in runs]), gap=LONGEST_GAP_SECONDS)
        if len(spans := intersect(spans, spans_of([(start, end)]))):
            found[camera] = spans
    return found


def views_of(db: Connection, herd: str, settings: Settings, start: float, end: float) -> dict[str, View]:
    sizes = db.execute(select(views.c.camera, views.c.width, views.c.height).where(views.c.herd == herd))
    size = {camera: (width, height) for camera, width, height in sizes}
    return {
        camera: View(camera, settings.camera(camera), spans, size.get(camera))
        for camera, spans in working(db, herd, start, end).items()
    }


def tracks(
    db: Connection, herd: str, animal: int, cameras: Mapping[str, View], start: float, end: float
) -> tuple[list[Track], float]:
    """An animal's tracklets, each with at least its samples between two times, and when the last of them came."""
    own = select(tracklets.c.id).where(tracklets.c.herd == herd, tracklets.c.animal == (animal or None))
    own = own.where(touching(start, end))
    query = select(*paths.c["tracklet", "camera", "samples", "labels", "receive_time"]).where(paths.c.tracklet.in_(own))
    query = query.where(paths.c.start_time.between(start - CHUNK_SECONDS, end))
    chunks = db.execute(query.order_by(paths.c.tracklet, paths.c.start_time)).all()
    found = []
    for (_, camera), group in groupby(chunks, lambda chunk: (chunk.tracklet, chunk.camera)):
        if camera in cameras:
            path = unpack(list(group))
            found.append(Track(cameras[camera], path.times, path.boxes, np.array(path.labels), np.array(path.postures)))
    return found, max((chunk.receive_time for chunk in chunks), default=0.0)


def places(db: Connection, herd: str, name: str, camera: CameraSettings, start: float, end: float) -> Array:
    """Rows of x, y and the seconds for which an animal was there."""
    chosen = select(tracklets.c.id).where(during(herd, name, start, end))
    count = db.scalar(select(func.count()).select_from(chosen.subquery())) or 0
    chosen = chosen.where(tracklets.c.id % max(1, math.ceil(count / MAP_TRACKLETS)) == 0)
    query = select(*paths.c["tracklet", "samples", "labels"]).where(paths.c.tracklet.in_(chosen))
    parts = [np.zeros((0, 3))]
    for _, group in groupby(db.execute(query.order_by(paths.c.tracklet, paths.c.start_time)), lambda row: row.tracklet):
        path = unpack(list(group))
        parts.append(np.column_stack([positions(path.boxes, camera)[1:], np.diff(path.times.clip(start, end))]))
    return np.concatenate(parts)


def view(db: Connection, herd: str, camera: str) -> Row[Any] | None:
    return db.execute(select(views).where(views.c.herd == herd, views.c.camera == camera)).first()


def models(db: Connection, herd: str, start: float, end: float) -> list[str]:
    """Those that the period's streams used, each as its kind and id."""
    ran = select(coverage.c.stream).where(coverage.c.herd == herd)
    ran = ran.where(coverage.c.end_time >= start, coverage.c.start_time <= end)
    used = db.execute(select(streams.c.detector, streams.c.posture_model).where(streams.c.id.in_(ran)).distinct())
    return sorted(
        {f"{kind} {name}" for row in used for kind, name in zip(("detector", "posture"), row, strict=True) if name}
    )
