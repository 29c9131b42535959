"""Streams one recording to a gateway, and keeps the results."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from herdsight.arrays import Array
from herdsight.batch.parts import Part
from herdsight.batch.recordings import Camera, Selection
from herdsight.boxes import Detections
from herdsight.client import Client
from herdsight.messages import from_detections, to_seconds, to_timestamp
from herdsight.mot import FRAME, SCORE, corners
from herdsight.v1 import gateway_pb2 as pb

# A row for each box. `frame` counts from 1 in its recording, `animal` is 0 if unknown, and `caption` is an index.
BOX = np.dtype(
    [("frame", "i8"), ("tracklet", "i8"), ("animal", "i4"), ("caption", "i4"), ("score", "f4"), ("box", "f4", 4)]
)
OBSERVED = pb.FRAME_STATUS_TRACKED, pb.FRAME_STATUS_RECALLED


@dataclass
class Results:
    part: Part
    selection: Selection
    before: int  # frames of earlier recordings
    boxes: Array = field(default_factory=lambda: np.zeros(0, BOX))
    frames: Array = field(default_factory=lambda: np.zeros(0, int))  # the observed ones, rising
    times: Array = field(default_factory=lambda: np.zeros(0))  # theirs, as the gateway counts them
    sent_as: Array = field(default_factory=lambda: np.zeros(0, int))  # their sequence numbers
    captions: dict[str, int] = field(default_factory=dict)
    statuses: Counter[int] = field(default_factory=Counter)
    first_error: str = ""
    embedded: int = 0
    herd: str = ""


def send(
    client: Client, start: pb.StreamStart, results: Results, own: Array | None, advance: Callable[[float], None]
) -> None:
    """`own` are MOT rows for the whole source, and `advance` is told the seconds that are done."""
    part, live = results.part, isinstance(results.part.recording, Camera)
    start = pb.StreamStart(
        camera=start.camera, herd=start.herd, herd_size=start.herd_size, source=part.recording.name[-1000:]
    )
    start.mode, start.backfill = pb.STREAM_MODE_LIVE if live else pb.STREAM_MODE_COMPLETE, not live
    start.source_start_time.CopyFrom(to_timestamp(part.start))
    if not part.dated:
        start.undated_recording = part.recording.fingerprint()
        start.source_end_time.CopyFrom(to_timestamp(part.start + part.recording.duration))
    waiting: dict[int, tuple[int, float]] = {}
    own_frames = None if own is None else np.ascontiguousarray(own[:, FRAME])

    def frames() -> Iterator[pb.Frame]:
        for number, seconds, frame in part.shots(results.selection):
            waiting[frame.sequence_number] = number, seconds
            if own is not None and own_frames is not None and not frame.skip:
                rows = own[slice(*np.searchsorted(own_frames, results.before + number + np.array([0.0, 1.0])))]
                frame.own.SetInParent()
                frame.own.detections.extend(from_detections(Detections.plain(corners(rows), rows[:, SCORE])))
            yield frame

    boxes, observed, times, answered = bytearray(), array("q"), array("d"), 0
    for response in client.stream(start, frames()):
        if response.HasField("started"):
            results.herd = response.started.herd
        if not response.HasField("result"):
            continue
        result, answered = response.result, answered + 1
        number, seconds = waiting.pop(result.sequence_number)
        number = answered if live else number  # a camera's frames arrive in decoding order
        results.statuses[result.status] += 1
        results.embedded += result.embedded_count
        if result.status in OBSERVED:
            observed.extend((number, result.sequence_number))
            times.append(to_seconds(result.capture_time))
            boxes += np.array([row_of(number, each, results.captions) for each in result.sightings], BOX).tobytes()
        elif result.HasField("error") and not results.first_error:
            results.first_error = f"frame {number} of {part.recording.name}: {result.error.message}"
        advance(seconds)
    results.boxes, results.times = np.frombuffer(boxes, BOX), np.array(times)
    results.frames, results.sent_as = np.array(observed, int).reshape(-1, 2).T


def row_of(number: int, sighting: pb.Sighting, captions: dict[str, int]) -> tuple[object, ...]:
    detection, box = sighting.detection, sighting.detection.box
    caption = captions.setdefault(f"{sighting.label}\t{sighting.posture}", len(captions))
    sides = box.left, box.top, box.right, box.bottom
    return number, sighting.tracklet, sighting.identity.animal, caption, detection.score, sides


def span_of(runs: Sequence[Results]) -> tuple[float, float]:
    """Just before the first observed frame, and just after the last."""
    times = np.concatenate([results.times for results in runs])
    return float(times.min()) - 0.001, float(times.max()) + 0.001
