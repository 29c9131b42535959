"""What every call goes through: access, typed errors, metrics and the log of faults."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import grpc

from herdsight.errors import HerdsightError, Reason
from herdsight.serving.access import ALL_HERDS, HERD_FIELDS, VISIT, Access, Visit, require_herd, right_for
from herdsight.serving.metrics import CALL_SECONDS, CALLS
from herdsight.serving.status import to_status

OPEN_TO_ALL = "/grpc.health.v1.Health/"
RESOLVES_ITS_HERD = "StreamFrames"  # by the camera's settings, so the servicer calls require_herd

log = logging.getLogger(__name__)


class Interceptor(grpc.aio.ServerInterceptor):
    def __init__(self, access: Access | None = None) -> None:
        self._access = access

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        handler = await continuation(details)
        if handler is None or details.method.startswith(OPEN_TO_ALL):
            return handler
        method, own = details.method.rpartition("/")[2], details.method.startswith("/herdsight.")
        if not self._access:
            return Call(handler, method).handler() if own else handler
        authorization = str(dict(details.invocation_metadata or ()).get("authorization", ""))
        right = right_for(method) if own else None  # reflection is for any token
        try:
            holder = self._access.admit(authorization, right)
            holder.count_call()
        except HerdsightError as error:
            return refusing(method, error)
        if not own:
            return handler
        access = self._access
        return Call(handler, method, Visit(holder), lambda: access.admit(authorization, right)).handler()


def refusing(method: str, error: HerdsightError) -> Any:
    """Answers as a stream whatever the call's kind, so that no request is read first."""

    async def refuse(_requests: Any, context: Any) -> None:
        async with watched(method, context):
            raise error

    return grpc.stream_stream_rpc_method_handler(refuse)


class Call:
    def __init__(
        self, inner: Any, method: str, visit: Visit | None = None, admit_again: Callable[[], object] = lambda: None
    ) -> None:
        self._inner, self._method, self._visit, self._admit_again = inner, method, visit, admit_again

    def handler(self) -> Any:
        if self._inner.unary_unary:
            return self._inner._replace(unary_unary=self._unary)
        kind = "stream_stream" if self._inner.stream_stream else "unary_stream"
        return self._inner._replace(**{kind: self._streaming})

    async def _unary(self, request: Any, context: Any) -> Any:
        began = time.perf_counter()
        async with watched(self._method, context):
            self._enter(request)
            response = await self._inner.unary_unary(request, context)
            CALL_SECONDS.labels(self._method).observe(time.perf_counter() - began)
            return response

    async def _streaming(self, request: Any, context: Any) -> AsyncIterator[Any]:
        behaviour = self._inner.stream_stream or self._inner.unary_stream
        async with watched(self._method, context):
            self._enter(None if self._inner.stream_stream else request)
            with self._counted():
                async with aclosing(behaviour(request, context)) as responses:
                    async for response in responses:
                        self._check_again()
                        yield response

    def _enter(self, request: Any) -> None:
        """Check the herds that a request names. A call that names none is for every herd, unless it only infers."""
        VISIT.set(self._visit)
        named = [name for name in HERD_FIELDS if request is not None and name in request.DESCRIPTOR.fields_by_name]
        for name in named:
            require_herd(getattr(request, name))
        if not named and self._method != RESOLVES_ITS_HERD and right_for(self._method) != "infer":
            require_herd(ALL_HERDS)

    def _check_again(self) -> None:
        """A stream ends when its token is withdrawn or loses its herd, or if its herd was never checked."""
        if self._visit and right_for(self._method) != "infer":
            self._admit_again()
            for herd in list(self._visit.herds) or [ALL_HERDS]:
                self._visit.require(herd)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        if self._visit:
            self._visit.holder.open_stream()
        try:
            yield
        finally:
            if self._visit:
                self._visit.holder.streams -= 1


@asynccontextmanager
async def watched(method: str, context: Any) -> AsyncIterator[None]:
    try:
        yield
    except asyncio.CancelledError, GeneratorExit:
        CALLS.labels(method, "CANCELLED").inc()
        raise
    except Exception as error:
        if not isinstance(error, HerdsightError):
            log.exception("call failed", extra={"method": method})
            error = HerdsightError("an internal fault; the server's log has the details", Reason.INTERNAL)
        status = to_status(error)
        CALLS.labels(method, status.code.name).inc()
        await context.abort(status.code, status.details, status.trailing_metadata)
    else:
        CALLS.labels(method, "OK").inc()
