"""The life of a `herdsight serve` process."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from herdsight.errors import HerdsightError
from herdsight.gateway import chores
from herdsight.gateway.adaptation import can_train
from herdsight.gateway.cameras import Cameras, Sharing
from herdsight.gateway.context import Gateway
from herdsight.gateway.gauges import REPORT_SECONDS, Gauges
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
from herdsight.gateway.peers import patiently
from herdsight.gateway.watch import Watch
from herdsight.serving.reloading import keep_reloading
from herdsight.serving.server import Guard, Host, log_as_json, serve_metrics, serving, stop_signal
from herdsight.settings import load_settings
from herdsight.store.database import state_url

DEFAULT_STATE = Path("herdsight-state")
DATABASE_WAIT_SECONDS = 600.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Door:
    """Where a process listens, and how it is guarded."""

    listen: str
    metrics: str | None
    probes: str | None
    guard: Guard


@dataclass(frozen=True)
class GatewayOptions:
    state: Path | None
    database: str | None
    config: Path | None
    leases: str | None  # the name of the group of gateways that share the cameras
    adapt: bool


async def run_service(role: str, door: Door, wiring: Wiring, options: GatewayOptions) -> None:
    log_as_json()
    door.guard.check(door.listen)
    if options.state and options.database:
        raise HerdsightError("give --state or --database, not both")
    if wiring.triton and (wiring.detector or wiring.embedder):
        raise HerdsightError("Triton serves its repository's models: give the files to `herdsight models` instead")
    if role == "gateway":
        await run_gateway(door, wiring, options)
        return
    async with AsyncExitStack() as stack:
        if role == "tracking":
            host = tracking_host()
        else:
            backend = await stack.enter_async_context(open_backend(wiring))
            host = detection_host(backend) if role == "detection" else reid_host(backend)
            if not wiring.triton:
                await backend.info("detector" if role == "detection" else "embedder")
        async with listening(role, host, door):
            await stop_signal()


async def run_gateway(door: Door, wiring: Wiring, options: GatewayOptions) -> None:
    settings, sharing = load_settings(options.config), share_through(options.leases) if options.leases else None
    url = options.database or state_url(options.state or DEFAULT_STATE)
    async with AsyncExitStack() as stack:

        async def open_once() -> Gateway:
            try:
                return await stack.enter_async_context(open_gateway(url, wiring, settings))
            except HerdsightError as error:
                if sharing and error.retryable:
                    log.warning("waiting for %s", error)
                raise

        # In a cluster the database may start last, and a pod that exits is restarted ever more slowly.
        gateway, watch = await patiently(DATABASE_WAIT_SECONDS if sharing else 0, open_once), Watch()
        historian = Historian(gateway, expiring=bool(options.database))
        if not wiring.triton:  # a bad model file fails now, and the first frame does not wait
            if not wiring.detection:
                await gateway.detectors.describe("")
            if not wiring.reid:
                await gateway.embedders.default()
        await stack.enter_async_context(listening("gateway", gateway_host(gateway, historian, watch), door))

        cameras = asyncio.create_task(Cameras(gateway, watch, sharing).run())
        reporting = chores.every(REPORT_SECONDS, Gauges(gateway, watch).report)
        duties = list(map(asyncio.create_task, [historian.run(), reporting, *duties_of(gateway, wiring, options)]))
        stopping = asyncio.create_task(stop_signal())
        # None of them ends by itself, so one that does has failed, and the process must not go on without it.
        done, _ = await asyncio.wait([stopping, cameras, *duties], return_when=asyncio.FIRST_COMPLETED)
        for duty in duties:
            duty.cancel()
        gateway.stopping.set()
        await asyncio.gather(cameras, *done)


@asynccontextmanager
async def listening(role: str, host: Host, door: Door) -> AsyncIterator[None]:
    async with serving(host, door.listen, door.guard, door.probes) as port:
        if door.metrics:
            metrics_port = serve_metrics(door.metrics)
        else:
            metrics_port = 0
            with suppress(HerdsightError):
                metrics_port = serve_metrics(f"127.0.0.1:{port + 1000}")
            metrics_port = metrics_port or serve_metrics("127.0.0.1:0")
        sys.setswitchinterval(0.0005)  # or the event loop waits 5 ms for an assignment after each system call
        gc.freeze()  # or every full collection walks the libraries' objects, and holds up the frames meanwhile
        log.info("serving", extra={"service": role, "port": port, "metrics_port": metrics_port})
        yield


def share_through(group: str) -> Sharing:
    from herdsight.cluster.api import find_cluster
    from herdsight.cluster.leases import Leases

    return Leases(find_cluster(), group, socket.gethostname())


def duties_of(gateway: Gateway, wiring: Wiring, options: GatewayOptions) -> list[Coroutine[Any, Any, None]]:
    duties = [chores.every(600, partial(chores.tidy, gateway))]
    if options.config:
        duties.append(keep_reloading("settings", settings_reloader(gateway, options.config)))
    if options.adapt and can_train():
        places = {"DATABASE": gateway.store.engine.url.render_as_string(hide_password=False), "STATE": ""}
        places |= {"REID": wiring.reid or "", "TRITON": wiring.triton or "", "EMBEDDER": str(wiring.embedder or "")}
        environment = {f"HERDSIGHT_{name}": value for name, value in places.items()}
        duties.append(chores.every(10, partial(chores.adapt_due_herds, gateway, environment)))
    return duties


def settings_reloader(gateway: Gateway, config: Path) -> Callable[[], None]:
    """An editor empties a file before it writes it, so a change counts once two looks in a row agree."""
    seen: bytes | None = None
    taken: bytes | None = None

    def reload() -> None:
        nonlocal seen, taken
        seen, before = config.read_bytes(), seen
        if seen == before != taken:
            settings, taken = load_settings(config), seen
            if settings != gateway.settings:
                gateway.settings = settings
                log.info("settings reloaded")

    return reload
