"""The four services as processes of their own, on a real Triton with the default models."""

import base64
import json
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from herdsight.messages import from_image, to_timestamp
from herdsight.v1 import detection_pb2, detection_pb2_grpc, reid_pb2, reid_pb2_grpc, tracking_pb2, tracking_pb2_grpc
from herdsight.video.files import read_video
from herdsight.video.images import encode_jpeg, resize
from tests.support.needs import ROOT, program, shared
from tests.support.processes import free_address, running, wait_until
from tests.support.tracking import Run, command
from tests.support.triton import triton_server

ROLES = "detection", "reid", "tracking", "gateway"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The committed repository, with its weights built."""
    folder = tmp_path_factory.mktemp("triton") / "model_repository"
    shutil.copytree(ROOT / "model_repository", folder, ignore=shutil.ignore_patterns("*.onnx"))
    committed = {path: path.read_text() for path in folder.glob("*/config.pbtxt")}
    command("models", "--out", folder)
    assert len(committed) == 2
    assert {path: path.read_text() for path in committed} == committed, "run `herdsight models` and commit the configs"
    return folder


@pytest.fixture(scope="module")
def services(repository):
    """Each role's address, metrics address, log and process."""
    folder, found = repository.parent, {}
    with ExitStack() as stack:
        triton = stack.enter_context(triton_server(repository, folder))
        for role in ROLES:
            address, metrics, log = free_address(), free_address(), folder / f"{role}.log"
            options = [f"--{name}={found[name][0]}" for name in found] + ["--state=state"] if role == "gateway" else []
            options += [f"--triton={triton}"] if role in ("detection", "reid") else []
            serve = [
                sys.executable,
                "-m",
                "herdsight",
                "serve",
                role,
                "--listen",
                address,
                "--metrics",
                metrics,
                *options,
            ]
            found[role] = address, metrics, log, stack.enter_context(running(serve, log, cwd=folder))
        for _, _, log, process in found.values():
            wait_until(lambda log=log, process=process: '"serving"' in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
        yield found


@pytest.fixture(scope="module")
def clip():
    return shared("data/clips/barn-cows-a.mp4")


def test_triton_and_four_processes_give_what_embedded_mode_gives(services, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("HERDSIGHT_PRECISION", "f32")
    few = clip, "--max-fps", 2, "--until", 3
    remote, embedded = (
        Run(tmp_path / "remote", *few, "--server", services["gateway"][0]),
        Run(tmp_path / "embedded", *few),
    )
    assert remote.summary["animals"] == embedded.summary["animals"] >= 4
    assert remote.summary["embedded"] == embedded.summary["embedded"] > 0
    assert remote.rows[:, :2].tolist() == embedded.rows[:, :2].tolist()
    assert np.abs(remote.rows[:, 2:] - embedded.rows[:, 2:]).max() < 0.5


def test_each_service_works_alone(services, clip):
    image = next(read_video(clip))[1]
    with ExitStack() as stack:
        channels = {role: stack.enter_context(grpc.insecure_channel(services[role][0])) for role in ROLES}
        found = detection_pb2_grpc.DetectionServiceStub(channels["detection"]).Detect(
            detection_pb2.DetectRequest(image=from_image(resize(image, 3840, 2160)))  # six times gRPC's usual limit
        )
        assert len(found.detections) >= 4

        crops = [from_image(part.copy()) for part in (image[:90, :90], image[:90, :90], image[200:, 300:])]
        embeddings = (
            reid_pb2_grpc.ReidServiceStub(channels["reid"]).Embed(reid_pb2.EmbedRequest(crops=crops)).embeddings
        )
        first, same, other = (np.array(each.values) for each in embeddings)
        assert first @ same == pytest.approx(1, abs=1e-4)
        assert first @ other < 0.95

        for detection in found.detections:
            detection.ClearField("score")  # so that each begins a tracklet, however it overlaps another
        frames = (
            tracking_pb2.TrackingFrame(capture_time=to_timestamp(time), detections=found.detections)
            for time in (1, 1.2)
        )
        replies = tracking_pb2_grpc.TrackingServiceStub(channels["tracking"]).Track(
            tracking_pb2.TrackRequest(frame=each) for each in frames
        )
        assert [sorted(reply.tracklets) for reply in replies] == [list(range(1, len(found.detections) + 1))] * 2

        for channel in channels.values():
            assert (
                health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
                == health_pb2.HealthCheckResponse.SERVING
            )


def test_grpcurl_identifies_one_image_by_reflection(services, clip):
    request = json.dumps({"image": {"encoded": base64.b64encode(encode_jpeg(next(read_video(clip))[1])).decode()}})
    call = [
        program("grpcurl"),
        "-plaintext",
        "-d",
        "@",
        services["gateway"][0],
        "herdsight.v1.GatewayService/IdentifyImage",
    ]
    reply = subprocess.run(call, input=request, capture_output=True, text=True, check=True)
    assert len(json.loads(reply.stdout)["sightings"]) >= 4


def test_each_service_has_metrics_logs_json_and_stops_gracefully(services):
    for _, metrics, _, process in services.values():
        with urllib.request.urlopen(f"http://{metrics}/metrics") as page:
            assert "herdsight_queue_depth{" in page.read().decode()
        process.terminate()
    for _, _, log, process in services.values():
        assert process.wait(30) == 0
        assert "stopping" in [json.loads(line)["message"] for line in log.read_text().splitlines()]
