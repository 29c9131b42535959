"""One event loop on a thread, on which blocking code runs its asyncio parts. gRPC works badly with several."""

import asyncio
import threading
from collections.abc import Awaitable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import cache

import uvloop

_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="herdsight", daemon=True).start()
    return loop


def run[Result](work: Awaitable[Result]) -> Result:
    """Wait for work on the loop. Ctrl-C cancels it."""

    async def awaiting() -> Result:
        return await work

    with _starting:
        future = asyncio.run_coroutine_threadsafe(awaiting(), _loop())
    try:
        return future.result()
    finally:
        future.cancel()


@contextmanager
def entered[Result](manager: AbstractAsyncContextManager[Result]) -> Iterator[Result]:
    value = run(manager.__aenter__())
    try:
        yield value
    finally:
        run(manager.__aexit__(None, None, None))
