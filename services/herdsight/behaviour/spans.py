"""Sets of time. Spans are n × 2 arrays of starts and ends; merged spans are sorted and do not touch."""

from collections.abc import Sequence

import numpy as np

from herdsight.arrays import Array

Spans = Array


def spans_of(pairs: Sequence[Sequence[float]] | Array = ()) -> Spans:
    return np.array(pairs, float).reshape(-1, 2)


def merge(*parts: Spans, gap: float = 0.0) -> Spans:
    """The union, with breaks of up to `gap` closed.

    >>> merge(spans_of([(5, 6), (0, 2), (1, 3)]), spans_of([(9, 10)]), gap=2).tolist()
    [[0.0, 6.0], [9.0, 10.0]]
    """
    spans = np.concatenate([spans_of(), *parts])
    if len(spans) < 2:
        return spans
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    reach = np.maximum.accumulate(spans[:, 1])
    breaks = spans[1:, 0] > reach[:-1] + gap
    return np.column_stack([spans[np.append(True, breaks), 0], reach[np.append(breaks, True)]])


def cut(spans: Spans, within: Spans) -> tuple[Array, Spans]:
    """The pieces of any spans that lie within sorted ones that do not overlap, and the row that each piece is of."""
    first = np.searchsorted(within[:, 1], spans[:, 0], "right")
    counts = np.maximum(np.searchsorted(within[:, 0], spans[:, 1], "left") - first, 0)
    rows = np.repeat(np.arange(len(spans)), counts)
    limits = within[np.arange(len(rows)) + np.repeat(first - np.cumsum(counts) + counts, counts)]
    return rows, np.clip(spans[rows], limits[:, :1], limits[:, 1:])


def intersect(spans: Spans, merged: Spans) -> Spans:
    return cut(spans, merged)[1]


def complement(merged: Spans) -> Spans:
    return np.concatenate([[-np.inf], merged.ravel(), [np.inf]]).reshape(-1, 2)


def subtract(spans: Spans, merged: Spans) -> Spans:
    return intersect(spans, complement(merged))


def contains(merged: Spans, times: Array) -> Array:
    """A span holds its start and not its end."""
    return np.asarray(np.searchsorted(merged.ravel(), times, "right") % 2 == 1)


def lengths(spans: Spans) -> Array:
    return np.asarray(spans[:, 1] - spans[:, 0])


def between(edges: Array) -> Spans:
    return np.column_stack([edges[:-1], edges[1:]])


def grid(start: float, end: float, step: float) -> Spans:
    """The cells of a fixed grid that reach from one time to another."""
    return between(np.arange(start // step, -(-end // step) + 1) * step)


def seconds_in(spans: Spans, cells: Spans) -> Array:
    """How much of the spans lies in each of some cells, which are sorted and do not overlap."""
    pieces = intersect(spans, cells)
    return np.bincount(np.searchsorted(cells[:, 0], pieces[:, 0], "right") - 1, lengths(pieces), len(cells))
