"""Training on a folder of crops for each animal."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.errors import HerdsightError
from herdsight.evaluation.embedder_photos import Photos
from herdsight.files import replacing
from herdsight.training import loop
from herdsight.training.embedder.augment import Changes
from herdsight.training.embedder.course import Course, Plan, Recipe, begin, finish
from herdsight.training.embedder.goat import train_goat
from herdsight.training.embedder.losses import contrastive, cosine_margin
from herdsight.training.embedder.network import Design, Network, Views, embed, pack, squares, to_model
from herdsight.training.embedder.tracklets import least_similarity, spread
from herdsight.training.embedder.whitening import whiten
from herdsight.training.export import as_input
from herdsight.training.lanes import Lanes

PROJECTED = 128
UPRIGHT = Plan(Design(size=64, outputs=256, cells=4, closer=True), Changes(turned=0))
OVERHEAD = Plan(Design(size=48, outputs=256, turns=4), Changes(), twins=True)


def train_embedder(photos: Photos, recipe: Recipe, out: Path) -> None:
    if len(photos.names) < 2:
        raise HerdsightError("it takes folders of at least two animals to learn what tells them apart")
    checkpoint = begin(photos, recipe, out, UPRIGHT, OVERHEAD)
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
    finish(model, out, checkpoint)


def _train_default(photos: Photos, recipe: Recipe, checkpoint: Path) -> Network:
    """The losses see a projection, which keeps only what parts the taught animals; whitening replaces it."""
    course = Course(photos, UPRIGHT, OVERHEAD, recipe)
    network = Network(course.plan.design)
    projected = nn.Sequential(network.features(), nn.Linear(network.width, PROJECTED))
    centres = nn.Linear(PROJECTED, course.classes, bias=False)

    lanes = Lanes(projected, lambda twin, images: [twin(as_input(images))])

    def loss(images: Array, labels: Tensor, used: float) -> Tensor:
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
