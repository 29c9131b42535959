"""Learning from video alone."""

import json

import numpy as np
import pytest

from herdsight.boxes import Detections, iou
from herdsight.errors import HerdsightError
from herdsight.evaluation.pictures import read_pictures
from herdsight.inference.model import Model
from herdsight.simulation.pen import Pen
from herdsight.training.detector.sampling import varied_moments
from herdsight.training.detector.teaching import clean_labels, propose_labels
from herdsight.video.files import VideoWriter
from herdsight.video.images import decode_image
from tests.support.command import herdsight
from tests.support.tiny_detector import tiny_detector


def write_video(path, images, fps=10):
    with VideoWriter(path, fps) as writer:
        for image in images:
            writer.write(image)
    return path


def test_tracklets_fill_a_miss_and_drop_a_flicker():
    walker, flicker, shadow = np.array([0, 0, 100, 60]), [300, 0, 400, 60], [0, 300, 100, 360]
    frames = [
        Detections.plain([walker, shadow], [0.9, 0.4]),
        Detections.plain([flicker, shadow], [0.99, 0.5]),
        Detections.plain([walker + 10, shadow], [0.4, 0.4]),
    ]
    labels = clean_labels([0, 0.3, 0.6], frames, 0.8)
    np.testing.assert_allclose([boxes for boxes, _ in labels], [[walker], [walker + 5], [walker + 10]])


def test_a_rare_scene_is_chosen_and_the_end_can_be_kept_unseen(tmp_path):
    levels = [40] * 500 + [120] * 100 + [40] * 200 + [220] * 100
    video = write_video(tmp_path / "a.mp4", (np.full((64, 64, 3), level, np.uint8) for level in levels))
    moments = varied_moments([video], 4, until=80)
    frames = [(time, jpeg) for moment in moments for time, jpeg in zip(moment.seconds, moment.jpegs, strict=True)]
    assert len(frames) == 12
    assert {levels[round(10 * time)] for time, _ in frames} == {40, 120}
    for time, jpeg in frames:
        assert decode_image(jpeg).mean() == pytest.approx(levels[round(10 * time)], abs=5)


def test_a_video_is_labelled_and_corrections_are_kept(tmp_path):
    frames = list(Pen(20, 10, 3, 3, 640, 360, 1).frames())
    video = write_video(tmp_path / "pen.mp4", (frame.image for frame in frames), 3)
    command = "train", "detector", video, "--out", tmp_path / "m.onnx", "--teacher", tiny_detector(), "--frames", 12
    herdsight(*command, "--labels-only")
    pictures = read_pictures(tmp_path / "m-labels", "train").pictures
    assert len(pictures) == 12
    truths = [frames[sum(map(int, picture.path.stem.split("-")[1:]))].boxes for picture in pictures]
    overlaps = [iou(truth, picture.boxes) for truth, picture in zip(truths, pictures, strict=True)]
    for axis in (0, 1):
        assert np.concatenate([overlap.max(axis) > 0.5 for overlap in overlaps]).mean() > 0.85

    corrected = pictures[-1].path.with_suffix(".txt")
    corrected.write_text("0 0.5 0.5 0.2 0.2\n")
    scores = json.loads(herdsight(*command, "--epochs", 1, "--json").stdout)
    assert scores["held_out"]["boxes"] == 1
    assert Model.load(tmp_path / "m.onnx").info.labels == ("animal",)
    with pytest.raises(HerdsightError, match="holds other labels"):
        propose_labels([video], Model.load(tiny_detector()), tmp_path / "m-labels", 30, None)


def test_a_video_with_no_animal_says_what_to_do(tmp_path):
    video = write_video(tmp_path / "empty.mp4", [np.full((360, 640, 3), 114, np.uint8)] * 30)
    with pytest.raises(HerdsightError, match="found no animal"):
        propose_labels([video], Model.load(tiny_detector()), tmp_path / "labels", 6, None)
    assert list(tmp_path.iterdir()) == [video]
