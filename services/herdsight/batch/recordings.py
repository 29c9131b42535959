"""The kinds of source, each of which gives its frames with their numbers and times."""

import hashlib
import math
import struct
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import av
import numpy as np

from herdsight.arrays import Array
from herdsight.errors import HerdsightError
from herdsight.messages import from_image, to_seconds
from herdsight.progress import console
from herdsight.v1.common_pb2 import Image
from herdsight.v1.gateway_pb2 import Frame
from herdsight.video.files import open_video, read_video, stated_rate
from herdsight.video.packets import CODEC_NUMBERS, Packer
from herdsight.video.rtsp import read_camera, without_secrets

type Shot = tuple[int, float, Frame]  # its number in the recording, from 1; its seconds from the start; its content
GIVE_UP_SECONDS = 30.0  # after losing a camera


@dataclass
class Selection:
    """Which frames to look at, by their seconds from a recording's start."""

    since: float = 0.0
    until: float = math.inf
    max_fps: float | None = None
    _slots: set[int] = field(default_factory=set)

    def takes(self, seconds: float) -> bool:
        """Thinning keeps the first frame that is offered of each 1/max_fps seconds."""
        if not self.since - 1e-4 <= seconds < self.until - 1e-4:
            return False
        slot = int(seconds * self.max_fps + 1e-3) if self.max_fps else None
        if slot is None or slot in self._slots:
            return slot is None
        self._slots = {near for near in self._slots if near > slot - 64} | {slot}
        return True


class Recording(Protocol):
    name: str
    duration: float  # seconds
    frame_count: int

    def shots(self, selection: Selection) -> Iterator[Shot]:
        """In the order to send them. Reading it again gives the same."""

    def fingerprint(self) -> str: ...


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class VideoFile:
    """H.264 and H.265 are sent as they are where the file's timestamps allow it. Anything else is sent as pixels."""

    def __init__(self, path: Path, fps: float | None) -> None:
        self.name, self._path, self._fps = str(path.resolve()), path, fps
        with open_video(path) as (container, stream):
            self.created: str | None = container.metadata.get("creation_time")
            rate, packets, content = fps or stated_rate(stream), [], hashlib.sha256()
            for packet in whole_packets(container, stream):
                stamp = math.nan if packet.pts is None else float(packet.pts * packet.time_base)
                packets.append((stamp, packet.is_keyframe, packet.is_discard))
                if len(packets) <= 100:
                    content.update(bytes(packet))
            promised = stream.frames / rate if fps else float((stream.duration or 0) * (stream.time_base or 0))
            promised = promised or (0 if fps or container.streams.audio else (container.duration or 0) / av.time_base)
            packed, timed = stream.codec_context.name in CODEC_NUMBERS, container.format.name != "avi"
        stamps, self._keyframes, hidden = np.array(packets, float).reshape(-1, 3).T
        hidden = hidden.astype(bool) | (self._keyframes.cumsum() == 0)
        self.frame_count, self._content = int((~hidden).sum()), content.hexdigest()
        upright = self._first_is_upright()
        shown = np.sort(stamps[~hidden])
        steady = bool(len(shown) and (np.diff(shown) > 0).all() and (np.diff(stamps) > -17 / min(rate, 25)).all())
        self._as_packets = packed and upright and steady and timed
        self._numbers = np.where(hidden, 0, np.searchsorted(shown, stamps) + 1 if steady else np.cumsum(~hidden))
        self._seconds = (self._numbers - 1) / rate if fps or not (steady and timed) else stamps - shown[0]
        self.duration = float(self._seconds.max()) + 1 / rate
        if promised > self.duration + max(1, 3 / rate):
            console.print(
                f"{path} is cut short: it holds {self.duration:.0f} s of {promised:.0f} s. Tracking that part."
            )

    def _first_is_upright(self) -> bool:
        with open_video(self._path) as (container, stream):
            for packet in container.demux(stream):
                try:
                    for picture in stream.decode(packet):
                        return not picture.rotation
                except av.FFmpegError:
                    continue
        raise HerdsightError(f"{self._path} has no frame that can be decoded")

    def fingerprint(self) -> str:
        return digest(self._content, self.frame_count, self._fps)

    def shots(self, selection: Selection) -> Iterator[Shot]:
        if self._as_packets:
            yield from self._packets(selection)
            return
        for number, (seconds, image) in enumerate(read_video(self._path, self._fps), 1):
            self.frame_count = max(self.frame_count, number)
            if seconds >= selection.until:
                return
            if selection.takes(seconds):
                yield number, seconds, Frame(image=from_image(image))

    def _packets(self, selection: Selection) -> Iterator[Shot]:
        wanted = np.zeros(len(self._numbers), bool)
        for row in np.argsort(self._numbers, kind="stable"):
            wanted[row] = self._numbers[row] > 0 and selection.takes(self._seconds[row])
        if not wanted.any():
            return
        starts = np.flatnonzero(self._keyframes.astype(bool) & (self._numbers <= self._numbers[wanted].min()))
        first, last = starts.max(initial=0), np.flatnonzero(wanted)[-1]
        with open_video(self._path) as (container, stream):
            packer = Packer(stream)
            for row, packet in zip(range(last + 1), whole_packets(container, stream), strict=False):
                if row >= first:
                    frame = Frame(packet=packer.pack(packet), skip=not wanted[row])
                    yield int(self._numbers[row]), float(self._seconds[row]), frame


