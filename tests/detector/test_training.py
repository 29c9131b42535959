"""`train detector`, `evaluate detector` and `prune`, on the simulated pen."""

import json
import shutil
from dataclasses import replace

import pytest
import torch

from herdsight.errors import HerdsightError
from herdsight.inference.model import Model
from herdsight.training import loop
from herdsight.training.detector.design import choose_design
from herdsight.training.detector.shrinking import Plan, Shrinking
from herdsight.training.detector.trainer import Losses, Trainee, hold_out
from tests.support.command import herdsight, refusal
from tests.support.tiny_detector import tiny_detector


def test_a_trained_detector_finds_new_animals(pen_set, tmp_path):
    done = herdsight("evaluate", "detector", pen_set, "--model", tiny_detector(), "--out", tmp_path, "--json")
    scores = json.loads(done.stdout)
    assert min(scores[name] for name in ("ap50", "precision", "recall", "f1")) > 85
    assert scores["ap"] > 45
    assert (tmp_path / "precision-recall.png").exists()
    assert not done.stderr


def test_held_out_pictures_are_runs_and_are_never_learned(pen_pictures):
    pictures = [replace(pen_pictures.pictures[0], tags=(n,)) for n in range(200)]
    learning, held_out = ([picture.tags[0] for picture in part] for part in hold_out(pictures))
    assert sorted(learning + held_out) == list(range(200))
    assert held_out == [end - back for end in (50, 100, 150, 200) for back in (4, 3, 2, 1)]


def test_an_interrupted_run_resumes(pen_pictures, tmp_path, monkeypatch):
    draws, draw = [], Losses.__call__

    def interrupted(self, used):
        draws.append(used)
        if len(draws) == 3:
            raise KeyboardInterrupt
        return draw(self, used)

    def train():
        trainee = Trainee.start(pen_pictures, choose_design("pig", width=0.125, size=(192, 128)))
        return trainee.train(tmp_path / "m.onnx", None, 4, None, 0)

    monkeypatch.setattr(Losses, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train()
    assert [path.suffix for path in tmp_path.iterdir()] == [".checkpoint"]
    assert train()["steps"] == len(draws) - 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.weights.pt"]


def test_training_stops_early_with_its_best_weights():
    network, scores, seen = torch.nn.Linear(1, 1), iter([1, 3, 2, 2, 9]), []

    def score():
        seen.append(network.bias.item())
        return next(scores)

    optimizer, budget = torch.optim.SGD(network.parameters(), 0.1), loop.Budget(epochs=10, patience=2)
    outcome = loop.fit(network, optimizer, lambda _: network.bias.sum(), budget, score=score)
    assert (outcome.steps, outcome.score, network.bias.item()) == (4, 3, seen[1])


def test_bad_data_stops_training_before_it_starts(pen_set, tmp_path):
    data = shutil.copytree(pen_set, tmp_path / "data")
    label = min((data / "train/labels").iterdir())
    label.write_text("4 0.5 0.5 0.1 0.1\n")
    assert f"{label}:1: unknown class 4" in refusal("train", "detector", data, "--out", tmp_path / "m.onnx")


def test_prune_does_not_replace_its_input(pen_set):
    assert "is an input" in refusal("prune", tiny_detector(), pen_set, "--out", tiny_detector())


def test_prune_makes_a_narrow_model_and_a_sparse_one(pen_set, pen_pictures, tmp_path):
    out = tmp_path / "fast.onnx"
    done = herdsight("prune", tiny_detector(), pen_set, "--out", out, "--epochs", 1, "--tolerance", 100, "--json")
    steps = json.loads(done.stdout)
    assert [steps[f"round {n}"]["prunable_left"] for n in (1, 2, 3, 4)] == [60, 36, 21.6, 12.96]
    assert steps["round 4"]["gflops"] == steps["original"]["gflops"] > 2 * steps["round 4"]["sparse_gflops"]
    assert steps["channels"]["gflops"] < 0.8 * steps["original"]["gflops"]
    assert steps["round 1"]["ap50"] > 80
    assert steps["int8"]["ap50"] > steps["channels"]["ap50"] - 10 > 50
    assert steps["written"] == [str(out), str(tmp_path / "fast-sparse.onnx")]
    narrow = Trainee.load(out, pen_pictures)
    assert narrow.export()[1]["ap50"] == pytest.approx(steps["channels"]["ap50"], abs=3)


def test_a_step_that_loses_accuracy_is_not_kept(pen_pictures, tmp_path):
    plan = Plan(minutes=1e-6, epochs=None, rounds=1, rate=0.99, channels=0, int8=False, tolerance=1)
    trainee = Trainee.load(tiny_detector(), pen_pictures)
    shrinking = Shrinking(trainee, Model.load(tiny_detector()), plan, tmp_path / "m.onnx")
    assert shrinking.run() == list(tmp_path.iterdir()) == []
    assert [step["kept"] for step in shrinking.steps] == [True, False]


def test_weights_of_another_model_are_refused(pen_pictures, tmp_path):
    shutil.copy(tiny_detector(), tmp_path / "m.onnx")
    torch.save({"id": "other"}, tmp_path / "m.weights.pt")
    with pytest.raises(HerdsightError, match="belongs to another model"):
        Trainee.load(tmp_path / "m.onnx", pen_pictures)
