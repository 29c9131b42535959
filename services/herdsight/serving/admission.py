"""A bound on the work that a service accepts."""

from herdsight.errors import HerdsightError, Reason
from herdsight.serving.metrics import QUEUE_DEPTH, QUEUE_REFUSALS


class Admission:
    """Entered around each piece of work, on the event loop. Past the limit it refuses at once."""

    def __init__(self, name: str, limit: int) -> None:
        self._name, self._limit, self._count = name, limit, 0
        self._depth = QUEUE_DEPTH.labels(name)

    def __enter__(self) -> None:
        if self._count >= self._limit:
            QUEUE_REFUSALS.labels(self._name).inc()
            raise HerdsightError(f"{self._name} is at its limit of {self._limit} at once", Reason.OVERLOADED)
        self._count += 1
        self._depth.inc()

    def __exit__(self, *_: object) -> None:
        self._count -= 1
        self._depth.dec()
