"""Two `herdsight serve` gateways on one PostgreSQL."""

import asyncio
import itertools
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from herdsight.client import AsyncClient, Client, StreamStart, make_frame
from herdsight.gateway.watch import HELD_FRAME_SECONDS
from herdsight.inference.defaults import default_path
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.herd_pb2 import ListAnimalsRequest, ListTrackletsRequest
from herdsight.v1.status_pb2 import ListCameraStatusesRequest
from herdsight.v1.status_pb2_grpc import StatusServiceStub
from tests.platform.served import pen_frames, served
from tests.support.command import herdsight
from tests.support.postgres import Postgres
from tests.support.processes import free_address, wait_until

CROWD = int(os.environ.get("HERDSIGHT_TEST_CROWD", 60))


@dataclass
class Served:
    address: str
    metrics: callable
    folder: Path

    def metric(self, series):
        found = re.search(rf"^{re.escape(series)} (\S+)$", self.metrics(), re.M)
        return found and float(found[1])

    def stream(self, frames, **start):
        with Client(self.address) as client:
            return [each.result for each in client.stream(StreamStart(**start), frames) if each.HasField("result")]

    def statuses(self, herd):
        with Client(self.address) as client:
            return StatusServiceStub(client.channel).ListCameraStatuses(ListCameraStatusesRequest(herd=herd)).statuses


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def gateways(postgres, tmp_path_factory):
    folders = [tmp_path_factory.mktemp("gateway") for _ in range(2)]
    for folder in folders:
        (folder / "settings.yaml").write_text("")
    arguments = "gateway", "--no-adapt", "--config=settings.yaml", "--database", postgres.new_database()
    arguments += "--embedder", default_path("embedder")
    with served(folders[0], *arguments) as first, served(folders[1], *arguments) as second:
        yield Served(*first, folders[0]), Served(*second, folders[1])


def empty_frames(count, behind=0):
    for number in range(1, count + 1):
        frame = make_frame(number, time.time() - behind + number / 1000)
        frame.own.SetInParent()
        yield frame


def test_two_gateways_that_see_one_herd_make_each_animal_once(gateways):
    frames = list(pen_frames(8))
    with ThreadPoolExecutor() as threads, Client(gateways[0].address) as client:
        for herd in ("a", "b", "c"):
            sending = [threads.submit(each.stream, frames, herd=herd, camera=each.address) for each in gateways]
            assert [len(results.result()) for results in sending] == [len(frames)] * 2
            assert len(client.herd.ListAnimals(ListAnimalsRequest(herd=herd, show_left=True)).animals) == 4
            for gateway in gateways:
                tracklets = client.herd.ListTracklets(ListTrackletsRequest(herd=herd, camera=gateway.address)).tracklets
                named = [each.identity.animal for each in tracklets if each.identity.animal]
                assert len(tracklets) == 4 and 0 < len(named) == len(set(named))


def test_any_gateway_tells_a_cameras_skew_and_last_error(gateways):
    broken = make_frame(9, time.time() - 299, b"no picture")
    gateways[0].stream([*empty_frames(3, behind=300), broken], herd="late", camera="Süd")
    (status,) = wait_until(lambda: [each for each in gateways[1].statuses("late") if not each.streaming])
    assert -420 < status.clock_skew.ToSeconds() <= -298 and "JPEG" in status.last_error.message and status.gateway
    told = herdsight("status", "--server", gateways[1].address, "--herd=late", "--json").stdout
    assert json.loads(told)["cameras"][0]["last_error"]["reason"] == "ERROR_REASON_BAD_FRAME"
    assert "Süd" not in gateways[0].metrics()  # a camera that is not in the settings leaves no labels behind


