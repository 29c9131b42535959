"""Work that a gateway must not do, counted and never timed."""

import asyncio
import gc
import threading

import numpy as np
import pytest
from sqlalchemy import event, insert

from herdsight import background
from herdsight.boxes import Detections
from herdsight.client import StreamStart, make_frame
from herdsight.detection.servicer import DetectionServicer
from herdsight.gateway.ledger import Entry
from herdsight.settings import Settings
from herdsight.store import schema
from herdsight.store.database import state_url
from herdsight.v1.detection_pb2 import DetectResponse
from herdsight.v1.gateway_pb2 import STREAM_MODE_LIVE
from loadtest.cameras import Load
from loadtest.clips import encode
from loadtest.servers import Server
from tests.platform.small_models import blind_detector
from tests.support.scenes import START, film, grazing, herd_of, open_barn
from tests.support.tiny_detector import tiny_detector


def test_a_still_scene_keeps_its_boxes_until_something_moves_or_the_time_is_up(tmp_path, monkeypatch):
    calls, detect, noise = [], DetectionServicer.Detect, np.random.default_rng(0)
    monkeypatch.setattr(DetectionServicer, "Detect", lambda *request: calls.append(1) or detect(*request))

    def script(time):  # still for 6 s, and then one of three walks
        return [grazing(0, 0), grazing(1, 0), (2, complex(100 + 25 * max(0, time - 6), 200), 0.0)]

    def grain(_, image, __):
        return (image + noise.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8), None

    settings = Settings.model_validate({"cameras": {"thrifty": {"still_seconds": 2}}})
    frames, played = film(script, 8, effect=grain), {}
    with open_barn(state_url(tmp_path), settings, detector=tiny_detector()) as barn:
        for camera, expected in (("plain", 40), ("thrifty", 4 + 9)):
            calls.clear()
            played[camera] = barn.play(frames, camera, herd=camera).results
            assert len(calls) == expected
    assert [each.sightings[0].detection for each in played["thrifty"][:10]] == [
        played["plain"][0].sightings[0].detection
    ] * 10
    for plain, thrifty in zip(played["plain"][30:], played["thrifty"][30:], strict=True):
        assert [each.detection for each in thrifty.sightings] == [each.detection for each in plain.sightings] != []


def test_a_live_camera_takes_no_extra_crops_of_its_first_seconds(barn):
    def embedded(camera, **start):
        answered = threading.Semaphore(1)
        paced = (frame for frame in film(herd_of(0, 1), 20, fps=2) if answered.acquire())
        count = 0
        for response in barn.client.stream(StreamStart(camera=camera, herd=barn.herd, **start), paced):
            if response.HasField("result"):
                count += response.result.embedded_count
                answered.release()
        return count

    assert 0 < embedded("live", mode=STREAM_MODE_LIVE) < embedded("recorded") / 2


def test_many_cameras_take_turns_at_the_detector_and_drop_the_rest(tmp_path, monkeypatch):
    inside, counts = [], []

    async def slowly(*_):
        inside.append(None)
        counts.append(len(inside))
        await asyncio.sleep(0.05)
        return inside.pop() or DetectResponse()

    monkeypatch.setattr(DetectionServicer, "Detect", slowly)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})
    blind_detector().save(tmp_path / "blind.onnx")
    frames = encode([np.zeros((16, 16, 3), np.uint8)], "raw")
    with open_barn(state_url(tmp_path), detector=tmp_path / "blind.onnx") as barn:
        figures = background.run(Load(frames, fps=20, seconds=2, warm_up=0).run(Server(barn.address), 8))
    assert max(counts) == 2
    assert figures["dropped"] > 0 == figures["failed"]
    assert figures["worst_camera_tracked_percent"] > figures["best_camera_tracked_percent"] / 2


def flickers(count, start):
    """Ten steady animals, and five boxes a frame that are never seen again."""
    steady = np.arange(10)[:, None] * [100, 0, 100, 0] + [0, 0, 60, 60]
    for number in range(1, count + 1):
        ghosts = np.arange(1, 6)[:, None] * [0, 2000, 0, 2000] + [2000 * number, 0, 2000 * number + 30, 30]
        yield make_frame(number, start + number / 2, own=Detections.plain(np.vstack([steady, ghosts]), np.ones(15)))


def test_a_stream_forgets_its_short_tracklets(barn):
    held = []
    for response in barn.client.stream(StreamStart(camera="pen", herd=barn.herd), flickers(240, START)):
        if response.result.sequence_number in (60, 220):
            held.append(sum(type(each) is Entry for each in gc.get_objects()))
    assert len(barn.tracklets()) == 1210
    assert 10 <= max(held) < 150


def test_a_hundred_thousand_stored_tracklets_make_no_frame_dearer(tmp_path):
    steps = [0]

    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    with open_barn(state_url(tmp_path)) as barn:
        store = barn.gateway.store
        event.listen(store.engine, "checkout", count_steps)

        def cost(start):
            steps.clear()
            barn.play(flickers(40, start))
            return len(steps)

        cost(START)
        before = cost(START + 1000)
        row = {"herd": "default", "camera": "pen", "receive_time": START, "box_count": 2, "ends": bytes(32)}
        row |= {"open": False, "settled": True, "confidence": 1.0}
        old = ({"id": -at, "start_time": START - at - 1, "end_time": START - at} for at in range(1000, 101_000))
        with store.writing() as db:
            rows = [row | each | dict.fromkeys(("animal", "guess"), each["id"] % 10 + 1) for each in old]
            db.execute(insert(schema.tracklets), rows)
        assert cost(START + 2000) == pytest.approx(before, rel=0.5)
