"""Damaged copies of good input give a result or a HerdsightError, and nothing else."""

import json
import re
from contextlib import suppress
from datetime import UTC
from functools import cache
from zoneinfo import ZoneInfo

import cv2
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from herdsight.batch.recordings import Selection, VideoFile
from herdsight.cli.herd_files import READ_COLUMNS
from herdsight.errors import HerdsightError
from herdsight.evaluation.label_files import voc_labels
from herdsight.evaluation.pictures import read_pictures
from herdsight.inference.model import Model
from herdsight.mot import read_mot
from herdsight.settings import load_settings
from herdsight.sheets import number, read_sheet
from herdsight.simulation.pen import Pen
from herdsight.tracking.tracker import Tracker
from herdsight.v1.gateway_pb2 import Frame
from herdsight.video.dates import parse_time, time_in_name
from herdsight.video.decoding import FrameDecoder
from herdsight.video.files import VideoWriter
from loadtest.clips import encode
from tests.platform.small_models import colour_embedder
from tests.support.needs import ROOT

fuzz = settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
TOKENS = [*"\n\r\t\0,;:\"'-[]{}<>&*#. ", "nan", "inf", "1e999", "-1", "0", "9" * 30, "null", "[]", "{}", "٣", "²", "牛"]
PIECES = st.sampled_from([token.encode() for token in TOKENS]) | st.binary(max_size=4)
EDITS = st.lists(st.tuples(st.integers(0, 2**20), st.sampled_from([0, 1, 1, 2, 5]), PIECES), min_size=1, max_size=4)


def damaged(content, edits, *, words=False):
    """Each edit replaces a few bytes or, in text, a few words and signs."""
    parts = re.findall(rb"[\w.]+|.", content, re.DOTALL) if words else [bytes([byte]) for byte in content]
    for place, length, piece in edits:
        at = place * 7919 % (len(parts) + 1)
        parts[at : at + length] = [piece]
    return b"".join(parts)


def read_reads(path):
    for _, row in read_sheet(path, READ_COLUMNS, READ_COLUMNS):
        parse_time(row["time"], UTC), number(row["x"])


def read_set(path):
    cv2.imwrite(path.with_name("cow.jpg"), images()[0])
    if path.suffix == ".yaml":
        path.with_name("cow.txt").write_text("0 0.5 0.5 0.2 0.2")
    assert read_pictures(path.parent, "train").pictures


def read_times(path):
    text = path.read_text(errors="replace")
    time_in_name(text, ZoneInfo("Asia/Shanghai")), parse_time(text, ZoneInfo("Asia/Shanghai"))


COCO = {
    "images": [{"id": 1, "file_name": "cow.jpg", "width": 160, "height": 90, "tags": ["day"]}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 50, 40]}],
    "categories": [{"id": 1, "name": "cow"}],
}
VOC = "<annotation><size><width>160</width><height>90</height></size><object><name>cow</name><bndbox><xmin>1</xmin>"
VOC += "<ymin>2</ymin><xmax>50</xmax><ymax>60</ymax></bndbox></object></annotation>"
TEXTS = {
    "det.txt": (read_mot, "1,-1,10,20,30,40,0.9,-1,-1,-1\n2,-1,11,21,30,40,0.8,-1,-1,-1\n"),
    "darklabel.txt": (read_mot, "0,2,1,10,20,30,40,sheep,2,50,20,30,40,sheep\n1,sheep,1,10,20,30,40\n"),
    "reads.csv": (read_reads, "tag;time;camera;x;y\n4711;2024-03-01 06:30:05;barn;10,5;20\n"),
    "farm.yaml": (load_settings, (ROOT / "docs/cameras.md").read_text().split("```")[1].removeprefix("yaml")),
    "cow.txt": (read_set, "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.3 0.1 0.3 0.4\n"),
    "cow.xml": (read_set, VOC),
    "coco.json": (read_set, json.dumps(COCO)),
    "data.yaml": (read_set, "path: .\ntrain: .\nval: [.]\nnames: {0: cow, 1: calf}\n"),
    "time.txt": (read_times, "2024-03-01T06:30:05+01:00"),
}


@cache
def images():
    return [frame.image for frame in Pen(seconds=2, animals=2, width=160, height=90).frames()]


@pytest.mark.parametrize("name", TEXTS)
def test_files_that_people_write(tmp_path, name):
    (read, text), path = TEXTS[name], tmp_path / name
    path.write_text(text)
    read(path)

    @fuzz
    @given(EDITS)
    def check(edits):
        path.write_bytes(damaged(text.encode(), edits, words=True))
        with suppress(HerdsightError, FileNotFoundError):  # the command names a missing file in one line too
            read(path)

    check()


def test_a_voc_size_that_only_looks_like_a_number_is_passed_over(tmp_path):
    path, problems = tmp_path / "cow.xml", []
    assert ">160<" in VOC
    path.write_text(VOC.replace(">160<", ">²160<"))
    assert (len(voc_labels(path, (160, 90), (), problems)), problems) == (1, [])


@pytest.mark.parametrize("codec", ["h264", "h265", "jpeg", "raw"])
def test_every_frame_comes_out_of_the_decoder_once(codec):
    good = encode([cv2.resize(image, (64, 32)) for image in images()], codec)

    @fuzz
    @given(st.integers(0, len(good) - 1), EDITS)
    def check(victim, edits):
        decoder, out = FrameDecoder(), []
        for index, original in enumerate(good):
            frame = Frame(sequence_number=index, capture_time={"seconds": index})
            frame.MergeFrom(original)
            if index == victim and codec == "raw":
                frame.image.pixels.width, frame.image.pixels.format = edits[0][0], edits[0][1] + len(edits)
            elif index == victim:
                holder, field = (frame.image, "encoded") if codec == "jpeg" else (frame.packet, "data")
                setattr(holder, field, damaged(getattr(holder, field), edits))
            out += decoder.feed(frame)
        out += decoder.flush()
        assert sorted(each.frame.sequence_number for each in out) == list(range(len(good)))
        assert all(each.error or each.picture.image.shape[2] == 3 for each in out)

    check()


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
@pytest.mark.filterwarnings("ignore:.*did not use these options")
def test_video_files(tmp_path, name):
    with VideoWriter(path := tmp_path / name, 5) as video:
        for image in images():
            video.write(image)
    content = path.read_bytes()

    @settings(fuzz, max_examples=150)
    @given(EDITS)
    def check(edits):
        path.write_bytes(damaged(content, [(place, len(piece), piece) for place, _, piece in edits]))
        with suppress(HerdsightError):
            assert all(number >= 0 for number, _, _ in VideoFile(path, None).shots(Selection()))

    check()


@fuzz
@given(EDITS)
def test_model_files(edits):
    with suppress(HerdsightError):
        assert Model.parse(damaged(colour_embedder().content, edits)).info.kind == "embedder"


@fuzz
@given(EDITS)
@pytest.mark.filterwarnings("ignore")
def test_checkpoints(edits):
    tracker, (first, second) = Tracker(), Pen(seconds=0.4, animals=2).frames()
    tracker.update(first.time, first.detections)
    with suppress(HerdsightError):
        tracker.reset(damaged(tracker.checkpoint(), edits))
        assert len(tracker.update(second.time, second.detections).tracklets) == len(second.detections)
