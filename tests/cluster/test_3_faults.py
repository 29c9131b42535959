"""Cameras stream in complete mode while pods are killed and replaced."""

import time

import numpy as np

from tests.cluster.cameras import Camera, streaming
from tests.support.cluster import metric

RESUME_SECONDS = 10
SERVICES = "gateway", "detection", "reid", "tracking"


def usage(release, name, combine=sum):
    return np.array([combine(metric(pod, name) for pod in release.pods(component)) for component in SERVICES])


def test_killing_each_component_loses_nothing(release, figures):
    cameras = [Camera(f"killed-{seed}", seed=seed) for seed in (1, 2)]
    with streaming(release, *cameras):
        for component in (*SERVICES, "triton", "postgresql"):
            pods = release.pods(component)
            if component == "gateway":  # one that has a stream to lose
                pods = [
                    pod
                    for pod in pods
                    if any(metric(pod, "herdsight_frames_total", herd=each.start.herd) for each in cameras)
                ]
            release.kill(pods[0])
            ready = time.monotonic()
            before = [camera.committed for camera in cameras]
            for camera, committed in zip(cameras, before, strict=True):
                camera.wait_for_commit(committed)
            figures[f"seconds to resume after {component}"] = seconds = time.monotonic() - ready
            assert seconds < RESUME_SECONDS, component
            for camera in cameras:
                camera.wait_for_commit(len(camera.truth))
    assert any(len(camera.openings) > 1 for camera in cameras)

    calm = [Camera(f"calm-{seed}", seed=seed, rate=1000, count=len(cameras[seed - 1].truth)) for seed in (1, 2)]
    before = usage(release, "process_cpu_seconds_total")
    with streaming(release, *calm, finish=True):
        pass
    spent = usage(release, "process_cpu_seconds_total") - before
    figures[f"CPU ms a frame in {SERVICES}"] = 1000 * spent / sum(camera.committed for camera in calm)
    figures[f"MiB a pod in {SERVICES}"] = usage(release, "process_resident_memory_bytes", max) / 2**20
    for disturbed, undisturbed in zip(cameras, calm, strict=True):
        scores = [camera.idf1(camera.check_counted_once(release.database)) for camera in (disturbed, undisturbed)]
        figures[f"IDF1 of {disturbed.start.herd} over {disturbed.committed} frames, and undisturbed"] = scores
        assert scores[1] > 50 and abs(scores[0] - scores[1]) <= 2


def test_an_upgrade_and_a_rollback_lose_no_frame_and_change_no_secret(release, figures):
    def names():
        return {pod["metadata"]["name"] for pod in release.pods()} - {"herdsight-postgresql-0"}

    secrets = [release.secret(name) for name in ("inner", "tokens", "tls")]
    cameras = [Camera("upgraded", name, rate=1) for name in ("east", "west")]
    with streaming(release, *cameras):
        first = names()
        release.upgrade({"extraEnv": [{"name": "REVISION", "value": "next"}]})
        second = names()
        release.helm("rollback", "--wait")
        assert not first & second and not second & names()
        for camera in cameras:
            camera.wait_for_commit(len(camera.truth))
    for camera in cameras:
        camera.check_counted_once(release.database)
        figures[f"frames and streams of {camera.start.camera} across the rollouts"] = [
            camera.committed,
            len(camera.openings),
        ]
        assert len(camera.openings) > 1
    assert [release.secret(name) for name in ("inner", "tokens", "tls")] == secrets
