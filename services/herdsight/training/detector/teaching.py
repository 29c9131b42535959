"""Labels from video alone: a teacher finds the animals, and tracklets decide which of its boxes to believe."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from herdsight.arrays import Array, Boxes
from herdsight.boxes import Detections, iou
from herdsight.detection.decoding import find
from herdsight.errors import HerdsightError
from herdsight.evaluation.pictures import write_picture
from herdsight.inference.model import Model, content_hash
from herdsight.inference.runner import Runner
from herdsight.progress import console, progress_bar
from herdsight.tracking.tracker import WEAK_SHARE, Tracker
from herdsight.training.detector.sampling import BURST, varied_moments
from herdsight.video.images import decode_image

ORIGIN = ".origin"  # a file that tells which videos, teacher and settings made a folder of labels


def clean_labels(seconds: Sequence[float], frames: Sequence[Detections], threshold: float) -> list[tuple[Boxes, Array]]:
    """Each frame's boxes and classes: every animal that was seen twice and surely once, also where it was missed."""
    tracker = Tracker()
    tracklets: dict[int, list[tuple[float, Detections]]] = defaultdict(list)
    first_of: dict[int, int] = {}
    for time, found in zip(seconds, frames, strict=True):
        update = tracker.update(time, found, min_score=0)
        # A cut doubts which animal this is, not that there is one.
        first_of |= {cut.tracklet: first_of.get(cut.predecessor, cut.predecessor) for cut in update.cuts}
        for row, number in enumerate(update.tracklets):
            if number:
                tracklets[first_of.get(number, number)].append((time, found[row : row + 1]))
    paths, classes = np.zeros((0, len(seconds), 4)), []
    for seen in sorted(tracklets.values(), key=lambda seen: -sum(found.scores[0] for _, found in seen)):
        surest = max((found for _, found in seen), key=lambda found: found.scores[0])
        if len(seen) < 2 or surest.scores[0] < threshold:
            continue
        times, boxes = [time for time, _ in seen], np.concatenate([found.boxes for _, found in seen])
        path = np.column_stack([np.interp(seconds, times, side) for side in boxes.T])
        if not any(iou(path, other).diagonal().mean() > 0.6 for other in paths):
            paths = np.concatenate([paths, path[None]])
            classes.append(surest.classes[0])
    return [(paths[:, index], np.array(classes, int)) for index in range(len(seconds))]


def propose_labels(videos: Sequence[Path], teacher: Model, folder: Path, frames: int, until: float | None) -> None:
    """Write a YOLO data set. One that the same request made before is kept, with any corrections made to it since."""
    sources = [(video.name, video.stat().st_size) for video in videos]
    origin = content_hash(repr((sources, teacher.info.id, frames, until)).encode())
    if (folder / ORIGIN).is_file() and (folder / ORIGIN).read_text() == origin:
        console.print(f"Using the labels in {folder}.")
        return
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise HerdsightError(f"{folder} holds other labels or files: remove it, or choose another --labels")
    moments, runner = varied_moments(videos, frames // BURST, until), Runner(teacher)
    threshold, count = teacher.info.threshold, 0
    console.print(f"Labelling {BURST * len(moments)} frames with {teacher.info.source}.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, progress_bar() as bar:
        draft = Path(scratch, "labels")
        draft.mkdir()
        for moment in bar.track(moments, description="Labelling"):
            images = [decode_image(jpeg) for jpeg in moment.jpegs]
            found = [find(runner, teacher.info, image, WEAK_SHARE * threshold) for image in images]
            for index, (boxes, classes) in enumerate(clean_labels(moment.seconds, found, threshold)):
                write_picture(draft, f"{moment.name}-{index}", images[index], boxes, classes)
                count += len(boxes)
        if not count:
            raise HerdsightError(
                "the teacher found no animal to learn from: label about 30 frames in a labelling tool "
                "and train on that folder, or give another --teacher"
            )
        (draft / "classes.txt").write_text("".join(f"{label}\n" for label in teacher.info.labels), "utf-8")
        (draft / ORIGIN).write_text(origin)
        draft.replace(folder)
    console.print(f"Wrote {count} model-labelled boxes to {folder}, where a labelling tool can correct them.")
