"""What trackers are known to get wrong, played through a gateway with the default, frozen embedder."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from herdsight.boxes import Detections
from herdsight.client import make_frame
from herdsight.store.schema import tracklets
from tests.support.scenes import START, film, grazing, herd_of


def test_an_animal_that_hides_for_ten_seconds_and_returns_elsewhere_is_the_same(barn):
    def script(time):
        hiders = (
            []
            if 10 <= time < 20
            else [grazing(2, time, 2 if time < 10 else 9), grazing(3, time, 3 if time < 10 else 8)]
        )
        return [grazing(0, time), grazing(1, time), *hiders]

    played = barn.play(film(script, 30))
    assert played.animals(-1) == played.animals(0)
    assert played.tracklets(-1)[2] != played.tracklets(0)[2]
    assert sorted(played.animals(0)) == [1, 2, 3, 4]


def test_a_tracklet_goes_on_when_the_animal_turns_round_during_a_miss(barn):
    def script(time):
        return (
            [] if np.isclose(time, 4) else [(0, complex(100 + 40 * min(time, 8 - time), 130), 0 if time < 4 else np.pi)]
        )

    played = barn.play(film(script, 8))
    assert played.tracklets(0) == played.tracklets(-1)


@pytest.mark.parametrize("herd_size", [0, 10])
@pytest.mark.parametrize("stranger", [4, 5, 6])
def test_a_stranger_does_not_get_the_name_of_one_that_left(barn, stranger, herd_size):
    def script(time):
        last = [grazing(3, time)] if time < 12 else [grazing(stranger, time, 3)] if time > 20 else []
        return [*herd_of(0, 1, 2)(time), *last]

    played = barn.play(film(script, 35), herd_size=herd_size)
    assert played.animals(-1)[:3] == played.animals(0)[:3]
    assert 0 not in played.animals(0)
    assert played.animals(-1)[3] not in played.animals(0)


def test_a_herd_size_is_a_ceiling_and_no_quota(barn):
    barn.play(film(herd_of(*range(6)), 8), herd_size=10)
    assert len(barn.animals()) == 6
    small = replace(barn, herd=barn.herd + "-small")
    played = small.play(film(herd_of(*range(6)), 8), herd_size=4)
    assert sorted(played.animals(-1)) == [0, 0, 1, 2, 3, 4]


def test_a_box_that_appears_for_one_frame_makes_no_animal(barn):
    played = barn.play(film(lambda time: herd_of(0, 7)(time)[: 1 + np.isclose(time, 3)], 8))
    assert played.animals(15) == [1, 0]
    assert len(barn.animals()) == 1


def test_an_animal_that_lies_for_two_hours_while_its_score_dips_is_one(barn):
    noise = np.random.default_rng(0)
    times = np.arange(0, 7200, 8.0)
    scores = np.where(times // 600 % 2, 0.25, 0.8)
    frames = [
        make_frame(number, START + time, None, Detections.plain(noise.normal([100, 100, 200, 160], 2), [score]))
        for number, (time, score) in enumerate(zip(times, scores, strict=True), 1)
    ]
    played = barn.play(frames)
    assert set(played.final.values()) == {1}
    assert all(result.sightings for result in played.results)


def test_a_camera_of_another_herd_changes_nothing(barn):
    def output(played):
        return [
            [(each.tracklet % 10**9, each.identity.animal) for each in result.sightings] for result in played.results
        ]

    frames = film(lambda time: herd_of(0, 1, 2)(time)[: 2 + (time // 5 != 1)], 16)
    alone = barn.play(frames)
    with ThreadPoolExecutor() as threads:
        other = threads.submit(barn.play, film(herd_of(2, 5, 1, 7), 16), herd=barn.herd + "-other")
        beside = barn.play(frames, herd=barn.herd + "-again")
        assert sorted(other.result().animals(-1)) == [1, 2, 3, 4]
    assert output(beside) == output(alone)


def crossing(time):
    """Two walk past each other at a body length a second, a third stands by, and a fourth flickers."""
    walkers = [(0, complex(40 + 50 * time, 110), 0), (1, complex(440 - 50 * time, 150), np.pi)]
    return [*walkers, grazing(8, time), *([grazing(3, time)] if 2 <= time < 2.5 else [])]


@pytest.mark.parametrize(
    "times",
    [np.arange(0, 8, 1 / fps) for fps in (25, 5, 1)] + [np.array([t for t in np.arange(0, 8, 0.04) if t % 2 < 0.8])],
    ids=["25", "5", "1", "bursts"],
)
def test_limits_hold_in_seconds_at_any_frame_rate(barn, times):
    played = barn.play(film(crossing, 8, times=times))
    assert played.animals(-1) == played.animals(0)
    assert sorted(played.animals(0)) == [1, 2, 3]
    assert len(barn.animals()) == 3


def test_a_switch_to_infrared_with_a_flash_makes_no_new_animals(barn):
    def infrared(time, image, boxes):
        if 10 <= time < 13:
            return np.full_like(image, 255), boxes[:0]
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) if time > 10 else image, boxes

    played = barn.play(film(herd_of(*range(6)), 30, effect=infrared))
    assert played.animals(-1) == played.animals(0)
    assert len(barn.animals()) == 6


def test_the_order_of_the_boxes_changes_nothing(barn):
    def output(played):
        rows = (
            [(each.detection.box.left, each.tracklet % 10**9, each.identity.animal) for each in result.sightings]
            for result in played.results
        )
        return [sorted(row) for row in rows]

    shuffle = np.random.default_rng(0).permutation
    shuffled = film(crossing, 8, effect=lambda _, image, boxes: (image, boxes[shuffle(len(boxes))]))
    assert output(barn.play(shuffled, herd=barn.herd + "-shuffled")) == output(barn.play(film(crossing, 8)))


def test_names_hold_across_cameras_that_run_at_once(barn):
    def mirrored(time):
        return [grazing(coat, time + 3, 11 - coat) for coat in range(4)]

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(barn.play, (film(herd_of(0, 1, 2, 3), 20), film(mirrored, 20)), ("east", "west"))
    assert first.animals(-1) == second.animals(-1)
    assert len(barn.animals()) == 4


def test_an_animal_that_another_camera_has_only_guessed_is_not_given_to_a_stranger(barn):
    barn.play(film(herd_of(0), 8), "west")
    with barn.gateway.store.writing() as db:
        unsure = {"animal": None, "confidence": 0.4, "settled": False, "exemplar": False}
        db.execute(tracklets.update().where(tracklets.c.herd == barn.herd).values(unsure))
    assert sorted(barn.play(film(herd_of(1, 2, 3), 15), "east").animals(-1)) == [2, 3, 4]


def test_names_hold_on_another_day(barn):
    monday = barn.play(film(herd_of(0, 1, 2, 3), 15))
    tuesday = barn.play(
        film(lambda time: [grazing(coat, time, 7 - coat) for coat in range(4)], 15, start=START + 86400)
    )
    assert tuesday.animals(-1) == monday.animals(-1)


def test_a_surer_tracklet_does_not_push_an_animals_first_look_out_of_the_gallery(barn):
    monday = barn.play(film(herd_of(0, 1, 2, 3), 15)).tracklets(-1)
    with barn.gateway.store.writing() as db:
        db.execute(tracklets.update().where(tracklets.c.id.in_(monday)).values(confidence=0.6))
    tuesday = barn.play(film(herd_of(0, 1, 2, 3), 15, start=START + 86400)).tracklets(-1)
    with barn.gateway.store.reading() as db:
        kept = db.execute(tracklets.select().filter_by(herd=barn.herd, exemplar=True))
        assert {row.id for row in kept} == {*monday, *tuesday}


def test_on_the_next_day_a_full_herd_names_live_only_those_that_it_recognises(barn):
    names = barn.play(film(herd_of(0, 1, 2, 3), 12), herd_size=4).animals(0)
    played = barn.play(film(herd_of(0, 1, 4, 5), 200, fps=1, start=START + 86400), herd_size=4)
    assert played.animals(0) == played.animals(-1) == [*names[:2], 0, 0]
    assert all(names)
