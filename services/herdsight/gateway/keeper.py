"""Stores a stream's frames and has its tracklets assigned, off the frame path."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from sqlalchemy import Row

from herdsight.gateway.context import Gateway
from herdsight.gateway.following import YOUNG_SECONDS, Follower
from herdsight.gateway.intake import Intake, Job
from herdsight.gateway.peers import patiently
from herdsight.serving.metrics import STAGE_SECONDS
from herdsight.store import assignments, crops, streams, tracklets
from herdsight.store.streams import Batch
from herdsight.v1 import gateway_pb2 as pb

COMMIT_SECONDS = 2.0  # by the wall clock
COMMIT_BYTES = 64 * 2**20  # sooner for large frames, which a client must keep until then and has little room for

# Rounds of assignment follow capture time, so that a complete stream's output does not depend on the machine's speed.
EAGER_SECONDS, USUAL_SECONDS = 1.0, 5.0  # between rounds, with and without a young tracklet that has no name
# A round costs more the more animals there are. It must not outweigh the frames, as it would on a slow, crowded camera.
LEAST_FRAMES, FRAMES_A_BOX, LONGEST_SECONDS = 4, 0.4, 15.0  # between rounds
CROPS_SECONDS = 15.0
ROUND_SECONDS = 0.35  # a complete stream waits for a round's answer this long after it began

type Send = Callable[[pb.StreamFramesResponse], Awaitable[None]]
type News = tuple[list[Row[Any]], int]


class Keeper:
    def __init__(
        self,
        gateway: Gateway,
        stream: Row[Any],
        intake: Intake,
        follower: Follower,
        send: Send,
        *,
        live: bool,
        patience: float,
    ) -> None:
        self._gateway, self._stream, self._intake, self._follower = gateway, stream, intake, follower
        self._send, self._live, self._patience = send, live, patience
        self._progress: dict[str, Any] = dict(stream.clock or {})
        self._committed: int = stream.committed
        self._cursor: int = stream.cursor
        self._told_cursor = self._cursor
        self._saving: asyncio.Task[News | None] | None = None
        self._assigning = False
        self._news = True  # whether the round under way decides anew
        self._ended: list[int] = []
        self._saved_at, self._unsaved = time.monotonic(), False

    async def after(self, job: Job) -> None:
        """Called once each frame has been answered."""
        self._unsaved = True
        self._progress["answered"] = max(job.number if job.time is not None else 0, self._progress.get("answered", 0))
        if job.clock:
            self._progress["clock"] = job.clock
        if job.status != pb.FRAME_STATUS_TRACKED or job.time is None or not job.clock or not job.seen:
            return
        self._progress["tracked"] = job.time
        since = job.time - self._progress.setdefault("round", job.time)
        waits = not self._live and self._assigning and since >= ROUND_SECONDS
        if self._saving and (waits or (self._saving.done() and (self._live or not self._assigning))):
            await self._collect()
        wanted = EAGER_SECONDS if self._follower.awaits_name else USUAL_SECONDS
        affordable = job.clock.interval * max(LEAST_FRAMES, FRAMES_A_BOX * len(job.seen.found))
        if since >= max(wanted, min(affordable, LONGEST_SECONDS)) - 0.001 and not (self._live and self._saving):
            self._news = self._worth_deciding(job.time)
            self._progress |= {"round": job.time} | ({"decided": job.time} if self._news else {})
            await self._begin(assigning=True)

    def _worth_deciding(self, now: float) -> bool:
        """Whether tracklets have come or gone. More crops of the old ones seldom change a name, so those can wait."""
        follower, decided = self._follower, self._progress.get("decided", -math.inf)
        grown = follower.last_crop > decided and now >= decided + CROPS_SECONDS
        return grown or follower.last_birth + YOUNG_SECONDS > decided or bool(follower.ended)

    async def tick(self) -> None:
        """Called now and then between frames."""
        due = time.monotonic() - self._saved_at >= COMMIT_SECONDS or self._intake.uncommitted_bytes >= COMMIT_BYTES
        if not due or (self._saving and not self._saving.done()):
            return
        if self._saving and (self._live or not self._assigning or self._saving.exception()):
            await self._collect()
        self._saved_at = time.monotonic()
        if not self._unsaved:
            await self._gateway.store.read(streams.check_writer, self._stream)
        elif self._saving:  # a round's answer is waiting for its frame
            await self._save(await self._take(), assigning=False)
        else:
            await self._begin(assigning=False)

    async def finish(self, *, last: bool) -> None:
        """Store everything. After the `last` frame, every tracklet ends and gets its final word."""
        await self._collect()
        await self._begin(assigning=last, last=last)
        await self._collect()
        if last:
            await self._send(pb.StreamFramesResponse(commit=pb.Commit(sequence_number=self._committed)))

    def close(self) -> None:
        if self._saving and not self._saving.cancel() and not self._saving.cancelled():
            self._saving.exception()

    async def _begin(self, *, assigning: bool, last: bool = False) -> None:
        await self._collect()
        batch = await self._take()
        if assigning:
            self._ended, self._follower.ended = self._follower.ended, []
        self._assigning, self._saved_at = assigning, time.monotonic()
        self._saving = asyncio.create_task(self._save(batch, assigning=assigning, last=last))

    async def _collect(self) -> None:
        """Wait for the save that is under way, and tell the client what it changed."""
        if self._saving is None:
            return
        news = await self._saving
        self._saving, self._assigning = None, False
        if news:
            self._told_cursor, self._cursor = self._cursor, news[1]
            for revision in self._follower.names.revise(news[0], self._ended):
                await self._send(pb.StreamFramesResponse(revision=revision))

    async def _take(self) -> Batch:
        checkpoint = await self._follower.link.checkpoint()
        batch, self._unsaved, self._intake.uncommitted_bytes = self._follower.ledger.take(), False, 0
        clock = self._progress.get("clock")
        state = self._progress | {"clock": clock if clock is None or isinstance(clock, dict) else asdict(clock)}
        committed = max(self._committed, self._intake.answered_through)
        batch.progress = {"committed": committed, "checkpoint": checkpoint, "clock": state, "cursor": self._told_cursor}
        batch.progress |= self._follower.models
        return batch

    async def _save(self, batch: Batch, *, assigning: bool, last: bool = False) -> News | None:
        store, stream = self._gateway.store, self._stream
        asked, news = list(self._follower.names.told), self._news or last
        while True:
            try:
                await self._embed(batch)
                with STAGE_SECONDS.labels("store").time():
                    await store.write(streams.commit, stream, batch)
                break
            except crops.EmbedderChangedError:
                await self._gateway.embedders.refresh(stream.herd)
        if batch.progress["committed"] > self._committed:
            self._committed = batch.progress["committed"]
            await self._send(pb.StreamFramesResponse(commit=pb.Commit(sequence_number=self._committed)))
        if not assigning:
            return None
        with STAGE_SECONDS.labels("assignment").time():
            now = None if last else batch.progress["clock"]["tracked"]
            async with self._gateway.deciding[stream.herd]:
                return await store.run(self._assign, now, asked, news)

    async def _embed(self, batch: Batch) -> None:
        if batch.crops:
            herd, jpegs = self._stream.herd, [row["jpeg"] for row in batch.crops]
            with STAGE_SECONDS.labels("reid").time():
                model, vectors = await patiently(self._patience, lambda: self._gateway.embedders.embed(herd, jpegs))
            for row, embedded in zip(batch.crops, crops.rows_of(herd, model, jpegs, vectors), strict=True):
                row |= embedded

    def _assign(self, now: float | None, asked: list[int], news: bool) -> News:
        store, stream = self._gateway.store, self._stream
        if news:
            assignments.reassign(store, stream.herd, assignments.unsettled(stream.herd, stream.id))
        with store.writing() as db:
            assignments.settle(db, stream.herd, stream.id, now)
            return tracklets.news(db, stream, self._cursor, asked)
