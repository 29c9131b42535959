"""A real Prometheus, set up from the chart's ServiceMonitor and PrometheusRule as the operator would do it."""

import itertools
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import URLError
from urllib.parse import urlencode

import yaml

from herdsight.files import replacing
from tests.support.cluster import fetch
from tests.support.cluster_tools import render, server_program
from tests.support.processes import free_address, running, wait_until

META = "__meta_kubernetes_pod_label_"


class Prometheus:
    def __init__(self, address):
        self._address = address

    def ask(self, path, **parameters):
        return json.loads(fetch(f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def query(self, expression):
        return self.ask("query", query=expression)["result"]

    def firing(self, name):
        alerts = self.ask("alerts")["alerts"]
        return [each["labels"] for each in alerts if each["labels"]["alertname"] == name and each["state"] == "firing"]

    def answers(self):
        try:
            return self.query("1")
        except URLError:
            return False


@contextmanager
def discovering(release, service, port_name, file):
    """Keep a file of a Service's endpoints, because Debian builds Prometheus without Kubernetes discovery."""
    stop = threading.Event()

    def targets():
        pods = {pod["metadata"]["name"]: pod["metadata"]["labels"] for pod in release.get("pods")["items"]}
        slices = f"endpointslices?labelSelector=kubernetes.io/service-name={service}"
        for each in release.get(slices, "apis/discovery.k8s.io/v1")["items"]:
            for port, endpoint in itertools.product(each["ports"] or (), each["endpoints"] or ()):
                if port["name"] == port_name and (pod := endpoint["targetRef"]["name"]) in pods:
                    labels = {META + re.sub(r"\W", "_", name): value for name, value in pods[pod].items()}
                    labels |= {"namespace": release.namespace, "pod": pod}
                    yield {"targets": [f"{endpoint['addresses'][0]}:{port['port']}"], "labels": labels}

    def keep():
        while not stop.wait(3 * file.exists()):
            with replacing(file) as scratch:
                scratch.write_text(json.dumps(list(targets())))

    with ThreadPoolExecutor(1) as thread:
        keeping = thread.submit(keep)
        try:
            yield
        finally:
            stop.set()
        keeping.result()


@contextmanager
def prometheus_server(release, folder):
    """The rules are the chart's without their `for` delays, which promtool tests."""
    objects = render(
        {"monitoring": {"serviceMonitor": True, "prometheusRule": True}}, f"--namespace={release.namespace}"
    )
    rules, monitor = objects["PrometheusRule", "herdsight-alerts"], objects["ServiceMonitor", "herdsight-metrics"]
    for rule in (rule for group in rules["spec"]["groups"] for rule in group["rules"]):
        del rule["for"]
    (endpoint,) = monitor["spec"]["endpoints"]
    service = objects["Service", "herdsight-metrics"]["metadata"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["labels"].items()
    relabelings = []
    for rule in endpoint["relabelings"]:
        relabelings.append({key.replace("Label", "_label"): value for key, value in rule.items()})
    discovery = {"files": ["targets.json"], "refresh_interval": "3s"}
    config = {
        "global": {"scrape_interval": "3s", "evaluation_interval": "2s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "chart", "file_sd_configs": [discovery], "relabel_configs": relabelings}],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules["spec"]))
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    address = free_address()
    command = [server_program("prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=samples"]
    with (
        discovering(release, service["name"], endpoint["port"], folder / "targets.json"),
        running([*command, f"--web.listen-address={address}"], folder / "prometheus.log", cwd=folder),
    ):
        server = Prometheus(address)
        wait_until(server.answers, what="Prometheus")
        yield server
