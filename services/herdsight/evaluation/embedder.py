"""Scores an embedder by how well query photos find their animal among enrolled ones."""

import math
from collections import Counter

import numpy as np

from herdsight.arrays import Array
from herdsight.errors import HerdsightError

FALSE_ACCEPTS = 0.01
MOST_CONFUSED = 5


def percent(share: float) -> float:
    return round(100 * float(share), 2)


def identification(enrolled: Array, enrolled_names: Array, queries: Array, query_names: Array) -> dict[str, object]:
    """Scores of unit embeddings, each with its animal's name.

    For the open set, each query is tried twice: as itself, and as a stranger, with its own animal taken out of the
    gallery. A query whose animal is not enrolled is only ever a stranger.
    """
    if len(set(enrolled_names)) < 2:
        raise HerdsightError("it takes at least two enrolled animals to score an embedder")
    similarities, same = queries @ enrolled.T, query_names[:, None] == enrolled_names
    known = same.any(axis=1)
    if not known.any():
        raise HerdsightError("no query folder has the name of an enrolled animal's folder")
    as_stranger = np.where(same, -np.inf, similarities).max(axis=1)
    threshold = np.sort(as_stranger)[::-1][int(FALSE_ACCEPTS * len(queries))]

    similarities, same, names = similarities[known], same[known], query_names[known]
    order = np.lexsort((same, -similarities))  # a tie counts against the model
    hits = np.take_along_axis(same, order, axis=1)
    precisions = hits.cumsum(axis=1) / np.arange(1, len(enrolled) + 1)
    right = hits[:, 0]
    mistakes = Counter(zip(names[~right].tolist(), enrolled_names[order[~right, 0]].tolist(), strict=True))
    return {
        "top1": percent(right.mean()),
        "map": percent(((precisions * hits).sum(axis=1) / hits.sum(axis=1)).mean()),
        "open_set": percent((right & (similarities.max(axis=1) > threshold)).mean()),
        "threshold": math.ceil(float(threshold) * 1e6) / 1e6,
        "queries": int(known.sum()),
        "strangers": int((~known).sum()),
        "confused": [
            {"animal": animal, "taken_for": other, "photos": count}
            for (animal, other), count in mistakes.most_common(MOST_CONFUSED)
        ],
    }
