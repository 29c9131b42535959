import json

import cv2
import numpy as np
import pytest
from pytest import approx

from herdsight.boxes import Detections
from herdsight.errors import HerdsightError
from herdsight.settings import CameraSettings, load_settings
from herdsight.video import drawing
from herdsight.video.correction import Corrector, ignored
from herdsight.video.images import read_image, resize
from herdsight.video.liveness import Liveness
from tests.behaviour.farm import BARN, boxes_at
from tests.support.command import herdsight, refusal
from tests.support.needs import missing, shared

WIDE = {
    "size": [1280, 960],
    "matrix": [[560, 0, 650], [0, 560, 500], [0, 0, 1]],
    "distortion": [-0.23, 0.06, 0, 0, -0.007],
}


def crookedness(image):
    """How far, in pixels, the chessboard's corners lie from a straight lens's."""
    corners = cv2.findChessboardCorners(image, (8, 6))[1].reshape(-1, 2)
    flat = np.mgrid[:8, :6].T.reshape(-1, 1, 2).astype(np.float32)
    return np.abs(cv2.perspectiveTransform(flat, cv2.findHomography(flat, corners)[0])[:, 0] - corners).max()


def test_calibrate_measures_a_wide_lens_and_straightens_it(tmp_path):
    photos = shared("data/calibration")
    done = herdsight("calibrate", photos, "--board", "8x6", "--out", tmp_path / "lens.yaml", "--json")
    assert json.loads(done.stdout)["rms"] <= 0.55
    assert "GOPR0055.jpg: no whole board" in done.stderr
    (tmp_path / "farm.yaml").write_text("cameras: {door: {lens: lens.yaml}}")
    small = resize(read_image(photos / "GOPR0032.jpg"), 640, 480)
    straight = Corrector(load_settings(tmp_path / "farm.yaml").camera("door")).apply(small, (1280, 960))
    assert crookedness(straight) < 1.5 < 5 < crookedness(small)


def test_calibrate_refuses_what_cannot_give_a_lens(tmp_path):
    board = np.pad(np.kron(np.indices((7, 9)).sum(axis=0) % 2, np.ones((30, 30))), 60, constant_values=1) * 255
    for number in range(5):
        cv2.imwrite(tmp_path / f"{number}.png", np.roll(board, 5 * number, axis=1).astype(np.uint8))
    out = tmp_path / "lens.yaml"
    assert "inner corners, one fewer" in refusal("calibrate", tmp_path, "--board", "9x7", "--out", out)
    assert "tilted" in refusal("calibrate", tmp_path, "--board", "8x6", "--out", out)
    out.write_text("cameras: {}")
    assert "is not a lens file" in refusal("calibrate", tmp_path, "--board", "8x6", "--out", out)


@pytest.mark.parametrize("centre", [(640, 480), (250, 260), (1050, 700)])
def test_boxes_come_back_in_source_pixels(centre):
    source = cv2.ellipse(np.zeros((960, 1280, 3), np.uint8), (centre, (160, 100), 0), (255, 255, 255), -1)
    corrector = Corrector(CameraSettings(lens=WIDE, correction={"bilateral": True, "gain": 1.1, "sharpen": True}))
    left, top, width, height = cv2.boundingRect(
        (corrector.apply(resize(source, 640, 480), (1280, 960))[..., 0] > 127).astype(np.uint8)
    )
    found = corrector.to_source(Detections.plain([left, top, left + width, top + height], [1]), (640, 480), (1280, 960))
    assert found.boxes[0] == approx(np.tile(centre, 2) + np.array([-80, -50, 80, 50]), abs=10)


def test_a_lens_for_another_shape_of_frame_is_refused():
    with pytest.raises(HerdsightError, match="calibrated on 1280×960"):
        Corrector(CameraSettings(lens=WIDE)).apply(np.zeros((360, 640, 3), np.uint8), (1920, 1080))


def test_gain_and_offset_stop_at_black_and_white():
    corrector = Corrector(CameraSettings(correction={"gain": 2, "offset": -30}))
    assert corrector.apply(np.array([[[0, 100, 200]]], np.uint8), (1, 1)).tolist() == [[[0, 170, 255]]]
    assert corrector.active and not Corrector(CameraSettings()).active


def test_the_ignore_mask_goes_by_an_animals_position():
    mask, boxes = (
        [[[0, 0], [200, 0], [200, 200], [0, 200]]],
        np.vstack([boxes_at((100, 180), 1), boxes_at((100, 230), 1)]),
    )
    assert ignored(boxes, CameraSettings(ignore=mask)).tolist() == [True, False]
    assert ignored(boxes, CameraSettings(ignore=mask, position="feet")).tolist() == [False, False]


def test_black_and_frozen_pictures_are_dead_and_a_dark_still_pen_is_not():
    random = np.random.default_rng(0)
    pen = cv2.resize(random.integers(5, 30, (9, 16, 3), np.uint8), (640, 360))
    black = cv2.putText(np.full_like(pen, 16), "12:00:01", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    liveness = Liveness()
    assert all(liveness.alive(pen + random.integers(0, 5, pen.shape, np.uint8), time) for time in range(0, 400, 20))
    assert [liveness.alive(pen, time) for time in (400, 500, 600)] == [True, True, False]
    assert [liveness.alive(black, 601), liveness.alive(pen, 602)] == [False, True]


def captioned(text, animal=1):
    return drawing.annotate(
        np.zeros((800, 1000, 3), np.uint8), boxes_at((980, 20), 1), [animal], [text], CameraSettings(**BARN)
    )


def test_captions_keep_their_accents_and_animals_their_colours():
    assert not np.array_equal(captioned("Zoë"), captioned("Zo?"))
    assert tuple(captioned("a\n\0b" * 99, 0)[70, 980]) == drawing.GREY
    assert len({drawing.animal_colour(animal) for animal in range(100)}) == 100


def test_captions_may_be_chinese():
    if drawing._font().getName() == "sans":
        missing("a font with Chinese letters, such as fonts-droid-fallback")
    assert not np.array_equal(captioned("花"), captioned("牛"))


def test_zones_draws_the_settings_on_a_frame(tmp_path):
    frame, out, config = tmp_path / "frame.png", tmp_path / "zones.png", tmp_path / "farm.yaml"
    cv2.imwrite(frame, np.full((800, 1000, 3), 100, np.uint8))
    config.write_text(
        json.dumps({"cameras": {"barn": BARN | {"ignore": [[[0, 600], [300, 600], [0, 790]]]}, "yard": {}}})
    )
    herdsight("zones", frame, "--config", config, "--camera", "barn", "--out", out)
    drawn = read_image(out)
    assert (drawn[50, 350, 1] > 120, drawn[650, 50, 1] < 50, drawn[350, 350, 1] == 100) == (True, True, True)
    assert "barn, yard" in refusal("zones", frame, "--config", config, "--out", out)
    assert "the source itself" in refusal("zones", frame, "--out", frame)
