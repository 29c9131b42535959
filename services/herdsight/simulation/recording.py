"""Writes a simulated pen as a recording with its truth beside it."""

import json
from dataclasses import asdict
from pathlib import Path

from herdsight.arrays import Array
from herdsight.documents import save_document
from herdsight.files import replacing
from herdsight.progress import progress_bar
from herdsight.settings import Settings
from herdsight.simulation.pen import Pen
from herdsight.simulation.truth import truth_of
from herdsight.video.files import VideoWriter

CAMERA = "pen"
FILES = "video.mp4", "gt.txt", "det.txt", "truth.json", "cameras.yaml"


def write_recording(pen: Pen, folder: Path) -> None:
    video, labels, detections, truth, cameras = (folder / name for name in FILES)
    folder.mkdir(parents=True, exist_ok=True)
    with (
        labels.open("w") as true_rows,
        detections.open("w") as found_rows,
        replacing(video) as scratch,
        VideoWriter(scratch, pen.fps) as writer,
        progress_bar() as bar,
    ):
        for frame in bar.track(pen.frames(), pen.frame_count, description="Simulating"):
            for animal, box in zip(frame.animals, frame.boxes, strict=True):
                true_rows.write(f"{frame.number},{animal},{_mot_box(box)},1,1,1\n")
            for box, score in zip(frame.detections.boxes, frame.detections.scores, strict=True):
                found_rows.write(f"{frame.number},-1,{_mot_box(box)},{score:.3f},-1,-1,-1\n")
            writer.write(frame.image)
    truth.write_text(json.dumps(asdict(truth_of(pen)), indent=1))
    save_document(cameras, Settings(cameras={CAMERA: pen.camera}))


def _mot_box(box: Array) -> str:
    return ",".join(f"{value:.1f}" for value in (*box[:2], *(box[2:] - box[:2])))
