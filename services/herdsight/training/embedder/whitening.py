"""Sets a trained network's last layer in closed form, so that what varies within one animal counts least."""

import numpy as np
import torch
from numpy.random import Generator
from scipy import linalg

from herdsight.arrays import Array
from herdsight.training.embedder.augment import Changes, augment
from herdsight.training.embedder.network import Network, outputs
from herdsight.training.embedder.tracklets import pooled

SHRINKAGE = 0.2  # of the mean variance within an animal
SPARE = 0.6  # the weight of directions that part none of the known animals; they may part strangers


def whiten(network: Network, images: Array, labels: Array, changes: Changes, samples: int, rng: Generator) -> None:
    """Fit to `samples` changed copies of square crops."""
    chosen = np.resize(rng.permutation(len(images)), samples)
    rows = outputs(network.features(), augment(images[chosen], network.design.size, changes, rng))
    mean, matrix = discriminant(rows, np.unique(labels[chosen], return_inverse=True)[1], network.design.outputs)
    weight, bias = torch.from_numpy(matrix.T), torch.from_numpy(-mean @ matrix)
    network.head[-1].load_state_dict({"weight": weight, "bias": bias})


def discriminant(rows: Array, labels: Array, size: int) -> tuple[Array, Array]:
    """The mean and the matrix of a linear discriminant analysis, filled up to `size` with principal components."""
    mean, counts = rows.mean(axis=0), np.bincount(labels).astype(np.float32)
    centres = (pooled(rows, labels, len(counts)) / counts[:, None])[labels]
    within = rows - centres
    scatter = within.T @ within / len(rows)
    scatter[np.diag_indices_from(scatter)] += SHRINKAGE * scatter.diagonal().mean() + 1e-4
    root = linalg.cholesky(scatter)
    whitened = linalg.solve_triangular(root, (centres - mean + 0.1 * within).T, trans="T")
    axes = torch.svd_lowrank(torch.from_numpy(whitened), size)[0].numpy()
    return mean, linalg.solve_triangular(root, axes) * np.where(np.arange(size) < len(counts) - 1, 1, SPARE)
