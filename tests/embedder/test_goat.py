import numpy as np
import pytest
import torch

from herdsight.training.embedder import goat
from herdsight.training.embedder.losses import triplet


def test_triplet_loss_is_the_mean_hinge_over_every_triplet():
    rows = torch.nn.functional.normalize(torch.randn(7, 4, generator=torch.Generator().manual_seed(0)))
    labels = [0, 0, 0, 1, 1, 2, 3]
    hinges = [
        max(0, (rows[a] - rows[p]).square().sum() - (rows[a] - rows[n]).square().sum() + 0.2)
        for a, p, n in np.ndindex(7, 7, 7)
        if a != p and labels[a] == labels[p] != labels[n]
    ]
    assert triplet(3 * rows, torch.tensor(labels)).item() == pytest.approx(np.mean(hinges), abs=1e-5)


def test_fancy_pca_moves_all_pixels_alike_along_their_own_colour_axis():
    rng = np.random.default_rng(0)
    colours = rng.random((16, 16, 1)) * [0.2, 0.4, 0.8]
    shifts = np.array([goat.fancy_pca(colours, rng) - colours for _ in range(300)]).reshape(300, -1, 3)
    assert shifts.std(axis=1) == pytest.approx(0, abs=1e-9)
    assert np.cross(shifts[:, 0], [0.2, 0.4, 0.8]) == pytest.approx(0, abs=1e-9)
    variance = colours.var(axis=(0, 1)).sum()
    assert np.sqrt(np.square(shifts[:, 0]).sum(axis=1).mean()) == pytest.approx(0.1 * variance, rel=0.15)


def test_only_thin_classes_are_filled():
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 255, (15, 16, 16, 3), np.uint8), np.repeat([0, 1, 2], [1, 5, 9])
    filled, filled_labels = goat.fill(images, labels, rng)
    assert np.bincount(filled_labels).tolist() == [5, 5, 9]
    assert (filled[:15] == images).all()
    assert len({image.tobytes() for image in filled}) == 19


def test_an_epoch_shows_every_photo_in_batches_with_triplets():
    labels = np.repeat(range(50), 5)
    batches = goat.epoch(labels, 8, np.random.default_rng(0))
    assert batches.shape == (8, 32)
    assert set(batches.ravel()) == set(range(250))
    assert all(1 < len(set(labels[batch])) < 26 for batch in batches)
