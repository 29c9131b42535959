"""Picks varied moments from recordings, decoding only the parts that hold them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import cv2
import numpy as np

from herdsight.arrays import Array, Image
from herdsight.errors import HerdsightError
from herdsight.video.files import SUFFIXES, open_video, stated_rate
from herdsight.video.images import SUFFIXES as PICTURE_SUFFIXES
from herdsight.video.images import encode_jpeg, resize

BURST = 3  # frames in a moment
BURST_SECONDS = 0.3  # between them
CANDIDATES = 3  # moments looked at, for each one kept


@dataclass(frozen=True)
class Moment:
    """A few frames in a row, so that a tracker can tell an animal from a flicker."""

    name: str
    seconds: list[float]
    jpegs: list[bytes]
    thumbnail: Array


@dataclass(frozen=True)
class Recording:
    path: Path
    fps: float
    keyframes: Array
    length: int  # frames, as far as they may be used

    @classmethod
    def index(cls, path: Path, until: float | None) -> Recording:
        with open_video(path) as (container, stream):
            fps, keys = stated_rate(stream), [packet.is_keyframe for packet in container.demux(stream) if packet.size]
        length = len(keys) if until is None else min(len(keys), int(until * fps))
        return cls(path, fps, np.union1d(np.flatnonzero(keys), [0]), length)

    def moments(self, count: int, prefix: str) -> Iterator[Moment]:
        """Up to `count` moments, evenly spread. They share no frame."""
        step = max(1, round(BURST_SECONDS * self.fps))
        span = step * (BURST - 1) + 1
        starts = np.linspace(0, self.length - span, min(count, self.length // span)).astype(int)
        start_of = {int(start + step * offset): int(start) for start in starts for offset in range(BURST)}
        for start, group in groupby(self._decode(set(start_of)), lambda frame: start_of[frame[0]]):
            numbers, images = zip(*group, strict=True)
            if len(images) == BURST:
                thumbnail = cv2.cvtColor(resize(images[0], 48, 27), cv2.COLOR_BGR2GRAY).ravel().astype(np.float32)
                seconds, jpegs = [n / self.fps for n in numbers], [encode_jpeg(image, 95) for image in images]
                yield Moment(f"{prefix}{self.path.stem}-{start:07}", seconds, jpegs, thumbnail)

    def _decode(self, wanted: set[int]) -> Iterator[tuple[int, Image]]:
        keyframe_of = self.keyframes[np.searchsorted(self.keyframes, np.arange(self.length), "right") - 1].tolist()
        needed = {keyframe_of[number] for number in wanted}
        with open_video(self.path) as (container, stream):
            codec = stream.codec_context
            packets = zip(keyframe_of, (packet for packet in container.demux(stream) if packet.size), strict=False)
            for number, group in groupby(packets, lambda pair: pair[0]):
                if number not in needed:
                    continue
                for packet in [*(packet for _, packet in group), None]:
                    with suppress(av.FFmpegError):
                        for frame in codec.decode(packet):
                            if number in wanted:
                                image = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
                                yield number, np.ascontiguousarray(image)
                                wanted.remove(number)
                            number += 1
                codec.flush_buffers()


def find_videos(source: Path) -> list[Path]:
    """The video that `source` is, or those in a folder that has no pictures; none if it is a data set."""
    if source.is_file():
        return [] if source.suffix in (".yaml", ".yml") else [source]
    files = sorted(file for file in source.rglob("*") if not file.name.startswith("."))
    if any(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
        return []
    return [file for file in files if file.suffix.lower() in SUFFIXES]


def varied_moments(videos: Sequence[Path], count: int, until: float | None = None) -> list[Moment]:
    """Moments in order of time, each chosen for being the least like those chosen before it."""
    recordings = [Recording.index(video, until) for video in videos]
    ends = np.cumsum([0, *(recording.length for recording in recordings)])
    shares = np.diff((CANDIDATES * count * ends / max(1, ends[-1])).round().astype(int)).tolist()
    moments = [
        moment
        for index, (recording, share) in enumerate(zip(recordings, shares, strict=True), 1)
        for moment in recording.moments(share, f"{index}-" if len(videos) > 1 else "")
    ]
    if not moments:
        raise HerdsightError(f"{videos[0]} is too short to learn from")
    thumbnails = np.stack([moment.thumbnail for moment in moments])
    distances, chosen = np.full(len(moments), np.inf), []
    for _ in range(min(count, len(moments))):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(thumbnails - thumbnails[chosen[-1]]).mean(axis=1))
        distances[chosen[-1]] = -1
    return [moments[index] for index in sorted(chosen)]
