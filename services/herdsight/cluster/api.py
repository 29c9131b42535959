"""The connection to Kubernetes: a pod's own service account, or else the current context of KUBECONFIG."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from herdsight.errors import HerdsightError

OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
REQUEST_SECONDS = 3
FAULTS = client.ApiException, HTTPError


@dataclass(frozen=True)
class Cluster:
    api: Any
    namespace: str


def find_cluster() -> Cluster:
    settings = client.Configuration()
    try:
        if "KUBECONFIG" in os.environ or not OWN_NAMESPACE.exists():
            file = os.environ.get("KUBECONFIG")
            config.load_kube_config(file, client_configuration=settings)
            namespace = config.list_kube_config_contexts(file)[1]["context"].get("namespace", "default")
        else:
            config.load_incluster_config(settings)
            namespace = OWN_NAMESPACE.read_text()
    except config.ConfigException:
        raise HerdsightError("this needs Kubernetes: run it in a pod, or set KUBECONFIG") from None
    settings.retries = 0
    return Cluster(client.ApiClient(settings), namespace)


def explain(error: Exception) -> str:
    """One line, without the response's body, which can hold a Secret."""
    return f"{error.status} {error.reason}" if isinstance(error, client.ApiException) else type(error).__name__