def test_settings_reload_and_a_faulty_change_leaves_them_in_use(gateways):
    gateway, url = gateways[0], f"rtsp://farmer:a-password@{free_address()}/pen"
    age, failing = (
        'herdsight_camera_frame_age_seconds{camera="gate",herd="added"}',
        'herdsight_reload_failing{file="settings"}',
    )
    (gateway.folder / "settings.yaml").write_text(f"cameras: {{gate: {{herd: added, url: '{url}'}}}}")
    (status,) = wait_until(lambda: [each for each in gateway.statuses("added") if each.HasField("last_error")])
    assert "refused" in status.last_error.message
    (gateway.folder / "settings.yaml").write_text(f"cameras: {{gate: {{herd: added, ulr: '{url}'}}}}")
    wait_until(lambda: gateway.metric(failing))
    assert gateway.metric(age) > 0
    assert "a-password" not in str(status) + gateway.metrics() + (gateway.folder / "gateway.log").read_text()
    (gateway.folder / "settings.yaml").write_text("")
    wait_until(lambda: gateway.metric(age) is None and not gateway.metric(failing))
    wait_until(lambda: not gateway.statuses("added")[0].streaming)


def test_backfill_is_held_back_while_live_video_drops_frames_on_any_gateway(gateways):
    uploads, image = itertools.count(), np.zeros((8, 8, 3), np.uint8)

    def held_back():
        began = time.monotonic()
        results = gateways[1].stream(empty_frames(4), herd="busy", camera=f"old-{next(uploads)}", backfill=True)
        assert [result.status for result in results] == [pb.FRAME_STATUS_TRACKED] * 4
        return time.monotonic() - began >= 4 * HELD_FRAME_SECONDS

    def dropping():
        burst = [make_frame(number, time.time() + number / 1000, image) for number in range(1, 100)]
        results = gateways[0].stream(burst, herd="busy", camera="live", mode=pb.STREAM_MODE_LIVE)
        return pb.FRAME_STATUS_DROPPED in {result.status for result in results}

    wait_until(lambda: not held_back())
    wait_until(lambda: dropping() and held_back(), 20)


async def test_a_crowd_comes_back_after_the_database_does_and_leaves_nothing_behind(gateways, postgres):
    gateway = gateways[0]
    opened, away = asyncio.Barrier(CROWD + 1), asyncio.Event()

    async def frames():
        for frame in empty_frames(4):
            yield frame
            if frame.sequence_number == 2:
                await away.wait()

    async def camera(number):
        commits = []
        async with AsyncClient(gateway.address) as client:
            async for response in client.stream(StreamStart(herd="crowd", camera=str(number)), frames()):
                if response.HasField("commit"):
                    commits.append(response.commit.sequence_number)
                    if commits[-1] == 2 and commits.count(2) == 1:
                        await opened.wait()
                elif response.HasField("started"):
                    assert response.started.committed_sequence_number >= max(commits, default=0)
        return commits[-1]

    cameras = asyncio.gather(*map(camera, range(CROWD)))
    await asyncio.wait([cameras, asyncio.create_task(opened.wait())], return_when=asyncio.FIRST_COMPLETED)
    postgres.stop()
    away.set()
    await asyncio.to_thread(wait_until, lambda: gateway.metric("herdsight_database_up") == 0)
    postgres.start()
    assert await cameras == [4] * CROWD
    wait_until(lambda: gateway.metric('herdsight_queue_depth{queue="streams"}') == 0)
    wait_until(lambda: gateway.metric("herdsight_database_up") == 1 and "camera=" not in gateway.metrics())


async def test_clients_that_leave_in_mid_stream_leave_nothing_behind(gateways):
    gateway = gateways[1]

    async def visit(number):
        async with AsyncClient(gateway.address) as client:
            call = client.gateway.StreamFrames()
            await call.write(pb.StreamFramesRequest(start=StreamStart(herd="leaving", camera=str(number))))
            await call.write(pb.StreamFramesRequest(frame=next(empty_frames(1))))
            assert [(await call.read()).WhichOneof("response") for _ in range(2)] == ["started", "result"]

    async def wave():
        await asyncio.gather(*map(visit, range(CROWD)))
        wait_until(lambda: gateway.metric('herdsight_queue_depth{queue="streams"}') == 0)
        wait_until(lambda: gateway.metric('herdsight_queue_depth{queue="tracking"}') == 0)
        return gateway.metric("process_open_fds"), gateway.metric("process_resident_memory_bytes")

    files, memory = await wave()
    files_after, memory_after = await wave()
    assert files_after < files + 20 and memory_after < memory + 30e6
