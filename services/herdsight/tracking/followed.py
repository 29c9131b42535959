"""What the tracker knows of each thing that it follows, beside its filter, and when that is worth a crop."""

from collections.abc import Sequence
from dataclasses import dataclass

MOST_CROPS = 24
# A recording's first seconds may be all that a herd has to learn from, so crops come more often then.
EAGER_SECONDS, EAGER_PAUSE, EAGER_SHARE = 40.0, 1.0, 0.25


@dataclass(slots=True)
class Followed:
    """Times are in seconds. Stored checkpoints hold these fields in this order."""

    number: int  # of its present tracklet
    started: float
    seen: float
    clear: float = 0.0  # when its box last lay inside no surer one
    strong: float = 0.0  # boxes above the threshold
    misses: float = 0.0  # frames since it was seen
    crops: float = 0.0
    cropped: float = 0.0
    crop_x: float = 0.0
    crop_y: float = 0.0

    def overdue(self, time: float, shape: Sequence[float], *, eager: bool) -> bool | None:
        """None until a crop is due, False while it can wait for a clear view, and then True.

        Crops are due often while a tracklet is young or moving.
        """
        crops, (x, y, width, height) = self.crops, shape
        moved = 2 * (abs(x - self.crop_x) + abs(y - self.crop_y)) > min(width, height)
        pause = 0.15 + (crops and (0.25 * crops + 0.25 if moved else min(0.5 * crops * crops, 40)))
        if eager:
            pause = min(pause, EAGER_PAUSE)
        waited = time - self.cropped
        return None if waited < pause or crops >= MOST_CROPS else waited >= 1.5 * pause + 0.7

    def note_crop(self, time: float, shape: Sequence[float], *, eager: bool) -> None:
        self.crops += EAGER_SHARE if eager else 1
        self.cropped, self.crop_x, self.crop_y = time, shape[0], shape[1]