def whole_packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.Packet[av.VideoStream]]:
    """Up to the file's end, or to the place where it was cut."""
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except av.FFmpegError:
        return


class Stills:
    """Image files or, with no paths, frames that are only boxes."""

    def __init__(self, name: Path, numbers: Array, seconds: Array, paths: list[Path] | None = None) -> None:
        self.name, self._source = str(name.resolve()), name
        self._numbers, self._seconds, self._paths = numbers.tolist(), seconds.tolist(), paths
        self.frame_count, self.duration = int(numbers[-1]), float(seconds[-1]) + float(np.diff(seconds).min(initial=1))

    def fingerprint(self) -> str:
        files = [self._paths[0], self._paths[-1]] if self._paths else [self._source]
        return digest([hashlib.sha256(path.read_bytes()).digest() for path in files], self.frame_count, self.duration)

    def shots(self, selection: Selection) -> Iterator[Shot]:
        for number, seconds in zip(self._numbers, self._seconds, strict=True):
            if selection.takes(seconds):
                image = Image(encoded=self._paths[number - 1].read_bytes()) if self._paths else None
                yield number, seconds, Frame(image=image)


class Camera:
    """An RTSP camera. With a spool file it can be read a second time. Its frames are numbered as they arrive."""

    HEADER = struct.Struct("<QdQ")

    def __init__(self, url: str, spool: Path | None) -> None:
        self.name, self.duration, self.frame_count = without_secrets(url), math.inf, 0
        self.start = time.time()
        self.stop = threading.Event()
        self._url, self._spool, self._last = url, spool, 0.0

    def fingerprint(self) -> str:
        return ""

    def shots(self, selection: Selection) -> Iterator[Shot]:
        if self.frame_count:
            yield from self._replay()
            return
        first = None
        for frame in read_camera(self._url, self.stop, self._failed):
            seconds, self._last = to_seconds(frame.capture_time) - self.start, time.monotonic()
            first = seconds if first is None and not frame.skip else first
            if first is not None and seconds - first >= selection.until:
                return
            frame.skip = frame.skip or first is None or not selection.takes(seconds - first)
            self.frame_count += 1
            if self._spool:
                with self._spool.open("ab") as file:
                    file.write(
                        self.HEADER.pack(self.frame_count, seconds, frame.ByteSize()) + frame.SerializeToString()
                    )
            yield self.frame_count, seconds, frame

    def _failed(self, error: HerdsightError) -> None:
        if not self.frame_count:
            raise error
        if time.monotonic() - self._last > GIVE_UP_SECONDS:
            console.print(f"Stopping: {error}.")
            self.stop.set()

    def _replay(self) -> Iterator[Shot]:
        assert self._spool
        with self._spool.open("rb") as file:
            while header := file.read(self.HEADER.size):
                number, seconds, size = self.HEADER.unpack(header)
                yield number, seconds, Frame.FromString(file.read(size))
