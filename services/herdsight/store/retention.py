"""Removes what is older than its retention, by when it was received: a wrong camera clock expires nothing."""

from collections import defaultdict

from sqlalchemy import Connection, bindparam, delete, func, or_, select, update

from herdsight.behaviour.days import HOUR
from herdsight.behaviour.spans import merge, spans_of
from herdsight.settings import Retention
from herdsight.store import herds, history_hours, history_settings
from herdsight.store.history_schema import bouts, histories, hours, passages, warnings
from herdsight.store.schema import (
    STREAM_SPAN,
    corrections,
    coverage,
    crops,
    events,
    paths,
    reads,
    stale,
    streams,
    tracklets,
)

DAY = 24 * HOUR
BATCH = 500  # rows of one kind in a transaction


def step(db: Connection, herd: str, retention: Retention, now: float) -> bool:
    """Remove a batch. Returns whether more may be due."""
    herds.lock(db, herd)
    paths_limit, totals_limit = now - retention.paths_days * DAY, now - retention.totals_days * DAY
    if (
        _paths(db, herd, paths_limit, totals_limit)
        or _events(db, herd, now - retention.events_days * DAY)
        or _totals(db, herd, totals_limit)
    ):
        return True
    for table in coverage, corrections:
        db.execute(delete(table).where(table.c.herd == herd, table.c.receive_time < totals_limit))
    over = warnings.c.end_time.is_not(None)
    db.execute(delete(warnings).where(warnings.c.herd == herd, warnings.c.receive_time < totals_limit, over))
    db.execute(delete(reads).where(reads.c.herd == herd, reads.c.time < paths_limit, ~reads.c.waiting))
    first = streams.c.id * STREAM_SPAN
    used = select(tracklets.c.id).where(tracklets.c.id >= first, tracklets.c.id < first + STREAM_SPAN).exists()
    db.execute(delete(streams).where(streams.c.herd == herd, streams.c.receive_time < totals_limit, ~used))
    return False


def _paths(db: Connection, herd: str, limit: float, corrected_limit: float) -> bool:
    """Tracklets go with their paths and crops, but the gallery's stay, and corrected ones stay as long as totals."""
    kept = or_(tracklets.c.exemplar, tracklets.c.corrected & (tracklets.c.receive_time >= corrected_limit))
    query = select(*tracklets.c["id", "animal", "start_time", "end_time"], kept.label("kept"))
    query = query.where(tracklets.c.herd == herd, tracklets.c.receive_time < limit)
    underived = select(stale.c.id).where(stale.c.herd == herd, stale.c.start_time <= tracklets.c.end_time)
    query = query.where(~underived.where(stale.c.end_time >= tracklets.c.start_time).exists())
    has_path = select(paths.c.tracklet).where(paths.c.tracklet == tracklets.c.id).exists()
    rows = db.execute(query.where(or_(~kept, has_path)).order_by(tracklets.c.receive_time).limit(BATCH)).all()
    if not rows:
        return False
    gap, by_animal = history_settings.load(db, herd).herd(herd).bouts.gap_seconds, defaultdict(list)
    for row in rows:
        by_animal[row.animal or 0].append((row.start_time - gap, row.end_time + gap))
    for animal, pairs in by_animal.items():
        history_hours.freeze(db, herd, animal, merge(spans_of(pairs)))
    db.execute(delete(paths).where(paths.c.tracklet.in_([row.id for row in rows])))
    gone = [row.id for row in rows if not row.kept]
    db.execute(delete(crops).where(crops.c.tracklet.in_(gone)))
    db.execute(delete(tracklets).where(tracklets.c.id.in_(gone)))
    herds.change(db, herd)
    return True


def _events(db: Connection, herd: str, limit: float) -> bool:
    oldest = select(events.c.id, events.c.receive_time).where(events.c.herd == herd).order_by(events.c.id)
    batch = oldest.limit(10 * BATCH).subquery()
    last = db.scalar(select(func.max(batch.c.id)).where(batch.c.receive_time < limit))
    if last:
        db.execute(delete(events).where(events.c.herd == herd, events.c.id <= last))
        db.execute(update(histories).where(histories.c.herd == herd).values(expired_event=last))
    return bool(last)


def _totals(db: Connection, herd: str, limit: float) -> bool:
    query = select(hours.c.animal, hours.c.start_time).where(hours.c.herd == herd, hours.c.receive_time < limit)
    rows = [{"who": animal, "low": hour, "high": hour + HOUR} for animal, hour in db.execute(query.limit(BATCH))]
    if rows:
        for table, dated in (hours, hours.c.start_time), (bouts, bouts.c.start_time), (passages, passages.c.time):
            old = delete(table).where(table.c.herd == herd, table.c.animal == bindparam("who"))
            db.execute(old.where(dated >= bindparam("low"), dated < bindparam("high")), rows)
    return bool(rows)
