"""The chart as installed in the cluster of scripts/with-cluster. Tests run on its node, so they reach every pod."""

import base64
import json
import os
import ssl
import urllib.request
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from herdsight.client import Client
from tests.support.cluster_tools import CHART, helm, run, server_program
from tests.support.processes import wait_until

NODE = "10.244.0.1"


def kubectl(*arguments, objects=None, check=True):
    given = ["--filename=-"] if objects else []
    return run(server_program("kubectl"), *arguments, *given, text=yaml.safe_dump_all(objects or ()), check=check)


def merged(values, changes):
    both = {key for key in values.keys() & changes.keys() if isinstance(changes[key], dict)}
    return values | changes | {key: merged(values[key], changes[key]) for key in both}


def is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


@dataclass
class Release:
    """A release named herdsight."""

    namespace: str
    values: dict
    folder: Path

    def kubectl(self, *arguments, **options):
        return kubectl(f"--namespace={self.namespace}", *arguments, **options).stdout

    def get(self, path, group="api/v1"):
        """Tests poll with this, and kubectl would take a core to do so."""
        server, token, trust = api_access()
        url = f"{server}/{group}/namespaces/{self.namespace}/{path}"
        return json.loads(fetch(urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"}), trust))

    def helm(self, verb, *arguments, version=4, values=None):
        where = "herdsight", f"--namespace={self.namespace}", "--timeout=5m"
        done = helm(verb, *where, *arguments, version=version, values=values, check=False)
        assert done.returncode == 0, done.stderr + self.kubectl("get", "pods") + self.logs("--tail=15")

    def upgrade(self, changes, *arguments):
        self.helm("upgrade", CHART, "--install", "--wait", *arguments, values=merged(self.values, changes))

    def logs(self, *arguments):
        which = "--selector=app.kubernetes.io/name=herdsight", "--all-containers", "--ignore-errors", "--prefix"
        return self.kubectl("logs", *which, "--tail=-1", *arguments, check=False)

    def pods(self, component=None):
        """Those that are not leaving, oldest first."""
        pods = self.get(f"pods?labelSelector=app.kubernetes.io/component{f'={component}' if component else ''}")
        staying = (pod for pod in pods["items"] if "deletionTimestamp" not in pod["metadata"])
        return sorted(staying, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def scale(self, component, count):
        """Returns once that many pods are ready."""
        self.kubectl("scale", f"deployment/herdsight-{component}", f"--replicas={count}")
        wait_until(lambda: list(map(is_ready, self.pods(component))) == [True] * count, what=component)

    def kill(self, pod):
        """SIGKILL a pod's container. Returns once the one that replaces it is ready."""
        status = pod["status"]["containerStatuses"][0]
        container = status["containerID"].removeprefix("containerd://")
        run(server_program("ctr"), "--namespace=k8s.io", "tasks", "kill", "--signal=9", container)

        def replaced():
            now = self.get(f"pods/{pod['metadata']['name']}")["status"]["containerStatuses"][0]
            return now["restartCount"] > status["restartCount"] and now["ready"]

        wait_until(replaced, what="the restart")

    def secret(self, name):
        data = self.get(f"secrets/herdsight-{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def address(self, component):
        spec = self.get(f"services/herdsight-{component}")["spec"]
        return f"{spec['clusterIP']}:{spec['ports'][0]['port']}"

    @property
    def database(self):
        return (
            f"postgresql://herdsight:{self.secret('inner')['database-password']}@{self.address('postgresql')}/herdsight"
        )

    @property
    def ca_file(self):
        path = self.folder / f"{self.namespace}-ca.crt"
        if not path.exists():
            path.write_text(self.secret("tls")["ca.crt"])
        return path

    def environment(self, token="admin"):
        return {"HERDSIGHT_TOKEN": self.secret("tokens")[token], "HERDSIGHT_CA_FILE": str(self.ca_file)}

    def client(self, token="admin"):
        return Client(self.address("gateway"), token=self.secret("tokens")[token], ca_file=self.ca_file)


def metric(pod, name, **labels):
    """The sum of a pod's samples that have these labels."""
    port = next(port for port in pod["spec"]["containers"][0]["ports"] if port["name"] == "metrics")
    text = fetch(f"http://{pod['status']['podIP']}:{port['containerPort']}/metrics")
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


@cache
def api_access():
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    return cluster["server"], user["token"], urllib.request.HTTPSHandler(context=trust)


def fetch(url, *handlers):
    with urllib.request.build_opener(urllib.request.ProxyHandler({}), *handlers).open(url, timeout=30) as response:
        return response.read().decode()
