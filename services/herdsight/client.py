"""The Python client: streams that reconnect and resume, for asyncio and for plain code.

with Client("127.0.0.1:50051") as client:
    frames = (make_frame(number, time, jpeg) for number, (time, jpeg) in enumerate(camera, 1))
    for response in client.stream(StreamStart(camera="barn"), frames):
        print(response)
"""

import asyncio
import random
import threading
import time
import uuid
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Generator,
    Iterable,
    Iterator,
)
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Self

import grpc

from herdsight import background
from herdsight.arrays import Image as Pixels
from herdsight.boxes import Detections
from herdsight.errors import HerdsightError, Reason
from herdsight.messages import from_detections, from_image, to_timestamp
from herdsight.serving.channels import connect, connect_sync
from herdsight.serving.status import from_rpc_error
from herdsight.v1.gateway_pb2 import Frame, StreamFramesRequest, StreamFramesResponse, StreamStart
from herdsight.v1.gateway_pb2_grpc import GatewayServiceStub
from herdsight.v1.herd_pb2_grpc import HerdServiceStub

__all__ = ["AsyncClient", "Client", "Frame", "StreamStart", "make_frame", "pages"]

MOST_KEPT_BYTES = 256 * 2**20  # of frames that are not yet committed; past it, the sender waits
MOST_AHEAD = 256  # frames that are sent and not yet answered


def make_frame(
    number: int, seconds: float, image: bytes | Pixels | None = None, own: Detections | None = None
) -> Frame:
    """A frame from its sequence number, its capture time since 1970, and a JPEG, a PNG or a BGR array."""
    frame = Frame(sequence_number=number, capture_time=to_timestamp(seconds))
    if isinstance(image, bytes):
        frame.image.encoded = image
    elif image is not None:
        frame.image.CopyFrom(from_image(image))
    if own is not None:
        frame.own.SetInParent()
        frame.own.detections.extend(from_detections(own))
    return frame


def pages(call: Callable[[Any], Any], request: Any, field: str) -> Iterator[Any]:
    """Every item of a paged call on a blocking stub."""
    request.page_size = request.page_size or 1000
    while True:
        response = call(request)
        yield from getattr(response, field)
        if not response.next_page_token:
            return
        request.page_token = response.next_page_token


class AsyncClient:
    """Make it on the event loop. A stream that cannot resume for `patience` seconds fails."""

    def __init__(
        self, address: str, *, token: str | None = None, ca_file: Path | None = None, patience: float = 900
    ) -> None:
        self._address, self._patience = address, patience
        self.channel = connect(address, token, ca_file)
        self.gateway, self.herd = GatewayServiceStub(self.channel), HerdServiceStub(self.channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.channel.close(None)

    async def stream(
        self, start: StreamStart, frames: Iterable[Frame] | AsyncIterable[Frame]
    ) -> AsyncGenerator[StreamFramesResponse]:
        """Send frames, and yield the responses: one result for each frame, however often it had to be sent.

        A plain iterable is read on a thread, so it may block. If it fails, the frames before are finished first.
        """
        start = StreamStart.FromString(start.SerializeToString())
        start.stream_id = start.stream_id or str(uuid.uuid4())
        outbox = _Outbox()
        filling = asyncio.create_task(outbox.fill(frames if isinstance(frames, AsyncIterable) else threaded(frames)))
        deadline, pause = time.monotonic() + min(self._patience, 3), 0.1  # a server that was never there fails soon
        try:
            while True:
                try:
                    async with aclosing(self._connection(start, outbox)) as responses:
                        async for response in responses:
                            if response.HasField("commit") or (response.HasField("started") and not outbox.opened):
                                outbox.opened, deadline, pause = True, 0, 0.1
                            yield response
                    await filling
                    return
                except HerdsightError as error:
                    deadline = deadline or time.monotonic() + self._patience
                    if (
                        (filling.done() and filling.exception() is error)
                        or not error.retryable
                        or time.monotonic() > deadline
                    ):
                        raise
                await asyncio.sleep(random.uniform(pause / 2, pause))  # so that many clients do not return at once
                pause = min(2 * pause, 4.0)
        finally:
            filling.cancel()

    async def _connection(self, start: StreamStart, outbox: _Outbox) -> AsyncGenerator[StreamFramesResponse]:
        call: Any = self.gateway.StreamFrames()
        sending: asyncio.Task[None] | None = None

        async def send(frames: AsyncIterator[Frame]) -> None:
            with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # reading reports the failure
                async for frame in frames:
                    await call.write(StreamFramesRequest(frame=frame))
                await call.done_writing()

        try:
            with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
                await call.write(StreamFramesRequest(start=start))
            while (response := await call.read()) is not grpc.aio.EOF:
                if response.HasField("started"):
                    sending = asyncio.create_task(send(outbox.to_send()))
                if outbox.note(response):
                    yield response
            if not outbox.finished:
                raise HerdsightError(f"the gateway at {self._address} ended the stream early", Reason.UNAVAILABLE)
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, f"the gateway at {self._address}") from None
        finally:
            if sending:
                sending.cancel()
            call.cancel()


