"""What training on folders of crops has in common, for animals and for postures."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.evaluation.embedder_photos import Photos
from herdsight.inference.model import Model, content_hash
from herdsight.progress import console
from herdsight.training import loop
from herdsight.training.embedder.augment import Changes, augment
from herdsight.training.embedder.heading import has_right_way_up
from herdsight.training.embedder.network import Design, quick_optimizer
from herdsight.video.images import fit_crops

MINUTES = 10
BATCH = 48
RATE = 0.008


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
    copies: bool = False  # a pair is one crop, changed in two ways


class Course:
    """Changed crops, in batches, by the plan that suits them."""

    def __init__(self, photos: Photos, upright: Plan, overhead: Plan, recipe: Recipe) -> None:
        self.plan = upright if has_right_way_up(photos.images) else overhead
        console.print(f"The crops have {'a' if self.plan is upright else 'no'} right way up.")
        design = self.plan.design
        images = fit_crops(photos.images, design.breadth * 4 // 3, design.size * 4 // 3, design.fit)
        labels = photos.labels
        if self.plan.twins:
            images, labels = np.r_[images, images[:, :, ::-1]], np.r_[labels, labels + len(photos.names)]
        self.labels, self.classes = labels, labels.max() + 1
        self.images, self._members = images, [np.flatnonzero(labels == label) for label in range(self.classes)]
        roots = np.sqrt(np.bincount(labels))  # so that a thin class is neither drowned nor learnt by heart
        self._odds, self.rng = roots / roots.sum(), np.random.default_rng(recipe.seed)
        self._budget = loop.Budget(recipe.minutes or MINUTES)

    def fit(self, network: nn.Module, loss: Callable[[Array, Tensor, float], Tensor], checkpoint: Path) -> None:
        """`loss` takes a batch of crops, drawn in pairs of one class, their labels, and the share of the time used."""

        def batch_loss(used: float) -> Tensor:
            labels = self.rng.choice(self.classes, BATCH // 2, p=self._odds).repeat(2)
            chosen = np.array([self.rng.choice(self._members[label]) for label in labels])
            images = self.images[chosen[::2].repeat(2) if self.plan.copies else chosen]
            changed = augment(images, self.plan.design.size, self.plan.changes, self.rng)
            return loss(changed, torch.from_numpy(labels).to(loop.DEVICE), used)

        optimizer = quick_optimizer(network, RATE)
        outcome = loop.fit(network, optimizer, batch_loss, self._budget, checkpoint=checkpoint)
        console.print(f"Trained for {outcome.steps} steps.")


def begin(photos: Photos, recipe: Recipe, out: Path, *plans: Plan) -> Path:
    """Seed the run, and name its checkpoint after all that it depends on."""
    console.print(f"Learning from {len(photos.images)} crops in {len(photos.names)} folders on {loop.DEVICE.type}.")
    torch.manual_seed(recipe.seed)
    pixels = [content_hash(image.tobytes()) for image in photos.images]
    return loop.checkpoint_path(out, repr((recipe, plans, photos.truth.tolist(), pixels)))


def finish(model: Model, out: Path, checkpoint: Path) -> None:
    model.save(out)
    checkpoint.unlink(missing_ok=True)
    console.print(f"Wrote {out}.")
