"""What the simulated animals choose to do, and how they move."""

import cmath
import math
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from herdsight.simulation.layout import MARGIN, RAIL, Layout

STEP = 0.2  # seconds; the same at any frame rate, so the truth is too
TURN_RATE = 1.6  # radians a second
ELBOW_ROOM = 2.0  # metres within which a walker steers round another animal

type Steps = Iterator[None]


class Activity(IntEnum):
    STANDING = 0  # or walking
    FEEDING = 1
    WAITING = 2
    LYING = 3


class Animal:
    """One animal, which `next(animal.life)` moves on by a step. Places are complex numbers, in metres."""

    def __init__(self, layout: Layout, herd: list[Animal], random: np.random.Generator, pace: float) -> None:
        self._layout, self._herd, self._random, self._pace = layout, herd, random, pace
        self._speed = random.uniform(0.55, 0.95)
        self._placed = False
        self.place = self.goal = self._free_spot()
        self.heading = random.uniform(-math.pi, math.pi)
        self.activity = Activity.STANDING
        self.life = self._live()

    def _live(self) -> Steps:
        habits = self._feed, self._lie, self._wander, self._crowd, self._leave
        while True:
            odds = np.array([2.0, 1.4, 4.0, 1.5, 1.3 * self._placed])
            yield from habits[self._random.choice(len(habits), p=odds / odds.sum())]()

    def _wander(self) -> Steps:
        self._placed = True
        yield from self._walk(self._free_spot())
        yield from self._stay(Activity.STANDING, 3, 25)

    def _crowd(self) -> Steps:
        friend = self._herd[self._random.integers(len(self._herd))]
        yield from self._walk(self._free_spot(near=friend.goal))
        yield from self._stay(Activity.STANDING, 10, 40)

    def _lie(self) -> Steps:
        yield from self._walk(self._free_spot())
        yield from self._stay(Activity.LYING, 120, 420)

    def _feed(self) -> Steps:
        taken = {other.goal for other in self._herd}
        stalls = [stall for x in self._layout.stalls if (stall := complex(x, RAIL + 0.35)) not in taken]
        if not stalls:
            return
        stall = stalls[self._random.integers(len(stalls))]
        yield from self._walk(stall + 2.1j, goal=stall)
        yield from self._slide(stall, facing=-math.pi / 2)
        if stall.real > self._layout.feed_end:
            yield from self._stay(Activity.WAITING, 20, 60)
        else:
            yield from self._stay(Activity.FEEDING, 50, 160)
            if self._random.random() < 0.5:
                yield from self._stay(Activity.WAITING, 15, 40)
                yield from self._stay(Activity.FEEDING, 30, 90)
        yield from self._slide(stall + 2.1j, facing=-math.pi / 2)
        yield from self._wander()

    def _leave(self) -> Steps:
        """Out along the upper side of the lane, and later back along the lower."""
        layout = self._layout
        inside, outside = complex(layout.fence - MARGIN, layout.gate), complex(layout.width + 2, layout.gate)
        if any(other.goal == inside - 0.6j for other in self._herd):  # one at a time
            return
        yield from self._walk(inside - 0.6j)
        yield from self._slide(outside - 0.6j, facing=0)
        self.goal = self.place
        yield from self._stay(Activity.STANDING, 15, 80)
        while any(other.goal == inside + 0.6j and other.place.real > layout.width - 1 for other in self._herd):
            yield
        self.place, self.goal = outside + 0.6j, inside + 0.6j
        yield from self._slide(inside + 0.6j, facing=math.pi)
        yield from self._wander()

    def _free_spot(self, near: complex | None = None) -> complex:
        """The roomiest of a few spots in the yard, or the one closest to `near` that leaves room to stand."""
        low, high = self._layout.yard
        spots = self._random.uniform(low, high, (24, 2)) @ np.array([1, 1j])
        others = np.array([other.goal for other in self._herd] or [0])
        room = np.abs(spots[:, None] - others).min(axis=1)
        merit = np.minimum(room, 2.4) if near is None else 100 * np.minimum(room, 1.3) - np.abs(spots - near)
        return complex(spots[merit.argmax()])

    def _stay(self, activity: Activity, shortest: float, longest: float) -> Steps:
        self._placed, self.activity = True, activity
        for _ in range(math.ceil(self._random.uniform(shortest, longest) / self._pace / STEP)):
            yield
        self.activity = Activity.STANDING

    def _walk(self, target: complex, goal: complex | None = None) -> Steps:
        """Walk round the others. A walker is only ever pushed sideways, so it always arrives."""
        self.goal = target if goal is None else goal
        if not self._placed:  # the recording opens with the herd already at its business
            self.place = target
        while (distance := abs(target - self.place)) > self._speed * STEP:
            ahead = (target - self.place) / distance
            push = 0.0
            for other in self._herd:
                offset = (other.place - self.place) / ahead
                if 0 < offset.real < distance and abs(offset) < ELBOW_ROOM:
                    push -= math.copysign(4 * (1 - abs(offset) / ELBOW_ROOM), offset.imag)
            course = cmath.phase(ahead) + math.atan(push * min(1, distance / 2))
            if abs(self._turn(course)) < 0.5:
                place = self.place + cmath.rect(self._speed * STEP, course)
                self.place = complex(min(place.real, self._layout.fence - 1), max(place.imag, RAIL + 1.4))
            yield

    def _slide(self, target: complex, facing: float) -> Steps:
        """Turn, and then go straight, forwards or backwards."""
        if not self._placed:
            self.place, self.heading = target, facing
        while self._turn(facing):
            yield
        start, steps = self.place, math.ceil(abs(target - self.place) / self._speed / STEP)
        for step in range(1, steps + 1):
            self.place = start + (target - start) * step / steps
            yield

    def _turn(self, course: float) -> float:
        """Turn towards a course for one step, and return the angle that is left."""
        wanted = math.remainder(course - self.heading, math.tau)
        turned = max(-TURN_RATE * STEP, min(TURN_RATE * STEP, wanted))
        self.heading += turned
        return wanted - turned
