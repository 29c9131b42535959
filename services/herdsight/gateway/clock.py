"""The rule that turns a client's capture times into times that only go forward."""

from dataclasses import dataclass

from herdsight.errors import HerdsightError, Reason

MOST_AHEAD_SECONDS = 26 * 3600.0  # any time zone, mistaken for any other
MOST_JITTER_SECONDS = 5.0
JUMP_SECONDS = 600.0


@dataclass
class Clock:
    """A time that repeats or steps back a little fails its frame. After a larger step back, the stream's time goes on
    from where it was. A time far in the future fails its frame, and so does a jump from the present into the future.

    >>> clock = Clock()
    >>> [round(clock.advance(time, now=5000), 1) for time in (100, 101, 0, 1)]
    [100.0, 101.0, 101.9, 102.9]
    """

    last: float | None = None
    offset: float = 0.0
    interval: float = 0.0  # the usual time between frames
    floor: float | None = None  # where the camera's earlier streams ended, if its clock was never set

    def advance(self, stated: float, now: float, shift: float = 0.0) -> float:
        jumped = self.last is not None and stated + shift > self.last + JUMP_SECONDS
        if stated > now + (JUMP_SECONDS if jumped else MOST_AHEAD_SECONDS):
            hours = (stated - now) / 3600
            raise HerdsightError(
                f"the capture time is {hours:,.1f} hours in the future: set the clock", Reason.BAD_TIME
            )
        stated += shift
        if self.last is None:
            self.offset = self.floor + 1 - stated if self.floor is not None and stated <= self.floor else 0.0
        elif stated > self.last:
            self.offset = 0.0
        elif stated + self.offset < self.last - MOST_JITTER_SECONDS:
            self.offset = self.last + (0.9 * self.interval or 0.001) - stated
        time = stated + self.offset
        if self.last is not None:
            if time <= self.last:
                raise HerdsightError("the capture time is not later than the frame before", Reason.BAD_TIME)
            gap = time - self.last
            self.interval = (
                self.interval + 0.2 * (min(gap, 4 * self.interval) - self.interval) if self.interval else gap
            )
        self.last = time
        return time

    @property
    def longest_gap(self) -> float:
        """Time between frames that are further apart than this was not observed."""
        return min(30.0, max(5.0, 2.5 * self.interval))
