"""Random changes to crops that keep the animal the same."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from herdsight.arrays import Array, Image
from herdsight.video.images import PADDING

LUMA = np.array([0.114, 0.587, 0.299], np.float32)  # of blue, green and red


@dataclass(frozen=True)
class Changes:
    """Shares of crops, unless a comment says otherwise."""

    turned: float = 1.0  # to any heading; the others lean a little
    by_halves: bool = False  # turns are half turns, which keeps a body lengthwise and its legs in the box's corners
    mirrored: float = 0.0  # none for identity: a coat's mirror image is another coat
    grey: float = 0.3
    covered: float = 0.3  # in part, by another crop
    blurred: float = 0.15
    warp: float = 0.1  # the spread of shift, zoom and shear, as a share of half the side
    padded: bool = False  # what comes into view is padding, and not the crop's edge drawn out


def augment(images: Array, size: int, changes: Changes, rng: Generator) -> Array:
    """Change a batch of crops, and bring them to a height of `size`."""
    moved = [_move(image, size, changes, rng) for image in images]
    for index in np.flatnonzero(rng.random(len(moved)) < changes.covered):
        moved[index] = _cover(moved[index], moved[rng.integers(len(moved))], rng)
    return np.stack([_relight(image, changes, rng) for image in moved])


def _move(image: Image, size: int, changes: Changes, rng: Generator) -> Image:
    angle = rng.normal(0, 0.15)
    if rng.random() < changes.turned:
        angle += np.pi * (rng.integers(2) if changes.by_halves else rng.uniform(0, 2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ (np.eye(2) * np.exp(rng.normal(0, changes.warp)) + rng.normal(0, 0.7 * changes.warp, (2, 2)))
    if rng.random() < changes.mirrored:
        linear[:, 0] *= -1
    sides = np.array(image.shape[1::-1])
    linear *= len(image) / size
    wanted = sides * size // len(image)
    shift = (sides - 1) / 2 + rng.normal(0, changes.warp * sides / 2) - linear @ (wanted - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = cv2.BORDER_CONSTANT if changes.padded else cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, np.c_[linear, shift], wanted.tolist(), None, flags, border, (PADDING,) * 3)


def _cover(image: Image, other: Image, rng: Generator) -> Image:
    """Let another animal reach in from one side of a square crop."""
    size, angle = len(image), rng.uniform(0, 2 * np.pi)
    x, y = (np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.5, 0.8) * size).astype(int).tolist()
    mask = np.zeros((size, size), np.uint8)
    cv2.circle(mask, (size // 2 + x, size // 2 + y), int(0.45 * size), (1,), -1)
    return np.where(mask[..., None], np.roll(other, (y, x), (0, 1)), image)


def _relight(image: Image, changes: Changes, rng: Generator) -> Image:
    grey = rng.random() < changes.grey
    saturation = 0 if grey else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * LUMA
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0 if grey else 0.05, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3))
    image = cv2.LUT(cv2.transform(image, gains * mix), curve.astype(np.uint8))
    if rng.random() < changes.blurred:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.2))
    return image
