"""Boxes in, tracklets out."""

import io
import math
from dataclasses import dataclass, fields
from itertools import compress
from operator import attrgetter

import numpy as np

from herdsight.arrays import Array
from herdsight.boxes import Detections
from herdsight.errors import HerdsightError, Reason
from herdsight.tracking import matching, motion
from herdsight.tracking.followed import EAGER_SECONDS, Followed
from herdsight.tracking.scene import Scene

MIN_SCORE = 0.5
WEAK_SHARE = 0.4  # a box with this share of the detector's threshold is worth giving to the tracker
DOUBT = 3.0  # a match with lower log odds than this cuts the tracklet
SURE = 10.0
BESIDE = 2.0  # body lengths
WALKING, AWAY_SECONDS = 0.15, 0.9  # body lengths a second; long enough for one animal to leave and the next to enter
SHORTEST_SECONDS = 0.3  # a long doubt gives a tracklet this often, not one each frame
LONGEST_SECONDS = 300.0
COAST_SECONDS = 2.0
LONGEST_GAP_SECONDS = 10.0
AVERAGING = 0.9  # StrongSORT's share of the old embedding
CONFIRMING = 3  # strong boxes, before weak ones can extend a tracklet
HIDDEN_SECONDS = 2.5  # for how long a tracklet can live on boxes that lie inside surer ones, such as a head or a leg
FACTS = attrgetter(*(field.name for field in fields(Followed)))


@dataclass(frozen=True)
class Cut:
    tracklet: int
    predecessor: int
    margin: float


@dataclass(frozen=True)
class Update:
    tracklets: list[int]  # each detection's tracklet, or 0
    embed: list[int]  # indexes of the detections worth embedding
    cuts: list[Cut]
    ended: list[int]


