"""Up to each stated limit, input works. Past it, the refusal is clear, under a cap on memory and processor time."""

import io
import queue
import resource
import uuid
from contextlib import ExitStack

import grpc
import numpy as np
import PIL.Image
import pytest
from sqlalchemy import insert

from herdsight.boxes import Detections
from herdsight.client import StreamStart, make_frame
from herdsight.errors import HerdsightError
from herdsight.gateway import servicer
from herdsight.messages import MAX_BOXES
from herdsight.store import herds, schema
from herdsight.store.database import state_url
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.herd_pb2 import ListAnimalsRequest
from herdsight.video.decoding import FrameDecoder
from herdsight.video.images import resize
from herdsight.video.pictures import decode_picture
from loadtest.clips import recorded
from tests.support.command import refusal
from tests.support.scenes import START, open_barn
from tests.support.tracking import ffmpeg


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.fixture(scope="module")
def bombs(tmp_path_factory):
    """Small files of huge pictures."""
    folder = tmp_path_factory.mktemp("bombs")
    (folder / "png").mkdir()
    PIL.Image.new("1", (30_000, 30_000)).save(folder / "png/huge.png")
    small = io.BytesIO()
    PIL.Image.new("L", (1234, 1234)).save(small, "JPEG")
    (folder / "huge.jpg").write_bytes(small.getvalue().replace((1234).to_bytes(2) * 2, (60_000).to_bytes(2) * 2))
    ffmpeg("-f", "lavfi", "-i", "color=s=8000x8000", "-frames:v", 1, "-preset", "ultrafast", folder / "huge.mp4")
    return folder


@pytest.mark.parametrize("arguments", ["track huge.mp4", "track png --fps 1 --detections none.txt", "zones huge.jpg"])
def test_a_small_file_of_a_huge_picture_is_refused(bombs, tmp_path, arguments):
    (bombs / "none.txt").touch()
    said = refusal(*arguments.split(), "--out", tmp_path / "out.png", cwd=bombs, preexec_fn=capped)
    assert "over the limit of 52,000,000 pixels" in said


def test_a_video_packet_of_a_huge_picture_fails_its_frame(bombs, monkeypatch):
    monkeypatch.setattr("herdsight.video.files.check_size", lambda *_: None)  # as a client that checks nothing
    decoder = FrameDecoder()
    (decoded,) = decoder.feed(recorded(bombs / "huge.mp4", 1)[0][1]) + decoder.flush()
    assert "52,000,000 pixels" in str(decoded.error)


def test_a_frame_may_have_the_most_boxes_and_no_more(barn):
    corners = np.array(np.divmod(np.arange(MAX_BOXES + 1), 40)).T * 50
    own = Detections.plain(np.hstack([corners, corners + 30]), np.ones(len(corners)))
    full, over = barn.play([make_frame(1, START, own=own[:-1]), make_frame(2, START + 1, own=own)]).results
    assert len(full.sightings) == MAX_BOXES
    assert f"limit of {MAX_BOXES}" in over.error.message


def test_a_page_is_no_larger_than_the_limit(barn):
    with barn.gateway.store.writing() as db:
        herds.lock(db, barn.herd, create=True)
        rows = [{"herd": barn.herd, "number": number, "join_time": START} for number in range(1, 1201)]
        db.execute(insert(schema.animals), rows)
    page = barn.client.herd.ListAnimals(ListAnimalsRequest(herd=barn.herd, page_size=2**31 - 1))
    assert (len(page.animals), len(barn.animals())) == (1000, 1200)


def test_one_stream_too_many_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(servicer, "MOST_STREAMS", 3)

    with open_barn(state_url(tmp_path)) as barn, ExitStack() as stack:

        def begin():
            requests = queue.SimpleQueue()
            stack.callback(requests.put, None)
            requests.put(pb.StreamFramesRequest(start=StreamStart(camera=uuid.uuid4().hex)))
            stack.callback((call := barn.client.gateway.StreamFrames(iter(requests.get, None))).cancel)
            return next(call)

        assert all(begin().HasField("started") for _ in range(3))
        with pytest.raises(grpc.RpcError, match="limit of 3") as refused:
            begin()
        assert refused.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("width", [80, 2001, 4000])
def test_a_jpeg_is_turned_by_its_exif_orientation_once_at_any_size(width):
    upright = np.zeros((width // 2, width, 3), np.uint8)
    upright[: width // 4, : width // 4] = 255
    exif, saved = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(upright)).save(saved, "JPEG", exif=exif)
    picture = decode_picture(saved.getvalue())
    assert (picture.height, picture.width) == upright.shape[:2]
    for image in (picture.scaled(64, 32), picture.scaled(1600, 800), picture.image):
        assert np.abs(image - resize(upright, *image.shape[1::-1]).astype(int)).mean() < 3
    with pytest.raises(HerdsightError, match="cut off"):
        decode_picture(saved.getvalue()[:-30])
