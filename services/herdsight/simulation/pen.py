"""The simulated pen: frames with their truth, made in memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from herdsight.arrays import Array, Boxes, Image
from herdsight.boxes import Detections, areas, intersections
from herdsight.settings import CameraSettings
from herdsight.simulation.drawing import Figure, draw_floor
from herdsight.simulation.habits import STEP, Activity, Animal
from herdsight.simulation.layout import Layout

FEEDING_LABELS = "feeding", "waiting", "roaming"


@dataclass(frozen=True)
class PenFrame:
    """The animals in view, a row each. Pixels are drawn only if `image` is read."""

    number: int  # from 1
    time: float  # seconds from the start
    animals: Array  # their numbers, from 1
    boxes: Boxes
    activities: Array  # of Activity
    detections: Detections  # what a good one-class detector would find: shuffled, with jitter, misses and ghosts
    sources: Array  # the row of the truth behind each detection, or -1 for a ghost
    draw: Callable[[], Image] = field(repr=False)

    @cached_property
    def image(self) -> Image:
        return self.draw()

    @property
    def feeding_classes(self) -> Array:
        """Indexes into FEEDING_LABELS."""
        return np.select([self.activities == Activity.FEEDING, self.activities == Activity.WAITING], [0, 1], 2)


@dataclass(frozen=True)
class Pen:
    """The same arguments always give the same pen, and the animals do the same at any frame rate.

    >>> frames = list(Pen(seconds=2, animals=4, fps=5).frames())
    >>> len(frames), frames[0].animals.tolist(), frames[0].image.shape
    (10, [1, 2, 3, 4], (360, 640, 3))
    """

    seconds: float = 60.0
    animals: int = 10
    seed: int = 1
    fps: float = 5.0
    width: int = 640
    height: int = 360
    pace: float = 1.0  # above 1, animals stay at things for less time, so that a short clip shows everything
    jitter: float = 0.02  # the deviation of each edge of a detection, as a share of the box's size
    misses: float = 0.03  # the share of clearly visible animals that go undetected
    ghosts: float = 0.01  # false detections in a frame
    heads_up: float = 0.0  # for training sets: the share of feeding animals shown waiting, which is otherwise rare
    coats: tuple[int, ...] = ()  # a seed for each animal's looks, so that it can be in pens of other seeds too

    @cached_property
    def layout(self) -> Layout:
        return Layout.for_herd(self.animals, self.width / self.height)

    @property
    def pixels_per_metre(self) -> float:
        return self.width / self.layout.width

    @property
    def camera(self) -> CameraSettings:
        """The trough, the gate and the floor scale."""
        return self.layout.camera(self.pixels_per_metre)

    @property
    def frame_count(self) -> int:
        return round(self.seconds * self.fps)

    def steps(self) -> Iterator[tuple[Array, Array, Array]]:
        """Every animal's place in metres, heading and activity, each STEP seconds without end."""
        herd: list[Animal] = []
        for number in range(self.animals):
            herd.append(Animal(self.layout, herd, self._random(1, number), self.pace))
            next(herd[-1].life)
        while True:
            yield (
                np.array([animal.place for animal in herd]),
                np.array([animal.heading for animal in herd]),
                np.array([animal.activity for animal in herd]),
            )
            for animal in herd:
                next(animal.life)

    def frames(self) -> Iterator[PenFrame]:
        steps, noise = self.steps(), self._random(2)
        before, after, step = next(steps), next(steps), 0
        for index in range(self.frame_count):
            time = index / self.fps
            while step < math.floor(time / STEP + 1e-6):
                before, after, step = after, next(steps), step + 1
            between = time / STEP - step
            places = (before[0] + between * (after[0] - before[0])) * self.pixels_per_metre
            headings, activities = before[1] + between * (after[1] - before[1]), before[2]
            if self.heads_up:
                lifted = (activities == Activity.FEEDING) & (noise.random(self.animals) < self.heads_up)
                activities = np.where(lifted, Activity.WAITING, activities)
            rows = np.flatnonzero(places.real < self.width)
            boxes = self._clip(np.array([self._figures[i].box(activities[i], places[i], headings[i]) for i in rows]))
            rows, boxes = rows[areas(boxes) > 0], boxes[areas(boxes) > 0]
            draw = partial(self._draw, places, headings, activities)
            yield PenFrame(index + 1, time, rows + 1, boxes, activities[rows], *self._detect(boxes, noise), draw)

    @cached_property
    def _figures(self) -> list[Figure]:
        seeds = self.coats or [self._random(3, number) for number in range(self.animals)]
        return [Figure(np.random.default_rng(seed), self.pixels_per_metre) for seed in seeds]

    @cached_property
    def _floor(self) -> Image:
        return draw_floor(self.layout, self.width, self.height, self._random(4))

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def _clip(self, boxes: Boxes) -> Boxes:
        return np.clip(boxes.reshape(-1, 4), 0, [self.width, self.height] * 2)

    def _draw(self, places: Array, headings: Array, activities: Array) -> Image:
        image = self._floor.copy()
        for i in np.argsort(activities != Activity.LYING, kind="stable"):
            self._figures[i].draw(image, activities[i], places[i], headings[i])
        return image

    def _detect(self, boxes: Boxes, noise: np.random.Generator) -> tuple[Detections, Array]:
        """An animal that others cover scores lower and is missed more often."""
        shared = intersections(boxes, boxes) * (1 - np.eye(len(boxes)))
        covered = shared.max(axis=1, initial=0) / areas(boxes)
        scores = np.clip(noise.normal(0.92, 0.04, len(boxes)) - 0.3 * covered, 0.3, 0.99)
        found = boxes + noise.normal(0, self.jitter, boxes.shape) * np.sqrt(areas(boxes))[:, None]
        sources = np.flatnonzero(noise.random(len(boxes)) >= self.misses * (1 + 6 * covered**2))
        found, scores = found[sources], scores[sources]
        if noise.random() < self.ghosts:
            size = 1.5 * self.pixels_per_metre
            corner = noise.uniform(0, [self.width - size, self.height - size])
            found = np.vstack([found, [*corner, *(corner + size)]])
            scores, sources = np.append(scores, noise.uniform(0.3, 0.65)), np.append(sources, -1)
        order = noise.permutation(len(found))
        return Detections.plain(self._clip(found[order]), scores[order]), sources[order]
