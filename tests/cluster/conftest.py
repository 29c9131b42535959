"""One release of the chart serves these tests. Each uses herds of its own, and leaves the pods as it found them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from herdsight.inference.defaults import default_path
from tests.cluster.rtsp import rtsp_cameras
from tests.support.cluster import NODE, Release, kubectl, merged
from tests.support.cluster_images import import_images
from tests.support.cluster_tools import server_program
from tests.support.processes import running
from tests.support.prometheus import prometheus_server
from tests.support.tiny_detector import tiny_detector

# Never in anybody's real cluster: `make test-cluster` sets this.
STATE = os.environ.get("HERDSIGHT_TEST_CLUSTER")
collect_ignore_glob = [] if STATE else ["test_*.py"]

FIGURES = pytest.StashKey[dict]()
GATEWAY_IP = "10.96.0.50"
SMALL = {"resources": {"requests": {"cpu": "10m", "memory": "100Mi"}}}
STORAGE = {"PROVIDER": "Rclone", "ENDPOINT": f"http://{NODE}:9000", "ACCESS_KEY_ID": "farm", "SECRET_ACCESS_KEY": "key"}
WARM_UP = """
import herdsight.gateway.process, herdsight.inference.triton, herdsight.serving.authority, psycopg
import herdsight.cluster.endpoints, herdsight.cluster.leases, herdsight.cluster.secrets
from kubernetes.client import CoordinationV1Api, CoreV1Api, DiscoveryV1Api
"""


@pytest.fixture(scope="session")
def folder():
    """Every pod can read it."""
    folder = Path(STATE, "mounted")
    (folder / "models").mkdir(parents=True)
    shutil.copyfile(tiny_detector(), folder / "models/pen.onnx")
    shutil.copyfile(default_path("embedder"), folder / "models/embedder.onnx")
    shutil.copyfile(default_path("detector"), folder / "barn.onnx")
    # Pods cannot write Python's caches, so each would compile every module anew.
    subprocess.run([sys.executable, "-c", WARM_UP], env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, check=True)
    return folder


@pytest.fixture(scope="session")
def images(folder):
    return import_images(folder)


@pytest.fixture(scope="session")
def object_storage(folder):
    command = [server_program("rclone"), "serve", "s3", folder, f"--addr={NODE}:9000", "--auth-key=farm,key"]
    with running(command, folder / "rclone.log"):
        yield {f"RCLONE_S3_{name}": value for name, value in STORAGE.items()}


@pytest.fixture(scope="session")
def release(folder, images, object_storage):
    data = Path(STATE, "database")
    data.mkdir()
    data.chmod(0o777)
    volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(data)}}
    storage = {"metadata": {"name": "storage", "namespace": "farm"}, "stringData": object_storage}
    objects = [
        {"kind": "Namespace", "metadata": {"name": "farm"}},
        {"kind": "PersistentVolume", "metadata": {"name": "database"}, "spec": volume},
        {"kind": "Secret", **storage},
    ]
    kubectl("apply", objects=[{"apiVersion": "v1", **each} for each in objects])
    values = {
        **{name: SMALL | {"replicas": 1} for name in ("detection", "reid", "tracking")},
        "gateway": SMALL | {"service": {"clusterIP": GATEWAY_IP}},
        "triton": SMALL | {"gpu": False},
        "postgresql": SMALL,
        "adapt": SMALL | {"suspend": True},
        "tls": {"hosts": [GATEWAY_IP]},
        "settings": {"cameras": {"barn": {"model": str(folder / "barn.onnx"), "herd": "barn"}}},
        "models": {
            "detector": "pen.onnx",
            "embedder": "embedder.onnx",
            "objectStorage": {"path": ":s3:models", "existingSecret": "storage"},
        },
    }
    release = Release("farm", merged(images, values), folder)
    release.upgrade({})
    return release


@pytest.fixture(scope="session")
def prometheus(release, tmp_path_factory):
    with prometheus_server(release, tmp_path_factory.mktemp("prometheus")) as server:
        yield server


@pytest.fixture(scope="session")
def rtsp(release, prometheus, tmp_path_factory):
    """Two cameras that are added to the running release."""
    with rtsp_cameras(release, tmp_path_factory.mktemp("rtsp")) as cameras:
        yield cameras


@pytest.fixture(scope="session")
def figures(pytestconfig):
    """What the tests measure, which is printed at the end."""
    return pytestconfig.stash.setdefault(FIGURES, {})


def pytest_terminal_summary(terminalreporter, config):
    for name, value in config.stash.get(FIGURES, {}).items():
        terminalreporter.write_line(f"{name}: {np.round(value, 1)}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (release := item.funcargs.get("release")):
        report.sections.append(("pods", release.kubectl("get", "pods") + release.logs("--tail=25")))
    return report
