"""Times each feature through the command line, the Python client and raw gRPC, on small and large simulated inputs."""

import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

import grpc
import typer

from herdsight.client import Client, StreamStart
from herdsight.messages import to_timestamp
from herdsight.simulation.datasets import write_detector_set, write_posture_set
from herdsight.simulation.days import Days
from herdsight.simulation.pen import Pen
from herdsight.store.database import state_url
from herdsight.v1.gateway_pb2 import Frame
from herdsight.v1.herd_pb2 import EnrolAnimalRequest
from herdsight.v1.herd_pb2_grpc import HerdServiceStub
from herdsight.v1.history_pb2 import ListBudgetsRequest
from herdsight.v1.history_pb2_grpc import HistoryServiceStub
from herdsight.video.files import VideoWriter
from herdsight.video.images import resize
from loadtest.clips import encode, recorded
from loadtest.figures import seconds, show
from loadtest.scale import photos
from loadtest.servers import serve
from loadtest.streams import LONG_AGO, replay
from tests.behaviour.farm import open_farm

SEED = 77
SIZES = {"100 frames of 360p": (100, (640, 360)), "40 frames of 4K": (40, (3840, 2160))}


def command(*arguments: object) -> float:
    line = [Path(sys.executable).with_name("herdsight"), *map(str, arguments)]
    return seconds(partial(subprocess.run, line, check=True, capture_output=True))


def new_herd() -> str:
    return uuid.uuid4().hex


def through_client(address: str, timed: list[tuple[float, Frame]]) -> None:
    for number, (moment, frame) in enumerate(timed, 1):
        frame.MergeFrom(Frame(sequence_number=number, capture_time=to_timestamp(LONG_AGO + moment)))
    with Client(address) as client:
        for _ in client.stream(StreamStart(camera="timed", herd=new_herd()), (frame for _, frame in timed)):
            pass


def time_frames(address: str, folder: Path) -> None:
    """The command also starts up and writes its results. It sends no raw pixels of a file that it can send as it is."""

    def track(source: Path, *options: object) -> float:
        return command("track", source, "--server", address, "--herd", new_herd(), "--out", folder / "out", *options)

    for name, (count, size) in SIZES.items():
        images = [resize(shot.image, *size) for shot in islice(Pen(seed=SEED, width=1280, height=720).frames(), count)]
        with VideoWriter(video := folder / f"{count}.mp4", 5) as writer:
            for image in images:
                writer.write(image)
        jpegs, stills = encode(images, "jpeg"), folder / str(count)
        stills.mkdir()
        for at, frame in enumerate(jpegs):
            (stills / f"{at}.jpg").write_bytes(frame.image.encoded)
        kinds = {
            "JPEG": ([(at / 5, frame) for at, frame in enumerate(jpegs)], [stills, "--fps", 5]),
            "raw pixels": ([(at / 5, frame) for at, frame in enumerate(encode(images, "raw"))], None),
            "H.264": (recorded(video, count), [video]),
        }
        for kind, (timed, source) in kinds.items():
            raw = seconds(partial(replay, address, "timed", timed, herd=new_herd()))
            client = seconds(partial(through_client, address, timed))
            show(feature=kind, input=name, command=source and track(*source, "--no-video"), client=client, grpc=raw)
        show(feature="H.264 with annotated video", input=name, command=track(video))


def time_enrolment(address: str, folder: Path) -> None:
    for count in (3, 200):
        taken, place = photos(count, count), folder / f"photos-{count}"
        place.mkdir()
        for at, photo in enumerate(taken):
            (place / f"{at}.jpg").write_bytes(photo.encoded)
        with Client(address) as client, grpc.insecure_channel(address) as channel:
            stubs = {"client": client.herd, "grpc": HerdServiceStub(channel)}
            times = {
                name: seconds(partial(stub.EnrolAnimal, EnrolAnimalRequest(herd=new_herd(), tag="1", photos=taken)))
                for name, stub in stubs.items()
            }
        whole = command("herd", "enrol", place, "--tag", 1, "--herd", new_herd(), "--server", address)
        show(feature="enrolment", input=f"{count} photos", command=whole, **times)


def time_history(folder: Path) -> None:
    for animals, days in ((10, 2), (200, 7)):
        name, state, day = f"{animals} animals, {days} days", folder / f"history-{animals}", "2024-05-07"
        with open_farm(state_url(state)) as farm, Client(farm.address) as client:
            farm.live(Days(animals, days, SEED))
            farm.budgets()
            request, served = ListBudgetsRequest(period={"date": day}, page_size=1000), ("--server", farm.address)
            channels = {"client": client.channel, "grpc": farm.channel}
            times = {
                way: seconds(partial(HistoryServiceStub(each).ListBudgets, request)) for way, each in channels.items()
            }
            whole = command("export", "days", "--since", day, "--until", day, "--out", state / "days.csv", *served)
            show(feature="a day's budgets", input=name, command=whole, **times)
            show(feature="report", input=name, command=command("report", "--out", state, *served))
        show(feature="herd list --state", input=name, command=command("herd", "list", "--state", state))


def time_training(folder: Path) -> None:
    """One epoch of a detector, with start-up, checking and export; and what a crop model costs beyond its budget."""
    for count in (20, 300):
        data, out = folder / f"set-{count}", ("--out", folder / "model.onnx")
        write_detector_set(Pen(seed=SEED), data / "detector", count, feeding=False)
        write_posture_set(Pen(seed=SEED), data / "crops", count)
        name = f"{count} frames"
        show(
            feature="train detector",
            input=name,
            command=command("train", "detector", data / "detector", "--epochs", 1, *out),
        )
        for kind, crops in (("embedder", data / "crops/train"), ("posture", data / "crops")):
            show(feature=f"train {kind}", input=name, command=command("train", kind, crops, "--minutes", 0.01, *out))


def main(detector: Path, embedder: Path | None = None, training: bool = True) -> None:
    """Wall-clock seconds. DETECTOR is one that was trained on the simulated pen."""
    show(feature="--help", command=min(command("--help") for _ in range(5)))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, started = Path(scratch), []
        starting = serve(folder, detector=detector, embedder=embedder)
        show(feature="serve, until ready", command=seconds(lambda: started.append(stack.enter_context(starting))))
        time_frames(started[0].address, folder)
        time_enrolment(started[0].address, folder)
        time_history(folder)
        if training:
            time_training(folder)


if __name__ == "__main__":
    typer.run(main)
