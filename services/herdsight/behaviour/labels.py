"""What the names of a model's classes mean."""

import re

FEEDING = {"feeding", "eating"}
WAITING = {"waiting"}
ROAMING = {"roaming"}
LYING = {"lying", "lie", "laying", "lateral", "sternal", "recumbent"}
UPRIGHT = {"standing", "stand", "sitting", "sit", "walking", "upright"}


def says(label: str, meaning: set[str]) -> bool:
    """Whether a word of the name has that meaning.

    >>> says("Lying_side", LYING), says("flying", LYING), says("not lying", LYING)
    (True, False, False)
    """
    words = set(re.findall("[a-z]+", label.lower()))
    return bool(words & meaning) and not words & {"not", "non", "no"}


def is_lying(label: str) -> bool:
    return says(label, LYING)
