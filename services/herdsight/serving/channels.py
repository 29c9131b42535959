"""Connections to a Herdsight service, with the limits and settings of every gRPC connection.

An address is HOST:PORT, unix:PATH, or kubernetes:SERVICE for the ready pods of a Service in this pod's namespace.
A connection uses TLS unless it stays on this machine and no CA is given. grpc://HOST:PORT and grpcs://HOST:PORT
say outright that it is plain or TLS.
"""

import ipaddress
import os
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import grpc

from herdsight.errors import HerdsightError
from herdsight.serving.replicas import Balanced, Metadata, Replicas

MAX_MESSAGE_BYTES = 64 * 2**20  # a raw 4K frame takes 24 MiB
MAX_MODEL_BYTES = 1024 * 2**20
CALL_SECONDS = 60.0
LOAD_SECONDS = 600.0
DISCOVERED = "kubernetes:"


def options(most_bytes: int) -> list[tuple[str, Any]]:
    return [
        ("grpc.max_send_message_length", -1),
        ("grpc.max_receive_message_length", most_bytes),
        ("grpc.lb_policy_name", "round_robin"),
        ("grpc.initial_reconnect_backoff_ms", 200),
        ("grpc.max_reconnect_backoff_ms", 2000),
        ("grpc.keepalive_time_ms", 20_000),
        ("grpc.keepalive_timeout_ms", 20_000),
        ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.max_frame_size", 2**22),  # a picture in one piece, not in dozens
        ("grpc.so_reuseport", 0),  # or a second server on a port would silently share it
    ]


GATEWAY_OPTIONS = options(MAX_MESSAGE_BYTES)
INNER_OPTIONS = options(MAX_MODEL_BYTES)  # model files travel between the services


def target(address: str) -> str:
    """A gRPC target for HOST:PORT, or for one that already names its scheme."""
    return address if address.startswith(("unix:", "dns:", "ipv4:", "ipv6:")) else f"dns:///{address}"


def is_local(address: str) -> bool:
    """Whether an address is a Unix socket or on loopback."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        return address.startswith("unix:") or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class _Route:
    address: str
    credentials: grpc.ChannelCredentials | None
    metadata: Metadata = field(repr=False)


def _route(address: str, token: str | None, ca_file: Path | None) -> _Route:
    token = (os.environ.get("HERDSIGHT_TOKEN", "") if token is None else token).strip()
    if not (token.isascii() and token.isprintable()):
        raise HerdsightError("the token has characters that no token has: copy it again")
    metadata = (("authorization", f"Bearer {token}"),) if token else ()
    authority = ca_file or os.environ.get("HERDSIGHT_CA_FILE")
    bare = address.removeprefix("grpc://").removeprefix("grpcs://")
    if address.startswith(("grpc://", "unix:")) or (is_local(address) and not authority):
        return _Route(bare, None, metadata)
    if not authority:
        return _Route(bare, grpc.ssl_channel_credentials(), metadata)
    certificates = Path(authority).read_bytes()
    try:
        ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise HerdsightError(f"{authority} is not a PEM certificate") from None
    return _Route(bare, grpc.ssl_channel_credentials(certificates), metadata)


def _expecting(name: str | None) -> list[tuple[str, Any]]:
    return [*INNER_OPTIONS, ("grpc.ssl_target_name_override", name)] if name else INNER_OPTIONS


def replicas_of(address: str, credentials: grpc.ChannelCredentials | None = None) -> Replicas:
    """A channel to each server behind an address. Call it on the event loop."""
    service = address.removeprefix(DISCOVERED)
    # A discovered pod is dialled by its IP address, and its certificate names the Service.
    settings = _expecting(None if service == address else service)

    def dial(endpoint: str) -> grpc.aio.Channel:
        if credentials:
            return grpc.aio.secure_channel(target(endpoint), credentials, settings)
        return grpc.aio.insecure_channel(target(endpoint), settings)

    replicas = Replicas(service, dial)
    if service == address:
        replicas.update({address})
    else:
        from herdsight.cluster.endpoints import follow_endpoints

        replicas.follow(follow_endpoints(service))
    return replicas


def connect(address: str, token: str | None = None, ca_file: Path | None = None) -> grpc.aio.Channel:
    """An asyncio channel. The token and the CA default to HERDSIGHT_TOKEN and HERDSIGHT_CA_FILE."""
    route = _route(address, token, ca_file)
    return cast(grpc.aio.Channel, Balanced(replicas_of(route.address, route.credentials), route.metadata))


def connect_sync(
    address: str, token: str | None = None, ca_file: Path | None = None, name: str | None = None
) -> grpc.Channel:
    """A blocking channel, with the defaults of `connect`. It reaches a Kubernetes Service by its DNS name alone.

    `name` is what the server's certificate must be for, where that is not the host in the address.
    """
    route = _route(address, token, ca_file)
    if route.credentials:
        channel = grpc.secure_channel(target(route.address), route.credentials, _expecting(name))
    else:
        channel = grpc.insecure_channel(target(route.address), INNER_OPTIONS)
    return grpc.intercept_channel(channel, _WithMetadata(route.metadata)) if route.metadata else channel


class _WithMetadata(
    grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor, grpc.StreamStreamClientInterceptor
):
    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata

    def _add(self, continuation: Callable[[Any, Any], Any], details: Any, request: Any) -> Any:
        return continuation(details._replace(metadata=(*(details.metadata or ()), *self._metadata)), request)

    intercept_unary_unary = intercept_unary_stream = intercept_stream_stream = _add  # type: ignore[assignment]
