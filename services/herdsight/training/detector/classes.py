"""Which of an imported detector's classes are kept."""

from collections.abc import Sequence

import numpy as np

from herdsight.arrays import Array
from herdsight.errors import HerdsightError

ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
ANY_ANIMAL = ("animal",)


def group_classes(names: Sequence[str], keep: Sequence[str]) -> tuple[tuple[str, ...], Array]:
    """The labels, and a matrix of names × labels that is 1 where a class counts towards a label.

    Unless `keep` names some, all classes stay; but of COCO's only the animals do, as one label, since a COCO model
    often takes a cow seen from above for a dog or a horse.
    """
    if not keep and set(ANIMALS) <= set(names):
        return ANY_ANIMAL, np.isin(names, ANIMALS)[:, None].astype(np.float32)
    for name in keep:
        if name not in names:
            raise HerdsightError(f"the model has no class {name!r}; it has {', '.join(names)}")
    labels = tuple(dict.fromkeys(keep or names))
    return labels, np.equal.outer(np.array(names), np.array(labels)).astype(np.float32)
