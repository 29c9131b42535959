"""A decoded frame, converted only to the sizes that somebody asks for."""

from functools import cached_property

import av
from av.video.reformatter import VideoReformatter

from herdsight.arrays import Image
from herdsight.video.images import resize


class Picture:
    def __init__(self, content: Image | av.VideoFrame) -> None:
        self._content = content
        if isinstance(content, av.VideoFrame):
            self.width, self.height = content.width, content.height
        else:
            self.height, self.width = content.shape[:2]

    @cached_property
    def image(self) -> Image:
        if isinstance(self._content, av.VideoFrame):
            return self._content.to_ndarray(format="bgr24", threads=1)
        return self._content

    def scaled(self, width: int, height: int, scaler: VideoReformatter) -> Image:
        """The picture at another size. `scaler` keeps its set-up from one frame of a stream to the next."""
        if isinstance(self._content, av.VideoFrame) and self.width >= 2 * width:
            small = scaler.reformat(self._content, width, height, "bgr24", interpolation="AREA", threads=1)
            return small.to_ndarray()
        return resize(self.image, width, height)
