"""From one animal's tracks, in any number of cameras, to its timeline."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour import labels
from herdsight.behaviour.geometry import in_zone, sizes
from herdsight.behaviour.movement import walks
from herdsight.behaviour.posture import EVERY_SECONDS
from herdsight.behaviour.spans import Spans, between, intersect, lengths, merge, subtract
from herdsight.behaviour.timeline import Activity, Timeline, joined, rows
from herdsight.behaviour.tracks import Track
from herdsight.settings import BoutSettings

VOTE_SECONDS = 2.0  # a sample says what most of those within this of it say
POSTURE_VOTE_SECONDS = 1.5 * EVERY_SECONDS
ZONES = {"feed": Activity.TROUGH, "water": Activity.WATER, "rest": Activity.REST}

# What an activity gives way to, where models or cameras disagree. An animal that lies by the trough is not at it.
YIELDS = {
    Activity.LYING: [Activity.FEEDING, Activity.MOVING],
    Activity.WAITING: [Activity.FEEDING, Activity.LYING],
    Activity.ROAMING: [Activity.FEEDING, Activity.WAITING],
    Activity.STANDING: [Activity.LYING],
    Activity.TROUGH: [Activity.LYING],
    Activity.WATER: [Activity.LYING],
}
REMAINDERS = Activity.ROAMING, Activity.STANDING


def influence(bouts: BoutSettings) -> float:
    """How many seconds before and after itself a sample can change a timeline."""
    return bouts.gap_seconds + bouts.min_seconds + 2 * POSTURE_VOTE_SECONDS


def timeline_of(tracks: Sequence[Track], bouts: BoutSettings) -> Timeline:
    """Time is a union over the tracks, and each moment's distance comes from the best of them, so none counts twice."""
    found: dict[Activity, list[Spans]] = defaultdict(list)
    for track in tracks:
        for activity, flags in _states(track):
            if flags.any():
                found[activity].append(intersect(_held(track.times, flags), track.view.working))
    states = {activity: merge(*parts) for activity, parts in found.items()}
    taken, moves = merge(), []
    for track in sorted(tracks, key=_merit):
        seen = intersect(track.span, track.view.working)
        moves.append(walks(track, subtract(seen, taken), states.get(Activity.LYING, merge())))
        taken = merge(taken, seen)
    states[Activity.MOVING] = merge(*(move["span"] for move in moves))

    for activity in Activity.FEEDING, *YIELDS, Activity.REST:
        if activity in states:
            others = merge(*(states[other] for other in YIELDS.get(activity, ()) if other in states))
            spans = subtract(states[activity], others)
            states[activity] = spans if activity in REMAINDERS else spans[lengths(spans) >= bouts.min_seconds]
    return joined(*(rows(activity, spans) for activity, spans in states.items() if activity != Activity.MOVING), *moves)


def _merit(track: Track) -> tuple[bool, bool, float]:
    camera = track.view.settings
    return camera.moving, camera.floor is None, -float(sizes(track.boxes).mean())


def _states(track: Track) -> Iterator[tuple[Activity, Array]]:
    """Which samples show each activity. Roaming and standing are all that was judged: YIELDS takes the rest out."""
    times, camera = track.times, track.view.settings
    in_class, in_posture = _reader(track.classes), _reader(track.postures)
    yield Activity.OBSERVED, np.ones(len(times), bool)
    yield Activity.ROAMING, in_class(labels.judges_feeding)
    yield Activity.FEEDING, _vote(times, in_class(labels.is_feeding), VOTE_SECONDS)
    yield Activity.WAITING, _vote(times, in_class(labels.is_waiting), VOTE_SECONDS)
    classified = track.postures != ""
    yield Activity.STANDING, classified | in_class(labels.judges_posture)
    lying = np.where(classified, in_posture(labels.is_lying), in_class(labels.is_lying))
    yield Activity.LYING, _vote(times, lying, POSTURE_VOTE_SECONDS)
    for zone in camera.zones.values():
        yield ZONES[zone.kind], _vote(times, in_zone(track.boxes, zone, camera), VOTE_SECONDS)


def _reader(names: Array) -> Callable[[Callable[[str], bool]], Array]:
    distinct, which = np.unique(names, return_inverse=True)
    return lambda test: np.array([test(name) for name in distinct.tolist()])[which]


def _vote(times: Array, flags: Array, reach: float) -> Array:
    sums = np.append(0, np.cumsum(2 * flags - 1))
    lead = sums[np.searchsorted(times, times + reach, "right")] - sums[np.searchsorted(times, times - reach)]
    return np.where(lead == 0, flags, lead > 0)


def _held(times: Array, flags: Array) -> Spans:
    """Each sample holds until halfway to the next, and nothing is counted before the first or after the last."""
    spans = merge(between(np.concatenate([times[:1], (times[:-1] + times[1:]) / 2, times[-1:]]))[flags])
    return np.asarray(spans[lengths(spans) > 0])
