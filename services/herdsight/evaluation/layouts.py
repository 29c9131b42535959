"""Finds a data set's pictures, labels and class names in the folders that labelling tools write."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import yaml

from herdsight.errors import HerdsightError
from herdsight.evaluation.label_files import Label, coco_labels, read_coco, read_lines, voc_labels, yolo_labels
from herdsight.video.images import SUFFIXES

Split = Literal["train", "val"]

SPLIT_NAME = re.compile(r"(?:^|_)(train|val|test)(?:ing|id|idation)?\d*(?:_data)?$", re.IGNORECASE)
PICTURE_FOLDERS = {"images": "labels", "JPEGImages": "Annotations"}
NAME_FILES = ("classes.txt", "obj.names", "predefined_classes.txt", "_darknet.labels")


@dataclass(frozen=True)
class Entry:
    picture: Path
    read: Callable[[tuple[int, int], list[str]], list[Label]]  # takes the picture's size, and a list to add problems to
    tags: tuple[str, ...] = ()


def find_entries(root: Path, split: Split) -> tuple[list[str], list[Entry]]:
    """The class names, where the set declares them, and the pictures of a split. A set with no splits serves as any."""
    if not root.exists():
        raise HerdsightError(f"{root}: no such data set")
    settings_file = root if root.suffix in (".yaml", ".yml") else None
    root = root.parent if settings_file else root
    if not root.is_dir():
        raise HerdsightError(f"{root} is not a data set's folder")
    files = _files(root)
    candidates = [settings_file] if settings_file else [f for f in files if f.match("*.y*ml") and f.parent == root]
    settings = next((found for found in map(_settings, candidates) if "names" in found or split in found), {})
    pictures = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not settings and (coco := _coco_entries(root, split, files, pictures)):
        return coco
    names = _names(settings, files)
    lists = root / "ImageSets/Main"
    if "train" in settings or "val" in settings:
        pictures = _listed(root, settings, split)
    elif (lists / "train.txt").exists() and (lists / "val.txt").exists():
        stems = set(read_lines(lists / f"{split}.txt"))
        pictures = [picture for picture in pictures if picture.stem in stems]
    else:
        pictures = _in_split(root, pictures, split)
    return names, [Entry(picture, partial(_labels_beside, picture, names), _tags(picture)) for picture in pictures]


def _files(folder: Path) -> list[Path]:
    """All files below a folder but hidden ones, in natural order, so that neighbouring frames stay neighbours."""
    found = (file for file in folder.rglob("*") if file.is_file())
    shown = (file for file in found if not any(part.startswith((".", "__")) for part in file.relative_to(folder).parts))
    return sorted(shown, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise HerdsightError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML") from None
    return {str(key).lower(): value for key, value in settings.items()} if isinstance(settings, dict) else {}


def _names(settings: dict[str, Any], files: list[Path]) -> list[str]:
    names = settings.get("names")
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        return [str(by_number.get(str(number), number)) for number in range(len(names))]
    if names:
        return [str(name) for name in (names if isinstance(names, list) else [names])]
    return next(([line for line in read_lines(file) if line] for file in files if file.name in NAME_FILES), [])


def _in_split(root: Path, files: Iterable[Path], split: Split) -> list[Path]:
    def split_of(file: Path) -> str | None:
        parts = file.relative_to(root).parts[:-1] + ((file.stem,) if file.suffix == ".json" else ())
        return next((match[1].lower() for match in map(SPLIT_NAME.search, parts) if match), None)

    splits = {file: split_of(file) for file in files}
    return [file for file, found in splits.items() if found == split] if any(splits.values()) else list(splits)


def _locate(root: Path, written: str) -> Path:
    """A path as another machine wrote it, or as Roboflow does with a needless `..`: its longest tail that is here."""
    path = Path(written.replace("\\", "/"))
    tails = [root.joinpath(*path.parts[start:]) for start in range(len(path.parts)) if path.parts[start] not in "../"]
    return next((tail for tail in [*tails, root / path] if tail.exists()), root / path)


def _listed(root: Path, settings: dict[str, Any], split: Split) -> list[Path]:
    """The pictures that data.yaml names, as folders or as text files of paths."""
    base = root / str(settings.get("path") or ".")
    written = settings.get(split) or []
    pictures = []
    for item in map(str, written if isinstance(written, list) else [written]):
        place = base / item if settings.get("path") and (base / item).exists() else _locate(root, item)
        if place.is_dir():
            pictures += [file for file in _files(place) if file.suffix.lower() in SUFFIXES]
        else:
            pictures += [_locate(place.parent, line) for line in read_lines(place) if line]
    return pictures


def _labels_beside(picture: Path, names: list[str], size: tuple[int, int], problems: list[str]) -> list[Label]:
    parts = picture.parts
    places = [
        Path(*parts[:index], folder, *parts[index + 1 :])
        for index in reversed(range(len(parts) - 1))
        if parts[index] in PICTURE_FOLDERS
        for folder in (PICTURE_FOLDERS[parts[index]], "annotations", "Annotations")
    ]
    for place in [*places, picture]:
        for suffix, parse in ((".txt", yolo_labels), (".xml", voc_labels)):
            if place.with_suffix(suffix).is_file():
                return parse(place.with_suffix(suffix), size, names, problems)
    raise HerdsightError(f"{picture}: no label file (an empty {picture.stem}.txt says that it shows no animal)")


def _tags(picture: Path) -> tuple[str, ...]:
    """A sub-folder of the pictures' folder, such as images/night, is a tag."""
    folder = picture.parent
    inside = folder.parent.name in PICTURE_FOLDERS or SPLIT_NAME.search(folder.parent.name)
    return (
        (folder.name,) if inside and folder.name not in PICTURE_FOLDERS and not SPLIT_NAME.search(folder.name) else ()
    )


def _coco_entries(
    root: Path, split: Split, files: list[Path], pictures: list[Path]
) -> tuple[list[str], list[Entry]] | None:
    others = ("captions_", "person_keypoints_")
    candidates = (file for file in files if file.suffix == ".json" and not file.name.startswith(others))
    documents = {file: document for file in candidates if (document := read_coco(file))}
    if not documents:
        return None
    by_name: dict[str, list[Path]] = {}
    for picture in pictures:
        by_name.setdefault(picture.name, []).append(picture)
    names: list[str] = []
    entries = []
    for file in _in_split(root, documents, split):
        categories, images = documents[file]
        names += categories.values()
        for image in images:
            namesakes = by_name.get(Path(image.name).name, [])
            exact = [picture for picture in namesakes if picture.as_posix().endswith(f"/{image.name}")] or namesakes
            matches = _in_split(root, exact, split) or exact or [file.parent / image.name]
            if len(matches) > 1:
                matches = [picture for picture in matches if file.parent in picture.parents] or matches
            if len(matches) > 1:
                raise HerdsightError(f"{file}: {image.name} could be {matches[0]} or {matches[1]}")
            entries.append(Entry(matches[0], partial(coco_labels, image, categories), image.tags))
    return list(dict.fromkeys(names)), entries
