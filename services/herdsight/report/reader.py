"""Reads one herd's history from a gateway, page by page."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import grpc

from herdsight.errors import HerdsightError, Reason
from herdsight.serving.channels import LOAD_SECONDS
from herdsight.serving.status import calling, from_rpc_error
from herdsight.v1 import history_pb2 as pb
from herdsight.v1.herd_pb2 import GetAnimalRequest
from herdsight.v1.herd_pb2_grpc import HerdServiceStub
from herdsight.v1.history_pb2_grpc import HistoryServiceStub

PAGE = 1000
TRIES, PAUSE_SECONDS = 6, 0.5  # for a token that is at its limit of calls, or a gateway that restarts


class Reader:
    def __init__(self, channel: grpc.Channel, herd: str, animals: Collection[int] | None = None) -> None:
        """With `animals`, budgets, timelines, bouts and warnings are of those alone."""
        self.herd, self._animals = herd, animals
        self._history, self._herds = HistoryServiceStub(channel), HerdServiceStub(channel)

    def history(self, period: pb.Period) -> pb.GetHistoryResponse:
        return _call(self._history.GetHistory, pb.GetHistoryRequest(herd=self.herd, period=period))

    def budgets(self, period: pb.Period) -> pb.ListBudgetsResponse:
        """All pages as one."""
        whole = pb.ListBudgetsResponse()
        for page in self._pages(self._history.ListBudgets, pb.ListBudgetsRequest, period):
            whole.MergeFrom(page)
        return whole

    def timelines(self, period: pb.Period, steps: int) -> dict[int, list[int]]:
        pages = self._pages(self._history.ListTimelines, pb.ListTimelinesRequest, period, step_count=steps)
        return {timeline.animal: list(timeline.steps) for page in pages for timeline in page.timelines}

    def bouts(self, period: pb.Period) -> Iterator[pb.Bout]:
        return (
            bout for page in self._pages(self._history.ListBouts, pb.ListBoutsRequest, period) for bout in page.bouts
        )

    def passages(self, period: pb.Period) -> Iterator[pb.Passage]:
        pages = self._pages(self._history.ListPassages, pb.ListPassagesRequest, period, animals=())
        return (passage for page in pages for passage in page.passages)

    def warnings(self, period: pb.Period) -> Iterator[pb.Warning]:
        pages = self._pages(self._history.ListWarnings, pb.ListWarningsRequest, period)
        return (warning for page in pages for warning in page.warnings)

    def map(self, period: pb.Period, camera: str) -> pb.GetMapResponse:
        return _call(self._history.GetMap, pb.GetMapRequest(herd=self.herd, period=period, camera=camera))

    def photo(self, animal: int) -> bytes:
        """Empty if there is none, or if a live herd has just found that the animal was another."""
        try:
            return bytes(_call(self._herds.GetAnimal, GetAnimalRequest(herd=self.herd, animal=animal)).photo)
        except HerdsightError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
            return b""

    def events(self, cursor: int | None) -> Iterator[pb.WatchEventsResponse]:
        """Without end. Once it has started, it waits for a gateway that is away and resumes."""
        started = False
        while True:
            try:
                with calling("the gateway"):
                    for response in self._history.WatchEvents(pb.WatchEventsRequest(herd=self.herd, cursor=cursor)):
                        started, cursor = True, response.cursor
                        if response.HasField("event"):
                            yield response
            except HerdsightError as error:
                if not (started and error.retryable):
                    raise
            time.sleep(PAUSE_SECONDS)

    def _pages[Response](
        self, method: Callable[..., Response], kind: Any, period: pb.Period, **fields: Any
    ) -> Iterator[Response]:
        animals = () if self._animals is None else sorted(self._animals) or [0]  # no animal has the number 0
        request = kind(herd=self.herd, period=period, page_size=PAGE, **{"animals": animals} | fields)
        while True:
            page: Any = _call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def _call[Response](method: Callable[..., Response], request: Any) -> Response:
    tries = 0
    while True:
        try:
            return method(request, timeout=LOAD_SECONDS)
        except grpc.RpcError as failure:
            error, tries = from_rpc_error(failure, "the gateway"), tries + 1
            if not error.retryable or tries == TRIES:
                raise error from None
            time.sleep(PAUSE_SECONDS)
