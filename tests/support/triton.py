"""A real tritonserver."""

import os
import shutil
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from tests.support.needs import TOOLS, missing
from tests.support.processes import free_address, running, wait_until


@contextmanager
def triton_server(repository, scratch, address=None):
    """Serve a model repository, and yield the gRPC address."""
    packages = next((TOOLS / "triton").glob("lib/python*/site-packages"), None) or missing("Triton: run `make tools`")
    server = packages / "pytriton/tritonserver"
    backends = scratch / "backends"
    shutil.copytree(server / "backends", backends, dirs_exist_ok=True)
    stubs = server / "python_backend_stubs" / packages.parent.name.removeprefix("python")
    shutil.copy(stubs / "triton_python_backend_stub", backends / "python")
    (backends / "onnxruntime").mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("triton_backend.py"), backends / "onnxruntime/model.py")

    address = address or free_address()
    environment = os.environ | {
        "PATH": f"{TOOLS / 'triton/bin'}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{sysconfig.get_config_var('LIBDIR')}:{packages / 'nvidia_pytriton.libs'}",
    }
    command = [
        server / "bin/tritonserver",
        f"--model-repository={repository}",
        f"--backend-directory={backends}",
        "--model-control-mode=explicit",
        "--load-model=*",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={address.rpartition(':')[2]}",
        "--exit-timeout-secs=2",
        *(f"--allow-{part}=false" for part in ("http", "metrics", "sagemaker", "vertex-ai")),
    ]
    log = scratch / "triton.log"
    with running(command, log, env=environment) as process:

        def ready():
            assert process.poll() is None, log.read_text()
            try:
                with InferenceServerClient(address) as client:
                    return client.is_server_ready(client_timeout=2)
            except InferenceServerException:
                return False

        wait_until(ready, what="Triton")
        yield address
