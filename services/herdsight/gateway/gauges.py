"""Shares what a gateway has seen of its cameras through the store, and keeps the gauges of cameras and herds."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from prometheus_client import Gauge
from sqlalchemy import Row

from herdsight.errors import HerdsightError
from herdsight.gateway.context import Gateway
from herdsight.gateway.watch import Watch
from herdsight.serving.metrics import ANIMALS_SEEN, CLOCK_SKEW, DATABASE_UP, FRAME_AGE, HERD_SIZE
from herdsight.store import status
from herdsight.store.status import Camera

REPORT_SECONDS = 2.0
COUNT_SECONDS = 60.0
DAY = 86400.0

log = logging.getLogger(__name__)


class Gauges:
    def __init__(self, gateway: Gateway, watch: Watch) -> None:
        self._gateway, self._watch = gateway, watch
        self._rows: dict[Camera, Row[Any]] = {}
        self._expected: dict[Camera, float] = {}  # since when each camera should have been sending
        self._shown: dict[Gauge, set[tuple[str, ...]]] = {}
        self._counted, self._herds, self._fault = 0.0, set[str](), ""

    async def report(self) -> None:
        await self._exchange()
        self._show_cameras()

    async def _exchange(self) -> None:
        news, fault = self._watch.take_news(), ""
        try:
            self._rows = await self._gateway.store.write(status.exchange, news)
            new_herd = not self._herds.issuperset(herd for herd, _ in self._watch.open)
            if new_herd or time.time() > self._counted + COUNT_SECONDS:
                await self._count()
        except HerdsightError as error:
            self._watch.put_back(news)
            if (fault := str(error)) != self._fault:
                log.error("%s", fault)
        self._fault = fault
        DATABASE_UP.set(not fault)
        self._watch.drop_time = max([self._watch.drop_time, *(row.drop_time or 0 for row in self._rows.values())])

    async def _count(self) -> None:
        counts = await self._gateway.store.read(status.head_counts, time.time() - DAY)
        self._show(ANIMALS_SEEN, {(herd.name,): herd.seen for herd in counts})
        self._show(HERD_SIZE, {(herd.name,): herd.size for herd in counts if herd.size})
        self._counted, self._herds = time.time(), {herd.name for herd in counts}

    def _show_cameras(self) -> None:
        """A camera in the settings is expected if it has a URL or has streamed before; any other, while it streams."""
        now, own = time.time(), self._watch.frame_times
        configured = {(camera.herd, name): camera for name, camera in self._gateway.settings.cameras.items()}
        expected = {key for key, camera in configured.items() if camera.url or key in self._rows}
        self._expected = {camera: self._expected.get(camera, now) for camera in expected}
        shared = {camera: row.frame_time for camera, row in self._rows.items() if camera in expected and row.frame_time}
        self._show(FRAME_AGE, {camera: now - last for camera, last in (own | self._expected | shared).items()})
        self._show(CLOCK_SKEW, self._watch.live_skews)

    def _show(self, gauge: Gauge, values: Mapping[Any, float]) -> None:
        for labels in self._shown.get(gauge, set()) - values.keys():
            gauge.remove(*labels)
        for labels, value in values.items():
            gauge.labels(*labels).set(value)
        self._shown[gauge] = set(values)
