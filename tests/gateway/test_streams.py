"""A stream's promises: order, failures, resends, epochs and time."""

import asyncio
import io
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import grpc
import numpy as np
import PIL.Image
import pytest
from sqlalchemy import func, select

from herdsight import background
from herdsight.boxes import Detections
from herdsight.client import AsyncClient, Client, StreamStart, make_frame
from herdsight.errors import HerdsightError, Reason
from herdsight.messages import to_seconds, to_timestamp
from herdsight.store import schema
from herdsight.store.database import state_url
from herdsight.v1 import common_pb2 as common
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.herd_pb2 import UpdateAnimalRequest
from tests.support.processes import free_address, wait_until
from tests.support.scenes import START, Played, film, herd_of, open_barn, shot

TRACKED, RECALLED, FAILED = pb.FRAME_STATUS_TRACKED, pb.FRAME_STATUS_RECALLED, pb.FRAME_STATUS_FAILED


def counted(barn):
    """The herd's boxes, and its observed seconds."""
    with barn.gateway.store.reading() as db:
        boxes = select(func.sum(schema.tracklets.c.box_count)).filter_by(herd=barn.herd)
        seconds = select(func.sum(schema.coverage.c.end_time - schema.coverage.c.start_time)).filter_by(herd=barn.herd)
        return db.scalar(boxes), round(db.scalar(seconds), 1)


def as_video(frames, codec, b_frames=3):
    """The same frames as Annex-B packets, in decoding order."""
    encoder = av.CodecContext.create({"h264": "libx264", "hevc": "libx265"}[codec], "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.gop_size, encoder.max_b_frames = (
        480,
        270,
        "yuv420p",
        20,
        b_frames,
    )
    encoder.options = (
        {"x265-params": "log-level=none:repeat-headers=1"} if codec == "hevc" else {"x264-params": "b-adapt=0"}
    )
    packets = []
    for index, frame in enumerate(frames):
        picture = av.VideoFrame.from_ndarray(
            cv2.imdecode(np.frombuffer(frame.image.encoded, np.uint8), 1), format="bgr24"
        )
        picture.pts = index
        packets += encoder.encode(picture)
    sent = []
    for number, packet in enumerate(packets + encoder.encode(), 1):
        video = pb.VideoPacket(
            codec=pb.VIDEO_CODEC_H265 if codec == "hevc" else pb.VIDEO_CODEC_H264,
            data=bytes(packet),
            keyframe=packet.is_keyframe,
        )
        sent.append(
            pb.Frame(
                sequence_number=number,
                capture_time=frames[packet.pts].capture_time,
                own=frames[packet.pts].own,
                packet=video,
            )
        )
    return sent


def test_a_stream_starts_answers_each_frame_in_order_and_ends_with_a_commit(any_barn):
    responses = list(any_barn.client.stream(StreamStart(herd=any_barn.herd, camera="pen"), film(herd_of(0, 1), 4)))
    assert responses[0].started.epoch == 1
    assert [each.result.sequence_number for each in responses if each.HasField("result")] == list(range(1, 21))
    assert responses[-1].commit.sequence_number == 20
    last = next(each.result for each in reversed(responses) if each.HasField("result"))
    assert [each.identity.name for each in last.sightings] in (["Animal 1", "Animal 2"], ["Animal 2", "Animal 1"])
    assert all(0.5 <= each.identity.confidence <= 1 for each in last.sightings)
    assert counted(any_barn) == (40, 3.8)


