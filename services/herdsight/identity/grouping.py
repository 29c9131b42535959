"""Works out afresh which tracklets are one animal, for when the embedder has changed."""

from dataclasses import replace

import numpy as np

from herdsight.arrays import Array
from herdsight.identity import gallery as galleries
from herdsight.identity.appearance import likeness_on_return
from herdsight.identity.assignment import assign, keep_numbers
from herdsight.identity.evidence import Assignment, Gallery, Herd, Tracklets, summed_looks, unit
from herdsight.identity.meetings import continuations, most_at_once, seconds_by_chance, seconds_together
from herdsight.identity.recognition import BREAK_SECONDS
from herdsight.identity.scraps import without_patchworks, without_scraps

MOST_SEEDS = 2000
CLASH = 0.03  # two groups that are in view together for more than this share of the smaller's time are two animals
# Unless they look alike and met less than this share of what chance would give. The crops of an animal that
# stands behind another show the one in front, which so seems to be in two places.
ECHO = 0.5
# Groups that never met need this much less similarity to be one animal (by day and by infrared, say): once where the
# tracker saw one go on as the other, and once more where two animals would surely have met.
LENIENCE = 0.3
SURE_MEETING_SECONDS, SURE_MEETING_SHARE = 60.0, 0.25  # expected by chance; the share is of the smaller's time
# The more animals are out of view, the more chances there are of a false likeness. Past this many groups for each
# animal in view at once, the gap between the threshold and 1 shrinks as their number grows, and groups must be as
# alike as an animal's visits usually are.
GROUPS_FOR_EACH_IN_VIEW = 6
WINDOW, STRIDE = 160, 120  # tracklets
PASSES = 3


def regroup(tracklets: Tracklets, cameras: Array, gallery: Gallery, herd: Herd) -> Assignment:
    """Cluster the free tracklets by looks, then let `assign` refine that with time and place, a window at a time."""
    order = np.lexsort((tracklets.ids, tracklets.starts))
    before, cameras = tracklets[order], cameras[order]
    free = ~before.fixed
    gallery = gallery[~np.isin(gallery.ids, before.ids[free])]
    anchors = np.union1d(
        np.union1d(herd.numbers[herd.anchored], np.intersect1d(gallery.animals, herd.numbers)),
        np.intersect1d(before.hints, herd.numbers),
    )
    anchors = np.union1d(anchors, np.intersect1d(before.animals[before.fixed], herd.numbers))
    draft = int(herd.numbers.max(initial=0))  # numbers above this stand for groups

    animals, confidences = np.where(free, before.hints, before.animals), np.ones(len(before))
    usual = usual_likeness(before)
    for turn in range(PASSES):
        grouped = replace(before, animals=animals)
        animals = cluster(grouped, cameras, gallery, herd, anchors, draft, usual, seeding=not turn)
        if turn:
            animals = without_patchworks(replace(before, animals=animals), cameras, anchors)
        looks = gallery + exemplars(replace(before, animals=animals)[free])
        for camera in np.unique(cameras[free]):
            rows = np.flatnonzero((cameras == camera) & free)
            for first in range(0, max(1, len(rows) - WINDOW + STRIDE), STRIDE):
                window = rows[first : first + WINDOW]
                inside = np.isin(np.arange(len(before)), window)
                around = (cameras == camera) & (~free | (np.arange(len(before)) <= window[-1]))
                around &= before.ends >= before.starts[window[0]] - 600
                around &= before.starts <= before.ends[window].max() + 600
                numbers = np.union1d(anchors, animals[animals > 0])
                leave_times = np.full(len(numbers), np.inf)
                leave_times[np.isin(numbers, anchors)] = herd.leave_times[np.isin(herd.numbers, anchors)]
                anchored = np.isin(numbers, anchors) | np.isin(numbers, animals[~inside])
                part = replace(before[around], animals=animals[around], fixed=~inside[around])
                known = Herd(numbers, anchored, leave_times, herd.size, herd.threshold)
                found = assign(part, looks, known, newcomers=turn < PASSES - 1)  # or nothing could merge them again
                top = max(draft, int(animals.max()))
                animals[window] = np.where(found.animals < 0, top - found.animals, found.animals)
                confidences[window] = found.confidences

    animals = without_scraps(replace(before, animals=animals), cameras, anchors)
    named = np.where(animals > draft, -animals, animals)[free]
    named = keep_numbers(named, before[free], np.setdiff1d(herd.numbers[np.isinf(herd.leave_times)], anchors))
    return Assignment(before.ids[free], named, confidences[free] * (named != 0))


