"""The ready pods of a Service, from its EndpointSlices. DNS would show a new pod only after its caches expire."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from kubernetes import client, watch

from herdsight.cluster.api import FAULTS, REQUEST_SECONDS, Cluster, explain, find_cluster

PORT_NAME = "grpc"
WATCH_SECONDS = 60

log = logging.getLogger(__name__)


def follow_endpoints(service: str) -> AsyncIterator[set[str]]:
    """The addresses at first and after each change. While the API is away, the last ones stand."""
    cluster = find_cluster()

    async def changes() -> AsyncIterator[set[str]]:
        loop, stop = asyncio.get_running_loop(), threading.Event()
        queue: asyncio.Queue[set[str]] = asyncio.Queue()

        def report(addresses: set[str]) -> None:
            if not stop.is_set():
                loop.call_soon_threadsafe(queue.put_nowait, addresses)

        threading.Thread(target=_watch, args=(cluster, service, report, stop), daemon=True).start()
        try:
            while True:
                yield await queue.get()
        finally:
            stop.set()

    return changes()


def _watch(cluster: Cluster, service: str, report: Callable[[set[str]], None], stop: threading.Event) -> None:
    list_slices = client.DiscoveryV1Api(cluster.api).list_namespaced_endpoint_slice
    which = {"namespace": cluster.namespace, "label_selector": f"kubernetes.io/service-name={service}"}
    while not stop.is_set():
        try:
            listing = list_slices(**which, _request_timeout=REQUEST_SECONDS)
            slices = {each.metadata.name: each for each in listing.items}
            report(_addresses(slices.values()))
            for event in watch.Watch().stream(
                list_slices,
                **which,
                resource_version=listing.metadata.resource_version,
                timeout_seconds=WATCH_SECONDS,
                _request_timeout=WATCH_SECONDS + REQUEST_SECONDS,
            ):
                slices[event["object"].metadata.name] = event["object"]
                if event["type"] == "DELETED":
                    del slices[event["object"].metadata.name]
                report(_addresses(slices.values()))
        except Exception as error:  # a thread that ended would freeze the list of replicas for good
            expected = isinstance(error, FAULTS)
            log.warning("cannot watch %s: %s", service, explain(error), exc_info=not expected)
            stop.wait(1)


def _addresses(slices: Iterable[Any]) -> set[str]:
    return {
        f"[{host}]:{port.port}" if ":" in host else f"{host}:{port.port}"
        for each in slices
        for port in each.ports or ()
        if port.name == PORT_NAME
        for endpoint in each.endpoints or ()
        if not endpoint.conditions or endpoint.conditions.ready is not False
        for host in endpoint.addresses[:1]
    }
