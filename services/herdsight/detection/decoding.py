"""From a detector's raw rows to detections in the source image's pixels."""

import numpy as np

from herdsight.arrays import Array, Boxes, Image
from herdsight.boxes import Detections, centred, iou
from herdsight.inference.model import ModelInfo
from herdsight.video.images import fit

BLOCK = 48


class Framing:
    """An image fitted to a detector, and the way back."""

    def __init__(self, image: Image, info: ModelInfo) -> None:
        self.info = info
        self.pixels, scale, offset = fit(image, info.width, info.height, info.fit)
        self._scale, self._offset = np.concatenate([scale, scale]), np.concatenate([offset, offset])
        self._limits = image.shape[1::-1] * 2

    def detections(self, rows: Array, min_score: float) -> Detections:
        """Decode one image's output rows, best first."""
        rows = rows[rows[:, 4] >= min_score].astype(float)
        rows[:, :4] = np.minimum(np.maximum((rows[:, :4] - self._offset) / self._scale, 0), self._limits)
        rows = rows[(rows[:, 2] > rows[:, 0]) & (rows[:, 3] > rows[:, 1])]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        if self.info.nms != "none":
            rows = rows[suppress(rows[:, :4], self.info)]
        return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), rows[:, 6:] / self._scale**2)


def suppress(boxes: Boxes, info: ModelInfo) -> Array:
    """Non-maximum suppression over boxes sorted best first. It ignores classes, since one animal has one box.

    A block of boxes at a time strikes out the later ones, so that most of a crowd's boxes are never compared.
    """
    keep = np.ones(len(boxes), bool)
    for first in range(0, len(boxes), BLOCK):
        rows = first + np.flatnonzero(keep[first : first + BLOCK])
        later = first + np.flatnonzero(keep[first:])
        covers = (nearness(boxes[rows], boxes[later], info) > info.nms_threshold) & (rows[:, None] < later)
        for row, covered in zip(rows.tolist(), covers, strict=True):
            if keep[row]:
                keep[later[covered]] = False
    return keep


def nearness(a: Boxes, b: Boxes, info: ModelInfo) -> Array:
    if info.nms == "iou":
        return iou(a, b)
    hulls = np.maximum(a[:, None, 2:], b[:, 2:]) - np.minimum(a[:, None, :2], b[:, :2])
    apart = centred(a)[:, None, :2] - centred(b)[:, :2]
    return np.asarray(iou(a, b) - (apart**2).sum(axis=2) / (hulls**2).sum(axis=2))
