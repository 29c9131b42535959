"""A recording's boxes under their final names, with short gaps filled."""

from collections.abc import Mapping

import numpy as np

from herdsight.arrays import Array
from herdsight.batch.sending import Results
from herdsight.boxes import centred

LONGEST_FILL_SECONDS = 1.0


def final_boxes(results: Results, animals: Mapping[int, int]) -> Array:
    """`animals` gives each tracklet's."""
    boxes = results.boxes.copy()
    tracklets, rows = np.unique(boxes["tracklet"], return_inverse=True)
    boxes["animal"] = np.array([animals.get(tracklet, 0) for tracklet in tracklets.tolist()], int)[rows]
    boxes = np.concatenate([boxes, fillings(boxes, results.frames, results.times)])
    return np.asarray(boxes[np.lexsort((boxes["animal"], boxes["frame"]))])


def fillings(boxes: Array, frames: Array, times: Array) -> Array:
    """Boxes on a straight line for the observed frames in which an animal was briefly missed."""
    named = boxes[boxes["animal"] > 0]
    named = named[np.lexsort((named["frame"], named["animal"]))]
    places, shapes = np.searchsorted(frames, named["frame"]), centred(named["box"])
    missed, seconds = np.diff(places) - 1, np.diff(times[places])
    near = np.linalg.norm(np.diff(shapes[:, :2], axis=0), axis=1) < 1.5 * shapes[1:, 2:].max(axis=1, initial=0)
    # A gap is the time without a box, so at one frame a second a single miss is filled too.
    short = seconds * missed / np.maximum(missed + 1, 1) <= LONGEST_FILL_SECONDS + 1e-3
    gaps = np.flatnonzero((np.diff(named["animal"]) == 0) & (missed > 0) & short & near)
    before = np.repeat(gaps, missed[gaps])
    filled_places = places[before] + 1 + np.arange(len(before)) - np.searchsorted(before, before)
    share = (times[filled_places] - times[places[before]]) / seconds[before]
    filled = named[before]
    filled["frame"] = frames[filled_places]
    filled["box"] += share[:, None] * (named["box"][before + 1] - filled["box"])
    return np.asarray(filled)


def as_mot(boxes: Array, before: int) -> Array:
    sides = boxes["box"].astype(float)
    ids = np.where(boxes["animal"] > 0, boxes["animal"], -1)
    return np.column_stack([boxes["frame"] + before, ids, sides[:, :2], sides[:, 2:] - sides[:, :2], boxes["score"]])