def test_revisions_bring_the_client_to_what_is_stored(any_barn):
    played = any_barn.play(film(lambda time: herd_of(0, 1, 2)(time)[: 3 - (time // 4 == 1)], 14))
    assert played.revisions
    assert played.final == {each.id: each.identity.animal for each in any_barn.tracklets()}


def test_an_empty_pen_is_an_ordinary_result(barn):
    played = barn.play(film(lambda time: herd_of(0)(time) if 2 < time < 6 else [], 10))
    assert set(played.statuses) == {TRACKED}
    assert played.animals(0) == played.animals(-1) == []
    assert barn.play([]).commits[-1].sequence_number == 0


def test_a_bad_frame_fails_alone_with_its_reason(barn):
    frames = film(herd_of(0, 1), 4)
    frames[3].image.encoded = frames[3].image.encoded[:900]
    frames[5].image.encoded = b"not a picture"
    frames[7].image.pixels.CopyFrom(common.Pixels(width=10, height=10, format=common.PIXEL_FORMAT_BGR, data=b"short"))
    frames[9].ClearField("capture_time")
    frames[11].capture_time.FromJsonString("2099-01-01T00:00:00Z")
    frames[13].own.detections.extend([frames[13].own.detections[0]] * 1000)
    huge = io.BytesIO()
    PIL.Image.new("1", (30_000, 30_000)).save(huge, "PNG")
    frames[15].image.encoded = huge.getvalue()
    played = barn.play(frames)
    reasons = {
        row: common.ErrorReason.Name(each.error.reason)[13:]
        for row, each in enumerate(played.results)
        if each.status != TRACKED
    }
    assert reasons == {
        3: "BAD_FRAME",
        5: "BAD_FRAME",
        7: "BAD_FRAME",
        9: "BAD_TIME",
        11: "BAD_TIME",
        13: "TOO_LARGE",
        15: "TOO_LARGE",
    }
    assert "cut off" in played.results[3].error.message
    assert played.tracklets(-1) == played.tracklets(0)


def test_boxes_are_clipped_or_dropped(barn):
    boxes = [[-20, 10, 60, 70], [np.nan, 0, 9, 9], [50, 50, 50, 90], [600, 0, 700, 50], [0, 0, np.inf, 9]]
    (result,) = barn.play([make_frame(1, START, shot([])[0], Detections.plain(boxes, np.ones(5)))]).results
    assert [each.detection.box for each in result.sightings] == [common.Box(left=0, top=10, right=60, bottom=70)]


def test_frames_may_be_of_any_format_and_size(barn):
    image, own = shot(herd_of(0)(0))
    odd, deep = image[:-1, :-3], image.astype(np.uint16) * 257
    pictures = [
        cv2.imencode(".png", each)[1].tobytes()
        for each in (odd, image[..., 0], cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), deep)
    ]
    frames = [
        make_frame(number, START + number, each, own)
        for number, each in enumerate([*pictures, cv2.resize(image, (3840, 2160)), image], 1)
    ]
    frames[-1].image.pixels.format, frames[-1].image.pixels.data = (
        common.PIXEL_FORMAT_I420,
        cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420).tobytes(),
    )
    played = barn.play(frames)
    assert played.statuses == [TRACKED] * 6
    assert len(played.final) == 1


def test_a_message_over_the_limit_is_refused_with_the_limit(barn):
    with pytest.raises(HerdsightError, match=str(64 * 2**20)) as raised:
        barn.play([make_frame(1, START, bytes(65 * 2**20))])
    assert raised.value.reason == Reason.TOO_LARGE


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_video_with_b_frames_is_answered_in_capture_order(barn, codec):
    packets = as_video(film(herd_of(0, 1), 6), codec)
    played = barn.play(packets)
    assert [each.sequence_number for each in played.results] != list(range(1, 31))
    assert [round(to_seconds(each.capture_time) - START, 3) for each in played.results] == [
        step / 5 for step in range(30)
    ]
    assert set(played.statuses) == {TRACKED}


def test_a_bad_packet_fails_frames_up_to_the_next_keyframe(barn):
    packets = as_video(film(herd_of(0, 1), 12), "h264", b_frames=0)
    packets[25].packet.data = packets[25].packet.data[:6] + b"\xff" * 40
    assert barn.play(packets).statuses == [TRACKED] * 25 + [FAILED] * 15 + [TRACKED] * 20


def test_a_resend_counts_once(any_barn):
    frames = film(herd_of(0, 1), 8)
    first = any_barn.play(frames[:25], stream_id="same")
    second = any_barn.play(frames[10:], stream_id="same")
    assert (second.started[0].committed_sequence_number, second.started[0].epoch) == (25, 2)
    assert second.statuses == [RECALLED] * 15 + [TRACKED] * 15
    assert second.tracklets(0) == second.tracklets(-1) == first.tracklets(0)
    assert counted(any_barn) == (80, 7.8)


def test_backfill_that_overlaps_counts_once_and_keeps_names(any_barn):
    frames = film(herd_of(0, 1), 30)
    live = any_barn.play(frames[75:])
    backfill = any_barn.play(frames[:100], backfill=True)
    assert backfill.statuses == [TRACKED] * 75 + [RECALLED] * 25
    assert backfill.animals(0) == backfill.animals(-1) == live.animals(0)
    assert counted(any_barn) == (300, 29.6)


def test_tracklets_do_not_reach_across_another_stream_s_footage(any_barn):
    frames = film(herd_of(0, 1), 12, pixels=False)
    any_barn.play(frames[20:35], backfill=True)
    played = any_barn.play(frames, backfill=True)
    assert played.animals(0) == played.animals(25) == played.animals(-1)
    assert (len(any_barn.animals()), len(any_barn.tracklets()), counted(any_barn)[0]) == (2, 6, 120)


def test_two_uploads_of_the_same_footage_at_once_count_once(any_barn):
    frames = film(herd_of(0, 1), 20, pixels=False)
    with ThreadPoolExecutor() as threads:
        played = list(threads.map(lambda _: any_barn.play(frames, backfill=True), range(2)))
    assert [len(each.results) for each in played] == [100, 100]
    assert counted(any_barn)[0] == 200
    assert len(any_barn.animals()) == 2


def test_the_newer_stream_takes_the_camera_and_the_older_is_told(any_barn):
    opened, done = threading.Event(), threading.Event()

    def idle():
        yield from film(herd_of(0), 1)
        opened.set()
        done.wait(60)

    with ThreadPoolExecutor() as threads:
        older = threads.submit(any_barn.play, idle(), stream_id="older")
        opened.wait()
        wait_until(lambda: _has_stream(any_barn))
        assert any_barn.play(film(herd_of(0), 1, start=START + 5), backfill=True).started[0].epoch == 2
        assert not older.done()
        any_barn.play(film(herd_of(0), 1, start=START + 10))
        assert older.exception(30).reason == Reason.SUPERSEDED
        done.set()
    with pytest.raises(HerdsightError, match="do not reconnect"):
        any_barn.play([], stream_id="older")


def _has_stream(barn):
    with barn.gateway.store.reading() as db:
        return db.scalar(select(schema.streams.c.id).filter_by(herd=barn.herd))


def test_times_that_repeat_go_back_or_restart_never_count_twice(barn):
    frames = film(herd_of(0, 1), 12)
    frames[10].capture_time.CopyFrom(frames[9].capture_time)
    frames[15].capture_time.CopyFrom(frames[12].capture_time)
    frames[20].capture_time.FromSeconds(5)
    for step, frame in enumerate(frames[30:]):
        frame.capture_time.CopyFrom(to_timestamp(step / 5))
    played = barn.play(frames)
    assert [row for row, status in enumerate(played.statuses) if status != TRACKED] == [10, 15]
    times = [to_seconds(each.capture_time) for each in played.results if each.status == TRACKED]
    assert (np.diff(times) > 0).all()
    assert times[-1] - START == pytest.approx(11.8, abs=0.1)
    assert played.animals(-1) == played.animals(0)


def test_a_rebooted_client_whose_clock_restarts_at_zero_is_counted(barn):
    first, second = (barn.play(film(herd_of(0, 1), 4, start=0)) for _ in range(2))
    assert set(second.statuses) == {TRACKED}
    assert second.animals(-1) == first.animals(-1)
    assert counted(barn) == (80, 7.6)


def test_a_live_stream_drops_the_oldest_frames_and_a_complete_one_none(barn, monkeypatch):
    from herdsight.gateway.following import Follower

    async def slowly(*arguments, follow=Follower.follow):
        await asyncio.sleep(0.05)
        await follow(*arguments)

    monkeypatch.setattr(Follower, "follow", slowly)
    frames = film(herd_of(0), 8, pixels=False)
    live = barn.play(frames, mode=pb.STREAM_MODE_LIVE)
    assert [each.sequence_number for each in live.results] == list(range(1, 41))
    assert pb.FRAME_STATUS_DROPPED in live.statuses
    assert live.statuses[-1] == TRACKED
    assert barn.play(frames, "other").statuses == [TRACKED] * 40


def test_the_client_resumes_video_across_a_restart_and_the_herd_survives(tmp_path):
    address, halfway, restarted = free_address(), threading.Event(), threading.Event()
    packets = as_video(film(herd_of(0, 1, 2), 20), "h264")

    def source():
        yield from packets[:55]
        restarted.wait(60)
        yield from packets[55:]

    def play():
        played = Played()
        with Client(address) as client:
            for response in client.stream(StreamStart(camera="pen"), source()):
                played.take(response)
                if len(played.results) > 45:
                    halfway.set()
        return played

    with ThreadPoolExecutor() as threads:
        with open_barn(state_url(tmp_path), listen=address) as barn:
            playing = threads.submit(play)
            assert halfway.wait(60)
            barn.client.herd.UpdateAnimal(UpdateAnimalRequest(animal=1, name="Daisy"))
        with open_barn(state_url(tmp_path), listen=address) as barn:
            restarted.set()
            played = playing.result(60)
            assert counted(barn) == (300, 19.8)
    assert len(played.started) == 2
    assert sorted(each.sequence_number for each in played.results) == list(range(1, 101))
    assert set(played.statuses) == {TRACKED}
    assert played.tracklets(-1) == played.tracklets(0)
    assert "Daisy" in [each.identity.name for each in played.results[-1].sightings]


def test_the_asyncio_client_streams_and_calls(barn):
    async def frames():
        for frame in film(herd_of(0), 3):
            yield frame

    async def use():
        async with AsyncClient(barn.address) as client:
            responses = [each async for each in client.stream(StreamStart(herd=barn.herd, camera="pen"), frames())]
            return responses, await client.herd.UpdateAnimal(UpdateAnimalRequest(herd=barn.herd, animal=1, tag="7"))

    responses, updated = background.run(use())
    assert sum(each.HasField("result") for each in responses) == 15
    assert updated.animal.name == "7"


def test_a_source_that_fails_has_its_frames_stored_first(barn):
    def source():
        yield from film(herd_of(0), 3)
        raise OSError("the card was pulled")

    with pytest.raises(OSError, match="pulled"):
        barn.play(source())
    assert counted(barn)[0] == 15


def test_a_stream_must_start_properly(barn):
    for first in (pb.StreamFramesRequest(frame=pb.Frame()), pb.StreamFramesRequest(start=StreamStart())):
        with pytest.raises(grpc.RpcError) as raised:
            list(barn.client.gateway.StreamFrames(iter([first])))
        assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_clients_that_leave_in_mid_stream_leave_nothing_behind(barn):
    async def tasks():
        return len(asyncio.all_tasks())

    frames, before = film(herd_of(0), 1, pixels=False), background.run(tasks())
    for number in range(40):
        requests = [pb.StreamFramesRequest(start=StreamStart(herd=barn.herd, camera=str(number)))]
        requests += [pb.StreamFramesRequest(frame=frame) for frame in frames]
        call = barn.client.gateway.StreamFrames(itertools.chain(requests, iter(lambda: time.sleep(0.2), None)))
        assert next(call).HasField("started")
        next(call)
        call.cancel()
    wait_until(lambda: background.run(tasks()) <= before, 20)
