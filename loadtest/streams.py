"""Streams over raw gRPC, as a client that has only the protos would."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable

import grpc

from herdsight import background
from herdsight.messages import to_timestamp
from herdsight.serving.channels import connect
from herdsight.serving.status import from_rpc_error
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.gateway_pb2_grpc import GatewayServiceStub

HERD = "loadtest"
LONG_AGO = 1_700_000_000.0
type Timed = Iterable[tuple[float, pb.Frame]]


async def stream(address: str, start: pb.StreamStart, frames: Timed, note: Callable[[pb.FrameResult], object]) -> None:
    """Send frames with their capture times, each no sooner than that time, and pass on every result."""

    async def requests() -> AsyncIterator[pb.StreamFramesRequest]:
        yield pb.StreamFramesRequest(start=start)
        for number, (seconds, frame) in enumerate(frames, 1):
            if seconds > time.time():
                await asyncio.sleep(seconds - time.time())
            request = pb.StreamFramesRequest(frame=frame)
            request.frame.sequence_number = number
            request.frame.capture_time.CopyFrom(to_timestamp(seconds))
            yield request

    channel = connect(address)
    try:
        async for response in GatewayServiceStub(channel).StreamFrames(requests()):
            if response.HasField("result"):
                note(response.result)
    except grpc.aio.AioRpcError as error:
        raise from_rpc_error(error, f"the gateway at {address}") from None
    finally:
        await channel.close(None)


def replay(address: str, camera: str, frames: Timed, **start: object) -> dict[str, int]:
    """Have every frame of a recording tracked, as fast as the gateway can. Times are seconds into the recording."""
    counts = {"frames": 0, "boxes": 0, "embedded": 0}

    def note(result: pb.FrameResult) -> None:
        if result.status != pb.FRAME_STATUS_TRACKED:
            raise SystemExit(f"a frame was not tracked: {result}")
        counts["frames"] += 1
        counts["boxes"] += len(result.sightings)
        counts["embedded"] += result.embedded_count

    opening = pb.StreamStart(**({"camera": camera, "herd": HERD} | start))
    background.run(stream(address, opening, ((LONG_AGO + seconds, frame) for seconds, frame in frames), note))
    return counts
