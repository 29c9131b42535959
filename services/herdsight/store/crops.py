"""Crops, their embeddings, and the looks that tracklets get from them."""

import time
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from herdsight.arrays import Array
from herdsight.errors import HerdsightError, Reason
from herdsight.store import herds
from herdsight.store.database import upsert
from herdsight.store.schema import crops, models, tracklets

MOST_CROPS = 50_000  # of a herd's tracklets, beside those of its gallery: about 250 MB
THINNED_TO = 3  # crops of a tracklet
MOST_MODELS = 4  # self-trained ones that a herd can go back to


class EmbedderChangedError(HerdsightError):
    def __init__(self) -> None:
        super().__init__("the herd's embedder has just changed; try again", Reason.UNAVAILABLE)


def to_bytes(vector: Array) -> bytes:
    return vector.astype("<f2").tobytes()


def to_vectors(blobs: Sequence[bytes | None], size: int | None = None) -> Array:
    """A row for each, which is zeros where there is none."""
    size = max(map(len, filter(None, blobs)), default=0) // 2 if size is None else size
    joined = b"".join(blob or bytes(2 * size) for blob in blobs)
    return np.frombuffer(joined, "<f2").reshape(len(blobs), size).astype(np.float32)


def rows_of(herd: str, embedder: str, jpegs: Sequence[bytes], embeddings: Array) -> list[dict[str, Any]]:
    return [
        {"herd": herd, "embedder": embedder, "jpeg": jpeg, "embedding": to_bytes(vector)}
        for jpeg, vector in zip(jpegs, embeddings, strict=True)
    ]


def add(db: Connection, herd: Row[Any], rows: Sequence[Mapping[str, Any]]) -> None:
    if not rows:
        return
    if rows[0]["embedder"] != herd.embedder:
        raise EmbedderChangedError
    db.execute(insert(crops), rows)
    refresh_looks(db, {row["tracklet"] for row in rows})


def refresh_looks(db: Connection, ids: Collection[int]) -> None:
    query = select(crops.c.tracklet, crops.c.embedding).where(crops.c.tracklet.in_(ids))
    looks: dict[int, dict[str, Any]] = {key: {"key": key, "look": None, "crop_count": 0} for key in ids}
    for key, group in groupby(db.execute(query.order_by(crops.c.tracklet, crops.c.time)), lambda row: row.tracklet):
        vectors = to_vectors([row.embedding for row in group])
        looks[key] |= {"look": to_bytes(vectors.mean(axis=0)), "crop_count": len(vectors)}
    if looks:
        db.execute(update(tracklets).where(tracklets.c.id == bindparam("key")), list(looks.values()))


def of_tracklet(db: Connection, tracklet: int) -> list[Row[Any]]:
    return list(db.execute(select(crops.c.time, crops.c.jpeg).where(crops.c.tracklet == tracklet).order_by("time")))


def after(db: Connection, herd: str, last_id: int, count: int) -> list[Row[Any]]:
    query = select(crops.c.id, crops.c.jpeg).where(crops.c.herd == herd, crops.c.id > last_id)
    return list(db.execute(query.order_by(crops.c.id).limit(count)))


def thin(db: Connection, herd: str) -> None:
    """Keep the crops bounded and varied: old tracklets first keep a few each, and then lose those too."""
    herds.lock(db, herd)
    spare = (
        select(crops.c.tracklet, func.count().label("size"))
        .join(tracklets, tracklets.c.id == crops.c.tracklet)
        .where(crops.c.herd == herd, tracklets.c.settled, ~tracklets.c.exemplar)
        .group_by(crops.c.tracklet)
        .order_by(func.min(crops.c.id))
    )
    for kept in (THINNED_TO, 0):
        groups = db.execute(spare).all()
        excess = sum(group.size for group in groups) - MOST_CROPS
        # The newest tracklets keep all their crops for as long as older ones can make room.
        for group in groups[: len(groups) * 9 // 10] if kept else groups:
            if excess <= 0:
                break
            if group.size > kept:
                ids = db.scalars(select(crops.c.id).where(crops.c.tracklet == group.tracklet).order_by("time")).all()
                staying = [ids[index] for index in np.linspace(0, len(ids) - 1, kept).astype(int)]
                db.execute(delete(crops).where(crops.c.tracklet == group.tracklet, crops.c.id.not_in(staying)))
                excess -= group.size - kept


def first_embedder(db: Connection, herd: str, embedder: str, threshold: float) -> str:
    """Give a herd that has no embedder this one. Returns the one that it has."""
    if present := herds.lock(db, herd, create=True).embedder:
        return str(present)
    herds.change(db, herd, embedder=embedder, threshold=threshold)
    return embedder


def switch_embedder(db: Connection, herd: str, embedder: str, threshold: float, new: Mapping[int, bytes]) -> bool:
    """Replace every embedding at once, by crop id. False, with nothing changed, if more crops have come."""
    herds.lock(db, herd)
    stored = db.execute(select(crops.c.id, crops.c.tracklet).where(crops.c.herd == herd)).all()
    if any(row.id not in new for row in stored):
        return False
    if stored:
        rows = [{"key": row.id, "embedding": new[row.id], "embedder": embedder} for row in stored]
        db.execute(update(crops).where(crops.c.id == bindparam("key")), rows)
    looked = update(tracklets).where(tracklets.c.herd == herd, tracklets.c.crop_count > 0)
    db.execute(looked.values(look=None, crop_count=0))
    ids = sorted({row.tracklet for row in stored if row.tracklet})
    for start in range(0, len(ids), 1000):
        refresh_looks(db, ids[start : start + 1000])
    herds.change(db, herd, embedder=embedder, threshold=threshold)
    return True


def save_model(db: Connection, herd: str, model_id: str, content: bytes, weights: bytes | None, adapted: bool) -> None:
    current = herds.lock(db, herd, create=True).embedder
    row = {"herd": herd, "id": model_id, "receive_time": time.time(), "content": content, "weights": weights}
    upsert(db, models, [row | {"adapted": adapted}])
    newest = select(models.c.id).where(models.c.herd == herd, models.c.adapted).order_by(models.c.receive_time.desc())
    old = set(db.scalars(newest).all()[MOST_MODELS:]) - {current}
    db.execute(delete(models).where(models.c.herd == herd, models.c.id.in_(old)))


def model_ids(db: Connection, herd: str) -> list[str]:
    return list(db.scalars(select(models.c.id).where(models.c.herd == herd).order_by(models.c.receive_time.desc())))


def stored_model(db: Connection, herd: str, model_id: str) -> Row[Any] | None:
    return db.execute(select(models).where(models.c.herd == herd, models.c.id == model_id)).first()


def base_model(db: Connection, herd: str) -> str | None:
    """The last model that a person gave the herd."""
    given = select(models.c.id).where(models.c.herd == herd, ~models.c.adapted)
    found: str | None = db.scalar(given.order_by(models.c.receive_time.desc()).limit(1))
    return found


def learnt_time(db: Connection, herd: str) -> float | None:
    """When the herd's embedder was self-trained, if it was."""
    its = (models.c.herd == herd) & (models.c.id == herds.get(db, herd).embedder)
    found: float | None = db.scalar(select(models.c.receive_time).where(its, models.c.adapted))
    return found
