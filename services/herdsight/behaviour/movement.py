"""How far an animal walked. A box that trembles, or changes shape as a neighbour hides part of it, walks nowhere."""

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.geometry import on_floor, positions, sizes
from herdsight.behaviour.spans import Spans, between, cut, grid, intersect, lengths, merge
from herdsight.behaviour.timeline import Activity, Timeline, rows
from herdsight.behaviour.tracks import Track

GRID_SECONDS = 10  # a walk is stored in pieces of at most this, so a window's distance can be told without the path
DENSE_SECONDS = 0.8  # samples that are further apart are not smoothed
REACH_SECONDS = 2.0
LEAST_SHIFT = 0.2  # box sizes that a walking animal goes within the reach on both sides
LEAST_SPEED = 0.06  # box sizes a second
MOST_METRES_A_SECOND = 15.0  # more means a point near the floor's horizon


def walks(track: Track, within: Spans) -> Timeline:
    """The track's walks within some merged spans, with their lengths."""
    times, camera = track.times, track.view.settings
    if len(times) < 2 or camera.moving:
        return rows(Activity.MOVING, merge())
    boxes, seconds = _smoothed(times, track.boxes), np.diff(times)
    points, size = positions(boxes, camera), sizes(boxes)[1:]
    pixels = np.linalg.norm(np.diff(points, axis=0), axis=1)
    walking = (_shifts(times, boxes) > LEAST_SHIFT * size) & (pixels > LEAST_SPEED * size * np.minimum(seconds, 1))
    floor = on_floor(points, camera, track.view.size)
    metres = np.zeros(len(pixels)) if floor is None else np.linalg.norm(np.diff(floor, axis=0), axis=1)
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
    boxes[1:-1] = np.where(dense, (boxes[:-2] + 2 * boxes[1:-1] + boxes[2:]) / 4, boxes[1:-1])
    return boxes


def _shifts(times: Array, boxes: Array) -> Array:
    """Around each step, how far opposite edges went together. One that the frame's border holds is left out."""
    middles = (times[:-1] + times[1:]) / 2
    early, late = np.minimum(middles - REACH_SECONDS, times[:-1]), np.maximum(middles + REACH_SECONDS, times[1:])
    moved = np.array([np.interp(late, times, edge) - np.interp(early, times, edge) for edge in boxes.T])
    near, far = moved[:2], moved[2:]
    together = np.where(near * far > 0, np.minimum(np.abs(near), np.abs(far)), 0)
    return np.asarray(np.linalg.norm(np.where(near * far == 0, np.abs(near + far) / 2, together), axis=0))
