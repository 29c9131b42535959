"""Puts services together. A gateway runs in its own process each service that it has no address for."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from herdsight.detection.servicer import DetectionServicer
from herdsight.gateway.context import Gateway
from herdsight.gateway.herd_servicer import HerdServicer
from herdsight.gateway.history import Historian
from herdsight.gateway.history_servicer import HistoryServicer
from herdsight.gateway.peers import Peers, Remote
from herdsight.gateway.servicer import GatewayServicer
from herdsight.gateway.status_servicer import StatusServicer
from herdsight.gateway.watch import Watch, WatchedServicer
from herdsight.inference.backend import Backend
from herdsight.inference.defaults import load_or_default
from herdsight.inference.servicer import ModelServicer
from herdsight.reid.servicer import ReidServicer
from herdsight.serving.channels import GATEWAY_OPTIONS, INNER_OPTIONS, connect
from herdsight.serving.server import Host, Service
from herdsight.settings import Settings
from herdsight.store.database import Store
from herdsight.tracking.servicer import TrackingServicer
from herdsight.v1 import (
    detection_pb2_grpc,
    gateway_pb2_grpc,
    herd_pb2_grpc,
    history_pb2_grpc,
    models_pb2_grpc,
    reid_pb2_grpc,
    status_pb2_grpc,
    tracking_pb2_grpc,
)

REMOTE_LOOKS = 16  # frames in detection at once, where that is not this process's own work


@dataclass(frozen=True)
class Wiring:
    """Where the other services and the models are. None means in this process, and the default."""

    detection: str | None = None
    reid: str | None = None
    tracking: str | None = None
    triton: str | None = None
    detector: Path | None = None
    embedder: Path | None = None


@asynccontextmanager
async def open_backend(wiring: Wiring) -> AsyncIterator[Backend]:
    backend: Backend
    if wiring.triton:
        from herdsight.inference.triton import TritonBackend

        backend = TritonBackend(wiring.triton)
    else:
        from herdsight.inference.embedded import EmbeddedBackend

        detector = partial(load_or_default, wiring.detector, "detector")
        backend = EmbeddedBackend(
            {"detector": detector, "embedder": partial(load_or_default, wiring.embedder, "embedder")}
        )
    try:
        yield backend
    finally:
        await backend.close()


def models_service(backend: Backend, default: str) -> Service:
    return Service("ModelService", ModelServicer(backend, default), models_pb2_grpc.add_ModelServiceServicer_to_server)


def detection_host(backend: Backend) -> Host:
    add = detection_pb2_grpc.add_DetectionServiceServicer_to_server
    services = [Service("DetectionService", DetectionServicer(backend), add), models_service(backend, "detector")]
    return Host(services, INNER_OPTIONS, backend.ready)


def reid_host(backend: Backend) -> Host:
    add = reid_pb2_grpc.add_ReidServiceServicer_to_server
    services = [Service("ReidService", ReidServicer(backend), add), models_service(backend, "embedder")]
    return Host(services, INNER_OPTIONS, backend.ready)


def tracking_host() -> Host:
    add = tracking_pb2_grpc.add_TrackingServiceServicer_to_server
    return Host([Service("TrackingService", TrackingServicer(), add)], INNER_OPTIONS)


@asynccontextmanager
async def open_gateway(database: str | URL, wiring: Wiring, settings: Settings) -> AsyncIterator[Gateway]:
    async with AsyncExitStack() as stack:
        store = await asyncio.to_thread(Store, database)
        stack.callback(store.close)
        local = not (wiring.detection and wiring.reid)
        backend = await stack.enter_async_context(open_backend(wiring)) if local else None

        def remote(address: str, name: str, *stubs: Any) -> list[Any]:
            channel = connect(address)
            stack.push_async_callback(channel.close, None)
            return [Remote(stub(channel), f"the {name} service") for stub in stubs]

        def embedded(host: Host) -> list[Any]:
            return [service.servicer for service in host.services]

        models = models_pb2_grpc.ModelServiceStub
        peers: list[Any] = []
        for name, address, stub, host in (
            ("detection", wiring.detection, detection_pb2_grpc.DetectionServiceStub, detection_host),
            ("reid", wiring.reid, reid_pb2_grpc.ReidServiceStub, reid_host),
        ):
            peers += embedded(host(backend)) if backend and not address else remote(address or "", name, stub, models)
        if wiring.tracking:
            peers += remote(wiring.tracking, "tracking", tracking_pb2_grpc.TrackingServiceStub)
        else:
            peers += embedded(tracking_host())
        most_looks = REMOTE_LOOKS if wiring.detection or wiring.triton else len(os.sched_getaffinity(0)) + 1
        yield Gateway(store, Peers(*peers), settings, most_looks)


def gateway_host(gateway: Gateway, historian: Historian, watch: Watch | None = None) -> Host:
    async def drain() -> None:
        gateway.stopping.set()

    streams = WatchedServicer(gateway, watch) if watch else GatewayServicer(gateway)
    services = [
        Service("GatewayService", streams, gateway_pb2_grpc.add_GatewayServiceServicer_to_server),
        Service("HerdService", HerdServicer(gateway), herd_pb2_grpc.add_HerdServiceServicer_to_server),
        Service("HistoryService", HistoryServicer(historian), history_pb2_grpc.add_HistoryServiceServicer_to_server),
        Service("StatusService", StatusServicer(gateway), status_pb2_grpc.add_StatusServiceServicer_to_server),
    ]
    return Host(services, GATEWAY_OPTIONS, drain=drain)
