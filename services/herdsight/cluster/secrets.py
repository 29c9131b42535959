"""The Secrets that the chart generates. A value that exists is never drawn again."""

import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus

from kubernetes import client

from herdsight.cluster.api import FAULTS, Cluster, explain
from herdsight.errors import HerdsightError

type Values = Mapping[str, bytes]
SECONDS = 30


def with_random(keys: Iterable[str], values: Values) -> Values:
    """Other keys stay too, so that a rollback finds the tokens of its revision."""
    return {**values, **{key: secrets.token_hex(24).encode() for key in keys if not values.get(key)}}


def maintain(cluster: Cluster, name: str, complete: Callable[[Values], Values]) -> bool:
    """Give a Secret the values that `complete` makes of its present ones. Returns whether they changed."""
    core = client.CoreV1Api(cluster.api)
    try:
        try:
            secret = core.read_namespaced_secret(name, cluster.namespace, _request_timeout=SECONDS)
        except client.ApiException as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            secret = client.V1Secret(metadata=client.V1ObjectMeta(name=name))
        before = {key: b64decode(value) for key, value in (secret.data or {}).items()}
        after = complete(before)
        secret.data = {key: b64encode(value).decode() for key, value in after.items()}
        if not secret.metadata.uid:
            core.create_namespaced_secret(cluster.namespace, secret, _request_timeout=SECONDS)
        elif after != before:
            core.replace_namespaced_secret(name, cluster.namespace, secret, _request_timeout=SECONDS)
    except FAULTS as error:
        raise HerdsightError(f"cannot write the Secret {name}: {explain(error)}") from None
    return after != before
