"""Taking up the changes to a file without a restart."""

import asyncio
import logging
from collections.abc import Callable

from herdsight.errors import HerdsightError
from herdsight.serving.metrics import RELOAD_FAILING

RELOAD_SECONDS = 2.0

log = logging.getLogger(__name__)


async def keep_reloading(what: str, reload: Callable[[], object]) -> None:
    """Call `reload` on a thread every few seconds. Each new fault is logged once, and shows in a metric."""
    last = ""
    while True:
        RELOAD_FAILING.labels(what).set(bool(last))
        await asyncio.sleep(RELOAD_SECONDS)
        try:
            await asyncio.to_thread(reload)
            last = ""
        except Exception as error:
            # Another library's message could quote the file, and so a password.
            fault = str(error) if isinstance(error, HerdsightError | OSError) else type(error).__name__
            if fault != last:
                log.error("the earlier %s stay in use: %s", what, fault)
            last = fault
