"""Errors on the wire: a HerdsightError becomes a gRPC status, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from herdsight.errors import HerdsightError, Reason

DOMAIN = "herdsight"
DETAILS_KEY = "grpc-status-details-bin"
Code = grpc.StatusCode

CODES = {
    Reason.BAD_INPUT: Code.INVALID_ARGUMENT,
    Reason.BAD_FRAME: Code.INVALID_ARGUMENT,
    Reason.BAD_TIME: Code.INVALID_ARGUMENT,
    Reason.TOO_LARGE: Code.OUT_OF_RANGE,
    Reason.NOT_FOUND: Code.NOT_FOUND,
    Reason.MODEL_NOT_LOADED: Code.FAILED_PRECONDITION,
    Reason.CONFLICT: Code.FAILED_PRECONDITION,
    Reason.SUPERSEDED: Code.ABORTED,
    Reason.OVERLOADED: Code.RESOURCE_EXHAUSTED,
    Reason.UNAVAILABLE: Code.UNAVAILABLE,
    Reason.INTERNAL: Code.INTERNAL,
    Reason.UNAUTHENTICATED: Code.UNAUTHENTICATED,
    Reason.PERMISSION_DENIED: Code.PERMISSION_DENIED,
}


def to_status(error: HerdsightError) -> grpc.Status:
    status = status_pb2.Status(code=CODES[error.reason].value[0], message=str(error))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason.name, domain=DOMAIN))
    if error.retryable:
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=Duration(nanos=500_000_000)))
    result: grpc.Status = rpc_status.to_status(status)
    return result


def from_rpc_error(error: Any, peer: str) -> HerdsightError:
    """The error that the server raised or, if gRPC itself failed the call, the nearest one to its RpcError."""
    if packed := next((value for key, value in error.trailing_metadata() or () if key == DETAILS_KEY), None):
        info = error_details_pb2.ErrorInfo()
        if any(detail.Unpack(info) for detail in status_pb2.Status.FromString(packed).details):
            return HerdsightError(error.details() or "", Reason.__members__.get(info.reason, Reason.INTERNAL))
    if error.code() == Code.UNAVAILABLE and (advice := _tls_advice(error.details() or "")):
        return HerdsightError(f"cannot trust {peer}: {advice}", Reason.UNAUTHENTICATED)
    if error.code() in (Code.UNAVAILABLE, Code.CANCELLED):
        return HerdsightError(f"cannot reach {peer}", Reason.UNAVAILABLE)
    if error.code() == Code.DEADLINE_EXCEEDED:
        return HerdsightError(f"{peer} did not answer in time", Reason.UNAVAILABLE)
    if error.code() == Code.RESOURCE_EXHAUSTED:  # gRPC's own words name the limit on a message's size
        return HerdsightError(f"{peer}: {error.details()}", Reason.TOO_LARGE)
    if error.code() == Code.INTERNAL:  # gRPC's word for a connection that broke in mid-write
        return HerdsightError(f"the connection to {peer} broke: {error.details()}", Reason.UNAVAILABLE)
    return HerdsightError(f"{peer}: {error.code().name}: {error.details()}", Reason.INTERNAL)


@contextmanager
def calling(peer: str) -> Iterator[None]:
    """Turns a failed call in the block into a HerdsightError."""
    try:
        yield
    except grpc.RpcError as error:
        raise from_rpc_error(error, peer) from None


def _tls_advice(details: str) -> str:
    """A handshake that fails in one of these ways will fail again, so it is no cause to retry."""
    if "CERTIFICATE_VERIFY_FAILED" in details:
        return "its certificate has expired or is from another CA; set HERDSIGHT_CA_FILE"
    if "WRONG_VERSION_NUMBER" in details:
        return "it does not speak TLS; write grpc:// before its address to go without"
    return "its certificate is for another name" if "hostname verification" in details.lower() else ""