class Tracker:
    """Follows one camera's boxes, and cuts a tracklet where it would otherwise have to guess.

    A `live` camera goes on, so it needs no extra crops of its first seconds.

    >>> tracker = Tracker()
    >>> cow = Detections.plain([[10, 10, 90, 60]], [0.9])
    >>> [tracker.update(time, cow).tracklets for time in (0.0, 0.2, 60.0)]
    [[1], [1], [2]]
    """

    def __init__(self, *, strongsort: bool = False, live: bool = False) -> None:
        self._strongsort, self._eager_seconds = strongsort, 0 if live else EAGER_SECONDS
        self.reset()

    def reset(self, checkpoint: bytes = b"") -> None:
        """Forget everything, or go on from a checkpoint."""
        self._time, self._count, self._began = -math.inf, 0, math.inf
        self._state, self._spread, self._averages = np.zeros((5, 4, 0)), [1.0, 1.0], np.zeros((0, 0))
        self._followed: list[Followed] = []
        if checkpoint:
            try:
                self._restore(io.BytesIO(checkpoint))
            except Exception:  # numpy's reader has many ways to fail
                raise HerdsightError("the checkpoint was not made by this tracker") from None

    def _restore(self, stream: io.BytesIO) -> None:
        clock, state, facts, spread, averages = (np.load(stream) for _ in range(5))
        self._time, self._count, self._began = float(clock[0]), int(clock[1]), float(clock[2])
        self._followed = [Followed(int(number), *rest) for number, *rest in facts.astype(float).tolist()]
        self._state = np.asarray_chkfinite(state, float).reshape(5, len(facts), 4).transpose(0, 2, 1).copy()
        self._spread = np.asarray_chkfinite(spread, float).reshape(2).clip(1, matching.MOST_SPREAD).tolist()
        self._averages = np.asarray_chkfinite(averages, float).reshape(len(facts), averages.shape[1])

    def interrupt(self) -> None:
        """The next update ends every tracklet."""
        for each in self._followed:
            each.seen = -math.inf

    def checkpoint(self) -> bytes:
        stream, clock = io.BytesIO(), [self._time, self._count, self._began]
        facts = np.array(list(map(FACTS, self._followed)), float).reshape(-1, len(fields(Followed)))
        for part in (clock, self._state.transpose(0, 2, 1), facts, self._spread, self._averages):
            np.save(stream, part)
        return stream.getvalue()

    def update(
        self,
        time: float,
        detections: Detections,
        embeddings: Array | None = None,
        warp: Array | None = None,
        min_score: float = MIN_SCORE,
    ) -> Update:
        """A box under `min_score` may extend a tracklet, but not begin one."""
        if time <= self._time:
            raise HerdsightError("a frame's capture time must be later than the one before", Reason.BAD_TIME)
        scene = Scene(detections, min_score)
        ended, looks = self._advance(time, warp), self._looks(embeddings, scene.order)
        if self._strongsort:
            just_seen = np.array([not each.misses for each in self._followed], bool)
            rows, columns, margins = matching.by_appearance(
                self._state, scene.shapes, scene.noise, self._averages, looks, just_seen
            )
            scene.noise *= np.maximum(1 - np.array(scene.scores), 0.01)
            blend = AVERAGING * self._averages[rows] + (1 - AVERAGING) * looks[columns]
            self._averages[rows] = blend / np.linalg.norm(blend, axis=1, keepdims=True)
        else:
            costs = self._costs(time, scene)
            rows, columns, margins = matching.by_motion(self._state, scene.shapes, scene.noise, costs, self._spread)
            for at, row in enumerate(rows.tolist()):
                if self._followed[row].misses and (self._walked_off(time, row) or self._rivalled(row)):
                    margins[at] = min(margins[at], DOUBT / 3)
        measured = scene.shapes.take(columns, 1), scene.noise.take(columns, 1)
        self._state[:, :, rows] = motion.correct(self._state.take(rows, 2), *measured)

        for each in self._followed:
            each.misses += 1
        boxes, matched = columns.tolist(), [self._followed[row] for row in rows.tolist()]
        doubts = zip(matched, margins, strict=True)
        cuts = [
            self._cut(time, each, margin)
            for each, margin in doubts
            if (age := time - each.started) >= LONGEST_SECONDS or (margin < DOUBT and age > SHORTEST_SECONDS)
        ]
        if len(boxes) < len(scene.scores) and (new := scene.newcomers(set(boxes))):
            boxes, matched = boxes + new, matched + self._begin(time, scene, new, looks)
        return Update(*self._note(time, scene, matched, boxes), cuts, ended + [cut.predecessor for cut in cuts])

    def _advance(self, time: float, warp: Array | None) -> list[int]:
        """Move the filters on to `time`, and drop the lost."""
        kept = [
            time - each.seen <= (COAST_SECONDS if each.misses > 1 else LONGEST_GAP_SECONDS) for each in self._followed
        ]
        ended = []
        if not all(kept):
            ended = [each.number for each, stays in zip(self._followed, kept, strict=True) if not stays]
            self._followed = list(compress(self._followed, kept))
            self._state, self._averages = self._state.compress(kept, 2), self._averages[kept]
        if self._followed:
            if warp is not None:
                motion.warp(self._state, warp)
            self._state = motion.predict(self._state, time - self._time)
        self._time, self._began = time, min(self._began, time)
        return ended

    def _looks(self, embeddings: Array | None, order: Array) -> Array:
        """The embeddings that matching uses: all of them for StrongSORT, and none for the default."""
        if not self._strongsort or not len(order):
            return np.zeros((len(order), self._averages.shape[1]))
        if embeddings is None or len(embeddings) != len(order):
            raise HerdsightError("the strongsort tracker needs an embedding of every box, so frames need pixels")
        if self._averages.shape[1] != embeddings.shape[1]:  # the first frame, or another embedder
            self._averages = np.zeros((len(self._followed), embeddings.shape[1]))
        return np.asarray(embeddings[order])

    def _costs(self, time: float, scene: Scene) -> Array:
        """What counts against each match, apart from its place and size."""
        costs = np.zeros((len(self._followed), len(scene.scores)))
        weak = list(compress(range(len(scene.weak)), scene.weak))
        for box in scene.extra.union(weak):
            costs[:, box] = matching.WEAK_COST
        for row, each in enumerate(self._followed):
            if each.misses:
                costs[row] += matching.MISS_COST
            if scene.extra and time - each.clear > HIDDEN_SECONDS:
                costs[row, list(scene.extra)] = np.inf
            if weak and each.strong < CONFIRMING:
                costs[row, weak] = np.inf
        return costs

    def _walked_off(self, time: float, row: int) -> bool:
        """An animal that was walking when it vanished may have left by a door, and another have come in."""
        gap, state = time - self._followed[row].seen, self._state[..., row]
        speed = math.hypot(*state[motion.SPEED, :2]) * math.exp(gap / motion.FADE_SECONDS)  # before it faded
        return gap > AWAY_SECONDS and bool(speed > WALKING * motion.body_lengths(state[motion.PLACE]))

    def _rivalled(self, row: int) -> bool:
        """A box that returns after a gap is in doubt if a tracklet began beside it meanwhile: that may have been it."""
        seen, places = self._followed[row].seen, self._state[motion.PLACE]
        return any(
            math.dist(places[:2, row], places[:2, other]) < BESIDE * motion.body_lengths(places[:, row])
            for other, each in enumerate(self._followed)
            if each.started > seen
        )

    def _cut(self, time: float, followed: Followed, margin: float) -> Cut:
        self._count += 1
        cut = Cut(self._count, followed.number, SURE if margin >= DOUBT else margin)
        followed.number, followed.started, followed.crops, followed.cropped = self._count, time, 0, time
        return cut

    def _begin(self, time: float, scene: Scene, boxes: list[int], looks: Array) -> list[Followed]:
        new = [Followed(self._count + 1 + at, time, time, cropped=time) for at in range(len(boxes))]
        self._count += len(boxes)
        self._followed += new
        self._state = np.concatenate([self._state, motion.begin(scene.shapes[:, boxes], scene.noise[:, boxes])], axis=2)
        self._averages = np.concatenate([self._averages, looks[boxes]])
        return new

    def _note(
        self, time: float, scene: Scene, followed: list[Followed], boxes: list[int]
    ) -> tuple[list[int], list[int]]:
        """Give each its box. Returns every detection's tracklet, and the detections to embed."""
        order, shapes = scene.order.tolist(), scene.shapes.T.tolist()
        tracklets, embed, eager = [0] * len(order), [], time - self._began < self._eager_seconds
        for each, box in zip(followed, boxes, strict=True):
            tracklets[order[box]], each.seen, each.misses = each.number, time, 0
            each.strong += not scene.weak[box]
            if box not in scene.extra:
                each.clear = time
            overdue = None if box in scene.nested else each.overdue(time, shapes[box], eager=eager)
            if overdue is None:
                continue
            if not scene.covered(box) or (overdue and not (each.crops and scene.behind(box))):
                each.note_crop(time, shapes[box], eager=eager)
                embed.append(order[box])
        return tracklets, sorted(embed)
