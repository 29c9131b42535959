"""RTSP cameras that the gateway reads itself."""

import asyncio
import logging
import random
import threading
from collections.abc import AsyncIterator
from contextlib import aclosing

from herdsight.client import threaded
from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.servicer import GatewayServicer
from herdsight.v1 import gateway_pb2 as pb
from herdsight.video.rtsp import read_camera, without_secrets

log = logging.getLogger(__name__)


async def run_camera(gateway: Gateway, name: str) -> None:
    """Track a camera of the settings until this is cancelled, the gateway stops or a newer stream takes the camera."""
    servicer = GatewayServicer(gateway)
    while not gateway.stopping.is_set() and (url := gateway.settings.camera(name).url):
        stop = threading.Event()
        try:
            async with aclosing(servicer.StreamFrames(_requests(name, url.get_secret_value(), stop))) as responses:  # type: ignore[type-var]
                async for _ in responses:
                    pass
        except HerdsightError as error:
            log.warning("camera stream ended", extra={"camera": name, "error": str(error)})
            if error.reason == Reason.SUPERSEDED:
                return
        except Exception:
            log.exception("camera stream failed", extra={"camera": name})
        finally:
            stop.set()
        if not gateway.stopping.is_set():
            await asyncio.sleep(random.uniform(1, 3))


async def _requests(name: str, url: str, stop: threading.Event) -> AsyncIterator[pb.StreamFramesRequest]:
    def failed(error: HerdsightError) -> None:
        log.warning("camera lost", extra={"camera": name, "error": str(error)})

    yield pb.StreamFramesRequest(
        start=pb.StreamStart(camera=name, mode=pb.STREAM_MODE_LIVE, source=without_secrets(url))
    )
    async for frame in threaded(read_camera(url, stop, failed)):
        yield pb.StreamFramesRequest(frame=frame)
