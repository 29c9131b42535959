"""A real RTSP server with a password, which plays the simulated pen."""

import signal
import socket
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen

import yaml

from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording
from herdsight.v1.status_pb2 import ListCameraStatusesRequest
from herdsight.v1.status_pb2_grpc import StatusServiceStub
from tests.support.cluster import NODE, merged
from tests.support.needs import program
from tests.support.processes import running, wait_until

PASSWORD = "a-camera-password"
URL = f"rtsp://farmer:{PASSWORD}@{NODE}:8554/pen"
HERD, NAMES = "rtsp", ("gate", "trough")


@dataclass
class RtspCameras:
    stub: StatusServiceStub
    publisher: Popen
    pods_before: list

    def statuses(self):
        return self.stub.ListCameraStatuses(ListCameraStatusesRequest(herd=HERD), wait_for_ready=True).statuses

    def gateways(self):
        """The gateway of each camera that is streaming."""
        return [each.gateway for each in self.statuses() if each.streaming and each.HasField("last_frame_time")]

    def stall(self):
        self.publisher.send_signal(signal.SIGSTOP)


def listening():
    with socket.socket() as probe:
        return probe.connect_ex((NODE, 8554)) == 0


@contextmanager
def rtsp_cameras(release, folder):
    user = {"user": "farmer", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
    config = {"rtspAddress": f"{NODE}:8554", "rtspTransports": ["tcp"], "authInternalUsers": [user]}
    config |= {"paths": {"pen": {}}} | dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    (folder / "mediamtx.yml").write_text(yaml.safe_dump(config))
    write_recording(Pen(seconds=10, fps=25), folder)
    play = [program("ffmpeg"), "-re", "-stream_loop", -1, "-i", folder / "video.mp4", "-c", "copy"]
    with running([program("mediamtx"), "mediamtx.yml"], folder / "mediamtx.log", cwd=folder):
        wait_until(listening, what="MediaMTX")
        with (
            running([*play, "-rtsp_transport", "tcp", "-f", "rtsp", URL], folder / "ffmpeg.log") as publisher,
            release.client() as client,
        ):
            cameras = RtspCameras(StatusServiceStub(client.channel), publisher, release.pods())
            added = {name: {"herd": HERD, "url": URL, "max_fps": 2} for name in NAMES}
            release.values = merged(release.values, {"settings": {"cameras": added}})
            release.upgrade({})
            try:
                wait_until(lambda: len(set(cameras.gateways())) == 2, what="a camera on each gateway")
                yield cameras
            finally:
                publisher.kill()
