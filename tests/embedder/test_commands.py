import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import herdsight.cli.embedder
import herdsight.cli.posture  # noqa: F401
from herdsight.cli.app import app
from herdsight.errors import HerdsightError
from herdsight.evaluation.embedder_photos import read_photos
from herdsight.inference.model import Model
from herdsight.simulation.datasets import write_posture_set
from herdsight.simulation.pen import Pen
from herdsight.training import loop
from herdsight.training.embedder.heading import has_right_way_up
from herdsight.training.embedder.network import unpack
from herdsight.video.images import encode_jpeg
from tests.support.command import refusal
from tests.support.needs import shared


def run(*arguments):
    """In this process, where torch is loaded already and `train_for` holds."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jpeg(image))


@pytest.fixture(scope="module")
def herd(sightings, tmp_path_factory):
    root = tmp_path_factory.mktemp("herd")
    for animal, crops in enumerate(sightings):
        for split, part in (("enrol", crops[:8]), ("query", crops[-10:])):
            for number, image in enumerate(part):
                write(root / split / f"Kuh Nº{animal}" / f"{number}.JPG", image)
    return root


def test_training_beats_the_default_embedder(herd, tmp_path, train_for):
    train_for(25)
    run("train", "embedder", herd, "--out", tmp_path / "herd.onnx")
    evaluate = "evaluate", "embedder", herd / "enrol", herd / "query", "--json"
    frozen, trained = json.loads(run(*evaluate)), json.loads(run(*evaluate, "--model", tmp_path / "herd.onnx"))
    assert trained["top1"] >= 80
    assert trained["map"] > frozen["map"] + 20
    assert sorted(path.name for path in tmp_path.iterdir()) == ["herd.onnx", "herd.weights.pt"]


def test_each_of_the_goat_losses_trains_the_network(herd, tmp_path, train_for):
    train_for(1)
    heads = []
    for name in ("triplet", "class"):
        out = tmp_path / f"{name}.onnx"
        run("train", "embedder", herd / "enrol", "--out", out, "--preset", "goat", f"--{name}-weight", 0)
        heads.append(unpack(loop.weights_path(out).read_bytes()).head[-1].weight)
    assert heads[0].shape == (128, 512)
    assert (heads[0] - heads[1]).abs().max().item() == pytest.approx(0.002, rel=0.01)  # opposite first steps of Adam
    assert Model.load(out, "embedder").info.output_shape == (128,)


def test_posture_is_learnt_and_an_interrupted_run_resumes(tmp_path, monkeypatch):
    write_posture_set(Pen(animals=6), tmp_path / "data", images=50)
    train = "train", "posture", tmp_path / "data", "--out", tmp_path / "posture.onnx"
    counted = []

    def used(self, seconds, steps):
        counted.append(steps)
        if len(counted) == 11:
            raise KeyboardInterrupt
        return min(1, steps / 20)

    monkeypatch.setattr(loop.Budget, "used", used)
    run(*train)
    assert not (tmp_path / "posture.onnx").exists()
    run(*train)
    assert counted == [*range(11), *range(10, 21)]
    info = Model.load(tmp_path / "posture.onnx", "classifier").info
    assert (info.labels, info.label_kind, info.fit) == (("lying", "standing"), "posture", "lengthwise")
    scores = json.loads(run("evaluate", "posture", tmp_path / "data", "--model", tmp_path / "posture.onnx", "--json"))
    assert scores["accuracy"] == scores["lying_accuracy"] >= 90


@pytest.mark.parametrize(("name", "upright"), [("cow-faces", True), ("cow-backs", False)])
def test_faces_have_a_right_way_up_and_backs_have_none(name, upright):
    assert has_right_way_up(read_photos(shared(f"data/reid/{name}/enrol")).images) == upright


def test_folders_are_read_as_people_keep_them(tmp_path):
    image = np.full((900, 600, 3), 90, np.uint8)
    for name in ("7/a.jpg", "7/Monday/b.jpeg", "7/._a.jpg", "__MACOSX/7/a.jpg", "cover.jpg", "8/Thumbs.db"):
        write(tmp_path / name, image)
    cv2.imwrite(str(tmp_path / "8/grey.png"), image[..., 0])
    (tmp_path / "empty").mkdir()
    photos = read_photos(tmp_path)
    assert photos.truth.tolist() == ["7", "7", "8"]
    assert {image.shape for image in photos.images} == {(256, 171, 3)}


def test_bad_requests_are_refused(herd, tmp_path):
    write(tmp_path / "one/cow/1.jpg", np.zeros((9, 9, 3), np.uint8))
    write(tmp_path / "unsplit/train/lying/1.jpg", np.zeros((9, 9, 3), np.uint8))
    out = "--out", tmp_path / "model.onnx"
    for message, arguments in {
        "at least two animals": ("train", "embedder", tmp_path / "one", *out),
        "no folders of pictures": ("train", "embedder", tmp_path / "one/cow", *out),
        "above 0": ("train", "embedder", herd, *out, "--triplet-weight", 0, "--class-weight", 0),
        "the word lying": ("train", "posture", herd / "enrol", *out),
        "one folder": ("evaluate", "embedder", herd / "enrol", herd / "enrol"),
        "holds the split train": ("evaluate", "embedder", tmp_path / "unsplit", herd / "query"),
    }.items():
        with pytest.raises(HerdsightError, match=message):
            run(*arguments)
    (tmp_path / "one/cow/2.jpg").write_text("not a picture")
    assert "2.jpg" in refusal("train", "embedder", tmp_path / "one", *out)
    assert not (tmp_path / "model.onnx").exists()
