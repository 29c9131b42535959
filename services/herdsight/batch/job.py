"""One run of `herdsight track`."""

import math
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from herdsight.arrays import Array
from herdsight.batch.outputs import FILES, NO_ANIMALS, NO_NAMES, tell_of_frames, write_outputs
from herdsight.batch.parts import Part, boxes_alone, parts_of, starting_at
from herdsight.batch.recordings import Camera, Selection
from herdsight.batch.sending import Results, send, span_of
from herdsight.client import Client
from herdsight.errors import HerdsightError
from herdsight.mot import FRAME, read_mot
from herdsight.progress import console, progress_bar
from herdsight.settings import Settings, load_settings
from herdsight.v1.gateway_pb2 import StreamStart
from herdsight.video.dates import parse_time
from herdsight.video.rtsp import is_rtsp

DEFAULT_CAMERA = "camera"


@dataclass(frozen=True)
class Job:
    """The command's options."""

    source: str | None
    out: Path
    camera: str | None
    config: Path | None
    state: Path | None
    server: str | None
    detector: Path | None
    embedder: Path | None
    detections: Path | None
    fps: float | None
    start_time: str | None
    herd: str | None
    herd_size: int | None
    max_fps: float | None
    since: float
    until: float | None
    adapt: bool
    video: bool


def run(job: Job) -> None:
    check(job)
    settings = load_settings(job.config)
    camera = camera_name(job, settings)
    herd = job.herd or settings.camera(camera).herd
    own = read_mot(job.detections) if job.detections else None
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="herdsight-")))
        parts = find_parts(job, settings, camera, herd, own, scratch)
        job.out.mkdir(parents=True, exist_ok=True)
        local = None
        if not job.server:
            from herdsight.gateway.local import local_gateway

            models = {"detector": job.detector, "embedder": job.embedder}
            local = stack.enter_context(
                local_gateway(job.state or job.out / "state", settings, fresh=not job.state, **models)
            )
            local.prepare(herd, camera, detects=own is None, embeds=job.source is not None)
        client = stack.enter_context(
            Client(job.server or "" if local is None else local.address, patience=10 if local else 120)
        )

        began = time.monotonic()
        start = StreamStart(camera=camera, herd=job.herd or (herd if job.config else ""), herd_size=job.herd_size or 0)
        runs = send_all(client, start, parts, job, own)
        if not any(len(results.frames) for results in runs):
            causes = (results.first_error for results in runs if results.first_error)
            raise HerdsightError(next(causes, "no frame lies between --since and --until"))
        if local and job.adapt:
            local.learn(herd, camera, *span_of(runs))
        if local:
            local.tidy(herd)
        drawn = settings.camera(camera) if job.video and job.source else None
        summary = write_outputs(job.out, client, camera, runs, time.monotonic() - began, drawn)
    tell_of_frames(runs, camera)
    if not summary["animals"]:
        console.print(NO_NAMES if summary["detections"] > summary["frames"] / 2 or job.detections else NO_ANIMALS)
    print(f"{summary['animals']} animals in {summary['frames']:,} frames. See {job.out / 'report.html'}")


def check(job: Job) -> None:
    if not job.source and not job.detections:
        raise HerdsightError("give a SOURCE, or boxes with --detections")
    if job.server and (job.state or job.detector or job.embedder):
        raise HerdsightError(
            "with --server, the server has the herd and the models: drop --state, --detector and --embedder"
        )
    if job.detector and job.detections:
        raise HerdsightError("--detections replaces the detector: give it or --detector, not both")
    for name, rate in (("--fps", job.fps), ("--max-fps", job.max_fps)):
        if rate is not None and not 0 < rate <= 10_000:
            raise HerdsightError(f"{name} must be above 0, and at most 10,000")
    written = {(job.out / name).resolve() for name in FILES}
    for given in (job.source, job.detections, job.config):
        if given and Path(given).resolve() in written:
            raise HerdsightError(f"the results would overwrite {given}: choose another --out")


def camera_name(job: Job, settings: Settings) -> str:
    listed = list(settings.cameras)
    if not listed or job.camera in listed:
        return job.camera or DEFAULT_CAMERA
    if job.camera is None and len(listed) == 1:
        return listed[0]
    raise HerdsightError(f"give --camera one of those in {job.config}: {', '.join(listed)}")


def find_parts(job: Job, settings: Settings, camera: str, herd: str, own: Array | None, scratch: Path) -> list[Part]:
    zone = settings.camera(camera).time_zone or settings.herd(herd).time_zone
    if job.source and is_rtsp(job.source):
        if job.start_time or job.detections or job.fps:
            raise HerdsightError("--start-time, --fps and --detections are for recordings, not for a live camera")
        live = Camera(job.source, scratch / "frames" if job.video else None)
        return [Part(live, live.start, True)]
    if job.source:
        parts = parts_of(Path(job.source), job.fps, zone, job.out)
    else:
        assert job.detections and own is not None
        parts = [boxes_alone(job.detections, np.unique(own[:, FRAME]).astype(int), job.fps, zone)]
    return starting_at(parts, parse_time(job.start_time, zone)) if job.start_time else parts


def send_all(client: Client, start: StreamStart, parts: list[Part], job: Job, own: Array | None) -> list[Results]:
    offsets = [part.start - parts[0].start for part in parts]
    until = math.inf if job.until is None else job.until
    selections = [Selection(job.since - offset, until - offset, job.max_fps) for offset in offsets]
    lengths = [
        max(0, min(part.recording.duration, each.until) - max(0, each.since))
        for part, each in zip(parts, selections, strict=True)
    ]
    runs, before, done = [], 0, 0.0
    with progress_bar() as bar:
        task = bar.add_task("Tracking", total=None if math.isinf(sum(lengths)) else sum(lengths))

        def show(base: float, seconds: float) -> None:
            bar.update(task, completed=base + seconds)

        for part, selection, length in zip(parts, selections, lengths, strict=True):
            if length:
                runs.append(Results(part, selection, before))
                with stopped_by_ctrl_c(part):
                    send(client, start, runs[-1], own, partial(show, done - max(0, selection.since)))
            before, done = before + part.recording.frame_count, done + length
    return runs


@contextmanager
def stopped_by_ctrl_c(part: Part) -> Iterator[None]:
    """For a live camera, the first Ctrl-C ends the source, and the results are written."""
    camera = part.recording
    if not isinstance(camera, Camera):
        yield
        return

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        camera.stop.set()

    usual = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        camera.stop.set()
