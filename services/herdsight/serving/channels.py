"""The limits and settings of every gRPC connection."""

from typing import Any

MAX_MESSAGE_BYTES = 64 * 2**20  # a raw 4K frame takes 24 MiB
MAX_MODEL_BYTES = 1024 * 2**20
CALL_SECONDS = 60.0
LOAD_SECONDS = 600.0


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
        ("grpc.so_reuseport", 0),  # or a second server on a port would silently share it
    ]


GATEWAY_OPTIONS = options(MAX_MESSAGE_BYTES)
INNER_OPTIONS = options(MAX_MODEL_BYTES)  # model files travel between the services


def target(address: str) -> str:
    """A gRPC target for HOST:PORT, or for one that already names its scheme."""
    return address if address.startswith(("unix:", "dns:", "ipv4:", "ipv6:")) else f"dns:///{address}"
