"""What a serving gateway does on its own, now and then."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from sqlalchemy import Connection

from herdsight.errors import HerdsightError
from herdsight.gateway.context import Gateway
from herdsight.settings import Settings
from herdsight.store import crops, herds, streams
from herdsight.store.database import Store

FIRST_LESSON_SECONDS = 900.0  # a new herd is learnt this soon, since the default embedder is weak

log = logging.getLogger(__name__)


async def every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    """A failure is logged, and the chore is tried again at its next turn."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except HerdsightError as error:
            log.warning("chore failed", extra={"error": str(error)})
        except Exception:
            log.exception("chore failed")


async def tidy(gateway: Gateway) -> None:
    for herd in await gateway.store.read(herds.names):
        await gateway.store.write(streams.settle_abandoned, herd)
        await gateway.store.write(crops.thin, herd)


async def adapt_due_herds(gateway: Gateway, environment: Mapping[str, str]) -> None:
    async for herd in due_herds(gateway.store, gateway.settings):
        await adapt_herd(herd, environment)


async def due_herds(store: Store, settings: Settings) -> AsyncIterator[str]:
    for herd in await store.read(herds.names):
        hours = settings.herd(herd).adapt_hours
        if hours and await store.write(claim_lesson, herd, 3600 * hours):
            yield herd


async def adapt_herd(herd: str, environment: Mapping[str, str]) -> bool:
    """Run `herdsight adapt` at low priority. `environment` tells it where things are. Returns whether it worked."""
    command = sys.executable, "-m", "herdsight", "adapt", f"--herd={herd}", "--json"
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, env=os.environ | environment, stdout=pipe, stderr=pipe)
    try:
        os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        scores, notes = await process.communicate()
    finally:
        if process.returncode is None:
            process.terminate()
    outcome = (notes if process.returncode else scores).decode(errors="replace").strip().rpartition("\n")[2]
    level = logging.WARNING if process.returncode else logging.INFO
    log.log(level, "self-training ended", extra={"herd": herd, "outcome": outcome})
    return not process.returncode


def claim_lesson(db: Connection, herd: str, seconds: float) -> bool:
    """Whether a herd is due. Of several gateways, one alone gets True."""
    row, now = herds.lock(db, herd), time.time()
    if row.embedder_pinned or not row.embedder:
        return False
    if row.adapt_time is None:
        herds.change(db, herd, adapt_time=now - max(0, seconds - FIRST_LESSON_SECONDS))
    elif now >= row.adapt_time + seconds:
        herds.change(db, herd, adapt_time=now)
        return True
    return False
