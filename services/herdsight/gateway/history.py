"""Keeps each herd's history up to date: in the background, and before any call that reads it."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection

from herdsight.errors import HerdsightError
from herdsight.gateway.context import Gateway
from herdsight.settings import Retention, Settings
from herdsight.store import herds, history_rebuild, history_settings, history_warnings, retention
from herdsight.store.history_rebuild import FAR

# A pass derives over a minute of each animal's past however little is new, and only a passage is wanted at once.
PASS_SECONDS, UNHURRIED_SECONDS = 5.0, 15.0
MOST_BUSY = 0.25  # the share of its time that a gateway gives to history that nobody is waiting for
EXPIRY_SECONDS = 3600.0

log = logging.getLogger(__name__)


class Historian:
    """Several gateways may share a store: each step is one transaction under the herd's lock."""

    def __init__(self, gateway: Gateway, *, expiring: bool = False) -> None:
        """Without `expiring`, `run` removes nothing unless the settings file has a `retention` section."""
        self.gateway, self.store, self._expiring = gateway, gateway.store, expiring
        self._adopted: dict[str, Settings] = {}
        self._expired_at: dict[str, float] = defaultdict(float)

    async def run(self) -> None:
        """The background task. It ends only when it is cancelled."""
        while True:
            counting = any(camera.lines for camera in self.gateway.settings.cameras.values())
            await asyncio.sleep(PASS_SECONDS if counting else UNHURRIED_SECONDS)
            try:
                names = await self.store.read(herds.names)
            except HerdsightError as error:
                log.warning("history is waiting for the store", extra={"error": str(error)})
                continue
            for herd in names:
                try:
                    await self.upkeep(herd, rest=1 / MOST_BUSY - 1)
                except Exception:
                    log.exception("history failed", extra={"herd": herd})

    async def upkeep(self, herd: str, rest: float = 0) -> None:
        began = time.time()
        await self.catch_up(herd, rest=rest)
        await self.store.write(history_rebuild.announce_bouts, herd, began)
        await self.warn(herd, rest)
        expiring = self._expiring or "retention" in self.gateway.settings.model_fields_set
        if expiring and began > self._expired_at[herd] + EXPIRY_SECONDS:
            await self.expire(herd, self.gateway.settings.retention, rest)
            self._expired_at[herd] = began

    async def adopt(self, herd: str) -> None:
        if self._adopted.get(herd) is not (settings := self.gateway.settings):
            await self.store.write(history_settings.adopt, herd, settings)
            self._adopted[herd] = settings

    async def catch_up(self, herd: str, start: float = -FAR, end: float = FAR, rest: float = 0) -> None:
        """Derive all of a period that was stale when this was called."""
        await self.adopt(herd)
        if last := await self.store.read(history_rebuild.last_stale, herd, start, end):
            await self._repeat(partial(history_rebuild.step, herd=herd, last_id=last, start=start, end=end), rest)

    async def warn(self, herd: str, rest: float = 0) -> None:
        if await self.store.read(history_warnings.due, herd):
            await self._repeat(partial(history_warnings.step, herd=herd), rest)

    async def expire(self, herd: str, kept: Retention, rest: float = 0) -> None:
        await self.catch_up(herd, rest=rest)
        await self._repeat(partial(retention.step, herd=herd, retention=kept, now=time.time()), rest)

    async def _repeat(self, step: Callable[[Connection], bool], rest: float) -> None:
        """After each step, leave the store to others for `rest` times as long as the step took."""
        more = True
        while more:
            began = time.monotonic()
            more = await self.store.write(step)
            await asyncio.sleep(min(rest * (time.monotonic() - began), PASS_SECONDS))
