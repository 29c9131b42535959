"""herdsight serve"""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from herdsight.cli.app import app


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
) -> None:
    """Run a gRPC service until SIGTERM or Ctrl-C."""
    import asyncio

    from herdsight.gateway.hosts import Wiring
    from herdsight.gateway.process import run_service

    wiring = Wiring(detection, reid, tracking, triton, detector, embedder)
    asyncio.run(run_service(role, listen or f"127.0.0.1:{PORTS[role]}", metrics, state, database, config, wiring))
