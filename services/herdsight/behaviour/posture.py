"""When to ask the posture model about a tracklet, and what it last said."""

from collections.abc import Sequence

EVERY_SECONDS = 5.0
FORGET_SECONDS = 120.0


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
