import numpy as np
import pytest

from herdsight.errors import HerdsightError
from herdsight.evaluation.embedder import identification
from herdsight.evaluation.posture import posture_scores


def photos(*named_degrees):
    names, degrees = zip(*named_degrees, strict=True)
    return np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], np.array(names)


def test_scores_match_a_worked_example():
    enrolled = photos(("a", 0), ("a", 100), ("b", 60))
    scores = identification(*enrolled, *photos(("a", 5), ("b", 40), ("b", 90), ("stranger", 200)))
    assert scores["top1"] == 66.67
    assert scores["map"] == pytest.approx(100 * ((1 + 2 / 3) / 2 + 1 + 1 / 2) / 3, abs=0.01)
    assert scores["threshold"] == pytest.approx(np.cos(np.radians(10)), abs=1e-5)  # the b at 90, to the a at 100
    assert scores["open_set"] == 33.33  # the b at 40 is right, but less sure than that
    assert (scores["queries"], scores["strangers"]) == (3, 1)
    assert scores["confused"] == [{"animal": "b", "taken_for": "a", "photos": 1}]


def test_the_threshold_lets_in_one_stranger_in_a_hundred():
    strangers = [("stranger", degrees) for degrees in np.linspace(-80, -1, 299)]
    queries, names = photos(("a", 0), *strangers)
    threshold = identification(*photos(("a", 0), ("b", 90)), queries, names)["threshold"]
    assert (queries[1:, 0] >= threshold).sum() == 3


def test_a_model_that_tells_nothing_apart_scores_nothing():
    scores = identification(*photos(("a", 0), ("b", 0)), *photos(("a", 0), ("b", 0)))
    assert (scores["top1"], scores["open_set"]) == (0, 0)


def test_queries_must_share_a_name_with_the_gallery():
    with pytest.raises(HerdsightError, match="no query folder"):
        identification(*photos(("a", 0), ("b", 9)), *photos(("c", 0)))


def test_lying_either_way_counts_as_lying():
    truth = ["lying-side", "lying-side", "sitting", "standing"]
    scores = posture_scores(truth, ["lying-side", "lying-belly", "standing", "lying-belly"])
    assert (scores["accuracy"], scores["lying_accuracy"]) == (25, 75)
    assert scores["taken_for"]["lying-side"] == {"lying-belly": 1, "lying-side": 1, "sitting": 0, "standing": 0}
