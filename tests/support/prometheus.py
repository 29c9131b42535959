"""A real Prometheus, set up from the chart's ServiceMonitor and PrometheusRule as the operator would do it."""

import json
import os
import re
from contextlib import contextmanager
from urllib.error import URLError
from urllib.parse import urlencode

import yaml

from tests.support.cluster import fetch
from tests.support.cluster_tools import render, server_program
from tests.support.processes import free_address, running, wait_until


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
def prometheus_server(namespace, folder):
    """The rules are the chart's without their `for` delays, which promtool tests."""
    objects = render({"monitoring": {"serviceMonitor": True, "prometheusRule": True}}, f"--namespace={namespace}")
    rules, monitor = objects["PrometheusRule", "herdsight-alerts"], objects["ServiceMonitor", "herdsight-metrics"]
    for rule in (rule for group in rules["spec"]["groups"] for rule in group["rules"]):
        del rule["for"]
    (endpoint,) = monitor["spec"]["endpoints"]
    selected = monitor["spec"]["selector"]["matchLabels"]
    kept = {f"service_label_{re.sub('[./]', '_', name)}": value for name, value in selected.items()}
    relabelings = [
        {"action": "keep", "source_labels": [f"__meta_kubernetes_{name}"], "regex": value}
        for name, value in (kept | {"endpoint_port_name": endpoint["port"]}).items()
    ]
    for label, name in (("namespace", "namespace"), ("pod", "pod_name")):
        relabelings.append({"source_labels": [f"__meta_kubernetes_{name}"], "target_label": label})
    for rule in endpoint["relabelings"]:
        relabelings.append({key.replace("Label", "_label"): value for key, value in rule.items()})
    discovery = {"role": "endpoints", "kubeconfig_file": os.environ["KUBECONFIG"], "namespaces": {"names": [namespace]}}
    config = {
        "global": {"scrape_interval": "3s", "evaluation_interval": "2s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "chart", "kubernetes_sd_configs": [discovery], "relabel_configs": relabelings}],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules["spec"]))
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    address = free_address()
    command = [server_program("prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=samples"]
    with running([*command, f"--web.listen-address={address}"], folder / "prometheus.log", cwd=folder):
        server = Prometheus(address)
        wait_until(server.answers, what="Prometheus")
        yield server
