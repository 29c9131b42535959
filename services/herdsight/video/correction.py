"""Lens and image correction before detection, and the way back to the source frame's pixels."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from herdsight.arrays import Array, Boxes, Image
from herdsight.behaviour.geometry import inside, lens_matrix, positions
from herdsight.boxes import Detections, centred
from herdsight.errors import HerdsightError, Reason
from herdsight.settings import CameraSettings, Correction, Lens

type Size = tuple[int, int]

SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
_ANGLES = np.linspace(0, math.tau, 16, endpoint=False)
OUTLINE = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] / 2  # an animal fills its box as an ellipse does, not the corners


class Corrector:
    """One camera's correction. It works at the detector's size, so its cost does not grow with the camera's."""

    def __init__(self, camera: CameraSettings) -> None:
        self._lens, self._filters = camera.lens, camera.correction
        self.active = camera.lens is not None or camera.correction != Correction()

    def apply(self, image: Image, source_size: Size) -> Image:
        """Correct a frame that was scaled from `source_size`. The result has the same size as `image`."""
        if self._filters.bilateral:
            image = cv2.bilateralFilter(image, 5, 25, 3)
        if (self._filters.gain, self._filters.offset) != (1, 0):
            image = cv2.addWeighted(image, self._filters.gain, image, 0, self._filters.offset)
        if self._filters.sharpen:
            image = cv2.filter2D(image, -1, SHARPEN)
        if self._lens:
            check_shape(self._lens, source_size)
            maps = _undistortion(self._lens, (image.shape[1], image.shape[0])).maps
            image = cv2.remap(image, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return image

    def to_source(self, found: Detections, corrected_size: Size, source_size: Size) -> Detections:
        if not len(found):
            return found
        boxes, shapes = found.boxes, centred(found.boxes)
        if self._lens:
            outlines = _undistortion(self._lens, corrected_size).back(
                shapes[:, None, :2] + shapes[:, None, 2:] * OUTLINE
            )
            boxes = np.hstack([outlines.min(axis=1), outlines.max(axis=1)])
        limits = np.array(source_size * 2)
        boxes = np.minimum(np.maximum(boxes * (limits / (corrected_size * 2)), 0), limits)
        growth = centred(boxes)[:, 2:] / np.maximum(shapes[:, 2:], 1e-6)
        return replace(found, boxes=boxes, variances=found.variances * np.square(growth).take((0, 1, 0, 1), 1))


def ignored(boxes: Boxes, camera: CameraSettings) -> Array:
    """Which boxes have their position in one of the camera's ignore polygons."""
    mask = np.zeros(len(boxes), bool)
    for polygon in camera.ignore:
        mask |= inside(positions(boxes, camera), polygon)
    return mask


def check_shape(lens: Lens, size: Size) -> None:
    if not math.isclose(size[0] / size[1], lens.size[0] / lens.size[1], rel_tol=0.02):
        sizes = f"{lens.size[0]}×{lens.size[1]} pictures, which have another shape than this {size[0]}×{size[1]} frame"
        raise HerdsightError(f"the lens was calibrated on {sizes}: calibrate in this video mode", Reason.BAD_FRAME)


@dataclass(frozen=True)
class _Undistortion:
    matrix: Array
    distortion: Array
    cropped: Array  # the matrix of the straight picture, which holds valid pixels only
    maps: tuple[Array, Array]

    def back(self, points: Array) -> Array:
        rays = np.c_[points.reshape(-1, 2), np.ones(points.size // 2)] @ np.linalg.inv(self.cropped).T
        bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        return bent.reshape(points.shape)


@lru_cache(maxsize=64)
def _undistortion(lens: Lens, size: Size) -> _Undistortion:
    matrix, distortion = lens_matrix(lens, size), np.array(lens.distortion)
    cropped = cv2.getOptimalNewCameraMatrix(matrix, distortion, size, 0)[0]
    maps = cv2.initUndistortRectifyMap(matrix, distortion, np.eye(3), cropped, size, cv2.CV_16SC2)
    return _Undistortion(matrix, distortion, cropped, maps)
