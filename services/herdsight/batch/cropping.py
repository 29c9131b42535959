"""Cuts animals out of photos and video with a gateway's detector."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from herdsight.arrays import Array, Image
from herdsight.batch.recordings import Selection
from herdsight.boxes import Detections, areas
from herdsight.client import Client
from herdsight.errors import HerdsightError
from herdsight.messages import from_image, to_detections
from herdsight.progress import console, progress_bar
from herdsight.settings import Settings
from herdsight.tracking.tracker import Tracker
from herdsight.v1.gateway_pb2 import IdentifyImageRequest
from herdsight.video import files, images


def write_crops(
    source: Path, out: Path, detector: Path | None, server: str | None, max_fps: float, *, largest: bool
) -> int:
    """Returns how many."""
    root, paths = (source, footage_in(source)) if source.is_dir() else (source.parent, [source])
    if not paths:
        raise HerdsightError(f"{source} holds no videos and no images")
    paths[0].stat()
    count = 0
    with ExitStack() as stack:
        if not server:
            from herdsight.gateway.local import local_gateway

            state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="herdsight-")))
            server = stack.enter_context(local_gateway(state, Settings(), detector=detector)).address
        client, bar = stack.enter_context(Client(server)), stack.enter_context(progress_bar())

        def detect(image: Image) -> Detections:
            sightings = client.gateway.IdentifyImage(IdentifyImageRequest(image=from_image(image))).sightings
            found = to_detections([each.detection for each in sightings])
            return found[np.argsort(-areas(found.boxes))[: 1 if largest else None]]

        for path in bar.track(paths, description="Cutting out"):
            place = out / path.relative_to(root)
            try:
                if path.suffix.lower() in images.SUFFIXES:
                    image = images.read_image(path)
                    for number, box in enumerate(detect(image).boxes, 1):
                        count += save(image, box, place.with_name(f"{place.name}-{number}.jpg"))
                    continue
                selection, tracker = Selection(max_fps=max_fps), Tracker()
                for seconds, image in files.read_video(path):
                    if selection.takes(seconds):
                        found = detect(image)
                        tracklets = tracker.update(seconds, found, min_score=0).tracklets
                        for tracklet, box in zip(tracklets, found.boxes, strict=True):
                            count += save(
                                image, box, place.with_name(f"{place.name}-{tracklet}") / f"{seconds:09.2f}s.jpg"
                            )
            except HerdsightError as error:
                if len(paths) == 1:
                    raise
                console.print(f"Leaving out a file: {error}.")
    return count


def footage_in(folder: Path) -> list[Path]:
    known = (path for path in folder.rglob("*") if path.suffix.lower() in images.SUFFIXES | files.SUFFIXES)
    return sorted(path for path in known if not any(name.startswith(".") for name in path.relative_to(folder).parts))


def save(image: Image, box: Array, path: Path) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(images.encode_jpeg(images.region(image, box), 95))
    return 1
