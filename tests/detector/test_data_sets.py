"""Data sets as labelling tools save them, and what is said of bad ones."""

import json

import numpy as np
import pytest

from herdsight.errors import HerdsightError
from herdsight.evaluation.pictures import read_pictures
from herdsight.video.images import encode_jpeg

JPEG = encode_jpeg(np.random.default_rng(0).integers(0, 255, (100, 200, 3), np.uint8))
BOX = [20, 10, 120, 60]
YOLO = "1 0.35 0.35 0.5 0.5\n"
VOC = """<annotation>
\t<filename>renamed-since.jpg</filename>
\t<size><width>200</width><height>100</height><depth>3</depth></size>
\t<object>
\t\t<name>sow</name><pose>Unspecified</pose><difficult>0</difficult>
\t\t<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>120</xmax><ymax>60</ymax></bndbox>
\t</object>
</annotation>"""


def coco(name="a.jpg", **changes):
    categories = [{"id": 0, "name": "pigs"}, {"id": 7, "name": "sow", "supercategory": "pigs"}]
    annotation = {"id": 5, "image_id": 3, "category_id": 7, "bbox": [20, 10, 100, 50]} | changes
    images = [{"id": 3, "file_name": name, "width": 200, "height": 100}]
    return json.dumps({"images": images, "annotations": [annotation], "categories": categories})


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


LAYOUTS = {
    "ultralytics": {
        "data.yaml": "path: C:\\Users\\farm\\set\ntrain: images/train\nval: images/val\nnames:\n  0: boar\n  1: sow\n",
        "images/train/a.jpg": JPEG, "labels/train/a.txt": YOLO, "images/val/b.jpg": JPEG, "labels/val/b.txt": "",
    },
    "roboflow yolo with outlines": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['boar', 'sow']\n",
        "train/images/a.jpg": JPEG, "train/labels/a.txt": "1 0.1 0.1 0.6 0.3 0.4 0.6", "valid/images/b.jpg": JPEG,
    },
    "labelimg yolo on windows": {
        "classes.txt": "\ufeffboar\r\nsow\r\n", "a.JPG": JPEG, "a.txt": "\ufeff1\t0.35 0.35  0.5 0.5 \r\n\r\n",
        "._a.JPG": b"\0", "Thumbs.db": b"\0",
    },
    "cvat yolo": {
        "obj.names": "boar\nsow\n", "train.txt": "data/obj_train_data/a.jpg\n",
        "obj_train_data/a.jpg": JPEG, "obj_train_data/a.txt": YOLO,
    },
    "labelimg voc": {"a.jpg": JPEG, "a.xml": VOC},
    "voc": {
        "JPEGImages/a.jpg": JPEG, "Annotations/a.xml": VOC, "JPEGImages/b.jpg": JPEG,
        "ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\n",
    },
    "coco": {
        "train2017/a.jpg": JPEG, "val2017/a.jpg": JPEG, "annotations/instances_train2017.json": coco(),
        "annotations/instances_val2017.json": coco(bbox=[0, 0, 5, 5]),
    },
    "roboflow coco": {"train/a.jpg": JPEG, "train/_annotations.coco.json": coco()},
    "label studio coco": {"images/a.jpg": JPEG, "result.json": coco("images\\a.jpg")},
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_box(tmp_path, layout):
    data = read_pictures(write(tmp_path, LAYOUTS[layout]), "train")
    (picture,) = data.pictures
    np.testing.assert_allclose(picture.boxes, [BOX])
    assert data.labels[picture.classes[0]] == "sow"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, r"a\.jpg: no label file"),
        ({"a.txt": YOLO + "1 0.9 0.5 0.5 0.5"}, r"a\.txt:2: the box lies outside"),
        ({"a.txt": YOLO + "1 0.5 0.5 nan 0.5"}, r"a\.txt:2: "),
        ({"a.txt": "1 0.5 0.5 0 0.5"}, r"a\.txt:1: the box has no area"),
        ({"a.txt": YOLO + "\n2 0.5 0.5 0.1 0.1"}, r"a\.txt:3: unknown class 2"),
        ({"a.txt": "1 0,5 0,5 0,1 0,1"}, r"a\.txt:1: expected `class x y width height`"),
        ({"a.txt": YOLO, "a.jpg": b"text"}, r"a\.jpg: not a readable"),
        ({"a.xml": VOC.replace("sow", "cow")}, r"a\.xml:4: unknown class 'cow'"),
        ({"a.xml": VOC.replace("200", "400")}, r"a\.xml: labelled at 400×100"),
        ({"a.xml": VOC[:-5]}, r"a\.xml:8: not valid XML"),
        ({"set.json": coco(category_id=9)}, r"set\.json: annotation 5: unknown class 9"),
        ({"set.json": coco("gone.jpg")}, r"gone\.jpg: No such file"),
    ],
)
def test_a_problem_is_named_by_file_and_line(tmp_path, files, message):
    with pytest.raises(HerdsightError, match=message):
        read_pictures(write(tmp_path, {"classes.txt": "boar\nsow", "a.jpg": JPEG} | files), "train")


def test_bad_pictures_can_be_left_out(tmp_path):
    write(tmp_path, {"a.jpg": JPEG, "a.txt": YOLO, "b.jpg": JPEG})
    assert [picture.path.name for picture in read_pictures(tmp_path, "train", skip_bad=True).pictures] == ["a.jpg"]


def test_a_set_with_only_val_is_not_trained_on(tmp_path):
    write(tmp_path, {"val/images/a.jpg": JPEG, "val/labels/a.txt": YOLO})
    with pytest.raises(HerdsightError, match="no train pictures"):
        read_pictures(tmp_path, "train")


def test_sub_folders_are_tags(tmp_path):
    write(tmp_path, {"val/images/night/a.jpg": JPEG, "val/labels/night/a.txt": YOLO})
    assert read_pictures(tmp_path, "val").pictures[0].tags == ("night",)
