"""From the SOURCE that a user names to dated recordings, each of which becomes a stream."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np

from herdsight.batch.recordings import Recording, Selection, Shot, Stills, VideoFile
from herdsight.errors import HerdsightError
from herdsight.messages import to_timestamp
from herdsight.progress import console
from herdsight.video import files
from herdsight.video.dates import parse_time, time_in_name
from herdsight.video.images import list_images


@dataclass(frozen=True)
class Part:
    recording: Recording
    start: float
    dated: bool  # or the start is a guess

    def shots(self, selection: Selection) -> Iterator[Shot]:
        """Its frames, ready to send."""
        for count, (number, seconds, frame) in enumerate(self.recording.shots(replace(selection, _slots=set())), 1):
            frame.sequence_number = count
            frame.capture_time.CopyFrom(to_timestamp(self.start + seconds))
            yield number, seconds, frame


def naturally(path: Path) -> list[tuple[int, str]]:
    """Sorts frame2 before frame10."""
    return [(int(word), "") if word.isdecimal() else (-1, word.lower()) for word in re.split(r"(\d+)", str(path))]


def videos_in(folder: Path, pattern: str = "*") -> list[Path]:
    found = (path for path in folder.glob(pattern) if path.suffix.lower() in files.SUFFIXES and path.is_file())
    return sorted((p for p in found if not any(n.startswith(".") for n in p.relative_to(folder).parts)), key=naturally)


def parts_of(source: Path, fps: float | None, zone: tzinfo, out: Path) -> list[Part]:
    """A video, or a folder of recordings or of images."""
    if not source.is_dir():
        video = VideoFile(source, fps)
        return dated([(source, video, start_of(source, video, zone))])
    videos = [path for path in videos_in(source, "**/*") if path.resolve() != (out / "annotated.mp4").resolve()]
    images = sorted(list_images(source), key=naturally)
    if len(images) > 2 * len(videos):  # recorders put a thumbnail beside each video
        return [stills(source, images, fps, zone)]
    if not videos:
        raise HerdsightError(f"{source} holds no videos and no images")
    found = []
    for path in videos:
        try:
            video = VideoFile(path, fps)
            found.append((path, video, start_of(path, video, zone)))
        except HerdsightError as error:
            if not found and path == videos[-1]:
                raise
            console.print(f"Leaving out a recording: {error}.")
    # A tool that splits a recording copies its creation time into every piece.
    claims = Counter(start for start, _ in {(start, video.fingerprint()) for _, video, start in found})
    return dated(
        [
            (path, video, start if claims[start] == 1 or time_in_name(path.name, zone) else None)
            for path, video, start in found
        ]
    )


def start_of(path: Path, video: VideoFile, zone: tzinfo) -> float | None:
    if start := time_in_name(path.name, zone):
        return start
    folder = path.resolve().parent
    if (start := time_in_name(folder.name, zone)) and len(videos_in(folder)) == 1:
        return start
    with suppress(HerdsightError):
        if video.created and video.created >= "2000":
            return parse_time(video.created, UTC)
    return None


def dated(found: Sequence[tuple[Path, Recording, float | None]]) -> list[Part]:
    """Recordings that state no time are taken to follow each other, and to end when the last was written."""
    undated = [(path, recording) for path, recording, start in found if start is None]
    parts = [Part(recording, start, True) for _, recording, start in found if start is not None]
    if undated:
        start = int(min(undated[-1][0].stat().st_mtime, time.time()) - sum(each.duration for _, each in undated))
        starts = np.cumsum([start, *(each.duration for _, each in undated[:-1])])
        parts += [Part(recording, float(at), False) for (_, recording), at in zip(undated, starts, strict=True)]
    return sorted(parts, key=lambda part: part.start)


def stills(folder: Path, images: list[Path], fps: float | None, zone: tzinfo) -> Part:
    numbers = np.arange(1, len(images) + 1)
    times = np.array([time_in_name(path.name, zone) for path in images], float)
    if fps:
        start = time_in_name(images[0].name, zone) or time_in_name(folder.resolve().name, zone)
        return dated([(images[-1], Stills(folder, numbers, (numbers - 1) / fps, images), start)])[0]
    if np.isnan(times).any() or (np.diff(times) <= 0).any():
        raise HerdsightError(f"the images in {folder} do not each have a time in their name: give --fps")
    return Part(Stills(folder, numbers, times - times[0], images), float(times[0]), True)


def boxes_alone(path: Path, numbers: np.ndarray, fps: float | None, zone: tzinfo) -> Part:
    if not fps:
        raise HerdsightError(f"{path} has frame numbers but no times: give --fps, or the video as SOURCE")
    if not len(numbers):
        raise HerdsightError(f"{path} has no boxes")
    start = time_in_name(path.name, zone) or time_in_name(path.resolve().parent.name, zone)
    return dated([(path, Stills(path, numbers, (numbers - 1) / fps), start)])[0]


def starting_at(parts: Sequence[Part], start: float) -> list[Part]:
    return [Part(part.recording, part.start - parts[0].start + start, True) for part in parts]
