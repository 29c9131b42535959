import json

import av
import numpy as np
import pytest

from herdsight.settings import load_settings
from herdsight.simulation.habits import Activity
from herdsight.simulation.pen import Pen
from herdsight.simulation.truth import truth_of
from tests.support.command import herdsight, refusal


def last_frame(**options):
    return list(Pen(**options).frames())[-1]


def test_a_seed_gives_one_pen():
    first, again, other = (last_frame(seconds=4, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert np.array_equal(first.detections.boxes, again.detections.boxes)
    assert not np.array_equal(first.image, other.image)


def test_animals_do_the_same_at_any_rate():
    slow, fast = (list(Pen(seconds=20, fps=fps).frames()) for fps in (1, 12))
    for one, other in zip(slow, fast[::12], strict=True):
        assert one.boxes == pytest.approx(other.boxes)


@pytest.mark.parametrize("animals, width, height", [(1, 160, 90), (60, 1280, 720), (5, 240, 320)])
def test_boxes_hold_all_that_is_drawn(animals, width, height):
    pen = Pen(seconds=1, animals=animals, width=width, height=height)
    frame = next(pen.frames())
    drawn = np.abs(frame.image.astype(int) - pen._floor).max(axis=2) > 60
    assert len(frame.boxes) == animals
    for left, top, right, bottom in frame.boxes.round().astype(int):
        assert frame.image[top:bottom, left:right].std() > 10
        drawn[max(0, top - 2) : bottom + 2, max(0, left - 2) : right + 2] = False
    assert not drawn.any()


def test_the_truth_agrees_with_the_frames():
    pen = Pen(seconds=300, fps=2, pace=3, animals=6)
    frames, truth = list(pen.frames()), truth_of(pen)
    assert {activity for frame in frames for activity in frame.activities} == set(Activity)
    assert {passage.direction for passage in truth.passages} == {"in", "out"}
    for budget in truth.budgets:
        activities = np.concatenate([frame.activities[frame.animals == budget.animal] for frame in frames])
        assert len(activities) / pen.fps == pytest.approx(budget.observed_seconds, abs=2)
        assert (activities == Activity.LYING).sum() / pen.fps == pytest.approx(budget.lying_seconds, abs=2)


def test_simulate_writes_a_recording_and_training_sets(tmp_path):
    arguments = "simulate", "--out", tmp_path, "--minutes", 0.05, "--animals", 3, "--images", 20
    herdsight(*arguments, "--data-set", "feeding", "--data-set", "posture")
    with av.open(tmp_path / "video.mp4") as video:
        assert len(list(video.decode(video=0))) == 15
    assert len(np.loadtxt(tmp_path / "gt.txt", delimiter=",")) == 45
    assert len(json.loads((tmp_path / "truth.json").read_text())["budgets"]) == 3
    assert load_settings(tmp_path / "cameras.yaml").camera("pen") == Pen(animals=3).camera
    assert len(list(tmp_path.glob("feeding/val/labels/*.txt"))) == 10
    assert list(tmp_path.glob("posture/train/standing/*.jpg"))
    assert "video.mp4 exists" in refusal(*arguments)
