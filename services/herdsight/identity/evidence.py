"""What assignment knows of tracklets and of a herd."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from herdsight.arrays import Array

LEAST_SIMILARITY = 0.5  # of two looks of one animal, with nothing else to go by


@dataclass(frozen=True)
class Columns:
    """Arrays of equal length, a row for each thing."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        if not len(self) or not len(other):
            return self if len(self) else other
        names = [field.name for field in fields(self)]
        return type(self)(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))


@dataclass(frozen=True)
class Gallery(Columns):
    """How animals have looked."""

    ids: Array  # the tracklet, or 0 for a photo
    animals: Array  # 0 for none
    looks: Array  # the mean of some crops' embeddings, so its length says how alike they were; zeros with no crops
    crop_counts: Array


@dataclass(frozen=True)
class Tracklets(Gallery):
    starts: Array
    ends: Array
    box_counts: Array
    firsts: Array  # boxes as centre x, centre y, width and height
    lasts: Array
    predecessors: Array  # the id of the tracklet that the tracker cut it from, or 0
    margins: Array  # the tracker's log odds for that
    hints: Array  # the animal that outside evidence names, or 0
    fixed: Array  # whether its animal is not to be changed

    @property
    def gallery(self) -> Gallery:
        return Gallery(self.ids, self.animals, self.looks, self.crop_counts)


@dataclass(frozen=True)
class Herd:
    numbers: Array  # of its animals, rising
    anchored: Array  # whether each exists apart from the tracklets being assigned
    leave_times: Array  # infinite for those that are still in the herd
    size: int | None
    threshold: float  # the embedder's least similarity of one animal

    @property
    def strict_threshold(self) -> float:
        """The same where looks are all there is to go by: in a photo, or after a break in the footage."""
        return max(self.threshold, LEAST_SIMILARITY)


@dataclass(frozen=True)
class Assignment(Columns):
    ids: Array
    animals: Array  # 0 for unknown; -1, -2 and so on for new animals
    confidences: Array


def unit(looks: Array) -> Array:
    return np.asarray(looks / np.maximum(np.linalg.norm(looks, axis=-1, keepdims=True), 1e-6))


def weights(crop_counts: Array) -> Array:
    """How much a look is worth, from 0 to 1. Crops of one tracklet are far from independent."""
    return np.asarray(crop_counts / (crop_counts + 2.0))


def summed_looks(gallery: Gallery, numbers: Array) -> Array:
    """For each of these animals, which rise, the sum of its looks by their worth."""
    gallery = gallery[np.isin(gallery.animals, numbers)]
    sums = np.zeros((len(numbers), gallery.looks.shape[1]))
    worth = weights(gallery.crop_counts)[:, None]
    np.add.at(sums, np.searchsorted(numbers, gallery.animals), unit(gallery.looks) * worth)
    return sums