class _Outbox:
    """The frames that may have to be sent again: from the keyframe before the first that is not safely done."""

    def __init__(self) -> None:
        self.opened = False
        self._kept: deque[tuple[Frame, int]] = deque()
        self._dropped = self._bytes = self._committed = 0
        self._unanswered: dict[int, None] = {}
        self._full = False
        self._changed = asyncio.Event()

    @property
    def finished(self) -> bool:
        return self._full and not self._unanswered

    async def fill(self, frames: AsyncIterable[Frame]) -> None:
        try:
            last = 0
            async for frame in frames:
                if frame.sequence_number <= last:
                    raise HerdsightError(
                        f"sequence numbers must rise from 1, but {frame.sequence_number} came after {last}"
                    )
                last = frame.sequence_number
                self._kept.append((frame, frame.ByteSize()))
                self._bytes += self._kept[-1][1]
                self._unanswered[last] = None
                self._wake()
                # A video decoder holds some frames back, so only answered ones are sure to be committed.
                while len(self._unanswered) >= MOST_AHEAD or (self._bytes > MOST_KEPT_BYTES and self._may_shrink()):
                    await self._changed.wait()
        finally:
            self._full = True
            self._wake()

    async def to_send(self) -> AsyncIterator[Frame]:
        place = self._dropped
        while True:
            place = max(place, self._dropped)
            if place - self._dropped < len(self._kept):
                yield self._kept[place - self._dropped][0]
                place += 1
            elif self._full:
                return
            else:
                await self._changed.wait()

    def note(self, response: StreamFramesResponse) -> bool:
        """Returns whether the response is news."""
        if response.HasField("result"):
            if response.result.sequence_number not in self._unanswered:
                return False
            del self._unanswered[response.result.sequence_number]
        elif response.HasField("commit"):
            self._committed = response.commit.sequence_number
            self._trim()
        self._wake()
        return True

    def _trim(self) -> None:
        done = min(self._committed, next(iter(self._unanswered), self._committed + 1) - 1)
        count = 0  # of the frames before the last place from which decoding can start
        for index, (frame, _) in enumerate(self._kept):
            # Frames just after a keyframe may refer to ones before it.
            if not frame.HasField("packet") or (frame.packet.keyframe and frame.sequence_number + 16 <= done):
                count = index
            if frame.sequence_number > done:
                break
            if not frame.HasField("packet"):
                count = index + 1
        for _ in range(count):
            self._bytes -= self._kept.popleft()[1]
        self._dropped += count

    def _may_shrink(self) -> bool:
        return not self._kept[-1][0].HasField("packet") or len(self._unanswered) > 32

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


async def threaded(frames: Iterable[Frame]) -> AsyncIterator[Frame]:
    """Read on a thread of its own, which a source that hangs cannot keep the program from leaving."""
    loop, room = asyncio.get_running_loop(), threading.Semaphore(4)
    queue: asyncio.Queue[Frame | BaseException | None] = asyncio.Queue()
    stopped = threading.Event()

    def read() -> None:
        last: BaseException | None = None
        try:
            for frame in frames:
                room.acquire()
                if stopped.is_set():
                    return
                loop.call_soon_threadsafe(queue.put_nowait, frame)
        except BaseException as error:
            last = error
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(queue.put_nowait, last)

    threading.Thread(target=read, name="frames", daemon=True).start()
    try:
        while (item := await queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            room.release()
            yield item
    finally:
        stopped.set()
        room.release()


class Client:
    """The same for code that does not use asyncio. `gateway` and `herd` are blocking stubs."""

    def __init__(
        self, address: str, *, token: str | None = None, ca_file: Path | None = None, patience: float = 900
    ) -> None:
        self.channel = connect_sync(address, token, ca_file)
        self.gateway, self.herd = GatewayServiceStub(self.channel), HerdServiceStub(self.channel)

        async def make() -> AsyncClient:
            return AsyncClient(address, token=token, ca_file=ca_file, patience=patience)

        self._client = background.run(make())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        background.run(self._client.__aexit__())
        self.channel.close()

    def stream(self, start: StreamStart, frames: Iterable[Frame]) -> Generator[StreamFramesResponse]:
        """See AsyncClient.stream."""
        responses = self._client.stream(start, frames)
        try:
            while (response := background.run(anext(responses, None))) is not None:
                yield response
        except GeneratorExit:
            background.run(responses.aclose())
            raise
