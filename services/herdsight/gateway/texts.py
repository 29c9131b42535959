"""Checks on the text that clients send."""

import unicodedata

from herdsight.errors import HerdsightError, Reason
from herdsight.settings import DEFAULT_HERD


def checked(text: str, what: str, most: int = 200) -> str:
    if len(text) > most:
        raise HerdsightError(f"{what} is over the limit of {most} characters", Reason.TOO_LARGE)
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise HerdsightError(f"{what} cannot hold control characters or line breaks")
    return text


def herd_name(text: str) -> str:
    return checked(text, "a herd's name", 100) or DEFAULT_HERD


def label(text: str, what: str) -> str:
    """A name or tag, in one spelling however its accents and spaces were typed."""
    return " ".join(checked(unicodedata.normalize("NFC", text).strip(), what).split())
