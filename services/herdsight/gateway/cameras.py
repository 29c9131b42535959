"""RTSP cameras that the gateway reads itself: all in the settings or, among several gateways, its share of them."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import AsyncIterator, Set
from contextlib import aclosing, suppress
from typing import Protocol

from herdsight.client import threaded
from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.watch import OPEN_SECONDS, Watch, WatchedServicer
from herdsight.settings import CameraSettings
from herdsight.store import status
from herdsight.v1 import gateway_pb2 as pb
from herdsight.video.rtsp import read_camera, without_secrets

ROUND_SECONDS = 1.5
FINISH_SECONDS = 8.0  # for a stream that was told to stop to commit what it has

log = logging.getLogger(__name__)


class Sharing(Protocol):
    def share(self, cameras: Set[str]) -> set[str]: ...

    def leave(self) -> None: ...


class Cameras:
    def __init__(self, gateway: Gateway, watch: Watch, sharing: Sharing | None) -> None:
        self._gateway, self._watch, self._sharing = gateway, watch, sharing
        self._readers: dict[str, Reader] = {}
        self._finishing: set[asyncio.Task[None]] = set()
        self._fault = ""

    async def run(self) -> None:
        """Follow the settings until the gateway stops, then let the streams commit and hand the cameras on."""
        while not self._gateway.stopping.is_set():
            wanted = {name: camera for name, camera in self._gateway.settings.cameras.items() if camera.url}
            self._read({name: wanted[name] for name in await self._held(wanted.keys())})
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gateway.stopping.wait(), ROUND_SECONDS)
        self._read({})
        await asyncio.gather(*self._finishing)
        if self._sharing:
            await asyncio.to_thread(self._sharing.leave)

    async def _held(self, wanted: Set[str]) -> Set[str]:
        """While Kubernetes is away nobody can take a camera over, so each stays where it is."""
        if not self._sharing:
            return wanted
        try:
            held, self._fault = await asyncio.to_thread(self._sharing.share, wanted), ""
        except HerdsightError as error:
            if str(error) != self._fault:
                log.warning("%s", error)
            held, self._fault = self._readers.keys() & wanted, str(error)
        return held

    def _read(self, cameras: dict[str, CameraSettings]) -> None:
        for name, reader in list(self._readers.items()):
            if cameras.get(name) != reader.settings:
                finishing = asyncio.create_task(self._readers.pop(name).finish())
                self._finishing.add(finishing)
                finishing.add_done_callback(self._finishing.discard)
        for name in cameras.keys() - self._readers.keys():
            self._readers[name] = Reader(self._gateway, self._watch, name, cameras[name], set(self._finishing))


class Reader:
    """Tracks one camera, once the streams in `after` have finished."""

    def __init__(
        self, gateway: Gateway, watch: Watch, name: str, settings: CameraSettings, after: set[asyncio.Task[None]]
    ) -> None:
        self.settings = settings
        self._gateway, self._watch, self._name = gateway, watch, name
        self._ending, self._disconnect = False, threading.Event()
        self._task = asyncio.create_task(self._run(after))

    async def finish(self) -> None:
        self._ending = True
        self._disconnect.set()
        if (self.settings.herd, self._name) in self._watch.open:
            await asyncio.wait([self._task], timeout=FINISH_SECONDS)
        self._task.cancel()

    async def _run(self, after: set[asyncio.Task[None]]) -> None:
        if after:
            await asyncio.wait(after)
        servicer = WatchedServicer(self._gateway, self._watch)
        while not self._ending:
            self._disconnect, superseded = threading.Event(), False
            try:
                async with aclosing(servicer.StreamFrames(self._requests())) as responses:  # type: ignore[type-var]
                    async for _ in responses:
                        pass
            except HerdsightError as error:
                log.warning("camera stream ended", extra={"camera": self._name, "error": str(error)})
                superseded = error.reason == Reason.SUPERSEDED
            except Exception:
                log.exception("camera stream failed", extra={"camera": self._name})
            finally:
                self._disconnect.set()
            if not self._ending and not self._gateway.stopping.is_set():
                await (self._until_free() if superseded else asyncio.sleep(random.uniform(1, 3)))
            self._ending |= self._gateway.stopping.is_set()

    async def _until_free(self) -> None:
        """A newer stream keeps the camera for as long as it is open."""
        while True:
            await asyncio.sleep(OPEN_SECONDS / 2)
            with suppress(HerdsightError):
                row = (await self._gateway.store.read(status.of_herd, self.settings.herd)).get(self._name)
                if not row or row.open_until < time.time():
                    return

    async def _requests(self) -> AsyncIterator[pb.StreamFramesRequest]:
        loop, herd = asyncio.get_running_loop(), self.settings.herd
        url = self.settings.url.get_secret_value() if self.settings.url else ""

        def failed(error: HerdsightError) -> None:
            log.warning("camera lost", extra={"camera": self._name, "error": str(error)})
            loop.call_soon_threadsafe(self._watch.failed, (herd, self._name), error)

        start = pb.StreamStart(camera=self._name, herd=herd, mode=pb.STREAM_MODE_LIVE, source=without_secrets(url))
        yield pb.StreamFramesRequest(start=start)
        async for frame in threaded(read_camera(url, self._disconnect, failed)):
            yield pb.StreamFramesRequest(frame=frame)
