"""Draws the pen and its animals from above."""

import cv2
import numpy as np

from herdsight.arrays import Array, Image
from herdsight.simulation.habits import Activity
from herdsight.simulation.layout import GATE_WIDTH, RAIL, STALL_WIDTH, Layout
from herdsight.video.images import resize

SIDE = 160  # of a sprite, which faces right
SPAN = 2.6  # metres across a sprite
DARKS = (28, 26, 26), (30, 45, 85), (40, 70, 135), (60, 60, 66)
MUZZLE = 165, 160, 225

# Ellipses as centre x, centre y, half length, half width and angle: the body's first, then the head and the muzzle.
type Ellipses = list[tuple[float, float, float, float, float]]
_UPRIGHT: Ellipses = [(-0.28, 0, 0.78, 0.34, 0), (-0.66, 0, 0.38, 0.36, 0), (0.48, 0, 0.3, 0.17, 0)]
_HEAD_UP = [*_UPRIGHT, (0.66, 0, 0.07, 0.35, 0), (0.8, 0, 0.25, 0.17, 0), (0.98, 0, 0.08, 0.12, 0)]
SHAPES: dict[Activity, Ellipses] = {
    Activity.STANDING: _HEAD_UP,
    Activity.WAITING: _HEAD_UP,
    Activity.FEEDING: [*_UPRIGHT, (0.72, 0, 0.3, 0.1, 0), (0.98, 0, 0.12, 0.11, 0), (1.08, 0, 0.01, 0.01, 0)],
    Activity.LYING: [
        (-0.18, -0.1, 0.76, 0.44, 0), (-0.42, 0.42, 0.34, 0.07, 25), (0.18, 0.4, 0.24, 0.07, -35),
        (0.55, -0.02, 0.28, 0.18, 30), (0.74, 0.2, 0.25, 0.16, 70), (0.8, 0.4, 0.08, 0.11, 70),
    ],
}  # fmt: skip


class Figure:
    """One animal's coat, in each posture."""

    def __init__(self, random: np.random.Generator, pixels_per_metre: float) -> None:
        side = max(8, round(SPAN * pixels_per_metre * random.uniform(0.92, 1.05)))
        blotches = cv2.resize(random.normal(size=(11, 11)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        dark, light = DARKS[random.integers(len(DARKS))], random.uniform(205, 240) - np.array([12, 4, 0])
        coat = np.where((blotches > random.uniform(-0.5, 0.4))[..., None], dark, light).astype(np.uint8)
        self._sprites = {activity: resize(_sprite(coat, activity), side, side) for activity in Activity}
        self._outlines = {}
        for activity, sprite in self._sprites.items():
            hull = cv2.convexHull(cv2.findNonZero((sprite[..., 3] > 127).astype(np.uint8)))
            self._outlines[activity] = (hull.reshape(-1, 2) - (side - 1) / 2) @ np.array([1, 1j])

    def box(self, activity: Activity, place: complex, heading: float) -> list[float]:
        outline = self._outlines[activity] * np.exp(1j * heading) + place
        return [outline.real.min() - 0.5, outline.imag.min() - 0.5, outline.real.max() + 0.5, outline.imag.max() + 0.5]

    def draw(self, image: Image, activity: Activity, place: complex, heading: float) -> None:
        sprite = self._sprites[activity]
        middle = (len(sprite) - 1) / 2
        left, top = max(0, int(place.real - middle)), max(0, int(place.imag - middle))
        patch = image[top : top + len(sprite), left : left + len(sprite)]
        if not patch.size:
            return
        warp: Array = cv2.getRotationMatrix2D((middle, middle), -np.degrees(heading), 1)
        warp[:, 2] += place.real - 0.5 - left - middle, place.imag - 0.5 - top - middle
        turned = cv2.warpAffine(sprite, warp, patch.shape[1::-1])
        clear = cv2.cvtColor(255 - turned[..., 3], cv2.COLOR_GRAY2BGR)
        patch[:] = cv2.add(cv2.multiply(patch, clear, scale=1 / 255), cv2.cvtColor(turned, cv2.COLOR_BGRA2BGR))


def _sprite(coat: Image, activity: Activity) -> Image:
    """Colour and opacity, with the colour black wherever the sprite is clear."""

    def mask(shapes: Ellipses) -> Array:
        canvas = np.zeros((SIDE, SIDE), np.uint8)
        for *shape, angle in shapes:
            x, y, length, width = np.array(shape) * SIDE / SPAN
            cv2.ellipse(canvas, ((x + SIDE / 2, y + SIDE / 2), (2 * length, 2 * width), angle), 255, -1)
        return canvas

    body = mask(SHAPES[activity])
    colour = np.where(mask(SHAPES[activity][-1:])[..., None], MUZZLE, coat)
    light = np.minimum(0.55 + cv2.distanceTransform(body, cv2.DIST_L2, 3) / 14, 1) * (body > 0)
    if activity is Activity.FEEDING:  # a lowered head is in shade
        light[:, round(SIDE * (0.5 + 0.6 / SPAN)) :] *= 0.6
    return np.dstack([colour * light[..., None], body]).astype(np.uint8)


def draw_floor(layout: Layout, width: int, height: int, random: np.random.Generator) -> Image:
    scale = width / layout.width

    def at(x: float, y: float) -> tuple[int, int]:
        return round(x * scale), round(y * scale)

    floor = np.full((height, width, 3), (105, 132, 148), np.uint8)
    cv2.rectangle(floor, at(layout.fence, 0), (width, height), (135, 138, 138), -1)
    cv2.rectangle(floor, (0, 0), at(layout.fence, RAIL), (150, 152, 150), -1)
    cv2.rectangle(floor, at(0.2, 0.15), at(layout.feed_end, RAIL - 0.25), (60, 150, 120), -1)
    steel, thickness = (85, 80, 75), max(1, round(0.08 * scale))
    cv2.line(floor, at(0, RAIL), at(layout.fence, RAIL), steel, thickness)
    for x in layout.stalls - STALL_WIDTH / 2:
        cv2.circle(floor, at(x, RAIL), thickness + 1, steel, -1)
    for top, bottom in (0, layout.gate - GATE_WIDTH / 2), (layout.gate + GATE_WIDTH / 2, layout.height):
        cv2.line(floor, at(layout.fence, top), at(layout.fence, bottom), steel, thickness)
    stains = sum(
        cv2.resize(random.normal(0, depth, (rows, 2 * rows)), (width, height), interpolation=cv2.INTER_CUBIC)
        for rows, depth in ((6, 7), (90, 4))
    )
    return np.asarray(np.clip(floor + np.asarray(stains)[..., None], 0, 255), np.uint8)
