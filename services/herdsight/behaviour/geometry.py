"""Where a box is: in which zone, on which side of a line, and where on the floor."""

from collections.abc import Sequence

import cv2
import numpy as np

from herdsight.arrays import Array, Boxes
from herdsight.boxes import areas
from herdsight.settings import CameraSettings, Lens, Line, Point, Zone


def positions(boxes: Boxes, camera: CameraSettings) -> Array:
    """The point that stands for each animal."""
    points = (boxes[:, :2] + boxes[:, 2:]) / 2
    if camera.position == "feet":
        points[:, 1] = boxes[:, 3]
    return np.asarray(points)


def sizes(boxes: Boxes) -> Array:
    """One length for each box. Limits are stated in it, so that they hold for any species and resolution."""
    return np.asarray(np.sqrt(np.maximum(areas(boxes), 1)))


def _edges(polygon: Sequence[Point]) -> list[tuple[Point, Point]]:
    return list(zip(polygon, [*polygon[1:], polygon[0]], strict=True))


def inside(points: Array, polygon: Sequence[Point]) -> Array:
    x, y = points.T
    result = np.zeros(len(points), bool)
    for (x1, y1), (x2, y2) in _edges(polygon):
        if y1 != y2:
            result ^= ((y1 < y) != (y2 < y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return result


def shares(boxes: Boxes, polygon: Sequence[Point]) -> Array:
    """The share of each box that lies in a polygon, as a sum of signed areas between its edges and the box's top.

    >>> shares(np.array([[0.0, 0, 10, 10], [50, 50, 60, 60]]), [(0, 0), (10, 0), (0, 10)]).tolist()
    [0.5, 0.0]
    """
    left, top, right, bottom = boxes.T
    total = np.zeros(len(boxes))
    for (x1, y1), (x2, y2) in _edges(polygon):
        if x1 == x2:
            continue
        slope = (y2 - y1) / (x2 - x1)
        low, high = np.clip(min(x1, x2), left, right), np.clip(max(x1, x2), left, right)
        bends = [np.clip(x1 + (y - y1) / slope, low, high) for y in (top, bottom)] if slope else []
        xs = np.sort([low, *bends, high], axis=0)
        depths = np.clip(y1 + (xs - x1) * slope, top, bottom) - top
        total += np.sign(x2 - x1) * np.trapezoid(depths, xs, axis=0)
    return np.asarray(np.abs(total) / np.maximum(areas(boxes), 1))


def in_zone(boxes: Boxes, zone: Zone, camera: CameraSettings) -> Array:
    if zone.by_overlap:
        return shares(boxes, zone.polygon) >= zone.share
    return inside(positions(boxes, camera), zone.polygon)


def beside(points: Array, line: Line) -> tuple[Array, Array]:
    """Each point's pixels from a line, positive on its inside, and its place along it: 0 and 1 are the ends."""
    first, last = (complex(*point) for point in line.points)
    turned = (np.vstack([points, line.inside]) @ np.array([1, 1j]) - first) / (last - first)
    return turned.imag[:-1] * np.sign(turned.imag[-1]) * abs(last - first), turned.real[:-1]


def lens_matrix(lens: Lens, size: tuple[int, int]) -> Array:
    """The lens's camera matrix for the same picture at another size."""
    matrix = np.array(lens.matrix)
    matrix[:2] *= np.divide(size, lens.size)[:, None]
    return matrix


def on_floor(points: Array, camera: CameraSettings, size: tuple[int, int] | None) -> Array | None:
    """Points in metres, if the camera has a floor scale. `size` is that of its frames, where it is known."""

    def straightened(pixels: Array) -> Array:
        if camera.lens is None:
            return pixels
        matrix = lens_matrix(camera.lens, size or camera.lens.size)
        return cv2.undistortPoints(pixels[:, None], matrix, np.array(camera.lens.distortion), P=matrix).reshape(-1, 2)

    if camera.floor is None:
        return None
    if camera.floor.pixels_per_metre:
        return straightened(points) / camera.floor.pixels_per_metre
    mapping = cv2.findHomography(straightened(np.array(camera.floor.pixels)), np.array(camera.floor.metres))[0]
    return cv2.perspectiveTransform(straightened(points)[:, None], mapping).reshape(-1, 2)
