"""More replicas."""

import time
from contextlib import closing
from functools import partial

from herdsight.store import crops
from herdsight.store.database import Store
from herdsight.v1.herd_pb2 import UpdateHerdRequest
from tests.cluster.cameras import Camera, streaming
from tests.platform.small_models import colour_embedder
from tests.support.cluster import metric
from tests.support.processes import wait_until

TRAFFIC_SECONDS = 10
WORK = {
    "detection": ("herdsight_calls_total", {"method": "Detect", "code": "OK"}),
    "reid": ("herdsight_calls_total", {"method": "Embed", "code": "OK"}),
    "triton": ("nv_inference_count_total", {"model": "detector"}),
}


def test_new_replicas_take_traffic_within_seconds_and_get_the_herds_own_models(release, figures):
    before, own = {pod["metadata"]["name"] for pod in release.pods()}, colour_embedder()
    with streaming(release, Camera("scaled", rate=10)), release.client() as client:
        with closing(Store(release.database)) as store, store.writing() as db:
            crops.save_model(db, "scaled", own.info.id, own.content, None, True)
        client.herd.UpdateHerd(UpdateHerdRequest(herd="scaled", embedder=own.info.id))
        for component, (name, labels) in WORK.items():
            release.scale(component, 2)
            ready = time.monotonic()
            (new,) = (pod for pod in release.pods(component) if pod["metadata"]["name"] not in before)
            wait_until(partial(metric, new, name, **labels), what=f"traffic to {component}")
            figures[f"seconds until a new {component} takes traffic"] = seconds = time.monotonic() - ready
            assert seconds < TRAFFIC_SECONDS
        wait_until(partial(metric, new, "nv_inference_count_total", model=f"id-{own.info.id}"), what="the herd's model")
    for component in WORK:
        release.scale(component, 1)
