"""herdsight status and herdsight check"""

import json
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from herdsight.cli.app import AsJson, app

Server = Annotated[str, Option(metavar="ADDRESS", envvar="HERDSIGHT_SERVER", help="A running gateway.")]
LOCAL_SERVER = "127.0.0.1:50051"


@app.command()
def status(server: Server = LOCAL_SERVER, herd: Annotated[str, Option()] = "default", as_json: AsJson = False) -> None:
    """Show each camera's gateway, frame age, clock skew and last error."""
    from functools import partial

    from google.protobuf.json_format import MessageToDict

    from herdsight.client import pages
    from herdsight.messages import to_seconds
    from herdsight.serving.channels import CALL_SECONDS, connect_sync
    from herdsight.serving.status import calling
    from herdsight.v1.status_pb2 import ListCameraStatusesRequest
    from herdsight.v1.status_pb2_grpc import StatusServiceStub

    with connect_sync(server) as channel, calling(f"the gateway at {server}"):
        call = partial(StatusServiceStub(channel).ListCameraStatuses, timeout=CALL_SECONDS)
        cameras = list(pages(call, ListCameraStatusesRequest(herd=herd), "statuses"))
    if as_json:
        rows = [MessageToDict(camera, True, preserving_proto_field_name=True) for camera in cameras]
        print(json.dumps({"cameras": rows}, ensure_ascii=False))
    elif not cameras:
        print(f"Herd {herd!r} has no live cameras.")
    for camera in () if as_json else cameras:
        facts = [f"streaming to {camera.gateway}" if camera.streaming else "not streaming"]
        if camera.HasField("last_frame_time"):
            facts.append(f"last frame {time.time() - to_seconds(camera.last_frame_time):.0f} s ago")
            facts.append(f"clock skew {camera.clock_skew.ToMilliseconds() / 1000:+.1f} s")
        if camera.HasField("last_error"):
            ago = time.time() - to_seconds(camera.last_error_time)
            facts.append(f"last error {ago:.0f} s ago: {camera.last_error.message}")
        print(f"{camera.camera}: {', '.join(facts)}")


@app.command()
def check(
    server: Server = LOCAL_SERVER,
    herd: Annotated[str, Option(help="One that the token may read.")] = "default",
    certificate: Annotated[
        Path | None, Option(help="Trust a gateway that shows this very certificate, whatever name it is for.")
    ] = None,
) -> None:
    """Send one image through a gateway to its detector, and read from its database. Nothing is stored."""
    import numpy as np

    from herdsight.messages import from_image
    from herdsight.serving.channels import CALL_SECONDS, connect_sync
    from herdsight.serving.status import calling
    from herdsight.v1.gateway_pb2 import IdentifyImageRequest
    from herdsight.v1.gateway_pb2_grpc import GatewayServiceStub
    from herdsight.v1.status_pb2 import ListCameraStatusesRequest
    from herdsight.v1.status_pb2_grpc import StatusServiceStub

    name = None
    if certificate:
        from herdsight.serving.authority import first_name

        name = first_name(certificate)
    request = IdentifyImageRequest(herd=herd, image=from_image(np.full((360, 640, 3), 128, np.uint8)))
    with connect_sync(server, ca_file=certificate, name=name) as channel, calling(f"the gateway at {server}"):
        GatewayServiceStub(channel).IdentifyImage(request, timeout=CALL_SECONDS)
        StatusServiceStub(channel).ListCameraStatuses(ListCameraStatusesRequest(herd=herd), timeout=CALL_SECONDS)
    print(f"The gateway at {server}, its detector and its database answer.")
