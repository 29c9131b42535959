"""Herdsight and its peers on the same video and the same single core, in CPU time. `make peers` installs them."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from herdsight.boxes import Detections
from herdsight.client import Client
from herdsight.mot import FRAME, corners, read_mot
from herdsight.tracking.tracker import Tracker
from herdsight.v1.history_pb2 import ListBudgetsRequest
from herdsight.v1.history_pb2_grpc import HistoryServiceStub
from loadtest.clips import recorded
from loadtest.figures import show
from loadtest.servers import serve
from loadtest.streams import HERD, replay

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".tools/peers/bin/python"
WARM_UP = 25  # frames

app = typer.Typer(add_completion=False, rich_markup_mode=None)
Boxes = Annotated[Path, typer.Argument(help="A MOT file with the animals' boxes.", exists=True)]


@app.callback()
def on_one_core() -> None:
    """Times in milliseconds of CPU a frame. On one core, no side pays for idle threads that spin."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def peer_time(peer: str, video: Path, boxes: Path, frames: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [PEERS, HERE / "peers/stack.py", peer, video.resolve(), boxes.resolve(), str(frames)]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | {"YOLO_CONFIG_DIR": folder})
    return float(json.loads(printed.splitlines()[-1])["ms_per_frame"])


@app.command()
def stack(
    video: Path,
    boxes: Boxes,
    detector: Path,
    embedder: Path | None = None,
    herd_size: int = 0,
    frames: Annotated[int, typer.Option(help="For Herdsight, whose cost varies with what happens.")] = 3000,
    peer_frames: Annotated[int, typer.Option(help="For the peers, whose cost does not; 0 leaves them out.")] = 100,
    still_seconds: Annotated[float | None, typer.Option(help="Herdsight's still-scene skipping.")] = None,
) -> None:
    """H.264 in, identities out: an embedded gateway with its gRPC client, against YOLO11n and BoT-SORT."""
    packets = recorded(video, frames)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "cameras.yaml")
        config.write_text(json.dumps({"cameras": {"timed": {"still_seconds": still_seconds}}}))
        with serve(Path(folder), detector=detector, embedder=embedder, config=config) as gateway:
            replay(gateway.address, "warm-up", packets[:WARM_UP], herd="warm-up")
            before = gateway.usage()[0] + time.process_time()
            counts = replay(gateway.address, "timed", packets, herd_size=herd_size)
            with Client(gateway.address) as client:  # which derives the history that is still to do
                HistoryServiceStub(client.channel).ListBudgets(ListBudgetsRequest(herd=HERD))
            own = 1000 * (gateway.usage()[0] + time.process_time() - before) / counts["frames"]
    show(stack="herdsight", ms=own, frames_per_cpu_second=1000 / own, **counts)
    for runtime in ("pytorch", "openvino") if peer_frames else ():
        theirs = peer_time(runtime, video, boxes, peer_frames)
        show(stack=runtime, ms=theirs, frames_per_cpu_second=1000 / theirs, ratio=theirs / own)


@app.command()
def tracker(boxes: Boxes, fps: float = 5, frames: int = 6000) -> None:
    """The tracker alone, against ByteTrack from `trackers`."""
    rows, ours = read_mot(boxes), Tracker()
    parts = (rows[rows[:, FRAME] == number] for number in range(1, frames + 1))
    found = [Detections.plain(corners(part), np.full(len(part), 0.9)) for part in parts]
    ours.update(-1 / fps, found[0])
    began = time.process_time()
    for index, detections in enumerate(found):
        ours.update(index / fps, detections)
    own = 1000 * (time.process_time() - began) / frames
    theirs = peer_time("bytetrack", boxes, boxes, frames)
    show(herdsight_ms=own, bytetrack_ms=theirs, share=own / theirs)


if __name__ == "__main__":
    app()
