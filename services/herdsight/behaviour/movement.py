"""How far an animal walked. A box that trembles, or changes shape as a neighbour hides part of it, walks nowhere."""

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.geometry import on_floor, positions, sizes
from herdsight.behaviour.spans import Spans, between, contains, cut, grid, intersect, lengths, merge
from herdsight.behaviour.timeline import Activity, Timeline, rows
from herdsight.behaviour.tracks import Track

GRID_SECONDS = 10  # a walk is stored in pieces of at most this, so a window's distance can be told without the path
DENSE_SECONDS = 0.8  # samples that are further apart are not smoothed
BORDER = 0.05  # box sizes within which an edge is at the frame's border
REACH_SECONDS = 2.0
LEAST_SHIFT = 0.2  # box sizes that a walking animal goes within the reach on both sides
LEAST_SHIFT_LYING = 0.7  # more, to overrule the posture model
LEAST_SPEED = 0.06  # box sizes a second
MOST_METRES_A_SECOND = 15.0  # more means a point near the floor's horizon


def walks(track: Track, within: Spans, lying: Spans) -> Timeline:
    """The track's walks within some merged spans, with their lengths."""
    times, camera = track.times, track.view.settings
    if len(times) < 2 or camera.moving:
        return rows(Activity.MOVING, merge())
    boxes, seconds = _smoothed(times, track.boxes), np.diff(times)
    moves, size = _edge_moves(boxes, track.view.size), sizes(boxes)[1:]
    before, after = positions(boxes[:-1], camera), positions(boxes[:-1] + moves, camera)
    pixels = np.linalg.norm(after - before, axis=1)
    least = np.where(contains(lying, times[1:]), LEAST_SHIFT_LYING, LEAST_SHIFT)
    walking = (_shifts(times, moves) > least * size) & (pixels > LEAST_SPEED * size * np.minimum(seconds, 1))
    floor = on_floor(np.vstack([before, after]), camera, track.view.size)
    metres = np.zeros(len(pixels)) if floor is None else np.linalg.norm(np.subtract(*np.split(floor, 2)), axis=1)
    walking &= metres <= MOST_METRES_A_SECOND * seconds
    spans = intersect(merge(between(times)[walking]), within)
    pieces = cut(spans, grid(times[0], times[-1], GRID_SECONDS))[1]

    def gone(steps: Array) -> Array:
        return lengths(np.interp(pieces, times, np.append(0, np.cumsum(steps * walking))))

    return rows(Activity.MOVING, pieces, gone(metres), gone(pixels))


def _smoothed(times: Array, boxes: Array) -> Array:
    """A median of three takes out single wild boxes, and then a mean of three the tremble."""
    dense = (times[2:] - times[:-2] < 2 * DENSE_SECONDS)[:, None]
    boxes = boxes.copy()
    boxes[1:-1] = np.where(dense, np.sort([boxes[:-2], boxes[1:-1], boxes[2:]], axis=0)[1], boxes[1:-1])
    boxes[1:-1] = np.where(dense, (boxes[:-2] + 4 * boxes[1:-1] + boxes[2:]) / 6, boxes[1:-1])
    return boxes


def _edge_moves(boxes: Array, frame: tuple[int, int] | None) -> Array:
    """How far each edge went in each step. One that the frame's border holds goes as the opposite one does."""
    borders = np.array([0, 0, *(frame or (np.inf, np.inf))])
    held = np.abs(boxes - borders) < BORDER * sizes(boxes)[:, None]
    moves = np.diff(boxes, axis=0)
    return np.where(held[:-1] & held[1:], np.roll(moves, 2, axis=1), moves)


def _shifts(times: Array, moves: Array) -> Array:
    """Around each step, how far opposite edges went together."""
    middles = (times[:-1] + times[1:]) / 2
    early, late = np.minimum(middles - REACH_SECONDS, times[:-1]), np.maximum(middles + REACH_SECONDS, times[1:])
    edges = np.cumsum(np.vstack([np.zeros(4), moves]), axis=0).T
    near, far = np.split(np.array([np.interp(late, times, edge) - np.interp(early, times, edge) for edge in edges]), 2)
    together = np.where(near * far > 0, np.minimum(np.abs(near), np.abs(far)), 0)
    return np.asarray(np.linalg.norm(together, axis=0))
