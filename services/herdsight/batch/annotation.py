"""annotated.mp4: a second pass over the source, once the names are final."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from herdsight.arrays import Array, Image
from herdsight.batch.sending import Results
from herdsight.files import replacing
from herdsight.progress import progress_bar
from herdsight.settings import CameraSettings
from herdsight.video.decoding import Decoded, FrameDecoder
from herdsight.video.drawing import annotate
from herdsight.video.files import VideoWriter


def write_video(
    path: Path, runs: Sequence[tuple[Results, Array]], names: Mapping[int, str], camera: CameraSettings
) -> None:
    """`runs` are the recordings with their final boxes. They play one after the other."""
    steps = np.concatenate([np.diff(results.times) for results, _ in runs])
    step = float(np.clip(np.median(steps), 1 / 240, 1)) if len(steps) else 1.0
    with replacing(path) as scratch, VideoWriter(scratch, 1 / step) as video, progress_bar() as bar:
        task, clock = bar.add_task("Drawing", total=sum(len(results.frames) for results, _ in runs)), 0.0
        for results, boxes in runs:
            plain = len({caption.partition("\t")[0] for caption in results.captions}) < 2  # one class says nothing
            words = [" ".join(caption.split("\t")[plain:]) for caption in results.captions]
            frames, last = np.ascontiguousarray(boxes["frame"]), None
            for place, image in pictures(results):
                rows = boxes[slice(*np.searchsorted(frames, results.frames[place] + np.array([0, 1])))]
                captions = [f"{names.get(row['animal'], 'unknown')} {words[row['caption']]}" for row in rows]
                clock += step if last is None else min(results.times[place] - last, 1.0)
                video.write(annotate(image, rows["box"], rows["animal"].tolist(), captions, camera), clock - step)
                last = results.times[place]
                bar.advance(task)


def pictures(results: Results) -> Iterator[tuple[int, Image]]:
    """Each observed frame's place in the results, and its picture."""
    places = {number: place for place, number in enumerate(results.sent_as.tolist())}

    def decoded() -> Iterator[Decoded]:
        decoder = FrameDecoder()
        for _, _, frame in results.part.shots(results.selection):
            yield from decoder.feed(frame)
        yield from decoder.flush()

    for each in decoded():
        if each.picture and each.frame.sequence_number in places:
            yield places[each.frame.sequence_number], each.picture.image
