"""The first half of a stream: frames are decoded, timed and looked at, several at once, and handed on in order."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Row

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.clock import Clock
from herdsight.gateway.peers import patiently
from herdsight.gateway.recall import Recall
from herdsight.gateway.sight import Seen, Sight
from herdsight.messages import to_seconds
from herdsight.serving.metrics import STAGE_SECONDS
from herdsight.store.streams import Opened
from herdsight.v1 import gateway_pb2 as pb
from herdsight.video.decoding import Decoded, FrameDecoder
from herdsight.video.pictures import Picture

OVERLAP = {True: 2, False: 4}  # frames in detection at once, for live and for complete streams
MOST_WAITING = 3  # a live stream drops the oldest beyond these
MOST_ANSWERS = 512  # dropped frames hold no pixels, so many may queue behind a slow one


@dataclass
class Job:
    """A frame on its way to its result."""

    number: int
    status: pb.FrameStatus.ValueType = pb.FRAME_STATUS_TRACKED
    time: float | None = None
    clock: Clock | None = None  # as it was just after this frame
    error: HerdsightError | None = None
    picture: Picture | None = None
    own: pb.OwnDetections | None = None
    seen: Seen | None = None
    looking: asyncio.Task[None] | None = field(default=None, repr=False)
    has_turn: bool = False

    def fail(self, error: HerdsightError) -> None:
        self.status, self.error, self.picture = pb.FRAME_STATUS_FAILED, error, None


class Intake:
    def __init__(
        self, opened: Opened, sight: Sight, recall: Recall, *, live: bool, patience: float, max_fps: float | None
    ) -> None:
        stream = opened.stream
        self._stream: Row[Any] = stream
        self._sight, self._recall, self._live, self._patience = sight, recall, live, patience
        saved = stream.clock or {}
        self._clock = Clock(**saved["clock"]) if saved.get("clock") else Clock(floor=opened.unset_clock_end)
        self._answered_before: int = saved.get("answered", 0)
        self._max_fps, self._decoder = max_fps, FrameDecoder()
        self._jobs: asyncio.Queue[Job | None] = asyncio.Queue(MOST_ANSWERS if live else 2 * OVERLAP[live])
        self._waiting: deque[Job] = deque()
        self._looking: set[asyncio.Task[None]] = set()
        self._unanswered: dict[int, None] = {}  # in the order received
        self._turns = 0
        self._highest = 0
        self.uncommitted_bytes = 0  # of raw pixels

    @property
    def answered_through(self) -> int:
        """The highest sequence number up to which every frame has been handed on and answered."""
        return next(iter(self._unanswered), self._highest + 1) - 1

    async def read(self, frames: AsyncIterator[pb.Frame]) -> None:
        async for frame in frames:
            if frame.sequence_number <= self._highest or frame.sequence_number >= 2**63:
                await self._jobs.put(out_of_turn(frame.sequence_number))
                continue
            self._highest = frame.sequence_number
            self._unanswered[frame.sequence_number] = None
            self.uncommitted_bytes += 3 * frame.image.pixels.width * frame.image.pixels.height
            with STAGE_SECONDS.labels("decoding").time():
                decoded = await asyncio.to_thread(self._decode, frame)
            for each in decoded:
                await self._admit(each)
        for each in await asyncio.to_thread(self._decoder.flush):
            await self._admit(each)

    def _decode(self, frame: pb.Frame) -> list[Decoded]:
        decoded = self._decoder.feed(frame)
        sure_of_a_look = not self._max_fps and not (self._live and self._waiting)
        for each in decoded:
            if sure_of_a_look and each.picture and not each.frame.skip:
                self._sight.prepare(each.picture)
        return decoded

    async def finish(self) -> None:
        await self._jobs.put(None)

    async def next(self) -> Job | None:
        """The next frame in capture order, once it has been looked at."""
        job = await self._jobs.get()
        if job and job.looking:
            await job.looking
        if job and job.has_turn:
            self._turns -= 1
            self._give_turns()
        return job

    def answered(self, job: Job) -> None:
        if job.status != pb.FRAME_STATUS_SKIPPED or job.time is not None:
            self._unanswered.pop(job.number, None)

    def close(self) -> None:
        for task in self._looking:
            task.cancel()

    async def _admit(self, decoded: Decoded) -> None:
        frame = decoded.frame
        job = Job(frame.sequence_number, picture=decoded.picture, own=frame.own if frame.HasField("own") else None)
        try:
            if await self._sort(job, decoded):
                self._waiting.append(job)
                self._give_turns()
        except HerdsightError as error:
            if error.retryable:
                raise
            job.fail(error)
        if self._live and len(self._waiting) > MOST_WAITING:
            oldest = self._waiting.popleft()
            oldest.status, oldest.picture = pb.FRAME_STATUS_DROPPED, None
        await self._jobs.put(job)

    async def _sort(self, job: Job, decoded: Decoded) -> bool:
        """Give a frame its time and status. Returns whether it must be looked at."""
        frame, clock, stream = decoded.frame, self._clock, self._stream
        if not frame.HasField("capture_time"):
            raise HerdsightError("a frame needs a capture time", Reason.BAD_TIME)
        stated, before = to_seconds(frame.capture_time), clock.last
        job.time = stated + stream.shift + clock.offset
        resent = job.number <= self._answered_before and before is not None and job.time <= before
        if frame.skip:
            job.status, job.picture = pb.FRAME_STATUS_SKIPPED, None
            return False
        if resent or job.number <= stream.committed:
            job.status = pb.FRAME_STATUS_RECALLED
            return job.own is not None
        if decoded.error:
            raise decoded.error
        if job.picture is None and job.own is None:
            raise HerdsightError("a frame needs pixels or its own boxes", Reason.BAD_FRAME)
        if self._max_fps and before is not None and before < job.time and same_slot(before, job.time, self._max_fps):
            job.status, job.picture = pb.FRAME_STATUS_SKIPPED, None
            return False
        job.time = clock.advance(stated, time.time(), stream.shift)
        job.clock = replace(clock)
        if counted := await self._recall.counted(job.time):
            job.status = pb.FRAME_STATUS_RECALLED
            # The same recording needs no second look. Other footage of that time keeps its own boxes.
            same = stream.fingerprint or stream.source
            return job.own is not None or not same or same != (counted.fingerprint or counted.source)
        return True

    def _give_turns(self) -> None:
        while self._waiting and self._turns < OVERLAP[self._live]:
            job = self._waiting.popleft()
            self._turns, job.has_turn = self._turns + 1, True
            job.looking = asyncio.create_task(self._look(job))
            self._looking.add(job.looking)
            job.looking.add_done_callback(self._looking.discard)

    async def _look(self, job: Job) -> None:
        try:
            if job.own is not None:
                job.seen = self._sight.own(job.own, job.picture)
            elif picture := job.picture:
                patience = 0 if self._live else self._patience
                job.seen = await patiently(patience, lambda: self._sight.detect(picture, job.time or 0))
        except HerdsightError as error:
            job.fail(error)


def same_slot(before: float, time: float, fps: float) -> bool:
    """Thinning keeps the first frame of each 1/fps seconds."""
    return int(before * fps + 1e-3) == int(time * fps + 1e-3)


def out_of_turn(number: int) -> Job:
    """A frame that was sent twice is skipped. It has no time, so it cannot pass for the first."""
    if 0 < number < 2**63:
        return Job(number, pb.FRAME_STATUS_SKIPPED)
    return Job(number, pb.FRAME_STATUS_FAILED, error=HerdsightError("sequence numbers go from 1 to 2^63 - 1"))
