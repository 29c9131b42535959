"""A decoded frame, converted only to the sizes that somebody asks for."""

import threading
from functools import lru_cache

import av
from av.video.reformatter import VideoReformatter

from herdsight.arrays import Image
from herdsight.video.images import REDUCTIONS, decode_pixels, read_header, resize

REDUCED_SIDE = 960  # the longest side that a trained detector takes by default


class Picture:
    def __init__(self, content: Image | av.VideoFrame) -> None:
        self._content = content
        self._small: Image | None = None
        if isinstance(content, av.VideoFrame):
            self.width, self.height = content.width, content.height
        else:
            self.height, self.width = content.shape[:2]

    @property
    def image(self) -> Image:
        if isinstance(self._content, av.VideoFrame):
            self._content = _converted(self._content, self.width, self.height)
        return self._content

    def scaled(self, width: int, height: int) -> Image:
        if self._small is None or not self.has(width, height):
            self._small = self._at(width, height)
        return self._small

    def _at(self, width: int, height: int) -> Image:
        if isinstance(self._content, av.VideoFrame) and self.width >= 2 * width:
            return _converted(self._content, width, height)
        return resize(self.image, width, height)

    def has(self, width: int, height: int) -> bool:
        """Whether `scaled` has nothing left to do for this size."""
        return self._small is not None and self._small.shape[:2] == (height, width)


class LargeJpeg(Picture):
    """Decoded at a part of its size, which is all that a detector needs, and whole only if a crop is wanted."""

    def __init__(self, data: bytes, width: int, height: int, reduction: int) -> None:
        super().__init__(reduced := decode_pixels(data, reduction))
        self.width, self.height, self._data, self._reduced = width, height, data, reduced
        self._whole: Image | None = None

    @property
    def image(self) -> Image:
        if self._whole is None:
            self._whole = decode_pixels(self._data)
        return self._whole

    def _at(self, width: int, height: int) -> Image:
        return resize(self._reduced if width <= self._reduced.shape[1] else self.image, width, height)


def decode_picture(data: bytes) -> Picture:
    kind, width, height = read_header(data)
    reduction = max(each for each in REDUCTIONS if each == 1 or max(width, height) >= each * REDUCED_SIDE)
    return (
        LargeJpeg(data, width, height, reduction) if kind == "JPEG" and reduction > 1 else Picture(decode_pixels(data))
    )


def _converted(frame: av.VideoFrame, width: int, height: int) -> Image:
    scaler = _scaler(threading.get_ident(), frame.width, frame.height, width, height)
    return scaler.reformat(frame, width, height, "bgr24", interpolation="BILINEAR", threads=1).to_ndarray()


@lru_cache(maxsize=128)
def _scaler(*_thread_and_sizes: int) -> VideoReformatter:
    """Setting one up costs more than using it, and no two threads may share one."""
    return VideoReformatter()
