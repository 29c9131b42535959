"""One frame's boxes as the tracker sees them, and how they overlap."""

import numpy as np

from herdsight.boxes import Detections, centred, intersections
from herdsight.tracking import motion

OVERLAPPING, INSIDE = 0.6, 0.8  # shares of the smaller of two boxes
COVERED = 0.2  # a box with more than this share under others makes a poor crop
BEHIND = 0.3  # with more than this under surer ones, its crop shows the animal in front


class Scene:
    """The boxes are sorted, so that the order in which they came changes nothing."""

    def __init__(self, found: Detections, min_score: float) -> None:
        self.order = np.lexsort((found.scores, *found.boxes.T))
        boxes, self.scores = found.boxes.take(self.order, 0), found.scores[self.order].tolist()
        self.shapes = centred(boxes).T.copy()
        self.noise = motion.measurement_noise(self.shapes, found.variances.T.take(self.order, 1))
        self.weak = [score < min_score for score in self.scores]
        self._shared = intersections(boxes, boxes)
        areas = self._shared.diagonal()
        self._nesting = self._shared / np.minimum(areas[:, None], areas)
        self._nesting.flat[:: len(boxes) + 1] = 0
        self.nested: set[int] = set()  # boxes that lie inside another or hold one, and so may show the same animal
        self.extra: set[int] = set()  # those of them that are the less sure of the two
        for one, other in zip(*(side.tolist() for side in (self._nesting >= INSIDE).nonzero()), strict=True):
            if self.weak[one] or not self.weak[other]:  # or a faint box on its head would leave an animal no crop
                self.nested.add(one)
            if self.scores[other] > self.scores[one]:
                self.extra.add(one)

    def covered(self, box: int) -> bool:
        return bool(self._shared[box].sum() >= (1 + COVERED) * self._shared[box, box])

    def behind(self, box: int) -> bool:
        surer = np.greater(self.scores, self.scores[box])
        return bool(self._shared[box] @ surer >= BEHIND * self._shared[box, box])

    def newcomers(self, matched: set[int]) -> list[int]:
        """A detector's second box on one animal begins nothing. A box that is given as certain always does."""
        return [
            box
            for box, score in enumerate(self.scores)
            if box not in matched
            and not self.weak[box]
            and (score >= 1 or not any(other in matched or self.scores[other] > score for other in self._over(box)))
        ]

    def _over(self, box: int) -> list[int]:
        return list((self._nesting[box] >= OVERLAPPING).nonzero()[0].tolist())
