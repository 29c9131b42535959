"""Training sets from simulated pens. Their animals are never those of the pen that they are made for."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from herdsight.boxes import centred
from herdsight.simulation.habits import Activity
from herdsight.simulation.pen import FEEDING_LABELS, Pen, PenFrame
from herdsight.video.images import crop, encode_jpeg

FRAMES_PER_HERD = 10
SECONDS_APART = 12


def write_detector_set(pen: Pen, folder: Path, images: int, *, feeding: bool) -> None:
    """YOLO format, with the classes feeding, waiting and roaming, or with one class."""
    for split, name, frame in _samples(replace(pen, heads_up=0.45) if feeding else pen, images):
        classes = frame.feeding_classes if feeding else np.zeros(len(frame.boxes), int)
        shapes = centred(frame.boxes) / ([pen.width, pen.height] * 2)
        rows = (
            f"{label} {x:.5f} {y:.5f} {w:.5f} {h:.5f}\n" for label, (x, y, w, h) in zip(classes, shapes, strict=True)
        )
        _write(folder / split / "images" / f"{name}.jpg", encode_jpeg(frame.image))
        _write(folder / split / "labels" / f"{name}.txt", "".join(rows).encode())
    names = dict(enumerate(FEEDING_LABELS if feeding else ["animal"]))
    _write(
        folder / "data.yaml", yaml.safe_dump({"train": "train/images", "val": "val/images", "names": names}).encode()
    )


def write_posture_set(pen: Pen, folder: Path, images: int) -> None:
    """Crops in train/ and val/, each with the folders lying/ and standing/. They are cut as a detector would cut."""
    for split, name, frame in _samples(pen, images):
        for box, row in zip(frame.detections.boxes, frame.sources, strict=True):
            if row >= 0:
                posture = "lying" if frame.activities[row] == Activity.LYING else "standing"
                _write(folder / split / posture / f"{name}-{row}.jpg", encode_jpeg(crop(frame.image, box)))


def _samples(pen: Pen, images: int) -> Iterator[tuple[str, str, PenFrame]]:
    """A few frames each of many herds. Every fifth herd, from the second on, is for validation."""
    for herd in range(max(2, round(images / FRAMES_PER_HERD))):
        seed = 1_000_000 * (pen.seed + 1) + herd
        other = replace(pen, seed=seed, seconds=FRAMES_PER_HERD * SECONDS_APART, fps=1 / SECONDS_APART, pace=5)
        for frame in other.frames():
            yield "val" if herd % 5 == 1 else "train", f"{herd:03}-{frame.number:02}", frame


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
