"""What each of the four services, and Triton, spends on a frame when they run apart. It needs `make tools`."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import typer

from herdsight.video.decoding import FrameDecoder
from loadtest.clips import recorded
from loadtest.figures import show
from loadtest.servers import serve
from loadtest.streams import replay
from tests.support.triton import triton_server


def triton_seconds() -> float:
    (server,) = (child for child in psutil.Process().children() if child.name() == "tritonserver")
    return sum(sum(each.cpu_times()[:2]) for each in [server, *server.children(recursive=True)])


def main(video: Path, detector: Path, embedder: Path, herd_size: int = 0, frames: int = 3000) -> None:
    """Times in milliseconds of CPU a frame."""
    packets, decoder = recorded(video, frames), FrameDecoder()
    began = time.process_time()
    for _, frame in packets:
        decoder.feed(frame)
    decoding = 1000 * (time.process_time() - began) / len(packets)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        models = [f"--out={folder / 'models'}", f"--detector={detector}", f"--embedder={embedder}"]
        subprocess.run([sys.executable, "-m", "herdsight", "models", *models], check=True, capture_output=True)
        triton = stack.enter_context(triton_server(folder / "models", folder))
        roles = {"detection": triton, "reid": triton, "tracking": None}
        servers = {role: stack.enter_context(serve(folder, role, triton=address)) for role, address in roles.items()}
        gateway = stack.enter_context(serve(folder, **{role: each.address for role, each in servers.items()}))

        def used() -> dict[str, float]:
            services = {role: each.usage()[0] for role, each in (servers | {"gateway": gateway}).items()}
            return services | {"triton": triton_seconds()}

        replay(gateway.address, "warm-up", packets[:25], herd="warm-up")
        before = used()
        replay(gateway.address, "timed", packets, herd_size=herd_size)
        spent = {name: 1000 * (after - before[name]) / len(packets) for name, after in used().items()}
        memory = {role: each.usage()[1] for role, each in (servers | {"gateway": gateway}).items()}
    show(**spent, decoding=decoding, services_beyond_decoding=sum(spent.values()) - spent["triton"] - decoding)
    show(**{f"{role}_mib": size for role, size in memory.items()})


if __name__ == "__main__":
    typer.run(main)
