"""Boxes in, tracklets out."""

import io
from dataclasses import dataclass, field, replace

import numpy as np

from herdsight.arrays import Array
from herdsight.boxes import Detections, areas, centred, intersections, nesting
from herdsight.errors import HerdsightError, Reason
from herdsight.tracking import matching, motion

DOUBT = 3.0  # a match with lower log odds than this cuts the tracklet
SURE = 10.0
BESIDE = 2.0  # body lengths
SHORTEST_SECONDS = 0.3  # a long doubt gives a tracklet this often, not one each frame
LONGEST_SECONDS = 300.0
COAST_SECONDS = 2.0
LONGEST_GAP_SECONDS = 10.0
AVERAGING = 0.9  # StrongSORT's share of the old embedding
MOST_CROPS = 24
OVERLAPPING, INSIDE = 0.6, 0.8  # shares of the smaller of two boxes
CONFIRMING = 3  # strong boxes, before weak ones can extend a tracklet
HIDDEN_SECONDS = 2.5  # for how long a tracklet can live on boxes that lie inside surer ones, such as a head or a leg
# A stream's first seconds may be all that a herd has to learn from, so crops come more often then.
EAGER_SECONDS, EAGER_PAUSE, EAGER_SHARE = 40.0, 1.0, 0.25
COVERED = 0.2  # a box with more than this share under another makes a poor crop

# What is known of each thing being followed, beside its filter. Times are in seconds.
FACTS = NUMBER, STARTED, SEEN, CLEAR, STRONG, MISSES, CROPS, CROPPED, CROP_X, CROP_Y = range(10)


@dataclass(frozen=True)
class Cut:
    tracklet: int
    predecessor: int
    margin: float


@dataclass(frozen=True)
class Update:
    tracklets: Array  # each detection's tracklet, or 0
    embed: Array  # indexes of the detections worth embedding
    cuts: list[Cut] = field(default_factory=list)
    ended: list[int] = field(default_factory=list)


