"""Zhang's calibration of a lens from photos of a chessboard."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from herdsight.arrays import Array, Image
from herdsight.errors import HerdsightError
from herdsight.progress import progress_bar
from herdsight.settings import Lens
from herdsight.video.images import fitted_size, read_image, resize

FEWEST_VIEWS = 5
SEARCH_SIDE = 1280  # the board is found at this size at most, and its corners are refined at the full one
LEAST_TILT = np.radians(10)  # boards that all face one way leave the focal length open


def calibrate(photos: Sequence[Path], board: tuple[int, int]) -> tuple[Lens, dict[Path, str]]:
    """The lens, and why each photo that was left out was left out. `board` counts the inner corners."""
    views: dict[tuple[int, int], dict[Path, Array]] = {}
    skipped = {}
    with progress_bar() as bar:
        for path in bar.track(photos, description="Finding the board"):
            try:
                image = read_image(path)
            except HerdsightError:
                skipped[path] = "not a readable picture"
                continue
            if (corners := find_corners(image, board)) is None:
                skipped[path] = "no whole board"
            else:
                views.setdefault((image.shape[1], image.shape[0]), {})[path] = corners
    size = max(views, key=lambda size: len(views[size]), default=(0, 0))
    used = list(views.pop(size, {}).values())
    skipped |= {path: f"not {size[0]}×{size[1]} like the others" for others in views.values() for path in others}
    if len(used) < FEWEST_VIEWS:
        raise HerdsightError(
            f"a whole {board[0]}x{board[1]} board is in {len(used)} of {len(photos)} photos, and {FEWEST_VIEWS} are "
            "needed; --board counts the inner corners, one fewer each way than the squares"
        )
    return _fit(used, board, size), skipped


def find_corners(image: Image, board: tuple[int, int]) -> Array | None:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    height, width = grey.shape
    small = resize(grey, *fitted_size(width, height, min(width, SEARCH_SIDE), min(height, SEARCH_SIDE)))
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
    found, corners = cv2.findChessboardCorners(small, board, flags=flags)
    if not found:
        return None
    corners = ((corners + 0.5) * width / small.shape[1] - 0.5).astype(np.float32)
    grid = corners.reshape(board[1], board[0], 2)
    square = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    reach = max(2, round(square * 0.4))  # as wide as can be without taking in the next corner
    return cv2.cornerSubPix(grey, corners, (reach, reach), (-1, -1), (cv2.TERM_CRITERIA_MAX_ITER, 30, 0))


def _fit(views: list[Array], board: tuple[int, int], size: tuple[int, int]) -> Lens:
    flat = np.array([(x, y, 0) for y in range(board[1]) for x in range(board[0])], np.float32)
    rough = np.array([[size[0], 0, size[0] / 2], [0, size[0], size[1] / 2], [0, 0, 1]])
    normals = np.array([cv2.Rodrigues(cv2.solvePnP(flat, view, rough, np.zeros(5))[1])[0][:, 2] for view in views])
    if np.abs(normals @ normals.T).min() > np.cos(LEAST_TILT):
        raise HerdsightError("the board faces the same way in every photo: add some in which it is tilted")
    rms, matrix, distortion, *_ = cv2.calibrateCamera([flat] * len(views), views, size, np.eye(3), np.zeros(5))
    return Lens(
        size=size, matrix=matrix.round(4).tolist(), distortion=distortion.ravel().round(7).tolist(), rms=round(rms, 4)
    )
