"""Detections and the geometry of their boxes."""

from dataclasses import dataclass

import numpy as np

from herdsight.arrays import Array, Boxes

OUTWARDS = np.diag([-1.0, -1, 1, 1])  # how far a box reaches to each side
CENTRING = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])


@dataclass(frozen=True)
class Detections:
    """One frame's detections, a row each."""

    boxes: Boxes
    scores: Array
    classes: Array  # indexes into the detector's labels
    variances: Array  # n × 4: of centre x, centre y, width and height, in pixels²; 0 where unknown

    @classmethod
    def plain(cls, boxes: Boxes, scores: Array) -> Detections:
        """Detections of one class, with no variances."""
        boxes = np.asarray(boxes, float).reshape(-1, 4)
        return cls(boxes, np.asarray(scores, float), np.zeros(len(boxes), int), np.zeros_like(boxes))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Array | slice | list[int]) -> Detections:
        return Detections(self.boxes[rows], self.scores[rows], self.classes[rows], self.variances[rows])


def areas(boxes: Boxes) -> Array:
    return np.asarray((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))


def intersections(a: Boxes, b: Boxes) -> Array:
    """The area that each box of `a` shares with each box of `b`."""
    first, second = OUTWARDS.dot(a.T), OUTWARDS.dot(b.T)
    reach = np.minimum(first[:, :, None], second[:, None])
    sides = np.maximum(reach[:2] + reach[2:], 0.0)
    return np.asarray(sides[0] * sides[1])


def iou(a: Boxes, b: Boxes) -> Array:
    """Intersection over union of each box of `a` with each box of `b`."""
    both = intersections(a, b)
    return np.asarray(both / (areas(a)[:, None] + areas(b)[None] - both + 1e-9))


def centred(boxes: Boxes) -> Array:
    """Boxes as centre x, centre y, width and height."""
    return np.asarray(boxes.dot(CENTRING))


def cornered(shapes: Array) -> Boxes:
    """The inverse of `centred`."""
    return np.concatenate([shapes[..., :2] - shapes[..., 2:] / 2, shapes[..., :2] + shapes[..., 2:] / 2], axis=-1)
