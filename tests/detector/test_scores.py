from pathlib import Path

import numpy as np
import pytest

from herdsight.boxes import Detections
from herdsight.detection.decoding import Framing, suppress
from herdsight.evaluation.detector import Result, best_threshold, breakdown, summary
from herdsight.evaluation.pictures import Picture
from herdsight.inference.model import ModelInfo

INFO = ModelInfo(kind="detector", source="", width=100, height=100, nms="iou")
A, B, BESIDE_A, ELSEWHERE = [0, 0, 10, 10], [50, 50, 70, 70], [8, 0, 18, 10], [80, 0, 90, 10]


def result(truth, found, scores, name="a.jpg", classes=None):
    classes = np.array(classes or [0] * len(truth), int)
    picture = Picture(Path(name), (100, 100), np.reshape(truth, (-1, 4)).astype(float), classes)
    return Result(picture, Detections.plain(found, scores))


def test_scores_match_a_worked_example():
    results = [result([A, B], [A, ELSEWHERE, B, A], [0.9, 0.8, 0.7, 0.3])]
    scores = summary(results, 0.75)
    assert scores["ap50"] == pytest.approx((51 * 100 + 50 * 200 / 3) / 101, abs=0.01)
    assert (scores["precision"], scores["recall"], scores["f1"]) == (50, 50, 50)
    assert 0.3 < best_threshold(results) <= 0.7


def test_a_flock_of_over_a_hundred_is_scored_whole():
    flock = [[x, y, x + 5, y + 5] for x in range(0, 90, 6) for y in range(0, 90, 6)]
    assert summary([result(flock, flock, np.linspace(0.9, 0.6, len(flock)))], 0.5)["ap"] == 100


def test_finding_nothing_scores_zero():
    assert summary([result([A], [], [])], 0.5)["ap50"] == 0


def test_a_class_that_is_never_found_counts():
    results = [result([A, B], [A], [0.9], classes=[0, 1])]
    assert summary(results, 0.5)["ap50"] == 50
    classes = breakdown(results, ["ewe", "lamb"], 0.5, [])["classes"]
    assert (classes["ewe"]["ap50"], classes["lamb"]["ap50"]) == (100, 0)


def test_scenes_and_tags_are_scored_apart():
    results = [result([A, BESIDE_A], [A], [0.9], "night-1.jpg"), result([A, B], [A, B], [0.9, 0.9], "day-1.jpg")]
    scores = breakdown(results, ["pig"], 0.5, ["night"])
    assert scores["recall_of_animals"] == {"touching": 50, "apart": 100}
    assert scores["scenes"]["touching"]["recall"] == scores["tags"]["night"]["recall"] == 50


def test_diou_keeps_a_neighbour_that_iou_suppresses():
    boxes, info = np.array([[0, 0, 100, 20], [24, 0, 124, 20], [2, 0, 100, 20.0]]), INFO
    assert suppress(boxes, info).tolist() == [0]
    assert suppress(boxes, info.model_copy(update={"nms": "diou"})).tolist() == [0, 1]


def test_boxes_and_variances_return_to_source_pixels():
    framing = Framing(np.zeros((100, 200, 3), np.uint8), INFO)
    found = framing.detections(np.array([[10, 35, 30, 55, 0.9, 0, 1, 1, 4, 4]]), 0.5)
    assert found.boxes.tolist() == [[20, 20, 60, 60]]
    assert found.variances.tolist() == [[4, 4, 16, 16]]
