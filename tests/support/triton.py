"""A real tritonserver."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from tests.support.needs import TOOLS, missing
from tests.support.processes import free_address, running, wait_until


def triton_program(backends):
    """Lay out the backends in a folder. Returns the start of the server's command line, and its environment."""
    packages = next(TOOLS.glob("triton/lib/python3.??/site-packages"), None) or missing("Triton: run `make tools`")
    server = packages / "pytriton/tritonserver"
    if not backends.exists():
        shutil.copytree(server / "backends", backends)
        stubs = server / "python_backend_stubs" / packages.parent.name.removeprefix("python")
        shutil.copy(stubs / "triton_python_backend_stub", backends / "python")
        (backends / "onnxruntime").mkdir()
        shutil.copy(Path(__file__).with_name("triton_backend.py"), backends / "onnxruntime/model.py")
    environment = {
        "PATH": f"{TOOLS / 'triton/bin'}:/usr/bin:/bin",
        "LD_LIBRARY_PATH": f"{TOOLS / 'triton/lib'}:{packages / 'nvidia_pytriton.libs'}",
    }
    unused = (f"--allow-{part}=false" for part in ("sagemaker", "vertex-ai", "gpu-metrics"))
    return [str(server / "bin/tritonserver"), f"--backend-directory={backends}", *unused], environment


@contextmanager
def triton_server(repository, scratch, address=None, arguments=()):
    """Serve a model repository, and yield the gRPC address."""
    program, environment = triton_program(scratch / "backends")
    address = address or free_address()
    command = [
        *program,
        f"--model-repository={repository}",
        "--model-control-mode=explicit",
        "--load-model=*",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={address.rpartition(':')[2]}",
        "--exit-timeout-secs=2",
        "--allow-http=false",
        "--allow-metrics=false",
        *arguments,
    ]
    log = scratch / "triton.log"
    with running(command, log, env=os.environ | environment) as process:

        def ready():
            assert process.poll() is None, log.read_text()
            try:
                with InferenceServerClient(address) as client:
                    return client.is_server_ready(client_timeout=2)
            except InferenceServerException:
                return False

        wait_until(ready, what="Triton")
        yield address
