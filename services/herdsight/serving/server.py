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
from herdsight.serving.access import Access
from herdsight.serving.channels import is_local, options
from herdsight.serving.interceptor import Interceptor
from herdsight.serving.reloading import keep_reloading
from herdsight.serving.tls import Certificate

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


@dataclass(frozen=True)
class Guard:
    """How a server is protected. Without tokens it stays on this machine."""

    access: Access | None = None
    certificate: Certificate | None = None
    plaintext: bool = False  # a proxy or a mesh encrypts, so tokens may leave the machine without TLS

    def check(self, address: str) -> None:
        if is_local(address):
            return
        if not self.access:
            raise HerdsightError(f"{address} is open to other machines: give --tokens, or listen on 127.0.0.1")
        if not self.certificate and not self.plaintext:
            remedy = "give --tls-cert and --tls-key, or --plaintext if a proxy encrypts"
            raise HerdsightError(f"tokens would cross the network to {address} unencrypted: {remedy}")


UNGUARDED = Guard()


@asynccontextmanager
async def serving(host: Host, address: str, guard: Guard = UNGUARDED, probes: str | None = None) -> AsyncIterator[int]:
    """Serve until the block ends. Yields the port.

    `probes` is a second address with the health checks alone, since Kubernetes' gRPC probes cannot speak TLS.
    """
    guard.check(address)
    server = grpc.aio.server(interceptors=[Interceptor(guard.access)], options=host.options)
    for service in host.services:
        service.add(service.servicer, server)
    names = [f"herdsight.v1.{service.name}" for service in host.services]
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    port = listen(server, address, guard.certificate)
    prober = grpc.aio.server(options=options(1024))
    health_pb2_grpc.add_HealthServicer_to_server(checks, prober)
    if probes:
        listen(prober, probes)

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
    await prober.start()
    chores = [asyncio.create_task(keep_reporting())]
    if guard.access:
        chores.append(asyncio.create_task(keep_reloading("tokens", guard.access.reload)))
    try:
        yield port
    finally:
        for chore in chores:
            chore.cancel()
        await checks.enter_graceful_shutdown()
        await asyncio.gather(server.stop(GRACE_SECONDS), host.drain())
        await prober.stop(None)


def listen(server: grpc.aio.Server, address: str, certificate: Certificate | None = None) -> int:
    try:
        if certificate:
            return server.add_secure_port(address, certificate.credentials())
        return server.add_insecure_port(address)
    except RuntimeError:
        raise HerdsightError(f"cannot listen on {address}: give a free HOST:PORT of this machine") from None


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
    except OSError, ValueError, OverflowError:
        raise HerdsightError(f"cannot serve metrics on {address}: give a free HOST:PORT of this machine") from None


async def stop_signal() -> None:
    """Wait for SIGTERM or Ctrl-C."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    log.info("stopping")
