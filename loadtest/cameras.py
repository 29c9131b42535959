"""The load generator: live cameras that send at their own pace, whatever the gateway does."""

import asyncio
import math
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from herdsight.messages import to_seconds
from herdsight.v1 import gateway_pb2 as pb
from loadtest.clips import CODECS, encode, there_and_back
from loadtest.figures import show
from loadtest.servers import Server, serve
from loadtest.streams import HERD, stream

type Figures = dict[str, float]


@dataclass
class Camera:
    """What became of the frames that one camera captured after the warm-up."""

    since: float
    latencies: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    def note(self, result: pb.FrameResult) -> None:
        captured = to_seconds(result.capture_time) if result.HasField("capture_time") else time.time()
        if captured >= self.since:
            self.statuses[result.status] += 1
            if result.status == pb.FRAME_STATUS_TRACKED:
                self.latencies.append(time.time() - captured)


@dataclass(frozen=True)
class Load:
    frames: Sequence[pb.Frame]
    fps: float
    seconds: float
    warm_up: float
    herds: int = 1

    async def run(self, server: Server, count: int) -> Figures:
        """Each camera has its own phase and its own place in the clip, and they join over half of the warm-up."""
        random, name = np.random.default_rng(0), f"{HERD}-{uuid.uuid4().hex[:6]}"
        began = time.time() + 0.5
        since, end = began + self.warm_up, began + self.warm_up + self.seconds
        entries = [at for at, frame in enumerate(self.frames) if frame.packet.keyframe or not frame.HasField("packet")]
        cameras = [Camera(since) for _ in range(count)]
        async with asyncio.TaskGroup() as group:
            for number, camera in enumerate(cameras):
                first = began + self.warm_up / 2 * number / count + random.random() / self.fps
                times, entry = np.arange(first, end, 1 / self.fps).tolist(), entries[number * len(entries) // count]
                frames = [(when, self.frames[at % len(self.frames)]) for at, when in enumerate(times, entry)]
                herd = f"{name}-{number % self.herds + 1}"
                start = pb.StreamStart(camera=f"camera-{number + 1}", herd=herd, mode=pb.STREAM_MODE_LIVE)
                group.create_task(stream(server.address, start, frames, camera.note))
            used = []
            for moment in (since, end):
                await asyncio.sleep(moment - time.time())
                used.append((*await asyncio.to_thread(server.usage), time.process_time()))
        cores, _, own_cores = np.subtract(used[1], used[0]) / self.seconds
        return summary(cameras, self.seconds) | {"cores": cores, "mib": used[1][1], "generator_cores": own_cores}


def summary(cameras: Sequence[Camera], seconds: float) -> Figures:
    latencies = [latency for camera in cameras for latency in camera.latencies]
    statuses = sum((camera.statuses for camera in cameras), Counter[int]())
    shares = [100 * len(camera.latencies) / max(1, camera.statuses.total()) for camera in cameras]
    return {
        "cameras": len(cameras),
        "frames_per_second": len(latencies) / seconds,
        **{f"p{rank}_ms": 1000 * np.percentile(latencies or [math.nan], rank) for rank in (50, 95, 99)},
        "dropped": statuses[pb.FRAME_STATUS_DROPPED],
        "failed": statuses[pb.FRAME_STATUS_FAILED],
        "worst_camera_tracked_percent": min(shares),
        "best_camera_tracked_percent": max(shares),
    }


def most_that_hold(holds: Callable[[int], bool], first: int) -> int:
    """Double until the load fails, then halve the interval."""
    good, bad = 0, first
    while holds(bad):
        good, bad = bad, 2 * bad
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good


def main(
    video: Annotated[Path, typer.Argument(help="What the cameras show.", exists=True)],
    server: Annotated[str | None, typer.Option(help="A running gateway. Without it, one is started.")] = None,
    metrics: Annotated[str | None, typer.Option(help="Its metrics' HOST:PORT, for CPU and memory.")] = None,
    detector: Annotated[Path | None, typer.Option(help="For the gateway that is started.")] = None,
    embedder: Annotated[Path | None, typer.Option(help="The same.")] = None,
    cameras: Annotated[int, typer.Option(min=1)] = 16,
    herds: Annotated[int, typer.Option(min=1, help="The cameras are dealt out among this many.")] = 1,
    fps: Annotated[float, typer.Option(min=0.1)] = 5,
    codec: Annotated[str, typer.Option(help=", ".join(CODECS))] = "h264",
    width: int = 1280,
    height: int = 720,
    clip: Annotated[int, typer.Option(min=2, help="Frames of the video, played there and back.")] = 300,
    seconds: Annotated[float, typer.Option(min=1)] = 60,
    warm_up: Annotated[float, typer.Option(min=0, help="Seconds before those that count.")] = 20,
    find: Annotated[float | None, typer.Option(help="Find the most cameras with no drops and this p99, in ms.")] = None,
) -> None:
    """Load a gateway with live cameras. They go into new herds, whose names begin with `loadtest-`."""
    if codec not in CODECS:
        raise typer.BadParameter(f"choose from {', '.join(CODECS)}", param_hint="--codec")
    load = Load(encode(there_and_back(video, clip, (width, height)), codec), fps, seconds, warm_up, herds)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        started = None if server else stack.enter_context(serve(folder, detector=detector, embedder=embedder))

        def holds(count: int) -> bool:
            figures = asyncio.run(load.run(started or Server(server or "", metrics), count))
            show(**figures)
            return figures["p99_ms"] <= (find or 0) and not figures["dropped"] + figures["failed"]

        if find:
            show(most_cameras=most_that_hold(holds, cameras))
        else:
            holds(cameras)


if __name__ == "__main__":
    typer.run(main)
