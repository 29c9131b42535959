"""What needs the Kubernetes API but no pods."""

import pytest

from herdsight.cluster.api import find_cluster
from herdsight.cluster.leases import LEASE_SECONDS, Leases
from herdsight.serving.authority import names_in
from tests.support.cluster import Release, kubectl
from tests.support.cluster_tools import CHART, render
from tests.support.command import herdsight

CAMERAS = {"trough", "gate", "Stall 3 / Süd", "yard", "ramp"}
SCALED = {name: {"autoscaling": {"enabled": True}} for name in ("gateway", "detection", "reid", "tracking", "triton")}
STORED = {"models": {"detector": "pigs.onnx", "objectStorage": {"path": ":s3:farm/models"}}}


@pytest.mark.parametrize(
    ("name", "values", "arguments"),
    [("gpu", SCALED | STORED, ()), ("cpu", None, ("--values", CHART / "values-cpu.yaml"))],
)
def test_the_chart_passes_a_strict_dry_run_in_the_restricted_profile(name, values, arguments):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}},
    ]
    kubectl("apply", "--server-side", objects=objects)
    strictly = "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    kubectl(*strictly, objects=render(values, f"--namespace={name}", *arguments).values())
    mounting = render({"extraVolumes": [{"name": "usr", "hostPath": {"path": "/usr"}}]}, f"--namespace={name}")
    assert "PodSecurity" in kubectl(*strictly, objects=[mounting["Deployment", "herdsight-reid"]], check=False).stderr


def test_generated_secrets_only_gain_what_is_missing():
    def generate(keys, hosts):
        herdsight("secrets", f"--random=herdsight-tokens={keys}", f"--certificate=herdsight-tls={hosts}")
        return map(Release("default", {}, None).secret, ("tokens", "tls"))

    tokens, tls = generate("admin", "farm.example")
    more_tokens, more_tls = generate("admin,barn", "farm.example,192.0.2.7")
    assert more_tokens["admin"] == tokens["admin"] != more_tokens["barn"]
    assert more_tls["ca.crt"] == tls["ca.crt"] and len(names_in(more_tls["tls.crt"].encode())) == 2
    assert list(generate("admin,barn", "farm.example,192.0.2.7")) == [more_tokens, more_tls]


def test_gateways_share_cameras_evenly_and_take_over_from_one_that_dies_or_leaves():
    now, cluster = 0, find_cluster()
    a, b, c = (Leases(cluster, "barn", name, lambda: now) for name in "abc")

    def rounds(count, *gateways, cameras=CAMERAS):
        nonlocal now
        for _ in range(count):
            now += 2
            held = [gateway.share(cameras) for gateway in gateways]
        assert sum(map(len, held)) == len(set().union(*held))
        return held

    assert rounds(1, a) == [CAMERAS]
    held = rounds(2, a, b, c)
    assert sorted(map(len, held)) == [1, 2, 2] and rounds(5, a, b, c) == held
    assert rounds(1, a, b) == held[:2]
    after = rounds(LEASE_SECONDS // 2, a, b)
    assert after[0] | after[1] == CAMERAS and after[0] >= held[0] and after[1] >= held[1]
    now += 600  # the API was away from everybody, which is no reason to move a camera
    assert rounds(1, a, b) == after
    b.leave()
    assert rounds(1, a) == [CAMERAS]
    assert rounds(1, a, cameras={"gate"}) == [{"gate"}]
    assert len(kubectl("get", "leases", "--selector=herdsight/group=barn", "--output=name").stdout.split()) == 2
