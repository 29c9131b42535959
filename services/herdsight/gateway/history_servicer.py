"""HistoryService."""

import asyncio
import math
from collections.abc import AsyncIterator
from typing import Any

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway import history_answers as answers
from herdsight.gateway.history import Historian
from herdsight.gateway.history_messages import to_period
from herdsight.gateway.paging import page_size
from herdsight.gateway.texts import checked, herd_name
from herdsight.store import history_lists, history_settings
from herdsight.store.history_lists import Selection
from herdsight.v1 import history_pb2 as pb
from herdsight.v1.history_pb2_grpc import HistoryServiceServicer

MOST_ANIMALS = 10_000  # that one request may name
POLL_SECONDS = 0.5


class HistoryServicer(HistoryServiceServicer):
    def __init__(self, historian: Historian) -> None:
        self._historian, self._store = historian, historian.store

    async def GetHistory(self, request: pb.GetHistoryRequest, context: object = None) -> pb.GetHistoryResponse:
        return await self._store.read(answers.history, *await self._period(request))

    async def ListBudgets(self, request: pb.ListBudgetsRequest, context: object = None) -> pb.ListBudgetsResponse:
        return await self._store.read(answers.budgets, await self._select(request, fresh=not request.allow_lag))

    async def ListTimelines(self, request: pb.ListTimelinesRequest, context: object = None) -> pb.ListTimelinesResponse:
        return await self._store.read(answers.timelines, await self._select(request), request.step_count)

    async def ListBouts(self, request: pb.ListBoutsRequest, context: object = None) -> pb.ListBoutsResponse:
        return await self._store.read(answers.bouts, await self._select(request), request.activity)

    async def ListPassages(self, request: pb.ListPassagesRequest, context: object = None) -> pb.ListPassagesResponse:
        return await self._store.read(answers.passages, await self._select(request))

    async def ListWarnings(self, request: pb.ListWarningsRequest, context: object = None) -> pb.ListWarningsResponse:
        chosen = await self._select(request, fresh=False)
        if not chosen.after:
            await self._historian.catch_up(chosen.herd, end=chosen.end)
            await self._historian.warn(chosen.herd)
        return await self._store.read(answers.warnings, chosen)

    async def GetMap(self, request: pb.GetMapRequest, context: object = None) -> pb.GetMapResponse:
        herd, start, end = await self._period(request)
        return await self._store.read(answers.camera_map, herd, checked(request.camera, "a camera's name"), start, end)

    async def WatchEvents(
        self, request: pb.WatchEventsRequest, context: object = None
    ) -> AsyncIterator[pb.WatchEventsResponse]:
        """A herd that does not exist yet can be watched, so a client may start before the cameras."""
        herd, asked = herd_name(request.herd), request.cursor if request.HasField("cursor") else None
        cursor = await self._store.read(history_lists.first_cursor, herd, asked)
        yield pb.WatchEventsResponse(cursor=cursor)
        while not self._historian.gateway.stopping.is_set():
            found, reached = await self._store.read(answers.events, herd, cursor)
            for response in found:
                yield response
            await asyncio.sleep(POLL_SECONDS if reached == cursor else 0)
            cursor = reached
        raise HerdsightError("the gateway is stopping; resume from the last cursor", Reason.UNAVAILABLE)

    async def _period(self, request: Any) -> tuple[str, float, float]:
        await self._historian.adopt(herd := herd_name(request.herd))
        settings = await self._store.read(history_settings.load, herd)
        return herd, *to_period(request.period, settings.herd(herd).time_zone)

    async def _select(self, request: Any, *, fresh: bool = True) -> Selection:
        """The first page brings the period up to date."""
        if len(request.animals) > MOST_ANIMALS:
            raise HerdsightError(f"a request may name at most {MOST_ANIMALS:,} animals", Reason.TOO_LARGE)
        herd, start, end = await self._period(request)
        after = _after(request.page_token)
        if fresh and not after:
            await self._historian.catch_up(herd, start, end)
        animals = {min(number, 2**31 - 1) for number in request.animals}
        return Selection(herd, start, end, animals, page_size(request), after)


def _after(token: str) -> tuple[float, int] | None:
    if not token:
        return None
    try:
        time, key = token.split("/")
        if math.isfinite(float(time)) and 0 <= int(key) < 2**63:
            return float(time), int(key)
    except ValueError:
        pass
    raise HerdsightError("the page token is not one that this call gave")
