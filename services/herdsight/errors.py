"""The one error that users see, on the command line and over gRPC."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto


class Reason(StrEnum):
    """Why something failed. Each member has a twin in the API's ErrorReason."""

    BAD_INPUT = auto()
    BAD_FRAME = auto()
    BAD_TIME = auto()
    TOO_LARGE = auto()
    NOT_FOUND = auto()
    MODEL_NOT_LOADED = auto()
    CONFLICT = auto()
    SUPERSEDED = auto()
    OVERLOADED = auto()
    UNAVAILABLE = auto()
    INTERNAL = auto()
    UNAUTHENTICATED = auto()
    PERMISSION_DENIED = auto()


class HerdsightError(Exception):
    """A failure whose message is one line that names the cause and, where there is one, the remedy."""

    def __init__(self, message: str, reason: Reason = Reason.BAD_INPUT) -> None:
        super().__init__(message)
        self.reason = reason

    @property
    def retryable(self) -> bool:
        return self.reason in (Reason.OVERLOADED, Reason.UNAVAILABLE)


@contextmanager
def in_place(place: object) -> Iterator[None]:
    """An error in the block names this file or line first."""
    try:
        yield
    except HerdsightError as error:
        raise HerdsightError(f"{place}: {error}", error.reason) from None
