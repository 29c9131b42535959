"""What takes too long for CI."""

import json
import shutil
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download

from herdsight.training.defaults import EMBEDDER
from herdsight.v1.herd_pb2 import GetHerdRequest
from tests.cluster.cameras import Camera, streaming
from tests.support.cluster import Release, kubectl, merged, metric
from tests.support.cluster_tools import CHART
from tests.support.processes import wait_until


def test_the_model_of_the_adapt_job_reaches_every_triton_without_a_restart(release, folder):
    weights = Path(hf_hub_download(f"timm/{EMBEDDER}", "model.safetensors", local_files_only=True)).parents[2]
    shutil.copytree(weights, folder / "hub" / weights.name)
    release.scale("triton", 2)
    tritons = release.pods("triton")
    with streaming(release, Camera("adapted", rate=1000, count=600), finish=True):
        pass
    # As docs/operations.md does it.
    job = release.kubectl("create", "job", "now", "--from=cronjob/herdsight-adapt", "--dry-run=client", "-o=json")
    job = release.kubectl("set", "env", "--local", "HERDSIGHT_HERD=adapted", "-o=json", objects=[json.loads(job)])
    release.kubectl("create", objects=[json.loads(job)])
    wait_until(lambda: release.get("jobs/now", "apis/batch/v1")["status"].get("conditions"), 400, "the Job")
    outcome = json.loads(json.loads(release.kubectl("logs", "job/now", "--container=adapt").splitlines()[0])["outcome"])
    release.kubectl("delete", "job/now")
    assert outcome["switched"], outcome
    with release.client() as client, streaming(release, Camera("adapted", "gate", rate=10)):
        assert client.herd.GetHerd(GetHerdRequest(herd="adapted")).herd.embedder == outcome["embedder"]
        for pod in tritons:
            wait_until(partial(metric, pod, "nv_inference_count_total", model=f"id-{outcome['embedder']}"))
    assert [pod["status"]["containerStatuses"] for pod in release.pods("triton")] == [
        pod["status"]["containerStatuses"] for pod in tritons
    ]
    release.scale("triton", 1)


def test_helm_3_installs_the_cpu_profile_on_an_outside_database_with_models_from_a_volume(release, images, folder):
    """The database is a second one on the other release's server."""
    password = release.secret("inner")["database-password"]
    release.kubectl(
        "exec", "herdsight-postgresql-0", "--", "env", f"PGPASSWORD={password}", "createdb", "-Uherdsight", "laptop"
    )
    kubectl("create", "namespace", "laptop")
    values = {
        "postgresql": {"existingUrlSecret": "database"},
        "models": {
            "detector": "pen.onnx",
            "embedder": "embedder.onnx",
            "volume": {"hostPath": {"path": str(folder / "models")}},
        },
    }
    laptop = Release("laptop", merged(images, values), folder)
    laptop.kubectl(
        "create", "secret", "generic", "database", f"--from-literal=uri={release.database.rpartition('/')[0]}/laptop"
    )
    laptop.helm("install", CHART, "--values", CHART / "values-cpu.yaml", "--wait", version=3, values=laptop.values)
    laptop.helm("test", version=3)
    laptop.helm("uninstall", "--wait", version=3)
