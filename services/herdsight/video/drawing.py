"""Draws animals and a camera's settings on a frame."""

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import cv2
import numpy as np
from PIL import ImageFont

from herdsight.arrays import Array, Boxes, Image
from herdsight.behaviour.geometry import beside
from herdsight.settings import CameraSettings, Line, Point, Zone

type Colour = tuple[int, int, int]  # blue, green, red

GREY: Colour = 170, 170, 170
WHITE: Colour = 255, 255, 255
LINE: Colour = 60, 220, 255
ZONES: dict[str, Colour] = {"feed": (90, 210, 90), "water": (255, 190, 80), "rest": (240, 150, 200)}
LONGEST_CAPTION = 48

# OpenCV's own font has Latin and Cyrillic letters. The first of these that the system has supplies Chinese.
CJK_FONTS = "NotoSansCJK-Regular.ttc", "DroidSansFallbackFull.ttf", "wqy-microhei.ttc", "Arial Unicode.ttf", "msyh.ttc"


def annotate(
    image: Image, boxes: Boxes, animals: Sequence[int], captions: Sequence[str], camera: CameraSettings
) -> Image:
    """A copy of the frame with the camera's zones and lines, and a captioned box for each animal."""
    canvas = _Canvas(image)
    for name, zone in camera.zones.items():
        canvas.outline(zone.polygon, ZONES[zone.kind])
        canvas.caption(name, _top(zone.polygon), ZONES[zone.kind])
    for name, line in camera.lines.items():
        canvas.line(name, line)
    for (left, top, right, bottom), animal in zip(boxes, animals, strict=True):
        canvas.outline([(left, top), (right, top), (right, bottom), (left, bottom)], animal_colour(animal))
    for box, animal, caption in zip(boxes, animals, captions, strict=True):
        canvas.caption(caption, (box[0], box[1]), animal_colour(animal))
    return canvas.image


def draw_settings(image: Image, camera: CameraSettings) -> Image:
    """A copy of the frame with a grid of pixel positions and all that the settings place on it."""
    canvas = _Canvas(image)
    for polygon in camera.ignore:
        canvas.tint(polygon, (0, 0, 0), 0.65)
    for zone in camera.zones.values():
        canvas.tint(zone.polygon, ZONES[zone.kind], 0.3)
    canvas.grid()
    for polygon in camera.ignore:
        canvas.outline(polygon, GREY)
        canvas.caption("ignored", _top(polygon), GREY)
    for name, zone in camera.zones.items():
        canvas.outline(zone.polygon, ZONES[zone.kind])
        canvas.caption(f"{name}: {_rule(zone, camera)}", _top(zone.polygon), ZONES[zone.kind])
    for name, line in camera.lines.items():
        canvas.line(name, line)
    if floor := camera.floor:
        for pixel, (x, y) in zip(floor.pixels or (), floor.metres or (), strict=True):
            cv2.drawMarker(canvas.image, _whole(pixel), WHITE, cv2.MARKER_CROSS, canvas.text_size, canvas.stroke)
            canvas.caption(f"{x:g}, {y:g} m", (pixel[0] + 4, pixel[1] - 4), WHITE)
        if floor.pixels_per_metre:
            x, y = image.shape[1] / 2, image.shape[0] / 2
            canvas.outline([(x, y), (x + floor.pixels_per_metre, y)], WHITE)
            canvas.caption("1 m", (x, y - 4), WHITE)
    return canvas.image


def animal_colour(animal: int) -> Colour:
    """Steps of the golden angle keep the hues of near numbers far apart."""
    if animal <= 0:
        return GREY
    red, green, blue = colorsys.hsv_to_rgb(animal * 0.618034 % 1, 0.45 + 0.15 * (animal % 3), 255)
    return round(blue), round(green), round(red)


def _rule(zone: Zone, camera: CameraSettings) -> str:
    return f"{zone.kind}, {zone.share:.0%} of a box" if zone.by_overlap else f"{zone.kind}, a box's {camera.position}"


def _top(polygon: Sequence[Point]) -> Point:
    return min(polygon, key=lambda point: point[::-1])


def _whole(point: Point | Array) -> tuple[int, int]:
    x, y = np.clip(point, -30_000, 30_000).round()
    return int(x), int(y)


@cache
def _font() -> cv2.FontFace:
    for name in CJK_FONTS:
        with suppress(OSError):
            return cv2.FontFace(str(ImageFont.truetype(name).path))
    return cv2.FontFace("sans")


class _Canvas:
    def __init__(self, image: Image) -> None:
        self.image = image.copy()
        self.text_size = max(11, round(max(image.shape) / 70))
        self.stroke = max(1, round(max(image.shape) / 500))

    def outline(self, points: Sequence[Point], colour: Colour) -> None:
        cv2.polylines(
            self.image, [np.array([_whole(point) for point in points])], True, colour, self.stroke, cv2.LINE_AA
        )

    def tint(self, polygon: Sequence[Point], colour: Colour, strength: float) -> None:
        filled = cv2.fillPoly(self.image.copy(), [np.array([_whole(point) for point in polygon])], colour)
        self.image = cv2.addWeighted(filled, strength, self.image, 1 - strength, 0)

    def caption(self, text: str, corner: Point, colour: Colour) -> None:
        """Dark text on a coloured plate above a point, moved as far as is needed to stay in the frame."""
        text = "".join(filter(str.isprintable, " ".join(text.split())))
        if not text:
            return
        text = text if len(text) <= LONGEST_CAPTION else text[: LONGEST_CAPTION - 1] + "…"
        size = self.text_size
        width, height = cv2.getTextSize((0, 0), text, (0, 0), _font(), size)[2] + size // 2, round(size * 1.35)
        room = self.image.shape[1] - width, self.image.shape[0] - height
        left, top = _whole(np.maximum(np.minimum((corner[0], corner[1] - height), room), 0))
        self.image[top : top + height, left : left + width] = colour
        cv2.putText(self.image, text, (left + size // 4, top + size), (20, 20, 20), _font(), size)

    def line(self, name: str, line: Line) -> None:
        """With an arrow that points in."""
        first, last = np.array(line.points)
        middle, across = (first + last) / 2, (last - first)[::-1] * (1, -1)
        across *= 2 * self.text_size / beside((middle + across)[None], line)[0][0]
        self.outline(line.points, LINE)
        cv2.arrowedLine(self.image, _whole(middle), _whole(middle + across), LINE, self.stroke, cv2.LINE_AA, 0, 0.4)
        self.caption(name, _top(line.points), LINE)

    def grid(self) -> None:
        height, width = self.image.shape[:2]
        step = next(step for step in (50, 100, 200, 500, 10**9) if max(width, height) <= 14 * step)
        for view in self.image[::step], self.image[:, ::step]:
            view[:] = view // 2 + 127
        for x in range(step, width, step):
            self.caption(str(x), (x, height), WHITE)
        for y in range(step, height - 2 * self.text_size, step):
            self.caption(str(y), (0, y), WHITE)
