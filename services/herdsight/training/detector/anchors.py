"""Anchor sizes, by k-means with 1 − IoU as the distance."""

import numpy as np

from herdsight.arrays import Array
from herdsight.boxes import iou


def cluster_anchors(sizes: Array, count: int) -> Array:
    """`count` widths and heights that fit `sizes`, smallest first."""
    by_area = sizes[np.argsort(sizes.prod(axis=1), kind="stable")]
    anchors = by_area[((np.arange(count) + 0.5) / count * len(sizes)).astype(int)].astype(float)
    for _ in range(100):
        nearest = size_iou(sizes, anchors).argmax(axis=1)
        moved = np.array([np.median(sizes[nearest == k], axis=0) if k in nearest else anchors[k] for k in range(count)])
        if np.array_equal(moved, anchors):
            break
        anchors = moved
    return np.asarray(anchors[np.argsort(anchors.prod(axis=1))])


def size_iou(a: Array, b: Array) -> Array:
    """The IoU of each size of `a` with each of `b`, were they at one place."""
    return iou(np.pad(a, ((0, 0), (2, 0))), np.pad(b, ((0, 0), (2, 0))))
