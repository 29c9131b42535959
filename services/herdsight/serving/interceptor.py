"""What every call goes through: typed errors, metrics and the log of faults."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import grpc

from herdsight.errors import HerdsightError, Reason
from herdsight.serving.metrics import CALL_SECONDS, CALLS
from herdsight.serving.status import to_status

log = logging.getLogger(__name__)


class Interceptor(grpc.aio.ServerInterceptor):
    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        handler = await continuation(details)
        if handler is None or not details.method.startswith("/herdsight."):
            return handler
        method = details.method.rpartition("/")[2]

        async def unary(request: Any, context: Any) -> Any:
            began = time.perf_counter()
            async with watched(method, context):
                response = await handler.unary_unary(request, context)
                CALL_SECONDS.labels(method).observe(time.perf_counter() - began)
                return response

        async def streaming(request: Any, context: Any) -> AsyncIterator[Any]:
            behaviour = handler.stream_stream or handler.unary_stream
            async with watched(method, context), aclosing(behaviour(request, context)) as responses:
                async for response in responses:
                    yield response

        if handler.unary_unary:
            return handler._replace(unary_unary=unary)
        return handler._replace(**{"stream_stream" if handler.stream_stream else "unary_stream": streaming})


@asynccontextmanager
async def watched(method: str, context: Any) -> AsyncIterator[None]:
    try:
        yield
    except (asyncio.CancelledError, GeneratorExit):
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
