"""Alerts and the dashboard, in a real Prometheus."""

import json
import os
import re

import numpy as np

from herdsight.messages import from_image
from herdsight.serving.channels import connect_sync
from herdsight.v1.detection_pb2 import DetectRequest
from herdsight.v1.detection_pb2_grpc import DetectionServiceStub
from tests.cluster.cameras import Camera, streaming
from tests.cluster.rtsp import HERD, PASSWORD
from tests.support.cluster_tools import CHART
from tests.support.command import herdsight
from tests.support.processes import wait_until


def test_a_stalled_camera_fires_its_alert_and_the_status_says_why(release, prometheus, rtsp):
    rtsp.stall()
    alerts = wait_until(lambda: [each for each in prometheus.firing("HerdsightCameraStalled") if each["herd"] == HERD])
    assert len(alerts) == 1
    server, environment = release.address("gateway"), os.environ | release.environment()
    lines = herdsight("status", "--server", server, "--herd", HERD, env=environment).stdout
    assert len(re.findall(r"^(gate|trough): .*last frame \d+ s ago.*last error \d+ s ago: \w", lines, re.M)) == 2

    told = lines + release.logs() + json.dumps(prometheus.ask("series", **{"match[]": '{job=~".+"}'}))
    assert f'"herd": "{HERD}"' in release.logs()
    secrets = [PASSWORD, *release.secret("inner").values(), *release.secret("tokens").values()]
    assert not [secret for secret in secrets if secret in told]


def test_an_overloaded_detector_fires_its_alert(release, prometheus):
    assert not prometheus.firing("HerdsightDetectorOverloaded")
    address = f"{release.pods('detection')[0]['status']['podIP']}:50051"
    request = DetectRequest(image=from_image(np.zeros((8, 8, 3), np.uint8)))
    with connect_sync(
        address, release.secret("inner")["inner-token"], release.ca_file, "herdsight-detection"
    ) as channel:

        def flood_until_it_fires():
            for call in [DetectionServiceStub(channel).Detect.future(request, timeout=60) for _ in range(200)]:
                call.exception()
            return prometheus.firing("HerdsightDetectorOverloaded")

        wait_until(flood_until_it_fires, what="the alert")


def test_every_query_of_the_dashboard_runs_and_finds_series(release, prometheus):
    dashboard = json.loads((CHART / "files/dashboard.json").read_text())
    values = {"$namespace": release.namespace, "$herd": ".*", "$__rate_interval": "10m"}

    def fill(query):
        return re.sub(r"\$\w+", lambda variable: values[variable[0]], query)

    queries = [fill(target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", fill(variable["query"])).groups()
        queries.append(f"count by ({label}) ({series})")

    def all_found():
        queries[:] = [query for query in queries if not prometheus.query(query)]
        return not queries

    with streaming(release, Camera("watched", mode="STREAM_MODE_LIVE")):
        wait_until(all_found, 30, queries)
