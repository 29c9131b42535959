"""A Kalman filter over many boxes at once, in seconds and body lengths.

Each coordinate (centre x, centre y, width, height) has its own position and velocity, so the filter is a few
element-wise operations. Velocity fades, since animals stop and turn; only the centre has one. Arrays have a row for
each coordinate and a column for each box, which is the way round that numpy handles fastest.
"""

import math

import numpy as np

from herdsight.arrays import Array

FADE_SECONDS = 1.0
RESTING_SPEED = 0.25  # body lengths a second: how fast a still animal may start to move
SPEED_CHANGE = 0.7  # how much of its speed a moving animal may change within FADE_SECONDS
SHAPE_DRIFT = 0.08  # body lengths in the first second
JITTER = 0.04  # a detector's error, in body lengths
BODY = np.array([0, 0, 0.5, 0.5])

# A state is an array of 5 × 4 × boxes, whose first axis holds:
PLACE, SPEED, PLACE_VARIANCE, COVARIANCE, SPEED_VARIANCE = range(5)


def body_lengths(shapes: Array) -> Array:
    """The size of each centred box, which changes little when the animal turns."""
    return np.asarray(BODY.dot(shapes))


def measurement_noise(shapes: Array, variances: Array) -> Array:
    return np.asarray(np.square(JITTER * body_lengths(shapes)) + variances)


def begin(shapes: Array, noise: Array) -> Array:
    state = np.zeros((5, *shapes.shape))
    state[PLACE], state[PLACE_VARIANCE] = shapes, noise
    state[SPEED_VARIANCE, :2] = (2 * RESTING_SPEED * body_lengths(shapes)) ** 2
    return state


def predict(state: Array, seconds: float) -> Array:
    kept = math.exp(-seconds / FADE_SECONDS)
    reach = FADE_SECONDS * (1 - kept)
    wander = 2 * FADE_SECONDS * (seconds - reach) - reach**2
    # Each row gives a part of the new state: from the five parts of the old, from unrest, and from drift.
    transition = np.array([
        1, reach, 0, 0,         0,            0,                       0,
        0, kept,  0, 0,         0,            0,                       0,
        0, 0,     1, 2 * reach, reach**2,     wander,                  seconds * SHAPE_DRIFT**2,
        0, 0,     0, kept,      kept * reach, reach**2 / FADE_SECONDS, 0,
        0, 0,     0, 0,         kept**2,      1 - kept**2,             0,
    ]).reshape(5, 7)  # fmt: skip
    body, speeds = np.square(body_lengths(state[PLACE])), np.square(state[SPEED])
    pace = speeds[0] + speeds[1]
    causes = np.zeros((7, *state.shape[1:]))
    causes[:5], causes[5, :2], causes[6] = state, RESTING_SPEED**2 * body + SPEED_CHANGE**2 * pace, body + pace
    return np.asarray(transition.dot(causes.reshape(7, -1)).reshape(state.shape))


def correct(state: Array, shapes: Array, noise: Array) -> Array:
    """Return the state after measuring `shapes`. A surprise counts as a sudden move, and is followed at once."""
    error, variances = shapes - state[PLACE], state[PLACE_VARIANCE:]
    variances *= np.maximum(1.0, error * error / (3.0 * (variances[0] + noise)))
    gains = variances[:2] / (variances[0] + noise)
    state[:PLACE_VARIANCE] += gains * error
    variances[2] -= gains[1] * variances[1]
    variances[:2] = gains * noise
    return state


def warp(state: Array, matrix: Array) -> None:
    """Move the boxes with the camera, by a 2 × 3 matrix."""
    turn = matrix[:, :2]
    state[PLACE, :2] = turn @ state[PLACE, :2] + matrix[:, 2:]
    state[SPEED, :2] = turn @ state[SPEED, :2]
    state[PLACE, 2:] *= np.sqrt(abs(np.linalg.det(turn)))


def distances(state: Array, shapes: Array, noise: Array) -> tuple[Array, Array]:
    """For each coordinate, filter and box: the squared error over its variance, and that variance."""
    variances = state[PLACE_VARIANCE, :, :, None] + noise[:, None]
    return np.square(shapes[:, None] - state[PLACE, :, :, None]) / variances, variances
