"""The life of a `herdsight serve` process."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from herdsight.errors import HerdsightError
from herdsight.gateway import chores
from herdsight.gateway.adaptation import can_train
from herdsight.gateway.cameras import run_camera
from herdsight.gateway.context import Gateway
from herdsight.gateway.history import Historian
from herdsight.gateway.hosts import (
    Wiring,
    detection_host,
    gateway_host,
    open_backend,
    open_gateway,
    reid_host,
    tracking_host,
)
from herdsight.serving.server import log_as_json, serve_metrics, serving, stop_signal
from herdsight.settings import load_settings
from herdsight.store.database import state_url

DEFAULT_STATE = Path("herdsight-state")

log = logging.getLogger(__name__)


async def run_service(
    role: str,
    listen: str,
    metrics: str | None,
    state: Path | None,
    database: str | None,
    config: Path | None,
    wiring: Wiring,
) -> None:
    log_as_json()
    if state and database:
        raise HerdsightError("give --state or --database, not both")
    if wiring.triton and (wiring.detector or wiring.embedder):
        raise HerdsightError("Triton serves its repository's models: give the files to `herdsight models` instead")
    async with AsyncExitStack() as stack:
        gateway = None
        if role == "gateway":
            settings = load_settings(config)
            url = database or state_url(state or DEFAULT_STATE)
            gateway = await stack.enter_async_context(open_gateway(url, wiring, settings))
            historian = Historian(gateway, expiring=bool(database))
            host = gateway_host(gateway, historian)
            if not wiring.triton:  # a bad model file fails now, and the first frame does not wait
                if not wiring.detection:
                    await gateway.detectors.describe("")
                if not wiring.reid:
                    await gateway.embedders.default()
        elif role == "tracking":
            host = tracking_host()
        else:
            backend = await stack.enter_async_context(open_backend(wiring))
            host = detection_host(backend) if role == "detection" else reid_host(backend)
            if not wiring.triton:
                await backend.info("detector" if role == "detection" else "embedder")
        port = await stack.enter_async_context(serving(host, listen))
        if metrics:
            metrics_port = serve_metrics(metrics)
        else:
            metrics_port = 0
            with suppress(HerdsightError):
                metrics_port = serve_metrics(f"127.0.0.1:{port + 1000}")
            metrics_port = metrics_port or serve_metrics("127.0.0.1:0")
        log.info("serving", extra={"service": role, "port": port, "metrics_port": metrics_port})

        cameras, duties = [], []
        if gateway:
            cameras = [
                asyncio.create_task(run_camera(gateway, name)) for name, each in settings.cameras.items() if each.url
            ]
            duties = list(map(asyncio.create_task, [historian.run(), *duties_of(gateway, wiring)]))
        await stop_signal()
        for duty in duties:
            duty.cancel()
        if gateway:
            gateway.stopping.set()
        if cameras:
            await asyncio.wait(cameras, timeout=10)


def duties_of(gateway: Gateway, wiring: Wiring) -> list[Coroutine[Any, Any, None]]:
    duties = [chores.every(600, partial(chores.tidy, gateway))]
    if can_train():
        places = {"DATABASE": gateway.store.engine.url.render_as_string(hide_password=False), "STATE": ""}
        places |= {"REID": wiring.reid or "", "TRITON": wiring.triton or "", "EMBEDDER": str(wiring.embedder or "")}
        environment = {f"HERDSIGHT_{name}": value for name, value in places.items()}
        duties.append(chores.every(10, partial(chores.adapt_due_herds, gateway, environment)))
    return duties
