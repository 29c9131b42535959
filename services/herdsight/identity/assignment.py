"""Assigns one camera's tracklets to animals, jointly.

Each tracklet is one of the herd, a new animal or unknown. A reading scores the log odds of each tracklet's look and
of each animal's way from one tracklet to its next; an animal is never in two tracklets at once.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from herdsight.arrays import Array
from herdsight.identity.appearance import Appearance
from herdsight.identity.evidence import Assignment, Gallery, Herd, Tracklets
from herdsight.identity.links import link_odds
from herdsight.identity.search import Problem, search

SURE = 0.5  # with less confidence, a tracklet is reported as unknown
# Log odds that an animal which comes into view is new, against its being any of those out of view. They fall as the
# herd's animals are seen again and again.
NEW = -1.0
NOBODY = -6.0  # the same for a long tracklet that is no animal of the herd
STAYING = 0.2  # less each second where the herd's size is known and no look speaks for a stranger
GHOST = 1.5  # the same for a tracklet of no substance that is no animal at all
LEAST_SUBSTANCE = 3.5  # to found an animal: four boxes, over more than a second
CLEAR_ODDS, TENURE = 4.0, 1.0  # a look that fits this well gains this much more for each second
HINT, BEYOND_DOUBT = 12.0, 25.0
INERTIA = 0.05  # settles ties in favour of what was said before


def assign(tracklets: Tracklets, gallery: Gallery, herd: Herd, *, newcomers: bool = True) -> Assignment:
    """Decide the tracklets that are not fixed. `gallery` holds looks from other times and cameras."""
    tracklets = tracklets[np.lexsort((tracklets.ids, tracklets.starts))]
    looks = gallery[~np.isin(gallery.ids, tracklets.ids)] + tracklets[~tracklets.fixed].gallery
    looks += gallery[np.isin(gallery.ids, tracklets.ids[tracklets.fixed])]
    tracklets = tracklets[~tracklets.fixed | np.isin(tracklets.animals, herd.numbers)]
    taken, neighbours = fixed_around(tracklets, herd.numbers)
    tracklets, taken = tracklets[neighbours], taken[neighbours]
    free, own = ~tracklets.fixed, tracklets.animals[:, None] == herd.numbers
    if not free.any():
        return Assignment(tracklets.ids[free], tracklets.animals[free], np.zeros(0))

    appearance = Appearance(looks, herd.numbers, herd.threshold)
    hinted = tracklets.hints[:, None] == herd.numbers
    at_start = (tracklets.starts[:, None] >= tracklets.starts) & (tracklets.starts[:, None] <= tracklets.ends)
    together = at_start | at_start.T
    fits = appearance.to_animals(tracklets, together)
    # Odds add up by the tracklet, so a run of short ones, as from a second box, would outbid a long one that is sure.
    fits += np.clip(fits - CLEAR_ODDS, 0, 1) * TENURE * (tracklets.ends - tracklets.starts)[:, None]
    fits += (HINT + TENURE * (tracklets.ends - tracklets.starts)[:, None]) * hinted + INERTIA * own
    allowed = np.where(free[:, None], ~taken & (tracklets.starts[:, None] < herd.leave_times), own)
    fits[~allowed] = -np.inf
    give_way(fits, together & free)

    present = herd.leave_times > tracklets.starts[free].min()
    absent = np.log(np.maximum(1, present.sum() + 1 - at_start.sum(axis=1)))
    own_substance, chain_substance = substance(tracklets)
    unknown = np.where(free, np.maximum(GHOST - own_substance, NOBODY) + absent, -np.inf)
    if herd.size is not None:
        unknown -= STAYING * (tracklets.ends - tracklets.starts) * (tracklets.crop_counts == 0)

    # An animal that rests on these tracklets alone must be founded again by its first. Any other may found a new one.
    empty = ~herd.anchored & ~hinted.any(axis=0) & ~own[tracklets.fixed].any(axis=0)
    founding = own & (own.cumsum(axis=0) == 1) & empty
    room = len(tracklets) if herd.size is None else herd.size - int((present & ~empty).sum())
    founders = np.flatnonzero(free & ~founding.any(axis=1) & (chain_substance > LEAST_SUBSTANCE) & newcomers)
    founding = np.hstack([founding & allowed, np.arange(len(tracklets))[:, None] == founders])
    new = NEW - np.log(max(1, ((looks.animals > 0) & (looks.crop_counts > 1)).sum() / max(1, len(herd.numbers))))
    if room > 0:  # one that is too young to found an animal may yet, and must not be pushed into an old name meanwhile
        unknown = np.where(free & (chain_substance <= LEAST_SUBSTANCE), np.maximum(unknown, new + absent), unknown)

    pairs = appearance.between(tracklets, tracklets)
    like_founders = np.where(free[:, None], pairs[:, founders], -np.inf)
    links = link_odds(tracklets, pairs)
    links[:, tracklets.fixed] = np.maximum(links[:, tracklets.fixed], -20)  # a person may overrule any exclusion
    problem = Problem(
        fits=np.hstack([fits, like_founders]),
        births=np.where(founding, new + absent[:, None], -np.inf),
        unknown=unknown,
        links=links,
        empty=np.append(empty, np.ones(len(founders), bool)),
        room=room,
        excess=NOBODY if tracklets.crop_counts.any() else -np.inf,  # only looks can show a stranger
    )
    slots, confidences = search(problem)
    names = np.concatenate([herd.numbers, -1 - np.arange(len(founders)), [0]]).astype(int)
    # Past the ceiling, those that were seen least are nobody. One that has a name gives way only to a clear better.
    seen = np.bincount(slots % len(names), tracklets.box_counts * np.where(own.any(axis=1), 1.5, 1), len(names))
    born = np.flatnonzero(problem.empty & (seen[:-1] > 0))
    names[born[np.argsort(-seen[born], kind="stable")][max(0, room) :]] = 0
    animals = names[slots]
    animals = keep_numbers(animals[free], tracklets[free], herd.numbers[empty])
    return Assignment(tracklets.ids[free], animals, np.where(animals != 0, confidences[free], 0))


def give_way(fits: Array, rivals: Array) -> None:
    """Keep an animal free for a tracklet that is it beyond doubt, which the search would meet too late.

    It goes in order of time, and by then every reading may have given the animal to a flicker that overlaps it.
    """
    for row in np.flatnonzero(fits.max(axis=1, initial=0) > BEYOND_DOUBT):
        animal = fits[row].argmax()
        fits[rivals[row] & (fits[:, animal] < fits[row, animal] - BEYOND_DOUBT), animal] = -np.inf


def substance(tracklets: Tracklets) -> tuple[Array, Array]:
    """The evidence that each is an animal and no flicker: alone, and with those that were cut from it after."""
    counts, ends = tracklets.box_counts.copy(), tracklets.ends.copy()
    rows = {key: row for row, key in enumerate(tracklets.ids.tolist())}
    for row in reversed(range(len(tracklets))):
        if (before := rows.get(tracklets.predecessors[row])) is not None:
            counts[before], ends[before] = counts[before] + counts[row], ends[row]
    alone = np.minimum(tracklets.box_counts, 1 + 2 * (tracklets.ends - tracklets.starts))
    return alone, np.minimum(counts, 1 + 2 * (ends - tracklets.starts))


def fixed_around(tracklets: Tracklets, numbers: Array) -> tuple[Array, Array]:
    """Which animals each tracklet cannot be, because a fixed tracklet has them at the time; and which tracklets
    matter to the search: the free ones, and the fixed ones that come just before or after one of those."""
    taken, matter = np.zeros((len(tracklets), len(numbers)), bool), ~tracklets.fixed
    free = np.flatnonzero(matter)
    for animal in np.unique(tracklets.animals[tracklets.fixed]):
        rows = np.flatnonzero(tracklets.fixed & (tracklets.animals == animal))
        after = np.searchsorted(tracklets.starts[rows], tracklets.ends[free], "right")
        clash = np.append(np.maximum.accumulate(tracklets.ends[rows]), -np.inf)[after - 1] >= tracklets.starts[free]
        taken[free, np.searchsorted(numbers, animal)] = clash
        beside = np.concatenate([after[~clash] - 1, after[~clash]])
        matter[rows[beside[(beside >= 0) & (beside < len(rows))]]] = True
    return taken, matter


def keep_numbers(animals: Array, tracklets: Tracklets, spare: Array) -> Array:
    """Give new animals the numbers that most of their boxes had, of those that are spare and now unused.

    The rest become -1, -2 and so on, in order of their first tracklet.
    """
    animals = animals.copy()
    new, spare = np.unique(animals[animals < 0]), np.setdiff1d(spare, animals)
    shared = ((animals == new[:, None]) * tracklets.box_counts) @ (tracklets.animals[:, None] == spare)
    for row, column in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
        if shared[row, column]:
            animals[animals == new[row]] = spare[column]
    rows = np.flatnonzero(animals < 0)
    order = list(dict.fromkeys(animals[rows[np.argsort(tracklets.starts[rows], kind="stable")]].tolist()))
    animals[rows] = [-1 - order.index(animal) for animal in animals[rows].tolist()]
    return animals


def identify(looks: Gallery, gallery: Gallery, herd: Herd) -> Assignment:
    """Name the animals of one picture."""
    appearance = Appearance(gallery, herd.numbers, herd.strict_threshold)
    odds = np.exp(appearance.to_animals(looks)) * np.isinf(herd.leave_times)
    shares = odds / (odds.sum(axis=1, keepdims=True) + max(1, len(herd.numbers)))  # a stranger is as likely as not
    rows, columns = linear_sum_assignment(shares, maximize=True)
    animals, confidences = np.zeros(len(looks), int), np.zeros(len(looks))
    animals[rows], confidences[rows] = herd.numbers[columns], shares[rows, columns]
    return Assignment(looks.ids, animals, confidences)
