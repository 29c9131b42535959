"""Tells a scene in which nothing has moved, so that the detector's last boxes still hold."""

import math

import cv2
import numpy as np

from herdsight.arrays import Image
from herdsight.video.images import resize

CELL = 8  # pixels of the detector's picture, in which the smallest animals are about three cells long
NOISE = 8  # levels by which a cell's mean varies with noise and encoding


class Stillness:
    """One stream's frames, in order. Each is compared with the last that was looked at, so slow drift adds up."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._until = seconds, -math.inf
        self._cells: Image = np.zeros(0)

    def holds(self, image: Image, time: float) -> bool:
        """If not, this frame becomes the one to compare with."""
        cells = resize(image, max(1, image.shape[1] // CELL), max(1, image.shape[0] // CELL))
        if (
            time < self._until
            and self._cells.shape == cells.shape
            and cv2.norm(cells, self._cells, cv2.NORM_INF) <= NOISE
        ):
            return True
        self._cells, self._until = cells, time + self._seconds
        return False
