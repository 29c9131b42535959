"""The state of cameras and herds, for those who run the service."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Row, func, select

from herdsight.store.database import upsert
from herdsight.store.schema import animals, herds, tracklets
from herdsight.store.status_schema import camera_statuses

type Camera = tuple[str, str]  # its herd and its name


def exchange(db: Connection, news: Mapping[Camera, Mapping[str, Any]]) -> dict[Camera, Row[Any]]:
    """Write the columns that one gateway has news of, and read every camera's row."""
    for (herd, camera), columns in sorted(news.items()):  # in one order, so that two gateways cannot deadlock
        upsert(db, camera_statuses, [{"herd": herd, "camera": camera, **columns}], list(columns))
    return {(row.herd, row.camera): row for row in db.execute(select(camera_statuses))}


def of_herd(db: Connection, herd: str) -> dict[str, Row[Any]]:
    return {row.camera: row for row in db.execute(select(camera_statuses).where(camera_statuses.c.herd == herd))}


def head_counts(db: Connection, since: float) -> list[Row[Any]]:
    """Each herd's name, its size, and how many animals it has seen since a capture time."""
    own = (tracklets.c.herd == animals.c.herd) & (tracklets.c.animal == animals.c.number)
    recent = select(tracklets.c.id).where(own, tracklets.c.end_time >= since).exists()
    seen = select(func.count(animals.c.number)).where(animals.c.herd == herds.c.name, recent).scalar_subquery()
    return list(db.execute(select(herds.c.name, herds.c.size, seen.label("seen"))))
