"""Watches a gateway's streams from outside: it notes each camera's state, and holds backfill back for live video."""

import asyncio
import socket
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any, cast

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.servicer import GatewayServicer
from herdsight.messages import to_seconds
from herdsight.store.status import Camera
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.common_pb2 import ErrorReason

OPEN_SECONDS = 10.0  # how long a gateway's word that a stream is open holds
YIELD_SECONDS = 10.0  # how long after a live frame was dropped backfill is held back
HELD_FRAME_SECONDS = 0.5  # what each of its frames then waits, so that it never stops altogether


class Watch:
    def __init__(self) -> None:
        self.open: Counter[Camera] = Counter()
        self.frame_times: dict[Camera, float] = {}  # or, before a stream's first frame, when it opened
        self.live_skews: dict[Camera, float] = {}
        self.drop_time = 0.0  # on any gateway
        self._news: dict[Camera, dict[str, Any]] = {}

    def note(self, camera: Camera, **columns: Any) -> None:
        self._news.setdefault(camera, {"gateway": socket.gethostname()}).update(columns)

    def failed(self, camera: Camera, error: HerdsightError) -> None:
        self.note(camera, error_reason=error.reason.name, error=str(error), error_time=time.time())

    def take_news(self) -> dict[Camera, dict[str, Any]]:
        for camera in self.open:
            self.note(camera, open_until=time.time() + OPEN_SECONDS)
        news, self._news = self._news, {}
        return news

    def put_back(self, news: dict[Camera, dict[str, Any]]) -> None:
        for camera, columns in news.items():
            self._news[camera] = columns | self._news.get(camera, {})

    def opened(self, camera: Camera) -> None:
        self.open[camera] += 1
        self.frame_times.setdefault(camera, time.time())

    def closed(self, camera: Camera, *, superseded: bool) -> None:
        self.open -= Counter([camera])
        if camera not in self.open:
            self.frame_times.pop(camera)
            self.live_skews.pop(camera, None)
            if not superseded:  # or it would be the newer stream that seemed closed
                self.note(camera, open_until=0.0)

    def received(self, camera: Camera, frame: pb.Frame, *, live: bool) -> None:
        now = self.frame_times[camera] = time.time()
        skew = to_seconds(frame.capture_time) - now if frame.HasField("capture_time") else None
        self.note(camera, frame_time=now, skew=skew)
        if live and skew is not None:
            self.live_skews[camera] = skew

    def answered(self, camera: Camera, result: pb.FrameResult) -> None:
        if result.status == pb.FRAME_STATUS_DROPPED:
            self.drop_time = time.time()
            self.note(camera, drop_time=self.drop_time)
        elif result.HasField("error"):
            reason = ErrorReason.Name(result.error.reason).removeprefix("ERROR_REASON_")
            self.note(camera, error_reason=reason, error=result.error.message, error_time=time.time())


class WatchedServicer(GatewayServicer):
    def __init__(self, gateway: Gateway, watch: Watch) -> None:
        super().__init__(gateway)
        self._watch = watch

    async def StreamFrames(
        self, request_iterator: AsyncIterator[pb.StreamFramesRequest], context: object = None
    ) -> AsyncIterator[pb.StreamFramesResponse]:
        watch, start, superseded = self._watch, pb.StreamStart(), False
        camera: Camera | None = None  # known once the stream is accepted, and never for backfill

        async def requests() -> AsyncIterator[pb.StreamFramesRequest]:
            async for request in request_iterator:
                if request.HasField("start") and not start.camera:
                    start.CopyFrom(request.start)
                elif camera and camera in watch.open:
                    watch.received(camera, request.frame, live=start.mode == pb.STREAM_MODE_LIVE)
                elif start.backfill and not request.frame.skip and time.time() < watch.drop_time + YIELD_SECONDS:
                    await asyncio.sleep(HELD_FRAME_SECONDS)
                yield request

        responses = cast(AsyncGenerator[pb.StreamFramesResponse], super().StreamFrames(requests(), context))
        try:
            async with aclosing(responses):
                async for response in responses:
                    if response.HasField("started") and not start.backfill:
                        camera = response.started.herd, start.camera
                        watch.opened(camera)
                    elif camera and response.HasField("result"):
                        watch.answered(camera, response.result)
                    yield response
        except HerdsightError as error:
            superseded = error.reason == Reason.SUPERSEDED
            if camera:
                watch.failed(camera, error)
            raise
        finally:
            if camera:
                watch.closed(camera, superseded=superseded)
