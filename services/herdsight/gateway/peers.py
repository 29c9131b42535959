"""The gateway's calls to detection, reid and tracking, whether they are in this process or in others."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc

from herdsight.errors import HerdsightError, Reason
from herdsight.serving.channels import CALL_SECONDS, LOAD_SECONDS
from herdsight.serving.status import from_rpc_error
from herdsight.v1.tracking_pb2 import TrackingFrame, TrackingStart, TrackRequest, TrackResponse


@dataclass(frozen=True)
class Peers:
    """Each is a servicer, or a `Remote` that looks like one."""

    detection: Any
    detection_models: Any
    reid: Any
    reid_models: Any
    tracking: Any


class Remote:
    """A stub with a servicer's manners: calls have deadlines, and raise HerdsightError."""

    def __init__(self, stub: Any, name: str) -> None:
        self._stub, self._name = stub, name

    def __getattr__(self, method: str) -> Callable[[Any], Awaitable[Any]]:
        async def call(request: Any) -> Any:
            try:
                seconds = LOAD_SECONDS if method.endswith("Model") else CALL_SECONDS
                return await getattr(self._stub, method)(request, timeout=seconds)
            except grpc.aio.AioRpcError as error:
                raise from_rpc_error(error, self._name) from None

        return call

    async def Track(self, requests: AsyncIterator[TrackRequest]) -> AsyncIterator[TrackResponse]:
        call = self._stub.Track(requests)
        try:
            async for response in call:
                yield response
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, self._name) from None
        finally:
            call.cancel()


async def patiently[Result](seconds: float, attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try again, for a while, as long as a retry can help."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while True:
        try:
            return await attempt()
        except HerdsightError as error:
            if not error.retryable or time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)
        pause = min(1.0, 2 * pause)


class TrackingLink:
    """One camera's tracking stream. If it breaks, another goes on from the last checkpoint and the frames since."""

    def __init__(self, tracking: Any, start: TrackingStart, patience: float) -> None:
        self._tracking, self._start, self._patience = tracking, start, patience
        self._since: list[TrackRequest] = []
        self._requests: asyncio.Queue[TrackRequest | None] = asyncio.Queue()
        self._responses: Any = None

    async def track(self, frame: TrackingFrame) -> TrackResponse:
        request = TrackRequest(frame=frame)
        response = await patiently(self._patience, lambda: self._ask(request))
        self._since.append(request)
        return response

    async def checkpoint(self) -> bytes:
        if self._since:
            response = await patiently(self._patience, lambda: self._ask(TrackRequest(checkpoint=True)))
            # A message keeps every value that it was ever given, so one that lasts must be replaced and not changed.
            self._start = TrackingStart(
                tracker=self._start.tracker, live=self._start.live, checkpoint=response.checkpoint
            )
            self._since = []
        return self._start.checkpoint

    async def aclose(self) -> None:
        responses, self._responses = self._responses, None
        if responses:
            self._requests.put_nowait(None)
            await responses.aclose()

    async def _ask(self, request: TrackRequest) -> TrackResponse:
        try:
            if self._responses is None:
                self._requests = asyncio.Queue()
                self._responses = self._tracking.Track(_until_none(self._requests))
                for earlier in (TrackRequest(start=self._start), *self._since):
                    await self._exchange(earlier)
            return await self._exchange(request)
        except HerdsightError:
            await self.aclose()
            raise

    async def _exchange(self, request: TrackRequest) -> TrackResponse:
        self._requests.put_nowait(request)
        try:
            async with asyncio.timeout(CALL_SECONDS):
                response: TrackResponse = await anext(self._responses)
        except TimeoutError, StopAsyncIteration:
            raise HerdsightError("the tracking service did not answer", Reason.UNAVAILABLE) from None
        return response


async def _until_none(queue: asyncio.Queue[TrackRequest | None]) -> AsyncIterator[TrackRequest]:
    while (request := await queue.get()) is not None:
        yield request
