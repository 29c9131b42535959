"""From frames to figures, through the gateway."""

import json

import numpy as np
from onnx import helper
from pytest import approx

from herdsight.boxes import Detections
from herdsight.client import Client, StreamStart, make_frame
from herdsight.gateway.hosts import Wiring
from herdsight.inference.model import ModelInfo
from herdsight.store.database import state_url
from herdsight.v1 import history_pb2 as pb
from loadtest.behaviour import read_rows
from tests.behaviour.farm import NOON, boxes_at, open_farm, period
from tests.platform.small_models import blind_detector, colour_embedder, from_mean_colour
from tests.support.command import herdsight


def test_a_simulated_pens_boxes_give_its_trough_time_distance_and_passages(tmp_path):
    herdsight(
        "simulate", "--out", tmp_path, "--minutes", 4, "--animals", 5, "--pace", 4, "--width", 320, "--height", 180
    )
    given = "--detections", tmp_path / "det.txt", "--config", tmp_path / "cameras.yaml", "--state", tmp_path / "state"
    herdsight("track", *given, "--fps", 5, "--start-time", "2024-05-06T12:00:00Z", "--out", tmp_path / "out")
    truth = json.loads((tmp_path / "truth.json").read_text())
    with open_farm(
        state_url(tmp_path / "state")
    ) as farm:  # with no pixels, an animal that leaves is lost: sum the herd
        budgets, passages = farm.budgets().values(), list(farm.reader.passages(pb.Period()))
    at_rail = sum(row["feeding_seconds"] + row["waiting_seconds"] for row in truth["budgets"])
    assert sum(row.trough_seconds for row in budgets) == approx(at_rail, rel=0.08)
    assert sum(row.distance_metres for row in budgets) == approx(
        sum(row["distance_metres"] for row in truth["budgets"]), rel=0.08
    )
    assert len(truth["passages"]) >= 6
    for direction, name in (pb.DIRECTION_IN, "in"), (pb.DIRECTION_OUT, "out"):
        times = [row.pass_time.ToMilliseconds() / 1000 - NOON for row in passages if row.direction == direction]
        assert times == approx([row["seconds"] for row in truth["passages"] if row["direction"] == name], abs=1)
    assert {row["distance_unit"] for row in read_rows(tmp_path / "out/animals.csv")} == {"metres"}


def stream(tmp_path, camera, frames):
    colour_embedder().save(tmp_path / "embedder.onnx")
    blind_detector().save(tmp_path / "detector.onnx")
    wiring = Wiring(detector=tmp_path / "detector.onnx", embedder=tmp_path / "embedder.onnx")
    with open_farm(state_url(tmp_path / "state"), wiring) as farm, Client(farm.address) as client:
        farm.configure(cameras={"barn": camera})
        list(client.stream(StreamStart(camera="barn"), frames))
        return farm.reader.budgets(period(NOON, NOON + 400)), farm.reader.history(pb.Period())


def test_a_posture_model_gives_lying_time(tmp_path):
    info = ModelInfo(kind="classifier", source="dark lies", width=16, height=16, labels=("lying", "standing"))
    last = helper.make_node("Softmax", ["projected"], ["probabilities"], axis=1)
    (model := from_mean_colour(info, np.array([[-1, 1]] * 3), last, [2])).save(tmp_path / "posture.onnx")
    own = Detections.plain(boxes_at((60, 60), 1), [0.9])
    frames = (
        make_frame(at + 1, NOON + at, np.full((120, 160, 3), 20 if 30 <= at < 90 else 220, np.uint8), own)
        for at in range(121)
    )
    found, history = stream(tmp_path, {"posture_model": str(tmp_path / "posture.onnx")}, frames)
    rows = [*found.budgets, found.unassigned]
    assert [sum(row.lying_seconds for row in rows), sum(row.standing_seconds for row in rows)] == approx(
        [60, 60], abs=1
    )
    assert f"posture {model.info.id}" in history.models


def test_black_and_frozen_frames_are_not_watched_time(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (31, 48, 64, 3), np.uint8)
    pictures = [*noise[:30], *[np.zeros_like(noise[0])] * 30, *[noise[30]] * 140]
    found, _ = stream(tmp_path, {}, (make_frame(at + 1, NOON + 2 * at, picture) for at, picture in enumerate(pictures)))
    assert found.watched_seconds == approx(60 + 120, abs=5)  # a picture counts as frozen after two minutes
