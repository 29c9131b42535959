"""What the chart renders. tests/cluster installs it."""

import base64
import json

import pytest
import yaml

from herdsight.serving.access import Access
from tests.support.cluster_tools import CHART, helm, render

CAMERAS = {"cameras": {"trough": {"url": "rtsp://barn:a-camera-password@camera.example/1"}}}
EXISTING = {
    "existingSettingsSecret": "my-settings",
    "access": {"existingSecret": "my-tokens", "existingInnerSecret": "my-inner"},
    "tls": {"existingSecret": "my-tls", "existingInnerSecret": "my-inner-tls"},
    "postgresql": {"existingUrlSecret": "my-database"},
}
MONITORING = {"serviceMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "stack"}}


def pods(objects):
    return {name: each["spec"]["template"] for (kind, name), each in objects.items() if kind == "Deployment"}


@pytest.mark.parametrize("arguments", [(), ("--values", CHART / "values-cpu.yaml"), ("--set=tls.enabled=false",)])
def test_helm_3_and_4_render_the_same_and_so_does_every_sync(arguments):
    assert render({"monitoring": MONITORING}, *arguments, version=3) == render({"monitoring": MONITORING}, *arguments)


def test_triton_takes_a_gpu_by_default_and_the_cpu_profile_needs_none():
    triton = pods(render())["herdsight-triton"]["spec"]["containers"][0]
    assert triton["resources"]["limits"]["nvidia.com/gpu"] == 1 and "--model-config-name=gpu" in triton["command"]
    assert "nvidia" not in json.dumps(list(render(None, "--values", CHART / "values-cpu.yaml").values()))


def test_cameras_and_tokens_change_without_touching_a_pod_and_passwords_stay_in_a_secret():
    tokens = {"barn": {"rights": ["stream"], "herds": ["north"]}}
    changed = render({"settings": CAMERAS, "access": {"tokens": tokens}})
    assert pods(changed) == pods(render())
    assert yaml.safe_load(base64.b64decode(changed["Secret", "herdsight-settings"]["data"]["settings.yaml"])) == CAMERAS
    assert "a-camera-password" not in json.dumps(list(changed.values()))


@pytest.mark.parametrize("version", [3, 4])
def test_the_tokens_file_is_what_the_gateway_reads_and_null_withdraws_a_token(tmp_path, version):
    tokens = {"admin": None, "007": {"rights": ["stream"], "herds": ["north"], "streams": 3, "callsPerSecond": 2}}
    files = render({"access": {"tokens": tokens}}, version=version)["ConfigMap", "herdsight-access"]["data"]
    for name, text in (files | {"007": "x" * 20, "own.token": "y" * 20}).items():
        (tmp_path / name).write_text(text)
    token = Access(tmp_path / "gateway.yaml").admit("Bearer " + "x" * 20, "stream").token
    assert (token.herds, token.streams, token.calls_per_second) == (("north",), 3, 2)
    assert Access(tmp_path / "inner.yaml").admit("Bearer " + "y" * 20, "infer")


def test_with_existing_secrets_the_chart_makes_none_and_brings_no_database():
    objects = render(EXISTING)
    assert not {"Secret", "Job", "StatefulSet"} & {kind for kind, _ in objects}
    text = json.dumps(list(objects.values()))
    assert all(f'"my-{name}"' in text for name in ("settings", "tokens", "inner", "tls", "inner-tls", "database"))
    assert not any(f'"herdsight-{name}"' in text for name in ("settings", "tokens", "inner", "tls"))


def test_only_the_gateway_can_be_reached_from_outside():
    objects = render({"gateway": {"service": {"type": "LoadBalancer"}}})
    exposed = [each for (kind, _), each in objects.items() if kind == "Service" and "type" in each["spec"]]
    assert [(each["metadata"]["name"], len(each["spec"]["ports"])) for each in exposed] == [("herdsight-gateway", 1)]
    policies = {name: each["spec"] for (kind, name), each in objects.items() if kind == "NetworkPolicy"}
    assert policies.keys() > pods(objects).keys()
    rules = [(name, rule) for name, policy in policies.items() for rule in policy.get("ingress", ())]
    assert [(name, rule) for name, rule in rules if not rule.get("from")] == [
        ("herdsight-gateway", {"ports": [{"port": "grpc"}]})
    ]


def test_an_autoscaler_owns_the_count_of_replicas():
    objects = render({"detection": {"autoscaling": {"enabled": True}}})
    assert [name for kind, name in objects if kind == "HorizontalPodAutoscaler"] == ["herdsight-detection"]
    assert "replicas" not in objects["Deployment", "herdsight-detection"]["spec"]


def test_alerts_are_for_the_namespace_of_the_release():
    rule = render({"monitoring": MONITORING}, "--namespace=farm")["PrometheusRule", "herdsight-alerts"]
    assert rule["metadata"]["labels"]["release"] == "stack"
    for alert in (alert for group in rule["spec"]["groups"] for alert in group["rules"]):
        assert alert["expr"].count("{") == alert["expr"].count('{namespace="farm"') > 0


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"gateway": {"replica": 2}}, "replica"),
        ({"access": {"tokens": {"barn": {"rights": ["stream"]}}}}, "herds"),
        ({"settings": CAMERAS, "existingSettingsSecret": "mine"}, "not both"),
        ({"models": {"detector": "pigs.onnx"}}, "models.volume"),
        ({"models": {"volume": {"emptyDir": {}}}}, "models.detector"),
        ({"tls": {"enabled": False, "hosts": ["farm.example"]}}, "tls.enabled"),
        ({"reid": {"autoscaling": {"minReplicas": 11}}}, "maxReplicas"),
    ],
)
def test_wrong_values_fail_with_what_to_use(values, words):
    done = helm("template", CHART, values=values, check=False)
    assert done.returncode != 0 and words in done.stderr
