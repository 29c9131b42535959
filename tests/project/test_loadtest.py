"""The benchmarks report what happened. How fast it was is not tested."""

import json

import numpy as np
import pytest

from herdsight import background
from herdsight.simulation.datasets import write_detector_set
from herdsight.simulation.pen import Pen
from herdsight.store.database import state_url
from loadtest import models
from loadtest.cameras import Load, most_that_hold
from loadtest.clips import CODECS, encode, there_and_back
from loadtest.servers import Server
from tests.platform.small_models import blind_detector
from tests.support.scenes import open_barn
from tests.support.tiny_detector import tiny_detector


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("load")
    blind_detector().save(folder / "blind.onnx")
    with open_barn(state_url(folder), detector=folder / "blind.onnx") as barn:
        yield Server(barn.address)


@pytest.mark.parametrize("codec", CODECS)
def test_the_load_generator_accounts_for_every_frame(gateway, pen, codec):
    frames = encode(there_and_back(pen / "video.mp4", 4, (128, 72)), codec)
    figures = background.run(Load(frames, fps=10, seconds=1, warm_up=0.2).run(gateway, 3))
    assert (figures["frames_per_second"] + figures["dropped"], figures["failed"]) == (pytest.approx(30, abs=3), 0)
    assert 0 < figures["p50_ms"] <= figures["p95_ms"] <= figures["p99_ms"]


def test_the_search_finds_the_most_cameras_that_hold():
    assert [most_that_hold(lambda count, most=most: count <= most, 4) for most in (0, 3, 4, 23)] == [0, 3, 4, 23]


@pytest.mark.parametrize("device", [models.Device.CPU, models.Device.TORCH, models.Device.TORCH_FP16])
def test_the_model_benchmark_runs_each_batch_size(device, capsys):
    models.batches(tiny_detector(), device, most=4)
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [(row["batch"], row["agrees_with_fp32"]) for row in rows] == [(1, True), (2, True), (4, True)]


def test_the_precision_check_scores_a_device_against_fp32(tmp_path, capsys, monkeypatch):
    write_detector_set(Pen(), tmp_path, 4, feeding=False)

    def recall(device):
        models.precision(tiny_detector(), tmp_path, device)
        return json.loads(capsys.readouterr().out)["recall"]

    assert recall(models.Device.TORCH) > 99
    monkeypatch.setattr("loadtest.gpu.on_torch", lambda *_, **__: lambda batch: np.zeros((len(batch), 1, 10)))
    assert recall(models.Device.TORCH) == 0
