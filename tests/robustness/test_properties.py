"""What must hold for any input, tried on seeded random ones."""

import uuid
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from herdsight.boxes import Detections
from herdsight.client import make_frame
from herdsight.settings import CameraSettings
from herdsight.simulation.pen import Pen
from herdsight.store.database import state_url
from herdsight.video.correction import Corrector
from tests.behaviour.farm import AT_TROUGH, BARN, IN_YARD, NOON, open_farm, period
from tests.support.scenes import START

few = settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
SEEDS = st.integers(0, 10_000)


def crowd(seed, fps):
    """Poor boxes, with no pixels, of animals that keep crossing."""
    pen = Pen(seconds=60 / fps, animals=8, seed=seed, fps=fps, pace=8, jitter=0.06, misses=0.15)
    return [make_frame(frame.number, START + frame.time, own=frame.detections) for frame in pen.frames()]


@few
@given(SEEDS, st.sampled_from([0.5, 2, 10]), st.integers(0, 9))
@example(seed=203, fps=0.5, size=4)  # a name is withdrawn in a clash, and the store then has none either
def test_no_animal_is_in_two_places_in_one_frame(sqlite_barn, seed, fps, size):
    barn = replace(sqlite_barn, herd=uuid.uuid4().hex)
    played = barn.play(crowd(seed, fps), herd_size=size)
    stored = {each.id: each.identity.animal for each in barn.tracklets()}
    assert any(stored.values())
    for frame, result in enumerate(played.results):
        at_once = [each.identity.animal for each in result.sightings]
        for animals in (at_once, played.animals(frame), [stored[key] for key in played.tracklets(frame)]):
            named = list(filter(None, animals))
            assert len(named) == len(set(named))


@few
@given(SEEDS, st.integers(1, 60), st.integers(1, 60), st.sampled_from(["same", "rebooted"]))
def test_a_resend_changes_nothing(sqlite_barn, seed, first, count, stream_id):
    barn, frames = replace(sqlite_barn, herd=uuid.uuid4().hex), crowd(seed, 5)
    barn.play(frames, stream_id="same")
    before = barn.tracklets(), barn.animals()
    barn.play(frames[first - 1 :][:count], stream_id=stream_id)
    assert (barn.tracklets(), barn.animals()) == before


SPANS = st.tuples(st.integers(-300, 300), st.integers(1, 200))
SIGHTS = st.tuples(
    st.sampled_from([None, 1, 2]),
    SPANS,
    st.sampled_from([AT_TROUGH, IN_YARD, [AT_TROUGH, IN_YARD]]),
    st.sampled_from(["feeding", "waiting", "roaming"]),
    st.sampled_from(["", "lying", "standing"]),
    st.sampled_from(["barn", "gate"]),
)


@few
@given(st.lists(SIGHTS, min_size=1, max_size=8), SPANS)
def test_budgets_never_exceed_the_time_that_passed(tmp_path_factory, sights, asked):
    with open_farm(state_url(tmp_path_factory.mktemp("state"))) as farm:
        farm.configure(cameras={"barn": BARN, "gate": BARN})
        farm.animals(2), farm.film(NOON - 300, NOON + 500), farm.film(NOON - 300, NOON + 500, "gate")
        for animal, (start, length), *rest in sights:
            farm.see(animal, NOON + start, NOON + start + length, *rest)
        for start, length in (asked, (-300, 800)):
            budgets = farm.budgets(period(NOON + start, NOON + start + length))
            for each in (budget for animal, budget in budgets.items() if animal):
                assert each.observed_seconds + each.unobserved_seconds == pytest.approx(length)
                classes = each.feeding_seconds + each.waiting_seconds + each.roaming_seconds
                parts = classes, each.lying_seconds + each.standing_seconds, each.trough_seconds, each.moving_seconds
                assert 0 <= min(parts) <= max(parts) <= each.observed_seconds + 1e-3 <= length + 2e-3


@settings(few, max_examples=40)
@given(st.floats(-0.25, 0.08), st.integers(600, 1200), st.integers(330, 950), st.integers(250, 470))
def test_coordinates_survive_lens_correction_and_back(bend, focal, x, y):
    matrix = [[focal, 0, 650], [0, focal, 350], [0, 0, 1]]
    lens = {"size": [1280, 720], "matrix": matrix, "distortion": [bend, bend * bend, 0, 0, 0]}
    corrector, source = Corrector(CameraSettings(lens=lens)), np.zeros((720, 1280, 3), np.uint8)
    cv2.ellipse(source, ((x, y), (80, 60), 0), (255, 255, 255), -1)
    straight = corrector.apply(cv2.resize(source, (640, 360)), (1280, 720))
    left, top, width, height = cv2.boundingRect((straight[..., 0] > 127).astype(np.uint8))
    found = corrector.to_source(Detections.plain([left, top, left + width, top + height], [1]), (640, 360), (1280, 720))
    assert found.boxes[0] == pytest.approx([x - 40, y - 30, x + 40, y + 30], abs=4)
