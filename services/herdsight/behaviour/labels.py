"""What the names of a model's classes mean. A name counts if one of its words does."""

import re

FEEDING = {"feeding", "eating"}
WAITING = {"waiting"}
ROAMING = {"roaming"}
LYING = {"lying", "lie", "laying", "lateral", "sternal", "recumbent"}
UPRIGHT = {"standing", "stand", "sitting", "sit", "walking", "upright"}
NEGATIONS = {"not", "non", "no"}


def _has(label: str, words: set[str]) -> bool:
    return not words.isdisjoint(re.findall("[a-z]+", label.lower()))


def is_lying(label: str) -> bool:
    """
    >>> is_lying("Lying_side"), is_lying("flying"), is_lying("not lying")
    (True, False, False)
    """
    return _has(label, LYING) and not _has(label, NEGATIONS)


def is_feeding(label: str) -> bool:
    return _has(label, FEEDING) and not _has(label, NEGATIONS)


def is_waiting(label: str) -> bool:
    return _has(label, WAITING) and not _has(label, NEGATIONS)


def judges_feeding(label: str) -> bool:
    return _has(label, FEEDING | WAITING | ROAMING)


def judges_posture(label: str) -> bool:
    return _has(label, LYING | UPRIGHT)
