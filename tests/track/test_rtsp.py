"""A real RTSP server."""

import signal
import socket
import sys
import threading
from contextlib import contextmanager

import av
import pytest
import yaml

from herdsight.video import rtsp
from tests.support.command import refusal
from tests.support.needs import program
from tests.support.processes import free_address, running, wait_until
from tests.support.tiny_detector import tiny_detector
from tests.support.tracking import Run, ffmpeg


@contextmanager
def camera(pen, folder):
    """Yields the URL of the pen, played in a loop, and the server's process."""
    address = free_address()
    user = {"user": "farmer", "pass": "hay-bale", "permissions": [{"action": "publish"}, {"action": "read"}]}
    config = {"rtspAddress": address, "rtspTransports": ["tcp"], "authInternalUsers": [user], "paths": {"pen": {}}}
    (folder / "mediamtx.yml").write_text(
        yaml.safe_dump(config | dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False))
    )
    ffmpeg("-i", pen / "video.mp4", "-g", 5, "-bf", 2, "-preset", "veryfast", folder / "camera.mp4")
    url, log = f"rtsp://farmer:hay-bale@{address}/pen", folder / "mediamtx.log"
    play = [program("ffmpeg"), "-re", "-stream_loop", -1, "-i", folder / "camera.mp4", "-c", "copy"]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0

    with running([program("mediamtx"), "mediamtx.yml"], log, cwd=folder) as server:
        wait_until(listening)
        with running([*play, "-rtsp_transport", "tcp", "-f", "rtsp", url], folder / "ffmpeg.log"):
            wait_until(lambda: "is publishing" in log.read_text())
            yield url, server


@pytest.fixture(scope="module")
def url(pen, tmp_path_factory):
    with camera(pen, tmp_path_factory.mktemp("rtsp")) as (address, _):
        yield address


def test_track_reads_a_camera(url, tmp_path):
    run = Run(tmp_path, url, "--detector", tiny_detector(), "--until", 5, video=True)
    assert run.summary["frames"] > 10
    assert 4 <= run.summary["animals"] <= 9
    with av.open(tmp_path / "annotated.mp4") as video:
        assert video.streams.video[0].frames == run.summary["frames"]
    assert not any(b"hay-bale" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_ctrl_c_ends_a_camera_s_run_with_its_results(url, tmp_path):
    arguments = [
        sys.executable,
        "-m",
        "herdsight",
        "track",
        url,
        "--out",
        tmp_path,
        "--detector",
        tiny_detector(),
        "--no-adapt",
    ]
    with running(arguments, tmp_path / "log") as process:
        wait_until(lambda: _committed(tmp_path / "state/herd.db") > 10 or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0, (tmp_path / "log").read_text()
    assert (tmp_path / "animals.txt").read_text()


def _committed(database):
    import sqlite3
    from contextlib import closing

    try:
        with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db:
            return db.execute("SELECT max(committed) FROM streams").fetchone()[0] or 0
    except sqlite3.OperationalError:
        return 0


def test_a_wrong_password_gives_one_line_without_it(url, tmp_path):
    line = refusal("track", url.replace("hay-bale", "straw"), "--out", tmp_path, "--detector", tiny_detector())
    assert "401" in line
    assert "straw" not in line


def test_a_camera_that_goes_silent_is_given_up_and_found_again(pen, tmp_path, monkeypatch):
    monkeypatch.setattr(rtsp, "SILENCE_SECONDS", 2)
    with camera(pen, tmp_path) as (address, server):
        failures = []

        def failed(error):
            failures.append(error)
            server.send_signal(signal.SIGCONT)

        frames = rtsp.read_camera(address, threading.Event(), failed)
        first = next(frames)
        server.send_signal(signal.SIGSTOP)
        after = next(frame for frame in frames if failures)
        frames.close()
    assert "nothing came" in str(failures[0])
    assert after.packet.keyframe
    assert after.sequence_number > first.sequence_number
