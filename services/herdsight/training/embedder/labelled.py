"""Training on a folder of crops for each animal or posture."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.errors import HerdsightError
from herdsight.evaluation.embedder_photos import Photos
from herdsight.files import replacing
from herdsight.inference.model import Model, content_hash
from herdsight.progress import console
from herdsight.training import loop
from herdsight.training.embedder.augment import Changes, augment
from herdsight.training.embedder.goat import train_goat
from herdsight.training.embedder.heading import has_right_way_up
from herdsight.training.embedder.losses import contrastive, cosine_margin
from herdsight.training.embedder.network import (
    Design,
    Network,
    Views,
    embed,
    pack,
    quick_optimizer,
    squares,
    to_model,
)
from herdsight.training.embedder.tracklets import least_similarity, spread
from herdsight.training.embedder.whitening import whiten
from herdsight.training.export import as_input
from herdsight.training.lanes import Lanes

MINUTES = 10
BATCH = 48
RATE = 0.008
PROJECTED = 128


@dataclass(frozen=True)
class Recipe:
    preset: str
    minutes: float | None
    seed: int
    triplet_weight: float = 0.5
    class_weight: float = 0.5


@dataclass(frozen=True)
class Plan:
    design: Design
    changes: Changes
    twins: bool = False  # a class's mirror image is a class of its own, which doubles the coats to learn from


EMBEDDER_UPRIGHT = Plan(Design(size=64, outputs=256, cells=4, closer=True), Changes(turned=0))
EMBEDDER_OVERHEAD = Plan(Design(size=48, outputs=256, turns=4), Changes(), twins=True)
POSTURE_UPRIGHT = Plan(
    Design(size=144, levelled=False, closer=True, mobile=True, fit="pad"),  # stretching hides how long a body lies
    Changes(turned=0, mirrored=0.5, covered=0, warp=0.07),
)
POSTURE_OVERHEAD = replace(
    POSTURE_UPRIGHT,
    design=replace(POSTURE_UPRIGHT.design, turns=4, closer=False),
    changes=replace(POSTURE_UPRIGHT.changes, turned=1, squarely=True),
)


class Course:
    """Changed crops, in batches, by the plan that suits them."""

    def __init__(self, photos: Photos, upright: Plan, overhead: Plan, recipe: Recipe) -> None:
        self.plan = upright if has_right_way_up(photos.images) else overhead
        console.print(f"The crops have {'a' if self.plan is upright else 'no'} right way up.")
        images, labels = squares(photos.images, self.plan.design.size * 4 // 3, self.plan.design.fit), photos.labels
        if self.plan.twins:
            images, labels = np.r_[images, images[:, :, ::-1]], np.r_[labels, labels + len(photos.names)]
        self.labels, self.classes = labels, labels.max() + 1
        self.images, self._members = images, [np.flatnonzero(labels == label) for label in range(self.classes)]
        roots = np.sqrt(np.bincount(labels))  # so that a thin class is neither drowned nor learnt by heart
        self._odds, self.rng = roots / roots.sum(), np.random.default_rng(recipe.seed)
        self._budget = loop.Budget(recipe.minutes or MINUTES)

    def fit(self, network: nn.Module, loss: Callable[[Array, Tensor], Tensor], checkpoint: Path) -> None:
        """`loss` takes a batch of crops, drawn in pairs of one class, and their labels."""

        def batch_loss(used: float) -> Tensor:
            labels = self.rng.choice(self.classes, BATCH // 2, p=self._odds).repeat(2)
            images = self.images[[self.rng.choice(self._members[label]) for label in labels]]
            changed = augment(images, self.plan.design.size, self.plan.changes, self.rng)
            return loss(changed, torch.from_numpy(labels).to(loop.DEVICE))

        optimizer = quick_optimizer(network, RATE)
        outcome = loop.fit(network, optimizer, batch_loss, self._budget, checkpoint=checkpoint)
        console.print(f"Trained for {outcome.steps} steps.")


def train_embedder(photos: Photos, recipe: Recipe, out: Path) -> None:
    if len(photos.names) < 2:
        raise HerdsightError("it takes folders of at least two animals to learn what tells them apart")
    checkpoint = _begin(photos, recipe, out)
    if recipe.preset == "goat":
        network = train_goat(
            photos, recipe.minutes, recipe.triplet_weight, recipe.class_weight, recipe.seed, checkpoint
        )
    else:
        network = _train_default(photos, recipe, checkpoint)
    source = f"preset {recipe.preset}, trained on {len(photos.names)} animals"
    model = to_model(network, kind="embedder", source=source, threshold=_threshold(network, photos))
    with replacing(loop.weights_path(out)) as scratch:
        scratch.write_bytes(pack(network))
    _finish(model, out, checkpoint)


def _train_default(photos: Photos, recipe: Recipe, checkpoint: Path) -> Network:
    """The losses see a projection, which keeps only what parts the taught animals; whitening replaces it."""
    course = Course(photos, EMBEDDER_UPRIGHT, EMBEDDER_OVERHEAD, recipe)
    network = Network(course.plan.design)
    projected = nn.Sequential(network.features(), nn.Linear(network.width, PROJECTED))
    centres = nn.Linear(PROJECTED, course.classes, bias=False)

    lanes = Lanes(projected, lambda twin, images: [twin(as_input(images))])

    def loss(images: Array, labels: Tensor) -> Tensor:
        features, same = lanes(images)[0], (labels[:, None] == labels).cpu().numpy()
        pairs, classes = contrastive(features, same, ~same), cosine_margin(features, centres.weight, labels)
        return recipe.triplet_weight * pairs + recipe.class_weight * classes

    course.fit(nn.ModuleList([projected, centres]).to(loop.DEVICE), loss, checkpoint)
    samples = int(np.clip(4 * len(course.images), 500, 5000))
    whiten(network.eval(), course.images, course.labels, course.plan.changes, samples, course.rng)
    return network


def _threshold(network: Network, photos: Photos) -> float:
    sample = spread(np.arange(len(photos.labels)), 400)
    rows = embed(Views(network), squares([photos.images[index] for index in sample], network.design.size))
    labels: Array = photos.labels[sample]
    return least_similarity((rows @ rows.T)[labels[:, None] != labels])


def train_posture(photos: Photos, recipe: Recipe, out: Path) -> None:
    checkpoint = _begin(photos, recipe, out)
    course = Course(photos, POSTURE_UPRIGHT, POSTURE_OVERHEAD, recipe)
    network = Network(replace(course.plan.design, outputs=len(photos.names)))
    entropy = nn.CrossEntropyLoss(label_smoothing=0.1)
    lanes = Lanes(network, lambda twin, images: [twin(as_input(images))])
    course.fit(network, lambda images, labels: entropy(lanes(images)[0], labels), checkpoint)
    source = f"trained on {len(photos.images)} crops"
    model = to_model(network, kind="classifier", source=source, labels=photos.names, label_kind="posture")
    _finish(model, out, checkpoint)


def _begin(photos: Photos, recipe: Recipe, out: Path) -> Path:
    """Seed the run, and name its checkpoint after all that it depends on."""
    console.print(f"Learning from {len(photos.images)} crops in {len(photos.names)} folders on {loop.DEVICE.type}.")
    torch.manual_seed(recipe.seed)
    pixels = [content_hash(image.tobytes()) for image in photos.images]
    return loop.checkpoint_path(out, repr((recipe, photos.truth.tolist(), pixels)))


def _finish(model: Model, out: Path, checkpoint: Path) -> None:
    model.save(out)
    checkpoint.unlink(missing_ok=True)
    console.print(f"Wrote {out}.")
