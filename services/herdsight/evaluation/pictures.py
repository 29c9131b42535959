"""Labelled pictures: reading a data set with every label checked, and writing one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from herdsight.arrays import Array, Boxes, Image
from herdsight.boxes import centred
from herdsight.errors import HerdsightError
from herdsight.evaluation.label_files import Label
from herdsight.evaluation.layouts import Entry, Split, find_entries
from herdsight.progress import console
from herdsight.video.images import encode_jpeg, read_image

OVERHANG = 0.02  # of a side: tools let a box overshoot the edge a little, and such a box is clipped
PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Picture:
    path: Path
    size: tuple[int, int]  # width, height
    boxes: Boxes
    classes: Array  # indexes into the set's labels
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class PictureSet:
    labels: tuple[str, ...]
    pictures: Sequence[Picture]


def read_pictures(root: Path, split: Split, *, skip_bad: bool = False) -> PictureSet:
    """Read a split of a YOLO, COCO or Pascal VOC set. Any problem stops it, unless bad pictures may be skipped."""
    declared, entries = find_entries(root, split)
    if not entries:
        raise HerdsightError(f"{root} has no {split} pictures")
    problems: list[str] = []
    good = []
    for entry in entries:
        size, labels, found = _check(entry)
        problems += found
        if not found:
            good.append((entry, size, labels))
    if problems and not (skip_bad and good):
        rest = "; …" if len(problems) > PROBLEMS_SHOWN else ""
        raise HerdsightError(
            f"{len(problems)} problem{'s' * (len(problems) > 1)} in the data: {'; '.join(problems[:PROBLEMS_SHOWN])}"
            f"{rest}. Fix the files, or list all problems and leave those pictures out with --skip-bad"
        )
    for problem in problems:
        console.print(f"Left out: {problem}")
    seen = {label.name for _, _, labels in good for label in labels}
    if not seen:
        raise HerdsightError(f"the {split} pictures of {root} have no labelled box")
    names = declared or sorted(seen)
    pictures = [
        Picture(
            entry.picture,
            size,
            np.clip(np.reshape([label.box for label in labels], (-1, 4)), 0, size * 2),
            np.array([names.index(label.name) for label in labels], int),
            entry.tags,
        )
        for entry, size, labels in good
    ]
    return PictureSet(tuple(names), pictures)


def _check(entry: Entry) -> tuple[tuple[int, int], list[Label], list[str]]:
    """A picture's size, its labels, and all that is wrong with them."""
    problems: list[str] = []
    try:
        height, width = read_image(entry.picture).shape[:2]
        labels = entry.read((width, height), problems)
    except HerdsightError as error:
        return (0, 0), [], [str(error)]
    except OSError as error:
        return (0, 0), [], [f"{error.filename}: {error.strerror}"]
    for label in labels:
        shares = label.box / (width, height, width, height)
        if not ((shares >= -OVERHANG) & (shares <= 1 + OVERHANG)).all():
            problems.append(f"{label.place}: the box lies outside the {width}×{height} picture")
        elif (shares[2:].clip(0, 1) <= shares[:2].clip(0, 1)).any():
            problems.append(f"{label.place}: the box has no area")
    return (width, height), labels, problems


def write_picture(folder: Path, name: str, image: Image, boxes: Boxes, classes: Array) -> None:
    """Write a picture with its YOLO label file beside it, which is how LabelImg opens them."""
    (folder / f"{name}.jpg").write_bytes(encode_jpeg(image, 95))
    shapes = centred(boxes) / np.tile(image.shape[1::-1], 2)
    np.savetxt(folder / f"{name}.txt", np.column_stack([classes, shapes]), fmt=["%d"] + ["%.6f"] * 4)
