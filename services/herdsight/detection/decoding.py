"""From a detector's raw rows to detections in the source image's pixels."""

from collections.abc import Callable

import cv2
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


def find(run: Callable[[Array], Array], info: ModelInfo, image: Image, min_score: float) -> Detections:
    """One image's detections, by a model that runs in this process."""
    framing = Framing(image, info)
    return framing.detections(run(framing.pixels[None])[0], min_score)


def suppress(boxes: Boxes, info: ModelInfo) -> Array:
    """Non-maximum suppression over boxes sorted best first. It ignores classes, since one animal has one box.

    Returns the rows to keep.
    """
    if info.nms == "iou":
        corner_and_size = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1).tolist()
        return np.array(cv2.dnn.NMSBoxes(corner_and_size, range(len(boxes), 0, -1), 0, info.nms_threshold), int)
    kept, rest, centres = [], np.arange(len(boxes)), centred(boxes)[:, :2]
    while len(rest):
        best, rest = rest[0], rest[1:]
        kept.append(best)
        hulls = np.maximum(boxes[best, 2:], boxes[rest, 2:]) - np.minimum(boxes[best, :2], boxes[rest, :2])
        apart = ((centres[best] - centres[rest]) ** 2).sum(axis=1) / (hulls**2).sum(axis=1)
        rest = rest[iou(boxes[best, None], boxes[rest])[0] - apart <= info.nms_threshold]
    return np.array(kept, int)
