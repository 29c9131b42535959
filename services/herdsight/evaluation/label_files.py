"""Parsers for YOLO, Pascal VOC and COCO label files."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from herdsight.arrays import Array
from herdsight.boxes import cornered
from herdsight.errors import HerdsightError


@dataclass(frozen=True)
class Label:
    """One labelled box, not yet checked against its picture."""

    place: str  # the file and line, for messages
    name: str
    box: Array  # left, top, right, bottom, in pixels


@dataclass(frozen=True)
class CocoImage:
    name: str
    size: tuple[int, int]
    tags: tuple[str, ...]
    annotations: list[tuple[str, object, object]]  # the place, category id and bbox


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeError:
        raise HerdsightError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def yolo_labels(path: Path, size: tuple[int, int], names: Sequence[str], problems: list[str]) -> list[Label]:
    """Read boxes, and outlines as the boxes around them. With no `names`, a class is named by its number."""
    labels = []
    for number, line in enumerate(read_lines(path), 1):
        if not line:
            continue
        place = f"{path}:{number}"
        try:
            index, *values = map(float, line.split())
        except ValueError:
            index, values = 0, []
        if len(values) < 4 or len(values) % 2:
            problems.append(f"{place}: expected `class x y width height`, found {line[:60]!r}")
        elif not index.is_integer() or index < 0 or (names and index >= len(names)):
            problems.append(f"{place}: unknown class {index:g}" + (f"; the last is {len(names) - 1}" if names else ""))
        else:
            points = np.reshape(values, (-1, 2)) * size
            box = cornered(points.ravel()) if len(points) == 2 else np.r_[points.min(0), points.max(0)]
            labels.append(Label(place, names[int(index)] if names else str(int(index)), box))
    return labels


def voc_labels(path: Path, size: tuple[int, int], names: Sequence[str], problems: list[str]) -> list[Label]:
    root, lines = _parse_xml(path)
    stated = [(root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")]
    if all(side.isdecimal() for side in stated):
        check_size(str(path), (int(stated[0]), int(stated[1])), size)
    labels = []
    for item in root.findall("object"):
        place, name = f"{path}:{lines[item]}", (item.findtext("name") or "").strip()
        try:
            box = np.array([float(item.findtext(f"bndbox/{key}") or "") for key in ("xmin", "ymin", "xmax", "ymax")])
        except ValueError:
            problems.append(f"{place}: the object has no bndbox of four numbers")
            continue
        if not name or (names and name not in names):
            problems.append(f"{place}: unknown class {name!r}")
        else:
            labels.append(Label(place, name, box))
    return labels


def _parse_xml(path: Path) -> tuple[Element, dict[Element, int]]:
    """The document, and the line on which each of its elements starts."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    lines: dict[Element, int] = {}
    parser.StartElementHandler = lambda tag, keys: lines.setdefault(builder.start(tag, keys), parser.CurrentLineNumber)
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        raise HerdsightError(f"{path}:{error.lineno}: not valid XML: {expat.ErrorString(error.code)}") from None
    except ValueError:
        raise HerdsightError(f"{path}:1: unsupported encoding; save it as UTF-8") from None
    return builder.close(), lines


def read_coco(path: Path) -> tuple[dict[object, str], list[CocoImage]] | None:
    """The categories by id, and the images; None for JSON that is not COCO. Crowd regions are left out."""
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise HerdsightError(f"{path}:{getattr(error, 'lineno', 1)}: not valid JSON") from None
    if not isinstance(document, dict) or "images" not in document:
        return None
    try:
        by_image = defaultdict(list)
        for index, item in enumerate(document["annotations"]):
            if item.get("iscrowd") not in (1, "1"):
                place = f"{path}: annotation {item.get('id', index)}"
                by_image[item["image_id"]].append((place, item.get("category_id"), item.get("bbox")))
        images = [
            CocoImage(
                item["file_name"].replace("\\", "/"),
                (int(item.get("width") or 0), int(item.get("height") or 0)),
                tuple(map(str, item.get("tags") or (item.get("extra") or {}).get("user_tags") or ())),
                by_image.pop(item["id"], []),
            )
            for item in document["images"]
        ]
        used = {category for image in images for _, category, _ in image.annotations}
        parents = {item.get("supercategory") for item in document["categories"]}  # Roboflow lists them as categories
        names = {c["id"]: str(c["name"]) for c in document["categories"] if c["id"] in used or c["name"] not in parents}
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise HerdsightError(f"{path}: not a complete COCO file ({type(error).__name__}: {error})") from None
    for image_id, annotations in by_image.items():
        raise HerdsightError(f"{annotations[0][0]}: there is no image with id {image_id!r}")
    return names, images


def coco_labels(image: CocoImage, names: dict[object, str], size: tuple[int, int], problems: list[str]) -> list[Label]:
    check_size(image.name, image.size, size)
    labels = []
    for place, category, bbox in image.annotations:
        try:
            left, top, width, height = np.array(bbox, float).reshape(4)
        except TypeError, ValueError:
            problems.append(f"{place}: bbox is not four numbers")
            continue
        if category in names:
            labels.append(Label(place, names[category], np.array([left, top, left + width, top + height])))
        else:
            problems.append(f"{place}: unknown class {category!r}")
    return labels


def check_size(place: str, stated: tuple[int, int], size: tuple[int, int]) -> None:
    """Pixel boxes drawn on a picture that was later resized or turned are wrong. LabelImg writes 0 for no size."""
    if all(stated) and stated != size:
        raise HerdsightError(f"{place}: labelled at {stated[0]}×{stated[1]}, but the picture is {size[0]}×{size[1]}")
