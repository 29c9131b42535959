"""The trackers, and camera-motion compensation."""

import cv2
import numpy as np
import pytest

from herdsight.boxes import Detections
from herdsight.settings import CameraSettings, Settings
from herdsight.simulation.pen import Pen
from herdsight.store.database import state_url
from herdsight.tracking.tracker import Tracker
from herdsight.video.warp import CameraMotion
from tests.support.scenes import film, herd_of, open_barn


@pytest.mark.parametrize("fps", [5, 1])
def test_tracklets_are_pure_and_long_on_the_simulated_pen(fps):
    tracker, pairs, embedded = Tracker(), [], 0
    for frame in Pen(seconds=300, animals=10, seed=5, fps=fps, pace=3).frames():
        update = tracker.update(frame.time, frame.detections)
        pairs += [
            (key, frame.animals[row])
            for key, row in zip(update.tracklets, frame.sources, strict=True)
            if key and row >= 0
        ]
        embedded += len(update.embed)
    counts = np.zeros(np.max(pairs, axis=0) + 1)
    np.add.at(counts, tuple(np.transpose(pairs)), 1)
    assert counts.max(axis=1).sum() / counts.sum() > 0.98
    assert len(pairs) / fps / counts.any(axis=1).sum() > 8  # seconds a tracklet
    assert embedded < 300 * 10 * 0.4


def test_a_doubtful_crossing_is_cut():
    tracker, cuts = Tracker(), []
    for step in range(60):
        left = max(0, abs(30 - step) - 5) * 4
        cuts += tracker.update(
            step / 5, Detections.plain([[200 - left, 0, 300 - left, 80], [201 + left, 1, 301 + left, 81]], [1, 1])
        ).cuts
    assert {1, 2} <= {cut.predecessor for cut in cuts}


@pytest.mark.parametrize(("step", "cuts"), [(10, 1), (0, 0)], ids=["walked out", "stood"])
def test_a_box_that_returns_is_in_doubt_if_its_animal_was_walking_out(step, cuts):
    tracker = Tracker()
    for frame in range(12):
        left = 590 - step * (11 - frame)
        tracker.update(frame * 0.4, Detections.plain([[left, 170, min(left + 74, 640), 196]], [0.9]))
    for frame in range(12, 15):
        tracker.update(frame * 0.4, Detections.plain(np.zeros((0, 4)), []))
    assert len(tracker.update(6.0, Detections.plain([[588, 175, 640, 203]], [0.9])).cuts) == cuts


@pytest.mark.parametrize(("score", "cropped"), [(0.3, {0}), (0.7, set())])
def test_only_a_sure_box_inside_an_animals_box_stops_its_crops(score, cropped):
    tracker, boxes = Tracker(), Detections.plain([[0, 0, 200, 80], [120, 5, 195, 75]], [0.9, score])
    assert {box for step in range(25) for box in tracker.update(step / 5, boxes).embed} == cropped


def test_an_animal_behind_a_surer_one_gives_one_crop_until_it_steps_clear():
    tracker, crops = Tracker(), []
    for step in range(150):
        left = 50 + 2 * max(0, step - 100)
        boxes = Detections.plain([[0, 0, 100, 80], [left, 0, left + 100, 80]], [0.9, 0.7])
        crops.append(tracker.update(step / 5, boxes).embed)
    front, behind = np.bincount(np.concatenate(crops[:100]).astype(int))
    assert behind == 1 < front
    assert sum(1 in frame for frame in crops[100:]) > 2


def test_a_checkpoint_goes_on_exactly():
    frames, whole, resumed = list(Pen(seconds=40, pace=4).frames()), Tracker(), Tracker()
    for frame in frames[:100]:
        whole.update(frame.time, frame.detections)
    resumed.reset(whole.checkpoint())
    for frame in frames[100:]:
        first, second = (tracker.update(frame.time, frame.detections) for tracker in (whole, resumed))
        assert first == second


def test_strongsort_follows_looks_where_motion_misleads():
    def last_ids(tracker):
        for step in range(20):
            boxes = Detections.plain([[100, 0, 200, 80], [106, 0, 206, 80]], [0.6, 0.6])
            ids = tracker.update(step / 5, boxes, np.eye(2)[:: 1 if step < 10 else -1]).tracklets
        return ids

    assert last_ids(Tracker(strongsort=True)) == [2, 1]


def test_strongsort_keeps_by_overlap_an_animal_that_suddenly_stretches():
    tracker = Tracker(strongsort=True)
    for step in range(10):
        box = [100, 0, 200 if step < 8 else 260, 80]
        assert tracker.update(step / 5, Detections.plain([box], [0.9]), np.eye(1)).tracklets == [1]


def textured():
    return cv2.GaussianBlur(np.random.default_rng(0).integers(0, 255, (270, 480, 3), np.uint8), (0, 0), 4) * np.uint8(5)


def test_ecc_finds_how_the_camera_moved():
    motion, warp = CameraMotion(), cv2.getRotationMatrix2D((240, 135), 1.5, 1) + np.array([[0, 0, 22], [0, 0, -9]])
    motion.step(textured())
    found = motion.step(cv2.warpAffine(textured(), warp, (480, 270), borderMode=cv2.BORDER_REFLECT))
    assert np.abs((found - warp) @ [240, 135, 1]).max() < 1.5


def test_strongsort_holds_tracklets_on_a_shaking_camera_only_with_ecc(tmp_path):
    def shaking(time, image, boxes):
        shift = 36 * (round(5 * time) % 2)
        scene = np.where((image == (90, 110, 120)).all(axis=2, keepdims=True), textured(), image)
        return np.roll(scene, shift, axis=1), Detections.plain(boxes.boxes + np.tile([shift, 0], 2), boxes.scores)

    cameras = {name: CameraSettings(tracker="strongsort", moving=name == "moving") for name in ("moving", "fixed")}
    frames = film(herd_of(0, 1, 6), 4, effect=shaking)
    with open_barn(state_url(tmp_path), Settings(cameras=cameras)) as barn:
        moving, fixed = (barn.play(frames, name, herd=name) for name in cameras)
    assert len(moving.final) == 3 < len(fixed.final)
    assert all(result.embedded_count >= 3 for result in moving.results)


def test_a_second_box_on_one_animal_does_not_last():
    cow, head, legs = [100, 100, 200, 160], [105, 105, 130, 130], [110, 145, 130, 180]
    tracker = Tracker()
    for step in range(20):
        update = tracker.update(
            step / 5, Detections.plain([cow, head, legs], [0.99, 0.9, 0.6 if step else 0.85]), min_score=0.8
        )
    assert update.tracklets[0]
    assert not any(update.tracklets[1:])
