"""Joint assignment and regrouping, on made-up embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdsight.identity.assignment import SURE, assign
from herdsight.identity.evidence import Assignment, Gallery, Herd, Tracklets, unit
from herdsight.identity.grouping import cluster, regroup
from herdsight.identity.recognition import recognise

NONE = np.zeros(0, int)
EMPTY = Herd(NONE, NONE > 0, NONE * 1.0, None, 0.6)


def visits(seed, animals, count, noise):
    """Each animal comes into view `count` times, anywhere. Returns the tracklets and their true animals."""
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(animals), count)
    edges = random.uniform(1, 40, (animals, 2 * count)).cumsum(axis=1)
    looks = unit(unit(random.normal(size=(animals, 32)))[truth] + noise * unit(random.normal(size=(len(truth), 32))))
    boxes = np.c_[random.uniform(0, 600, (len(truth), 2)), np.full((len(truth), 2), 80)]
    zeros, starts, ends = np.zeros(len(truth), int), edges[:, ::2].ravel(), edges[:, 1::2].ravel()
    ids, sizes = 1 + np.arange(len(truth)), (5 * (ends - starts)).astype(int)
    return Tracklets(
        ids, zeros, 0.95 * looks, zeros + 6, starts, ends, sizes, boxes, boxes, zeros, zeros * 1.0, zeros, zeros > 0
    ), truth


def regrouped(tracklets, herd=EMPTY):
    found = regroup(tracklets, np.zeros(len(tracklets)), tracklets[tracklets.fixed].gallery, herd)
    return found[np.argsort(found.ids)]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 6), st.floats(0, 3), st.none() | st.integers(1, 8))
def test_no_animal_is_in_two_places_and_the_ceiling_holds(seed, animals, noise, size):
    tracklets, _ = visits(seed, animals, 5, noise)
    at_once = (tracklets.starts[:, None] <= tracklets.ends) & (tracklets.ends[:, None] >= tracklets.starts)
    online = assign(tracklets, tracklets[NONE].gallery, replace(EMPTY, size=size))
    for found in (online[np.argsort(online.ids)], regrouped(tracklets, replace(EMPTY, size=size))):
        same = (found.animals[:, None] == found.animals) & (found.animals != 0) & ~np.eye(len(found), dtype=bool)
        assert not (same & at_once).any()
        assert len(set(found.animals) - {0}) <= (size or np.inf)
        assert ((found.confidences >= 0) & (found.confidences <= 1)).all()


def test_regrouping_finds_the_herd_over_many_windows():
    tracklets, truth = visits(1, 12, 40, 0.6)
    found = regrouped(tracklets)
    assert len(set(zip(found.animals, truth, strict=True))) == len(set(found.animals)) == 12


@pytest.mark.parametrize(("other_camera", "expected"), [(False, 6), (True, 7)])
def test_two_looks_that_take_turns_in_one_view_are_one_animal(other_camera, expected):
    tracklets, truth = visits(3, 6, 60, 0.2)
    flipped = (truth == 0) & (np.arange(len(truth)) % 2 == 1)
    looks = tracklets.looks.copy()
    looks[flipped] = 0.95 * unit(looks[flipped] + 1.8 * unit(np.random.default_rng(0).normal(size=32)))
    tracklets = replace(
        tracklets, looks=looks, ends=np.minimum(tracklets.ends + 40, np.roll(tracklets.starts, -1) - 0.5)
    )
    kept = tracklets.ends > tracklets.starts
    found = regroup(tracklets[kept], (flipped * other_camera)[kept], tracklets[NONE].gallery, EMPTY)
    assert len(set(found.animals) - {0}) == expected


@pytest.mark.parametrize(("seams", "expected"), [(True, 6), (False, 7)], ids=["hidden animals", "a visitor"])
def test_a_rare_look_is_an_animal_unless_the_tracker_saw_others_go_on_as_it(seams, expected):
    tracklets, _ = visits(3, 6, 20, 0.2)
    odd, looks = np.array([2, 26, 51, 76]), tracklets.looks.copy()
    looks[odd] = visits(4, 1, 4, 0.2)[0].looks
    predecessors = np.where(np.isin(np.arange(120), odd) & seams, tracklets.ids - 1, 0)
    found = regrouped(replace(tracklets, looks=looks, predecessors=predecessors, margins=2.0 * (predecessors > 0)))
    assert len(set(found.animals) - {0}) == expected


@pytest.mark.parametrize(("met", "expected"), [(6, 1), (30, 2)])
def test_two_groups_with_one_look_merge_if_they_seldom_meet(met, expected):
    turn, second = np.divmod(np.arange(60), 2)
    starts = 100.0 * turn + second * np.where(turn % (30 // met) == 0, 1, 50)
    tracklets = replace(visits(3, 1, 60, 0.1)[0], animals=1 + second, starts=starts, ends=starts + 48)
    merged = cluster(tracklets, np.zeros(60), tracklets[NONE].gallery, EMPTY, NONE, 0, 0, seeding=False)
    assert len(set(merged)) == expected


def test_with_no_pixels_an_animal_of_a_full_herd_that_bolts_keeps_its_name():
    boxes = np.array([[0.0, 0, 80, 80], [900, 900, 80, 80]])
    scene = replace(
        visits(4, 1, 2, 0.2)[0],
        animals=np.array([1, 0]),
        fixed=np.array([True, False]),
        crop_counts=np.zeros(2, int),
        starts=np.array([0, 20.2]),
        ends=np.array([20.0, 120]),
        firsts=boxes,
        lasts=boxes,
    )
    found = assign(scene, scene[NONE].gallery, Herd(np.array([1]), np.ones(1, bool), np.full(1, np.inf), 1, 0.6))
    assert found.animals.tolist() == [1]
    assert found.confidences[0] >= SURE


def test_a_flicker_does_not_take_the_name_of_a_long_tracklet_that_begins_beside_it():
    tracklets, truth = visits(4, 2, 12, 0.2)
    herd = Herd(np.array([1, 2]), np.ones(2, bool), np.full(2, np.inf), 2, 0.6)
    gallery = replace(tracklets, animals=truth + 1, ids=tracklets.ids + 100).gallery
    scene = replace(
        tracklets[:3],
        starts=np.array([0.0, 20, 20]),
        ends=np.array([19.8, 20, 300]),
        crop_counts=np.array([6, 0, 6]),
        firsts=np.full((3, 4), 80.0),
        lasts=np.full((3, 4), 80.0),
        predecessors=np.array([0, 1, 0]),
        margins=np.array([0, 10.0, 0]),
    )
    assert assign(scene, gallery, herd).animals[[0, 2]].tolist() == [1, 1]


def test_regrouping_keeps_numbers_and_what_people_fixed():
    tracklets, truth = visits(2, 4, 10, 0.5)
    animals = np.where(np.arange(40) % 5 == 1, 0, truth + 11)
    animals[0] = 12  # a person insists, against its look
    animals[10:20][tracklets.starts[10:20] <= tracklets.ends[0]] = 0
    herd = Herd(np.arange(11, 15), np.zeros(4, bool), np.full(4, np.inf), 4, 0.6)
    found = regrouped(replace(tracklets, animals=animals, fixed=np.arange(40) == 0), herd)
    assert 1 not in found.ids
    assert (found.animals[19:] == truth[20:] + 11).all()


def test_a_large_herd_that_passes_in_single_file_is_not_merged_by_chance_likeness():
    tracklets, truth = visits(7, 80, 3, 0)
    random = np.random.default_rng(7)
    coats = unit(random.normal(size=(80, 10)))  # so few directions that some strangers are over the threshold
    starts = 20.0 * random.permutation(len(truth))
    looks = 0.95 * unit(coats[truth] + 0.1 * unit(random.normal(size=(len(truth), 10))))
    found = regrouped(replace(tracklets, looks=looks, starts=starts, ends=starts + 8))
    named = found.confidences >= SURE
    assert len(set(zip(found.animals[named], truth[named], strict=True))) == len(set(found.animals[named])) > 70


def test_look_alikes_in_a_large_herd_keep_their_own_names():
    tracklets, truth = visits(8, 120, 3, 0)
    random = np.random.default_rng(8)
    coats = unit(unit(random.normal(size=(40, 32))).repeat(3, axis=0) + 0.25 * unit(random.normal(size=(120, 32))))
    starts = np.ravel([400 * milking + 2.0 * random.permutation(120) for milking in range(3)], order="F")
    looks = 0.99 * unit(coats[truth] + 0.08 * unit(random.normal(size=(len(truth), 32))))
    found = regrouped(replace(tracklets, looks=looks, starts=starts, ends=starts + 8))
    named = found.confidences >= SURE
    assert named.mean() > 0.95
    assert len(set(zip(found.animals[named], truth[named], strict=True))) == len(set(found.animals[named])) == 120


@pytest.fixture(params=["live", "regrouped", "in one run"])
def next_day(request):
    def names_on_the_next_day(changed, hinted=(), threshold=0.6):
        """A full herd of five, in which some animals now look like none of the day before."""
        before, truth = visits(5, 5, 6, 0.2)
        before = replace(before, animals=truth + 1)
        strange = np.isin(truth, changed)[:, None]
        looks = np.where(strange, 0.95 * unit(visits(6, 5, 6, 0.2)[0].looks + 0.3 * before.looks), before.looks)
        hints = np.where(np.isin(truth, hinted) & (np.arange(30) % 6 == 0), truth + 1, 0)
        free = replace(before, ids=before.ids + 100, animals=0 * truth, looks=looks, hints=hints)
        free, gallery = replace(free, starts=free.starts + 86400, ends=free.ends + 86400), before.gallery
        herd = Herd(np.arange(1, 6), np.ones(5, bool), np.full(5, np.inf), 5, threshold)
        if request.param == "in one run":
            free, gallery = replace(before, hints=truth + 1) + free, gallery[NONE]
        if request.param == "live":
            found = assign(free, gallery, herd)
        else:
            found = regroup(free, np.zeros(len(free)), gallery, herd)
        found = recognise(found, free, gallery, herd)
        names = np.where(found.confidences >= SURE, found.animals, 0)[np.argsort(found.ids)][-30:]
        return [set(names[truth == animal].tolist()) for animal in range(5)]

    return names_on_the_next_day


@pytest.mark.parametrize("threshold", [0.6, 0.2])
def test_a_full_herd_does_not_make_a_guess_sure(next_day, threshold):
    assert next_day(changed=[3, 4], threshold=threshold) == [{1}, {2}, {3}, {0}, {0}]


def test_a_herd_that_looks_the_same_is_known_again(next_day):
    assert next_day(changed=[]) == [{1}, {2}, {3}, {4}, {5}]


@pytest.mark.parametrize("next_day", ["regrouped", "in one run"], indirect=True)
def test_the_last_of_a_full_herd_is_known_by_the_others(next_day):
    assert next_day(changed=[4]) == [{1}, {2}, {3}, {4}, {5}]


@pytest.mark.parametrize("next_day", ["regrouped", "in one run"], indirect=True)
def test_a_tag_read_names_an_animal_that_looks_different(next_day):
    assert next_day(changed=[3, 4], hinted=[3, 4]) == [{1}, {2}, {3}, {4}, {5}]


@pytest.mark.parametrize(("others", "size", "named"), [(0.98, None, False), (0.7, None, True), (0.98, 5, True)])
def test_a_likeness_is_judged_by_how_well_the_others_are_known_again(others, size, named):
    numbers, coats = np.arange(1, 6), np.eye(10)
    likeness = np.array([[others]] * 4 + [[0.58]])
    today = replace(visits(0, 5, 1, 0)[0], looks=likeness * coats[:5] + np.sqrt(1 - likeness**2) * coats[5:])
    gallery = Gallery(today.ids + 100, numbers, coats[:5], today.crop_counts)
    herd = Herd(numbers, np.ones(5, bool), np.full(5, np.inf), size, 0.2)
    found = recognise(Assignment(today.ids, numbers, np.ones(5)), today, gallery, herd)
    assert (found.confidences >= SURE).tolist() == [True] * 4 + [named]


def test_a_wrong_name_is_rarer_than_unknown_where_looks_are_poor():
    wrong = unknown = 0
    for seed in range(4):
        tracklets, truth = visits(seed, 8, 30, 1.6)
        known = np.arange(len(truth)) % 30 < 10
        herd = Herd(np.arange(1, 9), np.ones(8, bool), np.full(8, np.inf), 8, 0.3)
        later = replace(
            tracklets,
            starts=tracklets.starts + 1e4 * np.arange(len(truth)),
            ends=tracklets.ends + 1e4 * np.arange(len(truth)),
        )
        found = assign(later[~known], replace(tracklets, animals=truth + 1)[known].gallery, herd)
        named = found.confidences >= SURE
        wrong += (found.animals[named] != truth[found.ids - 1][named] + 1).sum()
        unknown += (~named).sum()
    assert wrong < unknown < 300
