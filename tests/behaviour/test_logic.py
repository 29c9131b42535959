import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from herdsight.behaviour import spans
from herdsight.behaviour.activities import timeline_of
from herdsight.behaviour.geometry import in_zone, shares
from herdsight.behaviour.passages import passages_of
from herdsight.behaviour.posture import Postures
from herdsight.behaviour.timeline import TOTALS, Activity, totals, when
from herdsight.behaviour.tracks import Track, View, link
from herdsight.settings import BoutSettings, CameraSettings, Zone
from tests.behaviour.farm import BARN, TROUGH, boxes_at

ALWAYS = spans.spans_of([(-1e9, 1e9)])
SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8))).map(
    lambda pairs: spans.spans_of([(start, start + length) for start, length in pairs])
)


def track(times, boxes, classes="cow", postures="", camera=BARN):
    view = View("barn", CameraSettings.model_validate(camera), ALWAYS, (1000, 800))
    return Track(view, times, boxes, *(np.broadcast_to(names, len(times)) for names in (classes, postures)))


def total(*tracks):
    return dict(zip(TOTALS, totals(timeline_of(link(tracks, 10), BoutSettings())), strict=True))


@settings(deadline=None, database=None)
@given(SPANS, SPANS)
def test_spans_behave_as_sets(a, b):
    def cells(found):
        return sorted(cell for start, end in found.astype(int) for cell in range(start, end))

    one, other = set(cells(a)), set(cells(b))
    assert cells(spans.merge(a, b)) == sorted(one | other)
    assert cells(spans.intersect(spans.merge(a), spans.merge(b))) == sorted(one & other)
    assert cells(spans.subtract(spans.merge(a), spans.merge(b))) == sorted(one - other)


def test_a_boxs_share_of_a_concave_zone_agrees_with_counting_pixels():
    polygon = [(100, 100), (900, 200), (500, 400), (800, 900), (100, 700)]
    mask = cv2.fillPoly(np.zeros((1200, 1200), np.uint8), [np.array(polygon)], 1)
    corners = np.random.default_rng(0).integers(0, 900, (200, 2))
    boxes = np.hstack([corners, corners + np.array([300, 200])])
    counted = [mask[top:bottom, left:right].mean() for left, top, right, bottom in boxes]
    assert shares(boxes.astype(float), polygon) == approx(counted, abs=0.015)


@pytest.mark.parametrize("rule, inside", [({}, True), ({"share": 0.3}, False), ({"rule": "position"}, False)])
def test_the_zone_rule_decides_about_a_head_over_the_trough(rule, inside):
    assert in_zone(boxes_at((300, 130), 1), Zone(**TROUGH | rule), CameraSettings()).tolist() == [inside]


def test_missed_detections_and_flickering_classes_leave_one_spell():
    times = np.delete(np.arange(0, 120.5, 0.5), np.s_[4::5])
    wrong = np.random.default_rng(0).random(len(times)) < 0.1
    classes = np.where((times < 60) != wrong, "feeding", "roaming")
    timeline = timeline_of([track(times, boxes_at((300, 110), len(times)), classes)], BoutSettings())
    assert when(timeline, Activity.FEEDING) == approx(np.array([[0, 60]]), abs=1.5)


@pytest.mark.parametrize("step", [0.4, 1, 5])
def test_distance_is_free_of_jitter_at_any_rate(step):
    times = np.arange(0, 600, step)
    across = np.interp(times, [300, 320], [100, 700])
    boxes = np.column_stack([across - 50, 0 * times + 350, across + 50, 0 * times + 450])
    boxes += np.random.default_rng(0).normal(0, 3, boxes.shape)
    assert total(track(times, boxes))["metres"] == approx(12, rel=0.05)


def test_a_box_that_a_neighbour_covers_does_not_walk():
    times = np.arange(0, 100, 0.5)
    boxes = boxes_at((300, 400), len(times))
    boxes[times % 20 > 10, 2] -= 55
    assert total(track(times, boxes))["pixels"] == 0


def test_floor_marks_undo_perspective():
    floor = {"pixels": [[400, 200], [600, 200], [900, 700], [100, 700]], "metres": [[0, 0], [4, 0], [4, 9], [0, 9]]}
    boxes = boxes_at([(500, 150), (500, 650)], 41)
    walked = total(track(np.arange(41) / 2, boxes, camera={"floor": floor, "position": "feet"}))
    assert walked["metres"] == approx(9, rel=0.01)


def test_a_jump_between_tracklets_is_no_walk_and_no_passage():
    times = np.arange(0, 10, 0.5)
    here, there = track(times, boxes_at((100, 400), 20)), track(times + 10, boxes_at((900, 400), 20))
    assert total(here, there)["pixels"] == 0
    assert not [passage for joined in link([here, there], 10) for passage in passages_of(joined)]


def test_posture_is_asked_at_a_tracklets_start_and_then_now_and_then():
    postures = Postures()
    assert postures.due([7, 8], 100.0) == [0, 1]
    postures.note(8, "lying")
    assert (postures.due([7, 8, 9], 101.0), postures.due([8], 105.0)) == ([2], [0])
    assert (postures.of(7), postures.of(8)) == ("", "lying")
