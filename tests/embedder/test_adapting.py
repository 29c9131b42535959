from itertools import combinations

import numpy as np
import pytest

from herdsight.errors import HerdsightError
from herdsight.identity.evidence import unit
from herdsight.inference.defaults import load_or_default
from herdsight.inference.runner import Runner
from herdsight.simulation.pen import Pen
from herdsight.training.embedder import tracklets
from herdsight.training.embedder.adapt import Lessons, adapt_embedder
from herdsight.training.embedder.network import Design, Network
from herdsight.video.images import crop, encode_jpeg


@pytest.fixture(scope="module")
def frozen():
    return load_or_default(None, "embedder")


def cut(sightings, periods, length=6):
    """Tracklets of every animal in each period, and the pairs that share a period."""
    herd = range(len(sightings))
    crops = [[encode_jpeg(c) for c in own[p * length : (p + 1) * length]] for p in range(periods) for own in sightings]
    return crops, np.array([np.add(pair, p * len(herd)) for p in range(periods) for pair in combinations(herd, 2)])


def test_a_model_learnt_without_labels_knows_the_animals_later_and_in_grey(sightings, frozen, train_for):
    train_for(90)
    crops, together = cut(sightings, periods=8, length=4)
    adapted = adapt_embedder(crops, together, frozen, None, seconds=1)
    assert adapted.better
    assert adapted.after > adapted.before + 5
    assert adapted.model.info.source.endswith("INT8")

    def similarities(model):
        run = Runner(model).run_crops
        grey = [[c.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8) for c in own[-10:]] for own in sightings]
        early = unit(np.array([run(own[:10]).mean(0) for own in sightings]))
        return unit(np.array([run(own).mean(0) for own in grey])) @ early.T

    others = ~np.eye(len(sightings), dtype=bool)
    learnt, before = similarities(adapted.model), similarities(frozen)
    assert learnt.argmax(1).tolist() == list(range(len(sightings)))
    assert learnt.diagonal().min() > adapted.model.info.threshold > np.quantile(learnt[others], 0.8)
    assert learnt[others].mean() < before[others].mean() - 0.3

    train_for(1)
    assert not adapt_embedder(crops, together, adapted.model, None, seconds=1).better
    assert adapt_embedder(crops, together, frozen, adapted.weights, seconds=1).after > adapted.after - 3


def test_strangers_do_not_look_like_the_few_animals_of_a_short_clip(sightings, frozen, train_for):
    train_for(60)
    model = adapt_embedder(*cut(sightings[:4], periods=1, length=30), frozen, None, seconds=1).model
    run = Runner(model).run_crops
    known = unit(np.array([run(own[:30]).mean(0) for own in sightings[:4]]))
    later = unit(np.array([run(own[-10:]).mean(0) for own in sightings[:4]]))
    frames = list(Pen(seconds=50, animals=12, seed=5, fps=0.2, pace=5).frames())
    crops = [[crop(f.image, box) for f in frames for box in f.boxes[f.animals == number]] for number in range(1, 13)]
    strangers = unit(np.array([run(own).mean(0) for own in crops]))
    assert (later * known).sum(axis=1).min() > 0.5 > np.median((strangers @ known.T).max(axis=1))


def test_enrolled_animals_teach_though_never_seen_together(sightings, frozen, train_for):
    train_for(2)
    crops, _ = cut(sightings, periods=1)
    adapted = adapt_embedder(crops, np.zeros((0, 2)), frozen, None, seconds=1, animals=range(1, len(crops) + 1))
    assert np.linalg.norm(Runner(adapted.model).run_crops(sightings[0][:3]), axis=1) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("count", "length", "together"), [(0, 6, []), (6, 6, []), (2, 3, [(0, 1)]), (24, 1, [(0, 1)])])
def test_too_little_to_learn_from(sightings, frozen, count, length, together):
    with pytest.raises(HerdsightError, match="too little"):
        adapt_embedder(cut(sightings, 4, length)[0][:count], np.array(together), frozen, None, seconds=1)


def test_damaged_weights_are_refused(sightings, frozen):
    with pytest.raises(HerdsightError, match="damaged"):
        adapt_embedder(*cut(sightings, 1), frozen, b"not weights", seconds=1)


@pytest.mark.parametrize(("periods", "grouped"), [(5, False), (6, True)])
def test_tracklets_are_grouped_only_when_each_animal_has_plenty(sightings, periods, grouped):
    crops, together = cut(sightings, periods)
    animals, members = np.zeros(len(crops), int), [np.arange(6)] * len(crops)
    apart = tracklets.known_apart(together, animals)
    assert tracklets.fewest_animals(apart) == 6
    assert bool(Lessons(Network(Design(48), pretrained=False), None, members, apart, animals, 0).due) == grouped


def directions(*degrees):
    return np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]


def test_clustering_never_joins_tracklets_seen_together_even_through_a_third():
    apart = tracklets.known_apart(np.array([[0, 2]]), np.zeros(5, int))
    groups = tracklets.cluster(directions(0, 4, 10, 17, 120), np.ones(5), np.arange(5), apart, 0.5)
    assert groups[0] == groups[1] != groups[2] == groups[3] != groups[4] != groups[0]


def test_a_persons_word_outranks_looks_and_company():
    animals = np.array([7, 7, 8, 0])
    apart = tracklets.known_apart(np.array([[0, 1]]), animals)
    groups = tracklets.cluster(directions(0, 90, 1, 3), np.ones(4), tracklets.known_groups(animals), apart, 0.5)
    assert not apart[0, 1]
    assert groups[0] == groups[1] != groups[2] == groups[3]


def test_the_same_tracklets_are_held_out_as_the_store_grows():
    crops = [[f"{tracklet} {crop}".encode() for crop in range(5)] for tracklet in range(400)]
    apart = ~np.eye(400, dtype=bool)
    earlier = tracklets.hold_out(crops[100:300], apart[100:300, 100:300], np.zeros(200))
    assert earlier.tolist() == tracklets.hold_out(crops, apart, np.zeros(400))[100:300].tolist()
    assert set(earlier) == {0, 5}
    assert 8 <= (earlier == 0).sum() <= 40


def test_a_short_clip_holds_out_the_ends_of_its_tracklets():
    crops = [[bytes([tracklet, crop]) for crop in range(count)] for tracklet, count in enumerate([12, 8, 2])]
    apart = ~np.eye(3, dtype=bool)
    seen = tracklets.hold_out(crops, apart, np.zeros(3))
    assert seen.tolist() == [9, 6, 2]
    same, different = tracklets.trial_pairs(np.split(np.arange(22), [12, 20]), seen, apart, np.random.default_rng(0))
    assert set(same[:, 0]) == set(different[:, 0]) == {9, 10, 11, 18, 19}