class Tracker:
    """Follows one camera's boxes, and cuts a tracklet where it would otherwise have to guess.

    >>> tracker = Tracker()
    >>> cow = Detections.plain([[10, 10, 90, 60]], [0.9])
    >>> [int(tracker.update(time, cow).tracklets[0]) for time in (0.0, 0.2, 60.0)]
    [1, 1, 2]
    """

    def __init__(self, *, min_score: float = 0.5, strongsort: bool = False) -> None:
        self._min_score, self._strongsort = min_score, strongsort
        self.reset()

    def reset(self, checkpoint: bytes = b"") -> None:
        """Forget everything, or go on from a checkpoint."""
        self._time, self._count, self._began = -np.inf, 0, np.inf
        self._state, self._facts, self._spread = np.zeros((5, 0, 4)), np.zeros((0, len(FACTS))), np.ones(2)
        self._averages = np.zeros((0, 0))
        if checkpoint:
            stream = io.BytesIO(checkpoint)
            try:
                clock, self._state, self._facts, self._spread, self._averages = (np.load(stream) for _ in range(5))
                self._time, self._count, self._began = clock[0], int(clock[1]), clock[2]
            except (ValueError, EOFError, IndexError):
                raise HerdsightError("the checkpoint was not made by this tracker") from None

    def interrupt(self) -> None:
        """The next update ends every tracklet."""
        self._facts[:, SEEN] = -np.inf

    def checkpoint(self) -> bytes:
        stream = io.BytesIO()
        for part in ([self._time, self._count, self._began], self._state, self._facts, self._spread, self._averages):
            np.save(stream, part)
        return stream.getvalue()

    def update(
        self,
        time: float,
        detections: Detections,
        embeddings: Array | None = None,
        warp: Array | None = None,
        min_score: float | None = None,
    ) -> Update:
        if time <= self._time:
            raise HerdsightError("a frame's capture time must be later than the one before", Reason.BAD_TIME)
        ended = self._advance(time, warp)
        order = np.lexsort((detections.scores, *detections.boxes.T))  # so that the order of the boxes changes nothing
        found = detections[order]
        shapes, weak = centred(found.boxes), found.scores < (self._min_score if min_score is None else min_score)
        nested = nesting(found.boxes)
        extra = np.asarray(((nested >= INSIDE) & (found.scores > found.scores[:, None])).any(axis=1))
        noise = motion.measurement_noise(shapes, found.variances)
        looks = self._looks(embeddings, order)
        if self._strongsort:
            matches = matching.by_appearance(self._state, shapes, noise, self._averages, looks)
            noise = noise * np.maximum(1 - found.scores[:, None], 0.01)
            blend = AVERAGING * self._averages[matches.rows] + (1 - AVERAGING) * looks[matches.columns]
            self._averages[matches.rows] = blend / np.linalg.norm(blend, axis=1, keepdims=True)
        else:
            costs = matching.MISS_COST * (self._facts[:, MISSES, None] > 0) + matching.WEAK_COST * (weak | extra)
            costs[np.ix_(time - self._facts[:, CLEAR] > HIDDEN_SECONDS, extra)] = np.inf
            costs[np.ix_(self._facts[:, STRONG] < CONFIRMING, weak)] = np.inf
            matches = matching.by_motion(self._state, shapes, noise, costs, self._spread)

        rows, columns = matches.rows, matches.columns
        matches = self._doubt_returns(matches)
        self._state[:, rows] = motion.correct(self._state[:, rows], shapes[columns], noise[columns])
        self._facts[:, MISSES] += 1
        cuts = self._cut(time, matches)
        # A detector's second box on one animal begins nothing. A box that is given as certain always does.
        new = ~weak
        new[columns] = False
        if new.any():
            rivals = found.scores > found.scores[:, None]
            rivals[:, columns] = True
            new &= ~((nested >= OVERLAPPING) & rivals).any(axis=1) | (found.scores >= 1)
        if new.any():
            rows = np.concatenate([rows, self._begin(time, shapes[new], noise[new], looks[new])])
            columns = np.concatenate([columns, np.flatnonzero(new)])
        self._facts[rows, SEEN], self._facts[rows, MISSES] = time, 0
        self._facts[rows[~extra[columns]], CLEAR] = time
        self._facts[rows, STRONG] += ~weak[columns]

        tracklets = np.zeros(len(found), int)
        tracklets[order[columns]] = self._facts[rows, NUMBER]
        plain = nested[columns].max(axis=1, initial=0) < INSIDE  # a crop of either nested box shows the same animal
        embed = np.sort(order[self._choose_crops(time, rows[plain], columns[plain], found, shapes)])
        return Update(tracklets, embed, cuts, ended + [cut.predecessor for cut in cuts])

    def _advance(self, time: float, warp: Array | None) -> list[int]:
        """Move the filters on to `time`, and drop the lost."""
        unseen = time - self._facts[:, SEEN]
        lost = (unseen > LONGEST_GAP_SECONDS) | ((unseen > COAST_SECONDS) & (self._facts[:, MISSES] > 1))
        ended: list[int] = []
        if lost.any():
            ended = self._facts[lost, NUMBER].astype(int).tolist()
            self._state, self._facts, self._averages = self._state[:, ~lost], self._facts[~lost], self._averages[~lost]
        if len(self._facts):
            if warp is not None:
                motion.warp(self._state, warp)
            motion.predict(self._state, time - self._time)
        self._time, self._began = time, min(self._began, time)
        return ended

    def _looks(self, embeddings: Array | None, order: Array) -> Array:
        """The embeddings that matching uses: all of them for StrongSORT, and none for the default."""
        if not self._strongsort or not len(order):
            return np.zeros((len(order), self._averages.shape[1]))
        if embeddings is None or len(embeddings) != len(order):
            raise HerdsightError("the strongsort tracker needs an embedding of every box, so frames need pixels")
        if self._averages.shape[1] != embeddings.shape[1]:  # the first frame, or another embedder
            self._averages = np.zeros((len(self._facts), embeddings.shape[1]))
        return np.asarray(embeddings[order])

    def _doubt_returns(self, matches: matching.Matches) -> matching.Matches:
        """A box that returns after a gap is in doubt if a tracklet began beside it meanwhile: that may have been it."""
        back = np.flatnonzero(self._facts[matches.rows, MISSES] > 0)
        if self._strongsort or not len(back):
            return matches
        places, rows = self._state[motion.PLACE], matches.rows[back]
        apart = np.linalg.norm(places[rows, None, :2] - places[:, :2], axis=2) / motion.body_lengths(places[rows])
        rivalled = ((apart < BESIDE) & (self._facts[:, STARTED] > self._facts[rows, SEEN, None])).any(axis=1)
        margins = matches.margins.copy()
        margins[back[rivalled]] = np.minimum(margins[back[rivalled]], DOUBT / 3)
        return replace(matches, margins=margins)

    def _cut(self, time: float, matches: matching.Matches) -> list[Cut]:
        age = time - self._facts[matches.rows, STARTED]
        due = ((matches.margins < DOUBT) & (age > SHORTEST_SECONDS)) | (age >= LONGEST_SECONDS)
        cuts = []
        for row, margin in zip(matches.rows[due], matches.margins[due], strict=True):
            self._count += 1
            cuts.append(Cut(self._count, int(self._facts[row, NUMBER]), SURE if margin >= DOUBT else float(margin)))
            self._facts[row, [NUMBER, STARTED, CROPS, CROPPED]] = self._count, time, 0, time
        return cuts

    def _begin(self, time: float, shapes: Array, noise: Array, looks: Array) -> Array:
        facts = np.zeros((len(shapes), len(FACTS)))
        facts[:, NUMBER] = self._count + 1 + np.arange(len(shapes))
        facts[:, [STARTED, CROPPED]] = time
        self._count += len(shapes)
        self._state = np.concatenate([self._state, motion.begin(shapes, noise)], axis=1)
        self._facts, self._averages = np.concatenate([self._facts, facts]), np.concatenate([self._averages, looks])
        return np.arange(len(self._facts) - len(shapes), len(self._facts))

    def _choose_crops(self, time: float, rows: Array, columns: Array, found: Detections, shapes: Array) -> Array:
        """Ask for crops often while a tracklet is young or moving, and wait a little for a clear view."""
        facts = self._facts[rows]
        crops, waited = facts[:, CROPS], time - facts[:, CROPPED]
        moved = np.abs(shapes[columns, :2] - facts[:, CROP_X:]).sum(axis=1) > 0.5 * shapes[columns, 2:].min(axis=1)
        pause = np.where(moved, 0.25 * crops + 0.25, np.minimum(0.5 * crops * crops, 40)) * (crops > 0) + 0.15
        eager = time - self._began < EAGER_SECONDS
        pause = np.minimum(pause, EAGER_PAUSE) if eager else pause
        due = np.flatnonzero((waited >= pause) & (crops < MOST_CROPS))
        if len(due):
            boxes = found.boxes[columns[due]]
            covered = intersections(boxes, found.boxes).sum(axis=1) / areas(boxes) - 1
            due = due[(covered < COVERED) | (waited[due] >= 1.5 * pause[due] + 0.7)]
            self._facts[rows[due], CROPS] += EAGER_SHARE if eager else 1
            self._facts[rows[due], CROPPED], self._facts[rows[due], CROP_X:] = time, shapes[columns[due], :2]
        return np.asarray(columns[due])
