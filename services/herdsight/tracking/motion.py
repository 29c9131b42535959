"""A Kalman filter over many boxes at once, in seconds and body lengths.

Each coordinate (centre x, centre y, width, height) has its own position and velocity, so the filter is a few
element-wise operations. Velocity fades, since animals stop and turn; only the centre has one.
"""

import numpy as np

from herdsight.arrays import Array

FADE_SECONDS = 1.0
RESTING_SPEED = 0.25  # body lengths a second: how fast a still animal may start to move
SPEED_CHANGE = 0.7  # how much of its speed a moving animal may change within FADE_SECONDS
SHAPE_DRIFT = 0.08  # body lengths in the first second
JITTER = 0.04  # a detector's error, in body lengths
CENTRE = np.array([1.0, 1.0, 0.0, 0.0])

# A state is an array of 5 × boxes × 4, whose first axis holds:
PLACE, SPEED, PLACE_VARIANCE, COVARIANCE, SPEED_VARIANCE = range(5)


def body_lengths(shapes: Array) -> Array:
    """A column with the size of each centred box, which changes little when the animal turns."""
    return np.asarray(0.5 * (shapes[:, 2:3] + shapes[:, 3:4]))


def measurement_noise(shapes: Array, variances: Array) -> Array:
    return np.asarray((JITTER * body_lengths(shapes)) ** 2 + variances)


def begin(shapes: Array, noise: Array) -> Array:
    state = np.zeros((5, *shapes.shape))
    state[PLACE], state[PLACE_VARIANCE] = shapes, noise
    state[SPEED_VARIANCE] = (2 * RESTING_SPEED * body_lengths(shapes)) ** 2 * CENTRE
    return state


def predict(state: Array, seconds: float) -> None:
    place, speed, place_variance, covariance, speed_variance = state
    kept = np.exp(-seconds / FADE_SECONDS)
    reach = FADE_SECONDS * (1 - kept)
    body = body_lengths(place) ** 2
    pace = (speed * speed).sum(axis=1, keepdims=True)
    unrest = (RESTING_SPEED**2 * body + SPEED_CHANGE**2 * pace) * CENTRE
    wander = 2 * FADE_SECONDS * (seconds - reach) - reach**2
    place += reach * speed
    place_variance += reach * (2 * covariance + reach * speed_variance) + wander * unrest
    place_variance += seconds * SHAPE_DRIFT**2 * (body + pace)
    covariance[:] = kept * (covariance + reach * speed_variance) + reach**2 / FADE_SECONDS * unrest
    speed_variance[:] = kept**2 * speed_variance + (1 - kept**2) * unrest
    speed *= kept


def correct(state: Array, shapes: Array, noise: Array) -> Array:
    """Return the state after measuring `shapes`. A surprise counts as a sudden move, and is followed at once."""
    error = shapes - state[PLACE]
    surprise = error * error / (state[PLACE_VARIANCE] + noise)
    state[PLACE_VARIANCE:] *= np.maximum(1, surprise / 3)
    place, speed, place_variance, covariance, speed_variance = state
    total = place_variance + noise
    place += place_variance / total * error
    speed += covariance / total * error
    speed_variance -= covariance * covariance / total
    state[PLACE_VARIANCE:SPEED_VARIANCE] *= noise / total
    return state


def warp(state: Array, matrix: Array) -> None:
    """Move the boxes with the camera, by a 2 × 3 matrix."""
    turn = matrix[:, :2]
    state[PLACE, :, :2] = state[PLACE, :, :2] @ turn.T + matrix[:, 2]
    state[SPEED, :, :2] = state[SPEED, :, :2] @ turn.T
    state[PLACE, :, 2:] *= np.sqrt(abs(np.linalg.det(turn)))


def distances(state: Array, shapes: Array, noise: Array) -> tuple[Array, Array]:
    """For each filter, box and coordinate: the squared error over its variance, and that variance."""
    variances = state[PLACE_VARIANCE][:, None] + noise
    errors = shapes - state[PLACE][:, None]
    return errors * errors / variances, variances
