"""From a detector's raw rows to detections in the source image's pixels."""

import numpy as np

from herdsight.arrays import Array, Boxes, Image
from herdsight.boxes import Detections, centred, iou
from herdsight.inference.model import ModelInfo
from herdsight.video.images import fit


class Framing:
    """An image fitted to a detector, and the way back."""

    def __init__(self, image: Image, info: ModelInfo) -> None:
        self.info = info
        self.pixels, scale, offset = fit(image, info.width, info.height, info.fit)
        self._scale, self._offset = np.tile(scale, 2), np.tile(offset, 2)
        self._limits = np.tile(image.shape[1::-1], 2)

    def detections(self, rows: Array, min_score: float) -> Detections:
        """Decode one image's output rows, best first."""
        rows = rows[rows[:, 4] >= min_score].astype(float)
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        boxes = np.clip((rows[:, :4] - self._offset) / self._scale, 0, self._limits)
        found = Detections(boxes, rows[:, 4], rows[:, 5].astype(int), rows[:, 6:] / self._scale**2)
        found = found[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        return found if self.info.nms == "none" else found[suppress(found.boxes, self.info)]


def suppress(boxes: Boxes, info: ModelInfo) -> Array:
    """Non-maximum suppression over boxes sorted best first. It ignores classes, since one animal has one box."""
    nearness = iou(boxes, boxes)
    if info.nms == "diou":
        centres = centred(boxes)[:, :2]
        hulls = np.maximum(boxes[:, None, 2:], boxes[None, :, 2:]) - np.minimum(boxes[:, None, :2], boxes[None, :, :2])
        nearness -= ((centres[:, None] - centres[None]) ** 2).sum(axis=2) / (hulls**2).sum(axis=2)
    covers = np.triu(nearness > info.nms_threshold, 1)
    keep = np.ones(len(boxes), bool)
    for row in np.flatnonzero(covers.any(axis=1)):
        if keep[row]:
            keep &= ~covers[row]
    return keep
