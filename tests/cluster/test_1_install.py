"""What one `helm install` gives."""

import os

import pytest

from herdsight.errors import HerdsightError, Reason
from tests.cluster.cameras import Camera, streaming
from tests.support.cluster import kubectl, metric
from tests.support.command import herdsight, refusal
from tests.support.needs import shared
from tests.support.processes import wait_until


def test_no_pod_had_to_restart_and_helm_test_passes(release):
    assert {each["restartCount"] for pod in release.pods() for each in pod["status"]["containerStatuses"]} == {0}
    release.helm("test")
    release.kubectl("delete", "pod/herdsight-test")


def test_prometheus_scrapes_every_pod_that_has_metrics(release, prometheus):
    pods = {pod["metadata"]["name"] for pod in release.pods()} - {"herdsight-postgresql-0"}
    assert len(pods) == 6
    wait_until(lambda: {each["metric"]["pod"] for each in prometheus.query("up == 1")} == pods, what="every pod")


def test_barn_video_through_the_service_gives_named_animals(release, tmp_path):
    video, server = shared("data/clips/barn-cows-a.mp4"), release.address("gateway")
    command = "track", video, "--out", tmp_path, "--server", server, "--camera=barn", "--until=5", "--max-fps=1"
    environment = os.environ | release.environment()
    assert "HERDSIGHT_TOKEN" in refusal(*command, env=environment | {"HERDSIGHT_TOKEN": ""})
    herdsight(*command, "--no-video", "--no-adapt", env=environment)
    ids = [int(line.split(",")[1]) for line in (tmp_path / "animals.txt").read_text().splitlines()]
    assert len(set(ids) - {-1}) >= 2 and ids.count(-1) < len(ids) / 2
    assert metric(release.pods("triton")[0], "nv_inference_count_total") >= 5


def test_the_newer_of_two_streams_wins_and_the_older_is_told_why(release):
    older, newer = Camera("rivals"), Camera("rivals", seed=2, count=3)
    with pytest.raises(HerdsightError, match="newer stream") as caught, streaming(release, older):
        with streaming(release, newer, finish=True):
            pass
        wait_until(older.ended.done, what="the older stream's end")
    assert caught.value.reason == Reason.SUPERSEDED
    assert newer.committed == 3 and newer.openings[0].epoch > older.openings[0].epoch


def test_no_service_account_can_do_more_than_its_work(release):
    def may(account, *what):
        who = f"--as=system:serviceaccount:{release.namespace}:herdsight-{account}"
        return kubectl("auth", "can-i", *what, who, f"--namespace={release.namespace}", check=False).returncode == 0

    assert may("gateway", "update", "leases") and may("caller", "watch", "endpointslices")
    assert not may("caller", "update", "leases") and not may("gateway", "get", "secrets")
    assert not may("secrets", "get", "secrets/herdsight-inner")  # that account goes when its Job has run
