"""The goat method: ResNet-18 trained on triplets and cross-entropy, with thin classes filled by changed copies."""

import math
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from herdsight.arrays import Array, Image
from herdsight.evaluation.embedder_photos import Photos
from herdsight.training.embedder.augment import LUMA
from herdsight.training.embedder.losses import triplet
from herdsight.training.embedder.network import Design, Network, squares
from herdsight.training.export import as_input
from herdsight.training.loop import DEVICE, Budget, constant, fit

DESIGN = Design(size=128, stages=4, levelled=False, dropout=0.2)
BATCH, EPOCHS = 32, 11
COLOUR_NOISE = 0.1  # the spread of Fancy PCA's factors, as in AlexNet


def train_goat(
    photos: Photos, minutes: float | None, triplet_weight: float, class_weight: float, seed: int, checkpoint: Path
) -> Network:
    """Train for 11 epochs, or until `minutes` are over."""
    rng = np.random.default_rng(seed)
    images, labels = fill(squares(photos.images, DESIGN.size), photos.labels, rng)
    network = Network(DESIGN)
    classifier = nn.Linear(DESIGN.outputs, len(photos.names)).to(DEVICE)
    steps = math.ceil(len(images) / BATCH)
    batches = iter(np.concatenate([epoch(labels, steps, rng) for _ in range(EPOCHS)]))

    def loss(used: float) -> Tensor:
        chosen = next(batches)
        features, targets = network(as_input(images[chosen])), torch.from_numpy(labels[chosen]).to(DEVICE)
        entropy = nn.functional.cross_entropy(classifier(features), targets)
        return triplet_weight * triplet(features, targets) + class_weight * entropy

    whole = nn.ModuleList([network, classifier])
    optimizer = torch.optim.Adam(whole.parameters(), 0.001, betas=(0.9, 0.99), fused=True)
    budget = Budget(minutes, EPOCHS, steps)
    fit(whole, optimizer, loss, budget, schedule=constant, checkpoint=checkpoint, max_norm=math.inf)
    return network


def epoch(labels: Array, steps: int, rng: Generator) -> Array:
    """All photos, shuffled into batches two of an animal at a time, so that every batch has triplets."""
    by_animal = np.lexsort((rng.random(len(labels)), labels))
    pairs = rng.permutation(np.resize(by_animal, steps * BATCH).reshape(-1, 2))
    return pairs.reshape(steps, BATCH)


def fill(images: Array, labels: Array, rng: Generator) -> tuple[Array, Array]:
    """Add changed copies until every animal has as many photos as the median one, and at least two."""
    counts = np.bincount(labels)
    lacking = np.maximum(max(2, int(np.median(counts))) - counts, 0)
    sources = np.concatenate([np.resize(np.flatnonzero(labels == label), n) for label, n in enumerate(lacking)])
    copies = [changed_copy(images[source], rng) for source in sources]
    return np.stack([*images, *copies]), np.r_[labels, labels[sources]]


def changed_copy(image: Image, rng: Generator) -> Image:
    """Flip, rotation, hue, saturation, contrast, brightness and Fancy PCA."""
    size = len(image)
    if rng.random() < 0.5:
        image = cv2.flip(image, 1)
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), rng.uniform(-15, 15), 1)
    image = cv2.warpAffine(image, turn, (size, size), borderMode=cv2.BORDER_REFLECT)
    hsv = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_BGR2HSV)
    hsv[..., 0] = (hsv[..., 0] + rng.uniform(-18, 18)) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * rng.uniform(0.7, 1.3), 1)
    colours = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
    mean = (colours @ LUMA).mean()
    colours = ((colours - mean) * rng.uniform(0.7, 1.3) + mean) * rng.uniform(0.7, 1.3)
    return np.asarray((255 * fancy_pca(colours, rng)).round().clip(0, 255), np.uint8)


def fancy_pca(colours: Array, rng: Generator) -> Array:
    """Shift all pixels, from 0 to 1, along each principal axis of their colours by a share of its variance."""
    variances, axes = np.linalg.eigh(np.cov(colours.reshape(-1, 3), rowvar=False))
    return np.asarray(colours + axes @ (rng.normal(0, COLOUR_NOISE, 3) * variances))
