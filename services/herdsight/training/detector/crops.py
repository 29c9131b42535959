"""Batches of augmented crops. A crop around an animal teaches as much as its whole picture, for far less work."""

import copy
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np

from herdsight.arrays import Array, Boxes, Image
from herdsight.boxes import areas, centred
from herdsight.evaluation.pictures import Picture
from herdsight.training.detector.clutter import draw_rails, draw_walls
from herdsight.training.detector.design import Augmentation
from herdsight.video.images import PADDING, fitted_size, read_image, resize

CACHE_BYTES = 2 << 30
ON_ANIMAL = 0.7  # the share of crops that are placed on an animal; the rest fall anywhere
LEAST_VISIBLE = 0.3  # of a box, for it to stay labelled


def fitted_boxes(picture: Picture, size: tuple[int, int]) -> Boxes:
    """A picture's boxes at the scale at which a model of this size sees them."""
    return np.asarray(picture.boxes * np.tile(np.divide(fitted_size(*picture.size, *size), picture.size), 2))


class Crops:
    def __init__(self, pictures: Sequence[Picture], size: tuple[int, int], changes: Augmentation, seed: int) -> None:
        self._pictures, self._size, self._changes = pictures, size, changes
        self._boxes = [fitted_boxes(picture, size) for picture in pictures]
        self._random = np.random.default_rng(seed)
        self._image = lru_cache(CACHE_BYTES // (3 * size[0] * size[1]))(self._read)
        self.box_sizes = centred(np.concatenate(self._boxes))[:, 2:]
        typical = np.median(np.sqrt(self.box_sizes.prod(axis=1)))
        self.side = int(min(max(160, 32 * round(3.8 * typical / 32)), *size))
        # Crops go to a rare class more often than its share.
        counts = np.bincount(np.concatenate([picture.classes for picture in pictures]))
        self._rarities = [counts.max() / counts[picture.classes] for picture in pictures]
        weights = np.sqrt([rarities.sum() + 1 for rarities in self._rarities])
        self._chances = weights / weights.sum()

    def _read(self, index: int) -> Image:
        picture = self._pictures[index]
        return resize(read_image(picture.path), *fitted_size(*picture.size, *self._size))

    def batch(self, count: int, used: float = 0.0) -> tuple[Array, Array]:
        """Images, and a row for each animal in them: image, class, centre x, centre y, width and height.

        Turns and rails teach what an animal is anywhere. They fade as the budget is `used`, in favour of this camera.
        """
        images, targets = [], []
        for slot, index in enumerate(self._random.choice(len(self._pictures), count, p=self._chances).tolist()):
            plain = self._happens(self._changes.fade * used)
            image, boxes = self._warp(self._image(index), self._boxes[index], self._rarities[index], plain)
            inside = boxes.clip(0, self.side)
            visible = areas(inside)
            if self._happens(self._changes.clutter):
                inside, shares = draw_walls(image, inside, self._random)
                visible = visible * shares
            if not plain and self._happens(self._changes.clutter):
                draw_rails(image, self._random)
            kept = (visible > LEAST_VISIBLE * areas(boxes)) & (centred(inside)[:, 2:] >= 2).all(axis=1)
            images.append(self._relight(image))
            rows = np.column_stack([np.full(len(boxes), slot), self._pictures[index].classes, centred(inside)])
            targets.append(rows[kept])
        return np.stack(images), np.concatenate(targets).astype(np.float32)

    def spawn(self) -> Crops:
        """A copy for another thread, with random numbers of its own."""
        twin = copy.copy(self)
        twin._random = self._random.spawn(1)[0]
        return twin

    def _happens(self, chance: float) -> bool:
        return bool(self._random.random() < chance)

    def _within(self, limit: float) -> float:
        return float(self._random.uniform(-limit, limit))

    def _warp(self, image: Image, boxes: Boxes, rarities: Array, plain: bool) -> tuple[Image, Boxes]:
        changes, random = self._changes, self._random
        zoom, stretch = changes.zoom ** self._within(1), changes.stretch ** self._within(0.5)
        turn = 0 if plain else 180 * self._happens(changes.half_turn) + 90 * self._happens(changes.quarter_turn)
        degrees = self._within(changes.degrees) + turn
        scales = zoom * stretch * (-1 if self._happens(changes.mirror) else 1), zoom / stretch
        linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * scales
        extent, view = np.array(image.shape[1::-1]), self.side / zoom
        shapes = centred(boxes)
        centre = random.uniform(0, extent)
        if len(boxes) and self._happens(ON_ANIMAL):
            centre = random.choice(shapes, p=rarities / rarities.sum())[:2] + random.uniform(-0.4, 0.4, 2) * view
        margin = np.minimum(0.42 * view, extent / 2)  # a crop may reach a little over the edge, as padding does
        shift = self.side / 2 - linear @ centre.clip(margin, extent - margin)
        matrix = np.column_stack([linear, shift + (linear.sum(axis=1) - 1) / 2])  # OpenCV counts from pixel centres
        warped = cv2.warpAffine(image, matrix, (self.side, self.side), borderValue=(PADDING,) * 3)
        # An animal is rounder than its box, so a tilted one is bounded as an ellipse is.
        centres, halves = shapes[:, :2] @ linear.T + shift, np.sqrt(shapes[:, 2:] ** 2 @ linear.T**2) / 2
        return warped, np.hstack([centres - halves, centres + halves])

    def _relight(self, image: Image) -> Image:
        changes, random = self._changes, self._random
        if self._happens(changes.light):
            gains = (1 + self._within(changes.gain)) * (1 + random.uniform(-changes.tint, changes.tint, 3))
            levels = 255 * np.linspace(0, 1, 256)[:, None, None] ** (changes.gamma ** self._within(1))
            image = cv2.LUT(
                image, (levels * gains + self._within(changes.offset)).clip(0, 255).round().astype(np.uint8)
            )
        if self._happens(changes.grey):
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        if self._happens(changes.noise):
            noise = random.standard_normal(image.shape, np.float32) * np.float32(random.uniform(2, 10))
            image = (image + noise).clip(0, 255).astype(np.uint8)
        return image


class CropsAhead:
    """Threads draw the next batches meanwhile, since a GPU learns from one far sooner than a core draws it."""

    def __init__(self, crops: Crops, threads: int) -> None:
        self._crops, self._threads, self._pool = crops, threads, ThreadPoolExecutor(threads, "crops")
        self._coming: deque[Future[tuple[Array, Array]]] = deque()

    def batch(self, count: int, used: float) -> tuple[Array, Array]:
        while len(self._coming) <= self._threads:
            self._coming.append(self._pool.submit(self._crops.spawn().batch, count, used))
        return self._coming.popleft().result()
