"""Gateways share cameras through Leases.

Each gateway renews one Lease that says it lives. A camera's Lease names its gateway, and holds while that one lives,
so the API's load does not grow with the cameras. Should two gateways ever hold a camera, the store's epochs decide.
"""

import hashlib
import math
import time
from collections.abc import Callable, Set
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from kubernetes import client

from herdsight.cluster.api import FAULTS, REQUEST_SECONDS, Cluster, explain
from herdsight.errors import HerdsightError, Reason

LEASE_SECONDS = 6
GROUP, CAMERA = "herdsight/group", "herdsight/camera"  # a label, and an annotation

type Lease = dict[str, Any]


class Leases:
    """One gateway's part. Its calls block, and come from one thread at a time."""

    def __init__(self, cluster: Cluster, group: str, gateway: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._namespace = client.CoordinationV1Api(cluster.api), cluster.namespace
        self._group, self._gateway, self._clock = group, gateway, clock
        # Each gateway's last renewal and when it was first seen here, so that no two clocks are compared.
        self._renewals: dict[str, tuple[str, float]] = {}
        self._listed = -math.inf

    def share(self, cameras: Set[str]) -> set[str]:
        """Renew, and take or give up cameras towards an even share. Returns those that this gateway holds."""
        try:
            members, claims = self._list()
            self._write(members.get(self._gateway) or self._new("gateway", self._gateway))
            living = self._living(members) | {self._gateway}
            fair = math.ceil(len(cameras) / len(living))
            held = sorted(camera for camera in cameras & claims.keys() if _holder(claims[camera]) == self._gateway)
            kept = set(held[:fair])
            for camera, claim in claims.items():
                mine, abandoned = _holder(claim) == self._gateway, _holder(claim) not in living
                if (mine and camera not in kept) or (abandoned and camera not in cameras):
                    self._delete(claim)
            for camera in sorted(cameras - kept, key=lambda camera: _digest(self._gateway + camera)):
                free = camera not in claims or _holder(claims[camera]) not in living
                if free and len(kept) < fair and self._write(claims.get(camera) or self._new("camera", camera)):
                    kept.add(camera)
            for gateway in members.keys() - living:
                self._delete(members[gateway])
            return kept
        except FAULTS as error:
            raise HerdsightError(f"cannot renew Leases: {explain(error)}", Reason.UNAVAILABLE) from None

    def leave(self) -> None:
        """Free this gateway's cameras at once. If that fails, they are free when its Lease runs out."""
        with suppress(*FAULTS):
            if member := self._list()[0].get(self._gateway):
                self._delete(member)

    def _list(self) -> tuple[dict[str, Lease], dict[str, Lease]]:
        """The gateways' Leases by gateway, and the cameras' by camera."""
        members, claims = {}, {}
        for lease in self._call(self._api.list_namespaced_lease, label_selector=f"{GROUP}={self._group}")["items"]:
            if camera := lease["metadata"].get("annotations", {}).get(CAMERA):
                claims[camera] = lease
            else:
                members[_holder(lease)] = lease
        return members, claims

    def _living(self, members: dict[str, Lease]) -> set[str]:
        now = self._clock()
        if now - self._listed > LEASE_SECONDS:  # the API was away, so the others could not renew either
            self._renewals.clear()
        latest = {gateway: lease["spec"].get("renewTime", "") for gateway, lease in members.items()}
        unchanged = {gateway: seen for gateway, seen in self._renewals.items() if latest.get(gateway) == seen[0]}
        self._renewals = {gateway: (renewal, now) for gateway, renewal in latest.items()} | unchanged
        self._listed = now
        return {gateway for gateway, (_, seen) in self._renewals.items() if now - seen < LEASE_SECONDS}

    def _new(self, kind: str, subject: str) -> Lease:
        metadata = {"name": f"{self._group}-{kind}-{_digest(subject)}", "labels": {GROUP: self._group}}
        return {"metadata": metadata | ({"annotations": {CAMERA: subject}} if kind == "camera" else {})}

    def _write(self, lease: Lease) -> bool:
        """Put this gateway's name in a Lease. False if another wrote it first."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")  # the API refuses a time with no fraction
        spec = {"holderIdentity": self._gateway, "renewTime": now, "leaseDurationSeconds": LEASE_SECONDS}
        body = {"metadata": lease["metadata"], "spec": spec}
        if "resourceVersion" in lease["metadata"]:
            return bool(self._call(self._api.replace_namespaced_lease, name=lease["metadata"]["name"], body=body))
        return bool(self._call(self._api.create_namespaced_lease, body=body))

    def _delete(self, lease: Lease) -> None:
        unchanged = {"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}}
        self._call(self._api.delete_namespaced_lease, name=lease["metadata"]["name"], body=unchanged)

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Any:
        """The answer as plain data, or None if the Lease had changed meanwhile."""
        try:
            answer = method(namespace=self._namespace, _request_timeout=REQUEST_SECONDS, **arguments)
        except client.ApiException as error:
            if "body" not in arguments or error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                raise
            return None
        return self._api.api_client.sanitize_for_serialization(answer)


def _holder(lease: Lease) -> str:
    return str(lease.get("spec", {}).get("holderIdentity", ""))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
