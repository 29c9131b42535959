"""Writes a run's files, and says what a user should know of it."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from herdsight.batch.annotation import write_video
from herdsight.batch.sending import Results, span_of
from herdsight.batch.tables import as_mot, final_boxes
from herdsight.client import Client, pages
from herdsight.files import replacing
from herdsight.messages import to_timestamp
from herdsight.mot import write_mot
from herdsight.progress import console
from herdsight.report.files import write_report
from herdsight.settings import CameraSettings
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.herd_pb2 import ListTrackletsRequest

FILES = "animals.txt", "live.txt", "annotated.mp4", "animals.csv", "report.html", "summary.json"
NO_NAMES = (
    "No box could be named: they were too brief, or too unlike the animals that the herd knows. "
    "`herdsight herd tracklets` lists them, and `herdsight herd correct` names one."
)
NO_ANIMALS = (
    "No animal was found. The default detector knows cattle and sheep seen from the side or from a barn's roof, but "
    "hardly any pigs and no drone views. For those, label about 30 frames, run `herdsight train detector`, and give "
    "its model as --detector."
)


def write_outputs(
    out: Path, client: Client, camera: str, runs: Sequence[Results], seconds: float, drawn: CameraSettings | None
) -> dict[str, float]:
    """With `drawn`, annotated.mp4 too. Returns the summary."""
    (start, end), herd = span_of(runs), runs[0].herd
    request = ListTrackletsRequest(herd=herd, camera=camera, start_time=to_timestamp(start), end_time=to_timestamp(end))
    identities = {each.id: each.identity for each in pages(client.herd.ListTracklets, request, "tracklets")}
    animals = {key: identity.animal for key, identity in identities.items()}
    finals = [(results, final_boxes(results, animals)) for results in runs]
    seen = set(np.unique(np.concatenate([boxes["animal"] for _, boxes in finals])).tolist()) - {0}

    write_mot(out / "animals.txt", (as_mot(boxes, results.before) for results, boxes in finals))
    write_mot(out / "live.txt", (as_mot(results.boxes, results.before) for results in runs))
    summary = {
        "frames": sum(len(results.frames) for results in runs),
        "animals": len(seen),
        "detections": sum(len(results.boxes) for results in runs),
        "embedded": sum(results.embedded for results in runs),
        "seconds": round(seconds, 3),
    }
    with replacing(out / "summary.json") as scratch:
        scratch.write_text(json.dumps(summary, indent=1) + "\n")
    write_report(out, client.channel, herd, start, end, animals=seen)
    if drawn:
        names = {identity.animal: identity.name for identity in identities.values() if identity.animal}
        write_video(out / "annotated.mp4", finals, names, drawn)
    else:
        (out / "annotated.mp4").unlink(missing_ok=True)  # an earlier run's would pass for this one's
    return summary


def tell_of_frames(runs: Sequence[Results], camera: str) -> None:
    statuses = sum((results.statuses for results in runs), Counter())
    if failed := statuses[pb.FRAME_STATUS_FAILED]:
        first = next(results.first_error for results in runs if results.first_error)
        console.print(f"{failed:,} of {statuses.total():,} frames failed. The first was {first}.")
    if dropped := statuses[pb.FRAME_STATUS_DROPPED]:
        console.print(f"{dropped:,} frames were dropped to keep up with the camera. --max-fps spaces them evenly.")
    if recalled := statuses[pb.FRAME_STATUS_RECALLED]:
        console.print(
            f"{recalled:,} frames are of a time that camera {camera!r} has counted before, so they count once. "
            "If they are from another camera, name it with --camera."
        )
