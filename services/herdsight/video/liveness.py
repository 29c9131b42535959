"""Tells a working camera from one that sends black or frozen frames."""

import cv2
import numpy as np

from herdsight.arrays import Array, Image

BLANK_SPREAD = 6  # grey levels that a picture of nothing spans
BLANK_DETAIL = 0.01  # the share of such a picture that may differ, as a clock or a logo does
NOISE = 2  # grey levels by which encoding changes a frozen picture
FROZEN_SECONDS = 120.0


class Liveness:
    """One stream's frames, in order. Even a sleeping pen has sensor noise, so only a fault repeats a picture."""

    def __init__(self) -> None:
        self._still: Array | None = None
        self._since = 0.0

    def alive(self, image: Image, time: float) -> bool:
        grey = np.ascontiguousarray(image[::4, ::4, 1])
        if self._still is None or self._still.shape != grey.shape or cv2.norm(grey, self._still, cv2.NORM_INF) > NOISE:
            self._still, self._since = grey, time
        return time - self._since < FROZEN_SECONDS and not _blank(grey)


def _blank(grey: Array) -> bool:
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    most = (1 - BLANK_DETAIL) * grey.size
    return bool(BLANK_SPREAD * counts.max() >= most and np.convolve(counts, np.ones(BLANK_SPREAD)).max() >= most)
