"""Streams: who may write for a camera, and what each transaction stores."""

import time
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, func, insert, select, update

from herdsight.errors import HerdsightError, Reason
from herdsight.store import assignments, crops, herds, reads
from herdsight.store.database import upsert
from herdsight.store.schema import STREAM_SPAN, coverage, events, paths, streams, tracklets, views
from herdsight.tracking.tracker import LONGEST_GAP_SECONDS

ABANDONED_SECONDS = 600.0
UNDATED_GAP_SECONDS = 600.0
UNSET_CLOCK = 946_684_800.0  # a clock that says it is before 2000 was never set
WRITER = select(streams.c.epoch, streams.c.superseded).where(streams.c.id == bindparam("stream"))
COVERED: Select[Any] = (
    select(coverage.c.start_time, coverage.c.end_time, streams.c.source, streams.c.fingerprint)
    .join(streams, streams.c.id == coverage.c.stream)
    .where(coverage.c.herd == herds.HERD, coverage.c.camera == bindparam("camera"))
    .where(coverage.c.end_time >= bindparam("since"), coverage.c.stream != bindparam("stream"))
    .order_by(coverage.c.end_time)
    .limit(1)
)
PROGRESS = update(streams).where(streams.c.id == bindparam("stream"))


@dataclass(frozen=True)
class Opening:
    herd: str
    camera: str
    name: str
    backfill: bool
    herd_size: int | None
    source: str
    source_span: tuple[float, float] | None
    fingerprint: str


@dataclass(frozen=True)
class Opened:
    stream: Row[Any]
    recent: list[Row[Any]]  # the tracklets that its tracker may go on with
    run: Row[Any] | None  # its latest coverage
    unset_clock_end: float | None  # the camera's latest time on a clock that was never set


@dataclass
class Batch:
    """What one transaction adds. Rows lack the columns that their stream gives."""

    since: float | None = None  # the time of its first tracked frame
    tracklets: list[dict[str, Any]] = field(default_factory=list)
    paths: list[dict[str, Any]] = field(default_factory=list)
    coverage: list[dict[str, Any]] = field(default_factory=list)
    crops: list[dict[str, Any]] = field(default_factory=list)
    views: list[dict[str, Any]] = field(default_factory=list)
    individuals: dict[int, str] = field(default_factory=dict)  # by tracklet, the animal that the detector's class names
    progress: dict[str, Any] = field(default_factory=dict)  # columns of the stream's row


def superseded(camera: str) -> HerdsightError:
    return HerdsightError(f"a newer stream has taken camera {camera!r}; do not reconnect", Reason.SUPERSEDED)


def open_stream(db: Connection, opening: Opening) -> Opened:
    herd, camera = opening.herd, opening.camera
    if herds.lock(db, herd, create=True).size != opening.herd_size and opening.herd_size:
        herds.change(db, herd, size=opening.herd_size)
    own = (streams.c.herd == herd) & (streams.c.camera == camera)
    named = own & (streams.c.name == opening.name)
    values = {"epoch": (db.scalar(select(func.max(streams.c.epoch)).where(own)) or 0) + 1, "receive_time": time.time()}
    if earlier := db.execute(select(streams.c.superseded).where(named)).first():
        if earlier.superseded:
            raise superseded(camera)
        db.execute(update(streams).where(named).values(values))
    else:
        if not opening.backfill:
            db.execute(update(streams).where(own, ~streams.c.backfill, ~streams.c.superseded).values(superseded=True))
        given = {
            name: getattr(opening, name) for name in ("herd", "camera", "name", "backfill", "source", "fingerprint")
        }
        place = {"source_start_time": opening.source_span and opening.source_span[0], "shift": shift_of(db, opening)}
        cursor = db.scalar(select(func.max(events.c.id)).where(events.c.herd == herd)) or 0
        db.execute(insert(streams).values(values | given | place | {"cursor": cursor}))
    settle_abandoned(db, herd)

    stream = db.execute(select(streams).where(named)).one()
    since = ((stream.clock or {}).get("tracked") or 0) - LONGEST_GAP_SECONDS
    numbers = tracklets.c.id.between(stream.id * STREAM_SPAN, (stream.id + 1) * STREAM_SPAN)
    recent = db.execute(select(tracklets).where(numbers, tracklets.c.open | (tracklets.c.end_time >= since))).all()
    unset = select(func.max(coverage.c.end_time)).where(coverage.c.herd == herd, coverage.c.camera == camera)
    unset_end = None if stream.backfill else db.scalar(unset.where(coverage.c.end_time < UNSET_CLOCK))
    runs = select(*coverage.c["start_time", "end_time", "alive"]).where(coverage.c.stream == stream.id)
    run = db.execute(runs.order_by(coverage.c.start_time.desc()).limit(1)).first()
    return Opened(stream, list(recent), run, unset_end)


