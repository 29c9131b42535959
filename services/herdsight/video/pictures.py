"""A decoded frame, converted only to the sizes that somebody asks for."""

import threading
from functools import lru_cache

import av
from av.video.reformatter import VideoReformatter

from herdsight.arrays import Image
from herdsight.video.images import resize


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
            if isinstance(self._content, av.VideoFrame) and self.width >= 2 * width:
                self._small = _converted(self._content, width, height)
            else:
                self._small = resize(self.image, width, height)
        return self._small

    def has(self, width: int, height: int) -> bool:
        """Whether `scaled` has nothing left to do for this size."""
        return self._small is not None and self._small.shape[:2] == (height, width)


def _converted(frame: av.VideoFrame, width: int, height: int) -> Image:
    scaler = _scaler(threading.get_ident(), frame.width, frame.height, width, height)
    return scaler.reformat(frame, width, height, "bgr24", interpolation="BILINEAR", threads=1).to_ndarray()


@lru_cache(maxsize=128)
def _scaler(*_thread_and_sizes: int) -> VideoReformatter:
    """Setting one up costs more than using it, and no two threads may share one."""
    return VideoReformatter()
