"""Camera-motion compensation by ECC, for cameras that move."""

import cv2
import numpy as np

from herdsight.arrays import Array, Image
from herdsight.video.images import fitted_size, resize

SIDE = 192
STOP = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 1e-4


class CameraMotion:
    def __init__(self) -> None:
        self._last: Array | None = None

    def step(self, image: Image) -> Array:
        """The 2 × 3 turn and shift that takes the last frame's pixels to this one's. No move, if none can be found."""
        width, height = fitted_size(image.shape[1], image.shape[0], SIDE, SIDE)
        grey = cv2.cvtColor(resize(image, width, height), cv2.COLOR_BGR2GRAY).astype(np.float32)
        last, self._last = self._last, grey
        warp: Array = np.eye(2, 3, dtype=np.float32)
        if last is None or last.shape != grey.shape:
            return warp
        warp[:, 2] = cv2.phaseCorrelate(last, grey)[0]  # ECC only refines, so it needs a start for a large move
        try:
            warp = cv2.findTransformECC(last, grey, warp, cv2.MOTION_EUCLIDEAN, STOP)[1]
        except cv2.error:
            return np.eye(2, 3)
        warp[:, 2] *= image.shape[1] / width
        return warp
