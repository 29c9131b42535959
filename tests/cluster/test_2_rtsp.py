"""Cameras from the settings."""

from tests.support.cluster import is_ready
from tests.support.processes import wait_until


def test_added_cameras_are_shared_without_a_restart_and_move_when_a_gateway_goes(release, rtsp):
    def containers(pods):
        return {each["containerID"] for pod in pods for each in pod["status"]["containerStatuses"]}

    assert containers(release.pods()) == containers(rtsp.pods_before)
    assert set(rtsp.gateways()) == {pod["metadata"]["name"] for pod in release.pods("gateway")}
    assert all(abs(status.clock_skew.ToSeconds()) < 60 for status in rtsp.statuses())

    gone = rtsp.gateways()[0]
    release.kubectl("delete", "pod", gone, "--wait=false")
    wait_until(lambda: len(now := rtsp.gateways()) == 2 and gone not in now, what="the camera's move")
    wait_until(lambda: list(map(is_ready, release.pods("gateway"))) == [True, True], what="the new gateway")
    wait_until(lambda: len(set(rtsp.gateways())) == 2, what="a camera on each gateway again")
    rtsp.stall()
