"""Starts Herdsight's services for a benchmark, and reads what any of them has used."""

import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import free_address, running, wait_until


@dataclass(frozen=True)
class Server:
    address: str
    metrics: str | None = None

    def usage(self) -> tuple[float, float]:
        """CPU-seconds so far, and resident MiB. NaN where there are no metrics to ask."""
        if not self.metrics:
            return float("nan"), float("nan")
        with urllib.request.urlopen(f"http://{self.metrics}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
        values = {sample.name: sample.value for family in families for sample in family.samples}
        return values["process_cpu_seconds_total"], values["process_resident_memory_bytes"] / 2**20


@contextmanager
def serve(folder: Path, role: str = "gateway", **options: object) -> Iterator[Server]:
    """`herdsight serve`, with those of `options` that are not None. A gateway keeps its herd in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    server, log = Server(free_address(), free_address()), folder / f"{role}.log"
    options |= {"listen": server.address, "metrics": server.metrics, "state": folder / "state"}
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    log.write_text("")
    with running([sys.executable, "-m", "herdsight", "serve", role, "--no-adapt", *given], log) as process:
        wait_until(lambda: '"serving"' in log.read_text() or process.poll() is not None, what=role)
        if process.poll() is not None:
            raise SystemExit(log.read_text())
        yield server