def exemplars(tracklets: Tracklets) -> Gallery:
    chosen = [np.zeros(0, int)]
    for animal in np.unique(tracklets.animals[tracklets.animals > 0]):
        rows = np.flatnonzero((tracklets.animals == animal) & (tracklets.crop_counts > 0))
        chosen.append(rows[galleries.choose(tracklets.ends[rows], tracklets.crop_counts[rows], tracklets.fixed[rows])])
    return tracklets[np.concatenate(chosen)].gallery


def usual_likeness(tracklets: Tracklets) -> float:
    """How alike two visits of one animal look, at the least."""
    seen = tracklets[np.flatnonzero(tracklets.crop_counts > 2)[-MOST_SEEDS:]]
    later = seen.starts[:, None] > seen.ends + BREAK_SECONDS
    return likeness_on_return(seen.looks, later | later.T)


def cluster(
    tracklets: Tracklets,
    cameras: Array,
    gallery: Gallery,
    herd: Herd,
    anchors: Array,
    draft: int,
    usual: float,
    *,
    seeding: bool,
) -> Array:
    """Merge the groups that look most alike and are not seen together, until the rest look different and fit the herd.

    With `seeding`, each well-seen tracklet that has no animal starts as a group of its own.
    """
    animals = tracklets.animals.copy()
    if seeding:
        seeds = np.flatnonzero(~tracklets.fixed & (animals == 0) & (tracklets.crop_counts > 2))
        seeds = seeds[np.argsort(-tracklets.crop_counts[seeds], kind="stable")[:MOST_SEEDS]]
        animals[seeds] = draft + 1 + np.arange(len(seeds))
    numbers = np.union1d(anchors, animals[animals > 0])
    if not len(numbers):
        return animals
    grouped = replace(tracklets, animals=animals)
    sums = summed_looks(gallery + grouped[~tracklets.fixed].gallery, numbers)
    together = seconds_together(grouped, cameras, numbers)
    seen = together.diagonal().copy()
    joined = np.zeros_like(together) if seeding else continuations(grouped, numbers)
    expected = np.zeros_like(together) if seeding else seconds_by_chance(grouped, cameras, numbers)
    anchored = np.isin(numbers, anchors)
    gone = np.isin(numbers, herd.numbers[herd.leave_times < tracklets.ends.max()])
    alive, units = ~gone, unit(sums)

    def likeness(rows: Array) -> Array:
        smaller = np.minimum(seen[rows, None], seen)
        missed = expected[rows] > np.maximum(SURE_MEETING_SECONDS, SURE_MEETING_SHARE * smaller)
        similar = units[rows] @ units.T
        echo = (similar > herd.threshold) & (together[rows] < ECHO * expected[rows])
        apart = (together[rows] > CLASH * smaller) & ~echo
        apart |= (anchored[rows, None] & anchored) | ~alive[rows, None] | ~alive | (numbers[rows, None] == numbers)
        return np.where(apart, -np.inf, similar + LENIENCE * (np.minimum(joined[rows], 1) + missed))

    alike = likeness(np.arange(len(numbers)))
    few, settled = GROUPS_FOR_EACH_IN_VIEW * most_at_once(tracklets, cameras), animals.copy()
    while True:
        keep, drop = sorted(divmod(int(alike.argmax()), len(numbers)))  # anchors have the lower numbers
        crowded = herd.size is not None and alive.sum() > herd.size
        if alike[keep, drop] < (0 if crowded else herd.threshold):
            break
        animals[animals == numbers[drop]] = numbers[keep]
        # How many groups there are shows only at the end, so merging goes on, and the last sure merge is what stands.
        needed = max(1 - (1 - herd.threshold) * few / alive.sum(), usual if alive.sum() > few else 0)
        if crowded or alike[keep, drop] >= needed:
            settled = animals.copy()
        for totals in (sums, seen, together, together.T, joined, joined.T, expected, expected.T):
            totals[keep] += totals[drop]
        alive[drop], units[keep] = False, unit(sums[keep])
        alike[drop] = alike[:, drop] = -np.inf
        alike[keep] = alike[:, keep] = likeness(np.array([keep]))[0]
    if herd.size is not None:
        ranked = np.flatnonzero(alive)[np.lexsort((-seen[alive], ~anchored[alive]))]
        settled[np.isin(settled, np.setdiff1d(numbers[ranked[herd.size :]], anchors))] = 0
    return settled
