"""Once models are cached, nothing tries to leave the machine. Every system call that names an address is recorded."""

import re

from herdsight.inference.defaults import default_path
from herdsight.training.defaults import EMBEDDER
from herdsight.training.detector.design import PRESETS
from herdsight.training.embedder.network import MOBILE
from herdsight.training.hub import timm_network
from tests.support.isolation import isolated
from tests.support.needs import program
from tests.support.tiny_detector import tiny_detector

GATEWAY = "127.0.0.1:50051"
ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"')


def addresses_tried(script, folder, **environment):
    """The network has only loopback, so an attempt is seen and goes nowhere."""
    (folder / "script").write_text(script)
    strace = f"{program('strace')} -f --seccomp-bpf -e trace=connect,sendto,sendmsg,sendmmsg -o calls"
    isolated(f"{program('ip')} link set lo up; {strace} bash -eu script", folder, "--net", **environment)
    return {f"{host}:{port}" for port, host in ADDRESS.findall((folder / "calls").read_text())}


def test_an_attempt_would_be_seen(tmp_path):
    assert addresses_tried("! exec 3<>/dev/tcp/192.0.2.1/80", tmp_path) == {"192.0.2.1:80"}


def test_track_serve_and_train_try_no_outside_connection(pen, sets, tmp_path):
    default_path("detector"), default_path("embedder")
    timm_network(EMBEDDER), timm_network(MOBILE), timm_network(PRESETS["default"].backbone)
    script = f"""
        herdsight serve 2>serve.log &
        trap 'kill $!; wait' EXIT
        herdsight train detector "$SETS/detector" --out own.onnx --minutes 0.01
        herdsight train posture "$SETS/posture" --out posture.onnx --minutes 0.01
        herdsight track "$PEN/video.mp4" --detector "$DETECTOR" --until 8 --no-adapt --out out
        herdsight adapt --state out/state --minutes 0.05
        until grep -q '"serving"' serve.log; do kill -0 $!; sleep 0.2; done
        herdsight track "$PEN/video.mp4" --until 0.1 --server {GATEWAY} --out served
    """
    places = {"PEN": str(pen), "SETS": str(sets), "DETECTOR": str(tiny_detector())}
    assert addresses_tried(script, tmp_path, **places) == {GATEWAY}
