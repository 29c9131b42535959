"""Drawn rails and walls. A detector that has seen only one pen would else take another's pale wall for a pig."""

import cv2
import numpy as np
from numpy.random import Generator

from herdsight.arrays import Array, Boxes, Image


def draw_rails(image: Image, random: Generator) -> None:
    side = len(image)
    for _ in range(random.integers(1, 4)):
        start, end = random.integers(0, side, (2, 2)).tolist()
        cv2.line(image, start, end, _colour(random).tolist(), int(random.integers(1, side // 40 + 2)))


def draw_walls(image: Image, boxes: Boxes, random: Generator) -> tuple[Boxes, Array]:
    """Paint shaded slabs along a side of a square image. Returns what is left of each box, and the share that is."""
    side = len(image)
    covered = np.zeros((side, side), np.uint8)
    angle = random.normal(0, 8) if random.random() < 0.6 else random.uniform(0, 90)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), angle + 90 * int(random.integers(4)), 1)
    colour = _colour(random)
    for _ in range(random.integers(1, 4)):
        width, length = (side * random.uniform((0.08, 0.4), (0.4, 1.3))).astype(int).tolist()
        shades = random.normal(1, 0.15, (random.integers(1, 4), random.integers(1, 6), 1)) * colour
        slab = cv2.resize(shades.astype(np.float32), (width, length))
        slab = slab + cv2.resize(random.standard_normal((24, 12), np.float32), (width, length))[
            ..., None
        ] * random.uniform(0, 6)
        corner = random.uniform((-0.1, -0.4), (0.2, 0.6)) * side
        placing = np.column_stack([turn[:, :2], turn[:, :2] @ corner + turn[:, 2]])
        for canvas, paint in ((image, slab.clip(0, 255)), (covered, np.ones((length, width)))):
            cv2.warpAffine(paint.astype(np.uint8), placing, (side, side), canvas, borderMode=cv2.BORDER_TRANSPARENT)
    left, shares = boxes.copy(), np.ones(len(boxes))
    for row, (x0, y0, x1, y1) in enumerate(boxes.round().astype(int).tolist()):
        if covered[y0:y1, x0:x1].any():
            shown = 1 - covered[y0:y1, x0:x1]
            x, y, width, height = cv2.boundingRect(shown)
            left[row], shares[row] = (x0 + x, y0 + y, x0 + x + width, y0 + y + height), shown.mean()
    return left, shares


def _colour(random: Generator) -> Array:
    return np.asarray(random.uniform(40, 240) + random.normal(0, 12, 3))
