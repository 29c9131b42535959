"""When to ask the posture model about a tracklet, and what it said."""

from collections.abc import Sequence

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.labels import is_lying

EVERY_SECONDS = 5.0
FORGET_SECONDS = 120.0


def likeliest_postures(probabilities: Array, labels: Sequence[str]) -> Array:
    """Lying or upright is settled first, so that two ways of lying do not split the vote.

    >>> likeliest_postures(np.array([[0.25, 0.35, 0.4], [0.2, 0.25, 0.55]]), ["lying-belly", "lying-side", "standing"])
    array([1, 2])
    """
    lying = np.array([is_lying(label) for label in labels])
    lies = probabilities @ lying > probabilities @ ~lying
    return np.asarray(np.where(lying == lies[:, None], probabilities, -1).argmax(axis=1))


class Postures:
    """One camera's tracklets. Animals lie for minutes, so a crop every few seconds is enough."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[float, str]] = {}

    def due(self, tracklets: Sequence[int], time: float) -> list[int]:
        """The rows of a frame whose crops are to be classified now."""
        self._known = {key: last for key, last in self._known.items() if abs(time - last[0]) < FORGET_SECONDS}
        rows = [
            row
            for row, tracklet in enumerate(tracklets)
            if tracklet not in self._known or time // EVERY_SECONDS != self._known[tracklet][0] // EVERY_SECONDS
        ]
        self._known |= {tracklets[row]: (time, self.of(tracklets[row])) for row in rows}
        return rows

    def note(self, tracklet: int, label: str) -> None:
        if tracklet in self._known:
            self._known[tracklet] = self._known[tracklet][0], label

    def of(self, tracklet: int) -> str:
        """Empty if the model has not answered yet."""
        return self._known.get(tracklet, (0, ""))[1]
