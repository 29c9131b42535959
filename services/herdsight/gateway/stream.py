"""One camera's stream, from its opening to its last commit."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.following import Follower
from herdsight.gateway.intake import Intake, Job
from herdsight.gateway.keeper import Keeper
from herdsight.gateway.recall import Recall
from herdsight.gateway.sight import Sight
from herdsight.messages import from_error, to_timestamp
from herdsight.serving.metrics import FRAMES, SIGHTINGS
from herdsight.store import tracklets
from herdsight.store.streams import Opened
from herdsight.v1 import gateway_pb2 as pb

PATIENCE_SECONDS = 60.0  # for a service that is away
STATUS_NAMES = {value: name.removeprefix("FRAME_STATUS_").lower() for name, value in pb.FrameStatus.items()}
FRAME_FAULTS = Reason.BAD_INPUT, Reason.BAD_FRAME, Reason.BAD_TIME, Reason.TOO_LARGE


class Stream:
    def __init__(self, gateway: Gateway, opened: Opened, *, live: bool) -> None:
        row, camera = opened.stream, gateway.settings.camera(opened.stream.camera)
        self._gateway, self._opened, self._herd, self._live = gateway, opened, row.herd, live
        self._out: asyncio.Queue[pb.StreamFramesResponse | None] = asyncio.Queue(64)
        self._recall = Recall(gateway.store, row)
        sight = Sight(gateway, camera, row.herd)
        self._intake = Intake(opened, sight, self._recall, live=live, patience=PATIENCE_SECONDS, max_fps=camera.max_fps)
        self._follower = Follower(gateway, opened, camera, PATIENCE_SECONDS, live=live)
        self._keeper = Keeper(
            gateway, row, self._intake, self._follower, self._out.put, live=live, patience=PATIENCE_SECONDS
        )
        self._between_frames = asyncio.Lock()

    async def responses(self, frames: AsyncIterator[pb.Frame]) -> AsyncGenerator[pb.StreamFramesResponse]:
        working = asyncio.create_task(self._work(frames))
        working.add_done_callback(
            lambda _: None if self._out.full() else self._out.put_nowait(None)
        )  # wakes the reader
        try:
            while not (working.done() and self._out.empty()):
                if (response := await self._out.get()) is not None:
                    yield response
            await working
        finally:
            working.cancel()

    async def _work(self, frames: AsyncIterator[pb.Frame]) -> None:
        try:
            async with aclosing(self._follower.link), asyncio.TaskGroup() as group:
                await self._recover_names()
                reading, ticking = group.create_task(self._read(frames)), group.create_task(self._tick())
                while job := await self._intake.next():
                    async with self._between_frames:
                        await self._answer(job)
                async with self._between_frames:
                    ticking.cancel()
                    await self._keeper.finish(last=await reading)
                if not reading.result():
                    raise HerdsightError("the gateway is stopping; resume the stream", Reason.UNAVAILABLE)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._intake.close()
            self._keeper.close()

    async def _recover_names(self) -> None:
        if ids := [row.id for row in self._opened.recent]:
            self._follower.names.know(await self._gateway.store.read(tracklets.identities, ids))

    async def _read(self, frames: AsyncIterator[pb.Frame]) -> bool:
        """Take frames until the client has no more, which returns True, or the gateway stops."""
        reading = asyncio.create_task(self._intake.read(frames))
        stopping = asyncio.create_task(self._gateway.stopping.wait())
        try:
            await asyncio.wait([reading, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopping.cancel()
            cut_short = reading.cancel()
        if not cut_short:
            reading.result()
        await self._intake.finish()
        return not cut_short

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            async with self._between_frames:
                await self._keeper.tick()

    async def _answer(self, job: Job) -> None:
        response = pb.StreamFramesResponse()
        result = response.result
        if job.status == pb.FRAME_STATUS_TRACKED:
            await self._follower.follow(job, result)
            known = sum(1 for sighting in result.sightings if sighting.identity.animal)
            SIGHTINGS.labels(self._herd, "true").inc(known)
            SIGHTINGS.labels(self._herd, "false").inc(len(result.sightings) - known)
        elif job.status == pb.FRAME_STATUS_RECALLED and job.time is not None:
            if job.clock:  # another stream's footage, not this one's own resend
                await self._follower.pass_over(job.time)
            result.sightings.extend(await self._recall.sightings(job.time, job.seen))
        elif job.error:
            if job.error.reason not in FRAME_FAULTS and not (self._live and job.error.retryable):
                raise job.error
            result.error.CopyFrom(from_error(job.error))
        result.sequence_number, result.status = job.number, job.status
        if job.time is not None and job.error is None:
            result.capture_time.CopyFrom(to_timestamp(job.time))
        FRAMES.labels(self._herd, STATUS_NAMES[job.status]).inc()
        await self._out.put(response)
        self._intake.answered(job)
        await self._keeper.after(job)
