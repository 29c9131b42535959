"""The servers behind one address, and a channel that spreads calls over them."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Set
from functools import partialmethod
from typing import Any, Self

import grpc

from herdsight.errors import HerdsightError, Reason

type Metadata = tuple[tuple[str, str], ...]

LINGER_SECONDS = 90.0  # how long calls to a replica that has left may go on
FIRST_LIST_SECONDS = 10.0
FOR_EVERY_REPLICA = ("/LoadModel", "/UnloadModel")


class Replicas:
    def __init__(self, name: str, dial: Callable[[str], grpc.aio.Channel]) -> None:
        self._name, self._dial = name, dial
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._listed = asyncio.Event()

    def update(self, addresses: Set[str]) -> None:
        for address in addresses - self._channels.keys():
            self._channels[address] = self._dial(address)
        for address in self._channels.keys() - addresses:
            self._start(_close_later(self._channels.pop(address)))
        self._listed.set()

    def follow(self, changes: AsyncIterator[Set[str]]) -> None:
        async def apply() -> None:
            async for addresses in changes:
                self.update(addresses)

        self._start(apply())

    async def listed(self) -> None:
        """Wait a little for the first list of replicas, so that a call at start-up does not fail for lack of it."""
        if not self._listed.is_set():
            waiting = asyncio.ensure_future(self._listed.wait())
            await asyncio.wait([waiting], timeout=FIRST_LIST_SECONDS)
            waiting.cancel()

    def in_turn(self) -> list[grpc.aio.Channel]:
        """The replicas that are not known to be down, or all if all are, in an order that spreads the work.

        The order is drawn, since callers that alternate two kinds of call would fall in step with a rotation.
        """
        channels = random.sample(list(self._channels.values()), len(self._channels))
        if not channels:
            raise HerdsightError(f"{self._name} has no ready replica", Reason.UNAVAILABLE)
        down = grpc.ChannelConnectivity.TRANSIENT_FAILURE
        return [channel for channel in channels if channel.get_state(try_to_connect=True) != down] or channels

    async def close(self, grace: float | None = None) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(channel.close(grace) for channel in self._channels.values()))

    def _start(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _close_later(channel: grpc.aio.Channel) -> None:
    try:
        await asyncio.sleep(LINGER_SECONDS)
    finally:
        await channel.close(None)


class Balanced:
    """Serves generated stubs as a grpc.aio.Channel does. Each call goes to one replica, with the metadata."""

    def __init__(self, replicas: Replicas, metadata: Metadata) -> None:
        self._replicas, self._metadata = replicas, metadata

    def _method(self, kind: str, method: str, *codecs: Any, **named_codecs: Any) -> Callable[..., Any]:
        def call(channel: grpc.aio.Channel, *request: Any, metadata: Any = None, **options: Any) -> Any:
            invoke = getattr(channel, kind)(method, *codecs, **named_codecs)
            return invoke(*request, metadata=(*(metadata or ()), *self._metadata), **options)

        def stream(*request: Any, **options: Any) -> Any:
            return call(self._replicas.in_turn()[0], *request, **options)

        async def unary(*request: Any, **options: Any) -> Any:
            await self._replicas.listed()
            if not method.endswith(FOR_EVERY_REPLICA):
                return await stream(*request, **options)
            return (await asyncio.gather(*(call(each, *request, **options) for each in self._replicas.in_turn())))[0]

        return unary if kind == "unary_unary" else stream

    unary_unary = partialmethod(_method, "unary_unary")
    unary_stream = partialmethod(_method, "unary_stream")
    stream_stream = partialmethod(_method, "stream_stream")

    def get_state(self, try_to_connect: bool = False) -> grpc.ChannelConnectivity:
        return self._replicas.in_turn()[0].get_state(try_to_connect)

    async def channel_ready(self) -> None:
        await self._replicas.listed()
        await self._replicas.in_turn()[0].channel_ready()

    async def close(self, grace: float | None = None) -> None:
        await self._replicas.close(grace)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
