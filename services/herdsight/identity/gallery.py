"""Which tracklets stand for an animal."""

import numpy as np

from herdsight.arrays import Array
from herdsight.identity.evidence import weights

SIZE = 24
LEAST_CONFIDENCE = 0.7


def choose(times: Array, crop_counts: Array, corrected: Array) -> Array:
    """Pick at most SIZE of an animal's tracklets: the well-seen, spread over time, and denser towards the present.

    Looks play no part, since picking for variety would keep every mistake.

    >>> choose(np.arange(3.0), np.array([5, 5, 5]), np.zeros(3, bool)).tolist()
    [0, 1, 2]
    """
    kept = np.argsort(times, kind="stable")
    worth = weights(crop_counts) ** 3 * np.where(corrected, 100, 1)
    while len(kept) > SIZE:
        ages = np.log(times[kept[-1]] - times[kept] + 600)
        room = np.concatenate([[1.0], ages[:-2] - ages[2:], [1.0]])  # what its neighbours would leave uncovered
        kept = np.delete(kept, np.argmin((room + 1e-3) * worth[kept]))
    return kept
