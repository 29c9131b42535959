"""herdsight serve"""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from herdsight.cli.app import app
from herdsight.errors import HerdsightError


class Role(StrEnum):
    GATEWAY = auto()
    DETECTION = auto()
    REID = auto()
    TRACKING = auto()


PORTS = {Role.GATEWAY: 50051, Role.DETECTION: 50052, Role.REID: 50053, Role.TRACKING: 50054}


def setting(name: str, metavar: str, text: str) -> Any:
    return Option(envvar=f"HERDSIGHT_{name}", metavar=metavar, help=text)


State = Annotated[Path | None, setting("STATE", "DIR", "The folder that holds the herd database.")]
Database = Annotated[str | None, setting("DATABASE", "URL", "A PostgreSQL database, in place of --state.")]


@app.command()
def serve(
    role: Annotated[
        Role, Argument(help="A gateway runs in itself each service that it has no address for.")
    ] = Role.GATEWAY,
    listen: Annotated[
        str | None, setting("LISTEN", "ADDRESS", "127.0.0.1 with port 50051 to 50054 by default.")
    ] = None,
    metrics: Annotated[
        str | None, setting("METRICS", "ADDRESS", "Where Prometheus scrapes; the gRPC port + 1000 by default.")
    ] = None,
    state: State = None,
    database: Database = None,
    config: Annotated[Path | None, setting("CONFIG", "FILE", "Herd and camera settings, in YAML.")] = None,
    detection: Annotated[str | None, setting("DETECTION", "ADDRESS", "The detection service.")] = None,
    reid: Annotated[str | None, setting("REID", "ADDRESS", "The reid service.")] = None,
    tracking: Annotated[str | None, setting("TRACKING", "ADDRESS", "The tracking service.")] = None,
    triton: Annotated[
        str | None, setting("TRITON", "ADDRESS", "Run the models on this Triton, not on OpenVINO.")
    ] = None,
    detector: Annotated[Path | None, setting("DETECTOR", "MODEL", "The default detector's ONNX file.")] = None,
    embedder: Annotated[Path | None, setting("EMBEDDER", "MODEL", "The default embedder's ONNX file.")] = None,
    tokens: Annotated[Path | None, setting("TOKENS", "FILE", "Who may call. Needed to listen beyond loopback.")] = None,
    tls_cert: Annotated[Path | None, setting("TLS_CERT", "FILE", "The server's certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, setting("TLS_KEY", "FILE", "Its key.")] = None,
    plaintext: Annotated[bool, Option("--plaintext", help="Go without TLS, behind a proxy that encrypts.")] = False,
    probes: Annotated[str | None, setting("PROBES", "ADDRESS", "Health checks alone, without TLS.")] = None,
    leases: Annotated[
        str | None, setting("LEASES", "NAME", "Share the RTSP cameras with the Kubernetes pods that give this name.")
    ] = None,
    no_adapt: Annotated[bool, Option("--no-adapt", help="Leave self-training to another process.")] = False,
) -> None:
    """Run a gRPC service until SIGTERM or Ctrl-C."""
    if bool(tls_cert) != bool(tls_key):
        raise HerdsightError("give --tls-cert and --tls-key together")

    import uvloop

    from herdsight.gateway.hosts import Wiring
    from herdsight.gateway.process import Door, GatewayOptions, run_service
    from herdsight.serving.access import Access
    from herdsight.serving.server import Guard
    from herdsight.serving.tls import Certificate

    certificate = Certificate(tls_cert, tls_key) if tls_cert and tls_key else None
    guard = Guard(Access(tokens) if tokens else None, certificate, plaintext)
    door = Door(listen or f"127.0.0.1:{PORTS[role]}", metrics, probes, guard)
    wiring = Wiring(detection, reid, tracking, triton, detector, embedder)
    uvloop.run(run_service(role, door, wiring, GatewayOptions(state, database, config, leases, not no_adapt)))
