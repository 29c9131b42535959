"""A gRPC server with health checks, reflection, metrics, JSON logs and a graceful stop."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server
from pythonjsonlogger.json import JsonFormatter

from herdsight.errors import HerdsightError
from herdsight.serving.interceptor import Interceptor

GRACE_SECONDS = 10.0
LIVENESS = "liveness"  # the health check that holds while the process answers, whatever it depends on

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    name: str  # without the package
    servicer: Any
    add: Callable[[Any, grpc.aio.Server], None]


async def always() -> bool:
    return True


async def nothing() -> None:
    pass


@dataclass(frozen=True)
class Host:
    """What one process serves."""

    services: Sequence[Service]
    options: Sequence[tuple[str, Any]]
    ready: Callable[[], Awaitable[bool]] = always
    drain: Callable[[], Awaitable[None]] = nothing  # ends long calls in good order when the process stops


@asynccontextmanager
async def serving(host: Host, address: str) -> AsyncIterator[int]:
    """Serve until the block ends. Yields the port."""
    server = grpc.aio.server(interceptors=[Interceptor()], options=host.options)
    for service in host.services:
        service.add(service.servicer, server)
    names = [f"herdsight.v1.{service.name}" for service in host.services]
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise HerdsightError(f"cannot listen on {address}: give a free HOST:PORT of this machine") from None

    async def report_health() -> None:
        answer = health_pb2.HealthCheckResponse
        status = answer.SERVING if await host.ready() else answer.NOT_SERVING
        for name in ("", *names):
            await checks.set(name, status)

    async def keep_reporting() -> None:
        while True:
            await asyncio.sleep(1)
            await report_health()

    await checks.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
    await report_health()
    await server.start()
    reporting = asyncio.create_task(keep_reporting())
    try:
        yield port
    finally:
        reporting.cancel()
        await checks.enter_graceful_shutdown()
        await asyncio.gather(server.stop(GRACE_SECONDS), host.drain())


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter("%(levelname)s %(name)s %(message)s", timestamp=True))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("herdsight").setLevel(logging.INFO)
    logging.captureWarnings(True)


def serve_metrics(address: str) -> int:
    """Serve Prometheus metrics on a thread. Returns the port."""
    host, _, port = address.rpartition(":")
    try:
        return start_http_server(int(port), host.strip("[]"))[0].server_port
    except (OSError, ValueError, OverflowError):
        raise HerdsightError(f"cannot serve metrics on {address}: give a free HOST:PORT of this machine") from None


async def stop_signal() -> None:
    """Wait for SIGTERM or Ctrl-C."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    log.info("stopping")