def shift_of(db: Connection, opening: Opening) -> float:
    """Where a recording with a guessed date goes: where it went before, or else where the camera has nothing."""
    if not opening.fingerprint or not opening.source_span:
        return 0.0
    start, end = opening.source_span
    same = select(streams.c.source_start_time + streams.c.shift).where(streams.c.fingerprint == opening.fingerprint)
    before = db.scalar(same.where(streams.c.herd == opening.herd, streams.c.camera == opening.camera).limit(1))
    if before is not None:
        return float(before - start)
    shift = 0.0
    while (taken := covered(db, opening.herd, opening.camera, start + shift)) and (taken.start_time <= end + shift):
        shift = taken.end_time + UNDATED_GAP_SECONDS - start
    return shift


def covered(db: Connection, herd: str, camera: str, since: float, but: int = 0) -> Row[Any] | None:
    """A camera's first run of counted footage that ends at or after a time, leaving out one stream's."""
    return db.execute(COVERED, {"herd": herd, "camera": camera, "since": since, "stream": but}).first()


def counted_by_others(db: Connection, stream: Row[Any], since: float) -> Row[Any] | None:
    return covered(db, stream.herd, stream.camera, since, but=stream.id)


def settle_abandoned(db: Connection, herd: str) -> None:
    herds.lock(db, herd)
    waiting = select(tracklets.c.id // STREAM_SPAN).where(tracklets.c.herd == herd, tracklets.c.settled == False)  # noqa: E712
    over = streams.c.superseded | (streams.c.receive_time < time.time() - ABANDONED_SECONDS)
    for stream in db.scalars(select(streams.c.id).where(streams.c.id.in_(waiting), over)).all():
        assignments.settle(db, herd, stream, None)


def check_writer(db: Connection, stream: Row[Any]) -> None:
    now = db.execute(WRITER, {"stream": stream.id}).first()
    if now is None or now.superseded or now.epoch != stream.epoch:
        raise superseded(stream.camera)


def commit(db: Connection, stream: Row[Any], batch: Batch) -> None:
    herd, now = herds.lock(db, stream.herd), time.time()
    check_writer(db, stream)
    for run in batch.coverage:
        other = counted_by_others(db, stream, max(run["start_time"], batch.since or 0))
        if other and other.start_time <= run["end_time"]:
            raise HerdsightError("another stream has just counted this footage; resume", Reason.UNAVAILABLE)
    db.execute(PROGRESS, {"stream": stream.id, "receive_time": now, **batch.progress})

    common = {"herd": stream.herd, "camera": stream.camera, "receive_time": now}
    grown = ["end_time", "receive_time", "box_count", "ends", "open", "settled"]
    upsert(db, tracklets, [row | common | {"settled": False} for row in batch.tracklets], grown)
    upsert(db, paths, [row | common for row in batch.paths], ["end_time", "receive_time", "samples", "labels"])
    runs = [row | common | {"stream": stream.id} for row in batch.coverage]
    upsert(db, coverage, runs, ["end_time", "receive_time"])
    pictures = [row | {"herd": stream.herd, "camera": stream.camera} for row in batch.views]
    upsert(db, views, pictures, ["time", "width", "height", "jpeg"])
    crops.add(db, herd, batch.crops)
    if batch.since is not None:
        spans = select(tracklets.c.animal, tracklets.c.start_time, tracklets.c.end_time)
        rows = db.execute(spans.where(tracklets.c.id.in_([row["id"] for row in batch.tracklets])))
        since = batch.since - LONGEST_GAP_SECONDS
        herds.mark_stale(
            db, stream.herd, [(animal, max(start, since), end) for animal, start, end in rows if end >= since]
        )
        reads.match_waiting(db, stream.herd, stream.camera)
    for tracklet, label in batch.individuals.items():
        reads.hint(db, stream.herd, tracklet, label)
