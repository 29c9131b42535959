"""Self-training: an embedder learns a herd from its tracklets, with no labels."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from herdsight.arrays import Array
from herdsight.errors import HerdsightError
from herdsight.identity.evidence import unit
from herdsight.inference.model import Model
from herdsight.inference.runner import Runner
from herdsight.training.embedder import tracklets as facts
from herdsight.training.embedder.augment import Changes, augment
from herdsight.training.embedder.heading import has_right_way_up
from herdsight.training.embedder.losses import contrastive
from herdsight.training.embedder.network import (
    Design,
    Network,
    Views,
    embed,
    pack,
    quick_optimizer,
    squares,
    to_model,
    unpack,
)
from herdsight.training.embedder.whitening import whiten
from herdsight.training.export import as_input
from herdsight.training.lanes import Lanes
from herdsight.training.loop import Budget, fit
from herdsight.training.quantising import quantise
from herdsight.video.images import decode_image

DESIGN = Design(size=48, turns=2)
CHANGES = Changes()
RATE = 0.006
TRACKLETS_A_BATCH = 24
REGROUP_AT = (0.3, 0.5, 0.7)  # shares of the budget
TRACKLETS_AN_ANIMAL = 6  # with fewer, grouping only confirms the network's own guesses
WHITENING_CROPS = 2000  # changed copies, to see what varies within an animal
UNGROUPED_FLOOR = 0.2  # of the threshold: whitening that knows few of an animal's looks also parts the others
FEWEST_CROPS = 20
INT8_CROPS = 64
ANOTHER_DAY = Changes(grey=0.15, covered=0, blurred=0, warp=0.05)
TRIAL_CROPS, TRIAL_SIZE = 100, 128


@dataclass(frozen=True)
class Adapted:
    model: Model
    weights: bytes = field(repr=False)
    before: float  # the current model's score on held-out crops, in percent
    after: float
    better: bool


class Lessons:
    """Batches of tracklets seen together. As the network learns, tracklets that look alike count as one animal."""

    def __init__(self, network: Network, images: Array, members: list[Array], apart: Array, animals: Array, seed: int):
        self.network, self.images, self.members = network, images, members
        self.lanes = Lanes(network, lambda twin, batch: [twin(as_input(batch))])
        self.rng = np.random.default_rng(seed)
        self.counts = np.array([len(crops) for crops in members])
        self.known_groups, self.known_apart = facts.known_groups(animals), apart
        self.groups, self.apart = self.known_groups, facts.groups_apart(apart, self.known_groups)
        self.accompanied = np.asarray(apart.any(axis=1))
        self.plenty = (self.counts >= 3).sum() >= TRACKLETS_AN_ANIMAL * facts.fewest_animals(apart)
        self.due = list(REGROUP_AT) if self.plenty else []
        self.changes = replace(CHANGES, turned=network.design.turns > 1)

    def loss(self, used: float) -> Tensor:
        if self.due and used >= self.due[0]:
            self.due = [share for share in self.due if share > used]
            self.regroup()
        firsts = self.company()
        seconds = [self.draw(self.groups == self.groups[first], 1)[0] for first in firsts]
        chosen = np.r_[firsts, seconds]
        crops = [self.rng.choice(self.members[tracklet]) for tracklet in chosen]
        batch = augment(self.images[crops], self.network.design.size, self.changes, self.rng)
        same = self.groups[chosen, None] == self.groups[chosen]
        return contrastive(self.lanes(batch)[0], same, self.apart[np.ix_(chosen, chosen)])

    def draw(self, allowed: Array, most: int) -> Array:
        """Some of the allowed tracklets, favouring those with many crops."""
        options = np.flatnonzero(allowed)
        return options[np.argsort(self.rng.exponential(size=len(options)) / self.counts[options])[:most]]

    def company(self) -> Array:
        """Tracklets of which many pairs are known to differ."""
        chosen: list[int] = []
        while len(chosen) < TRACKLETS_A_BATCH:
            anchor = self.draw(self.accompanied, 1)[0]
            chosen += [anchor, *self.draw(self.known_apart[anchor], TRACKLETS_A_BATCH // 2 - 1)]
        return np.array(chosen[:TRACKLETS_A_BATCH])

    def regroup(self) -> None:
        """Cluster afresh, so that an early mistake does not last."""
        self.cluster(self.whitened(WHITENING_CROPS), 3, self.known_apart)
        self.apart = facts.groups_apart(self.known_apart, self.groups)

    def group_within(self, scenes: Array) -> None:
        """Join what looks alike before whitening, which would part one animal's poses. From one scene to another, it
        may as well be a stranger."""
        self.cluster(self.network, 6, self.known_apart | (scenes[:, None] != scenes))

    def cluster(self, network: Network, crops: int, barred: Array) -> None:
        """Group tracklets by what `network` makes of so many `crops` of each, but no pair that is `barred`."""
        means = tracklet_means(network, self.images, self.members, network.design.size, crops)
        least = facts.least_similarity((means @ means.T)[self.known_apart])
        self.groups = facts.cluster(means, self.counts, self.known_groups, barred, least)

    def whitened(self, count: int) -> Network:
        """A copy with its last layer solved for. The learnt one keeps few directions, in which animals collide."""
        network, tracklets = copy.deepcopy(self.network).eval(), self.draw(self.counts > 1, count // 4)
        crops = np.concatenate([facts.spread(self.members[tracklet], 4) for tracklet in tracklets])
        labels = self.groups[tracklets].repeat(np.minimum(self.counts[tracklets], 4))
        whiten(network, self.images[crops], labels, self.changes, count, self.rng)
        return network


def tracklet_means(network: torch.nn.Module, images: Array, members: Sequence[Array], size: int, most: int) -> Array:
    samples = [facts.spread(crops, most) for crops in members]
    rows = embed(network, squares(list(images[np.concatenate(samples)]), size))
    return unit(facts.pooled(rows, np.repeat(range(len(samples)), [len(s) for s in samples]), len(samples)))


def adapt_embedder(
    crops: Sequence[Sequence[bytes]],
    together: Array,
    current: Model,
    weights: bytes | None,
    *,
    seconds: float,
    animals: Sequence[int] | None = None,
    seed: int = 0,
) -> Adapted:
    """Train for `seconds` on each tracklet's JPEG crops, and compare the result with `current` on held-out ones.

    `together` pairs the tracklets that were seen at once. `animals` is above 0 where a person has fixed a tracklet's
    animal. Training goes on from `weights`, the trainable weights of `current`, or else starts from ImageNet.
    """
    fixed = np.zeros(len(crops), int) if animals is None else np.asarray(animals, int)
    together = np.asarray(together, int).reshape(-1, 2)
    apart = facts.known_apart(together, fixed)
    seen = facts.hold_out(crops, apart, fixed)
    taught = np.flatnonzero(seen)
    jpegs = [jpeg for tracklet in crops for jpeg in tracklet]
    members = np.split(np.arange(len(jpegs)), np.cumsum([len(tracklet) for tracklet in crops]))[:-1]
    same, different = facts.trial_pairs(members, seen, apart, np.random.default_rng(seed))
    if len(jpegs) < FEWEST_CROPS or not len(same) or not apart[np.ix_(taught, taught)].any():
        raise HerdsightError("too little to learn from: it takes a few animals seen together for some seconds")

    torch.manual_seed(seed)
    network = unpack(weights) if weights else Network(DESIGN)
    size = network.design.size
    images = np.concatenate([squares([decode_image(jpeg)], size * 4 // 3) for jpeg in jpegs])
    visible = [members[tracklet][: seen[tracklet]] for tracklet in taught]
    lessons = Lessons(network, images, visible, apart[np.ix_(taught, taught)], fixed[taught], seed)
    optimizer = quick_optimizer(network, RATE)
    fit(network, optimizer, lessons.loss, Budget(minutes=seconds / 60), description="Learning the herd")
    weights = pack(network)
    if lessons.plenty:
        lessons.regroup()
    else:
        lessons.group_within(facts.scenes(together, len(crops))[taught])
    network = lessons.whitened(2 * WHITENING_CROPS if lessons.plenty else WHITENING_CROPS)

    held = np.flatnonzero(seen < [len(tracklet) for tracklet in crops])
    rivals = np.flatnonzero(apart[held].any(axis=0))
    means = [tracklet_means(Views(network), images, [members[i] for i in part], size, 3) for part in (held, rivals)]
    of_two = (means[0] @ means[1].T)[apart[np.ix_(held, rivals)]]
    threshold = facts.least_similarity(of_two) if lessons.plenty else facts.least_similarity(of_two, UNGROUPED_FLOOR)
    model = to_model(network, kind="embedder", source=f"self-trained on {len(crops)} tracklets", threshold=threshold)
    if lessons.plenty:  # a few tracklets would not show the range that its values take
        model = quantise(model, images[facts.spread(np.concatenate(visible), INT8_CROPS)])
    needed, pairs = np.unique(np.r_[same, different], return_inverse=True)
    trial = np.concatenate([squares([decode_image(jpegs[crop])], TRIAL_SIZE) for crop in needed])
    changes = replace(ANOTHER_DAY, turned=not has_right_way_up(list(images)))
    before, after = _scores((current, model), trial, pairs[: len(same)], pairs[len(same) :], changes)
    return Adapted(model, weights, before, after, after > before)


def _scores(models: Sequence[Model], images: Array, same: Array, different: Array, changes: Changes) -> list[float]:
    """Each pair counts as it is, and again with its held-out crop changed as another day would change it.

    Without that, any model is near perfect on a short clip, in which no animal turns and the light stays.
    """
    held, first = np.unique(np.r_[same, different][:, 0], return_inverse=True)
    others, second = np.unique(np.r_[same, different][:, 1], return_inverse=True)
    copies = np.tile(images[held], (1 + TRIAL_CROPS // len(held), 1, 1, 1))
    changed = augment(copies, images.shape[1], changes, np.random.default_rng(0))
    scores = []
    for model in models:
        run = Runner(model).run_crops
        partners = run(list(images[others]))[second]
        plain, varied = (run(list(part)).reshape(-1, len(held), partners.shape[1]) for part in (images[held], changed))
        trials = [(rows[:, first] * partners).sum(axis=2) for rows in (plain, varied)]
        areas = [facts.separation(trial[:, : len(same)].ravel(), trial[:, len(same) :].ravel()) for trial in trials]
        scores.append(float(np.mean(areas)))
    return scores
