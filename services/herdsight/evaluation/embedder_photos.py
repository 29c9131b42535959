"""Crops sorted into a folder per animal or posture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from herdsight.arrays import Array, Image
from herdsight.errors import HerdsightError
from herdsight.video.images import list_images, read_image, shrunk

LONGEST_SIDE = 256  # twice any model's input, and small enough to keep a herd's phone photos in memory


@dataclass(frozen=True)
class Photos:
    names: tuple[str, ...]  # of the folders
    labels: Array  # each photo's index into `names`
    images: list[Image]

    @property
    def truth(self) -> Array:
        return np.array(self.names)[self.labels]


def read_photos(root: Path, *splits: str) -> Photos:
    """Read the folders in `root`, or in the first of its `splits` that it has. Hidden and stray files are left out."""
    if not root.is_dir():
        raise HerdsightError(f"{root} is not a folder")
    parts = {folder.name.lower(): folder for folder in _folders(root)}
    root = next((parts[split] for split in splits if split in parts), root)
    found = {folder.name: paths for folder in _folders(root) if (paths := _pictures(folder))}
    if not found:
        raise HerdsightError(f"{root} has no folders of pictures; it needs one for each animal or posture")
    if mixed := {name.lower() for name in found} & {"train", "enrol", "val", "valid", "test", "query"}:
        raise HerdsightError(f"{root} holds the split {min(mixed)}: give the folder of the one split that you mean")
    labels = np.repeat(range(len(found)), [len(paths) for paths in found.values()])
    return Photos(
        tuple(found), labels, [shrunk(read_image(path), LONGEST_SIDE) for paths in found.values() for path in paths]
    )


def _folders(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


def _pictures(folder: Path) -> list[Path]:
    return list_images(folder) + [path for inner in _folders(folder) for path in _pictures(inner)]
