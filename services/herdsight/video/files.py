"""Reading and writing video files."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import InputContainer

from herdsight.arrays import Image
from herdsight.errors import HerdsightError, in_place
from herdsight.video.images import MAX_PIXELS, check_size, resize

SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".wmv"}
SUFFIXES |= {".asf", ".dav", ".h264", ".264", ".h265", ".265", ".hevc"}
NOT_VIDEO = {"tty", "hls", "concat", "dash"}  # FFmpeg plays text files, and follows playlists to other places


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    if not path.stat().st_size:
        raise HerdsightError(f"{path} is empty")
    try:
        container = av.open(f"file:{path}")
    except av.FFmpegError:
        raise HerdsightError(f"{path} is not a video, or was cut off before its index was written") from None
    with container:
        videos = container.streams.video
        if (
            container.format.name in NOT_VIDEO
            or not videos
            or not videos[0].codec_context
            or not videos[0].codec_context.width
        ):
            raise HerdsightError(f"{path} holds no video")
        with in_place(path):
            check_size(videos[0].codec_context.width, videos[0].codec_context.height)
        videos[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        yield container, videos[0]


def stated_rate(stream: av.VideoStream) -> float:
    if av.format.Flags.no_timestamps.value & stream.container.format.flags:  # a bare stream, where FFmpeg assumes 25
        return float(stream.codec_context.framerate or 25)
    return float(stream.average_rate or stream.guessed_rate or 25)


def read_video(path: Path, fps: float | None = None) -> Iterator[tuple[float, Image]]:
    """Yield each frame upright, with its seconds from the first. Damaged packets are passed over."""
    with open_video(path) as (container, stream):
        first: float | None = None
        counting = bool(fps) or container.format.name == "avi"  # AVI has no presentation times
        step, seconds = 1 / (fps or stated_rate(stream)), None
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue
            for frame in frames:
                assert isinstance(frame, av.VideoFrame)
                stamp = 0.0 if counting else frame.time or 0.0
                first = stamp if first is None else first
                if seconds is not None and stamp - first <= seconds:  # no time, or one that repeats or restarts
                    first = stamp - seconds - step
                seconds = stamp - first
                image = frame.to_ndarray(format="bgr24")
                yield seconds, np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


class VideoWriter:
    """Writes H.264 that plays in a browser. Frames take the first one's size, made even."""

    def __init__(self, path: Path, fps: float) -> None:
        self._container = av.open(f"file:{path}", "w", options={"movflags": "faststart"})
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, options={"crf": "23", "preset": "superfast"})
        self._codec = self._stream.codec_context
        self._codec.pix_fmt, self._codec.time_base = "yuv420p", Fraction(1, 90000)
        self._fps, self._count, self._last = fps, 0, -1

    def write(self, image: Image, seconds: float | None = None) -> None:
        """Add a frame, by default one step after the last."""
        if not self._count:
            self._codec.height, self._codec.width = (max(2, side - side % 2) for side in image.shape[:2])
        frame = av.VideoFrame.from_ndarray(resize(image, self._codec.width, self._codec.height), format="bgr24")
        self._last = max(self._last + 1, round(90000 * (self._count / self._fps if seconds is None else seconds)))
        frame.pts, frame.time_base = self._last, Fraction(1, 90000)
        self._count += 1
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._count:
            self._container.mux(self._stream.encode())
        self._container.close()
