"""How an embedded gateway's memory and time grow, on simulated pens whose frames bring their own boxes."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import typer

from herdsight.client import Client, make_frame
from herdsight.simulation.drawing import Figure
from herdsight.simulation.habits import Activity
from herdsight.simulation.pen import Pen
from herdsight.v1.common_pb2 import Image
from herdsight.v1.gateway_pb2 import Frame
from herdsight.v1.herd_pb2 import EnrolAnimalRequest
from herdsight.video.images import crop, encode_jpeg
from loadtest.clips import encode
from loadtest.figures import show
from loadtest.servers import Server, serve
from loadtest.streams import replay

app = typer.Typer(add_completion=False, rich_markup_mode=None)


def photos(coat: int, count: int) -> list[Image]:
    """One simulated animal at several headings."""
    figure, taken = Figure(np.random.default_rng([99, coat]), 40), []
    for heading in np.linspace(0, 6, count):
        image, pose = np.full((160, 160, 3), 110, np.uint8), (Activity.STANDING, 80 + 80j, heading)
        figure.draw(image, *pose)
        taken.append(Image(encoded=encode_jpeg(crop(image, np.array(figure.box(*pose))))))
    return taken


def filmed(pen: Pen) -> list[tuple[float, Frame]]:
    shots = list(pen.frames())
    frames = encode([shot.image for shot in shots], "h264")
    for frame, shot in zip(frames, shots, strict=True):
        frame.own.CopyFrom(make_frame(0, 0, own=shot.detections).own)
    return [(shot.time, frame) for shot, frame in zip(shots, frames, strict=True)]


@app.command()
def length(detector: Path, frames: int = 1_000_000, animals: int = 4, fps: float = 25) -> None:
    """One stream with no pixels. Prints the gateway's memory, and its CPU time a frame, for each tenth.

    The detector is only loaded. Give a small one, since the default one's bulk would hide a leak.
    """
    loop = [make_frame(0, 0, own=shot.detections) for shot in Pen(min(600, frames / fps), animals, 7, fps).frames()]

    def timed(gateway: Server) -> Iterator[tuple[float, Frame]]:
        before = gateway.usage()[0]
        for number, frame in enumerate(islice(cycle(loop + loop[-2:0:-1]), frames), 1):
            yield number / fps, frame
            if not number % (frames // 10):
                seconds, mib = gateway.usage()
                show(frames=number, mib=mib, ms=1000 * (seconds - before) / (frames // 10))
                before = seconds

    with tempfile.TemporaryDirectory() as folder, serve(Path(folder), detector=detector) as gateway:
        replay(gateway.address, "long", timed(gateway), herd_size=animals)
        show(store_mib=(Path(folder) / "state/herd.db").stat().st_size / 2**20)


@app.command()
def size(embedder: Path | None = None, seconds: float = 100) -> None:
    """Ten animals on one camera, and then ten times the animals in view, the herd or the cameras."""
    usual, crowded = filmed(Pen(seconds, 10, 7)), filmed(Pen(seconds, 100, 7, width=1280, height=720))
    cases = {"usual": (usual, 50, 1), "animals": (crowded, 50, 1), "herd": (usual, 500, 1), "cameras": (usual, 50, 10)}
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder), embedder=embedder) as gateway:
        replay(gateway.address, "warm-up", usual[:25])
        for herd, (frames, enrolled, cameras) in cases.items():
            with Client(gateway.address) as client:
                for coat in range(enrolled):
                    client.herd.EnrolAnimal(EnrolAnimalRequest(herd=herd, tag=str(coat), photos=photos(coat, 3)))
            before = gateway.usage()[0]
            with ThreadPoolExecutor(cameras) as pool:
                runs = [pool.submit(replay, gateway.address, str(at), frames, herd=herd) for at in range(cameras)]
            counts = {name: sum(run.result()[name] for run in runs) for name in runs[0].result()}
            ms = 1000 * (gateway.usage()[0] - before) / counts["frames"]
            show(case=herd, ms=ms, mib=gateway.usage()[1], **counts)


if __name__ == "__main__":
    app()
