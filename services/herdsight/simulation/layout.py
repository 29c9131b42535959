"""The pen's plan, in metres from the top left corner of an overhead view."""

from dataclasses import dataclass

import numpy as np

from herdsight.arrays import Array
from herdsight.settings import CameraSettings, Floor, Line, Zone

RAIL = 1.3  # the trough runs along the top, above the feed rail
LANE = 3.0  # the lane beyond the gate, on the right
GATE_WIDTH = 3.0
STALL_WIDTH = 1.25
MARGIN = 1.4  # keeps a turning animal clear of the fences


@dataclass(frozen=True)
class Layout:
    width: float
    height: float

    @classmethod
    def for_herd(cls, animals: int, aspect: float) -> Layout:
        """About 16 m² of view for each animal, and never too small for the trough and the gate."""
        height = max((16 * animals / aspect) ** 0.5, 8.0, 12.0 / aspect)
        return cls(height * aspect, height)

    @property
    def fence(self) -> float:
        return self.width - LANE

    @property
    def gate(self) -> float:
        """How far down the middle of the gate is."""
        return (RAIL + self.height) / 2

    @property
    def stalls(self) -> Array:
        """Where along the rail an animal can stand."""
        return np.arange(MARGIN, self.fence - MARGIN, STALL_WIDTH)

    @property
    def feed_end(self) -> float:
        """To the right of this, the trough is empty."""
        return float(self.stalls[-2] + STALL_WIDTH / 2)

    @property
    def yard(self) -> Array:
        """The corners of where animals stand about and lie."""
        return np.array([[MARGIN, RAIL + 2.6], [self.fence - MARGIN, self.height - MARGIN]])

    def camera(self, pixels_per_metre: float) -> CameraSettings:
        def point(x: float, y: float) -> tuple[float, float]:
            return round(x * pixels_per_metre, 1), round(y * pixels_per_metre, 1)

        trough = point(0, 0), point(self.fence, 0), point(self.fence, RAIL), point(0, RAIL)
        posts = point(self.fence, self.gate - GATE_WIDTH / 2), point(self.fence, self.gate + GATE_WIDTH / 2)
        return CameraSettings(
            zones={"trough": Zone(kind="feed", polygon=trough)},
            lines={"gate": Line(points=posts, inside=point(self.fence - 1, self.gate))},
            floor=Floor(pixels_per_metre=round(pixels_per_metre, 3)),
        )
