"""StatusService."""

import time
from typing import Any

from sqlalchemy import Row

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.paging import page_size
from herdsight.gateway.texts import herd_name
from herdsight.messages import from_error, to_timestamp
from herdsight.store import status
from herdsight.v1 import status_pb2 as pb
from herdsight.v1.status_pb2_grpc import StatusServiceServicer

LONGEST_DURATION = 3e11  # seconds, in protobuf


class StatusServicer(StatusServiceServicer):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def ListCameraStatuses(
        self, request: pb.ListCameraStatusesRequest, context: object = None
    ) -> pb.ListCameraStatusesResponse:
        herd, size = herd_name(request.herd), page_size(request)
        rows = await self._gateway.store.read(status.of_herd, herd)
        cameras = self._gateway.settings.cameras
        known = rows.keys() | {name for name, camera in cameras.items() if camera.url and camera.herd == herd}
        names = sorted(name for name in known if name > request.page_token)
        return pb.ListCameraStatusesResponse(
            statuses=[describe(name, rows.get(name)) for name in names[:size]],
            next_page_token=names[size - 1] if len(names) > size else "",
        )


def describe(camera: str, row: Row[Any] | None) -> pb.CameraStatus:
    if not row:
        return pb.CameraStatus(camera=camera)
    message = pb.CameraStatus(camera=camera, gateway=row.gateway, streaming=row.open_until > time.time())
    if row.frame_time:
        message.last_frame_time.CopyFrom(to_timestamp(row.frame_time))
    if row.skew is not None and abs(row.skew) < LONGEST_DURATION:
        message.clock_skew.FromMilliseconds(round(row.skew * 1000))
    if row.error_time:
        message.last_error.CopyFrom(from_error(HerdsightError(row.error, Reason[row.error_reason])))
        message.last_error_time.CopyFrom(to_timestamp(row.error_time))
    return message
