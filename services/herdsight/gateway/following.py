"""The second half of a stream: one frame after another is tracked, noted for the store and named."""

import asyncio
import math
from collections.abc import Sequence

import numpy as np

from herdsight.behaviour.posture import Postures
from herdsight.errors import HerdsightError
from herdsight.gateway.context import Gateway
from herdsight.gateway.intake import Job
from herdsight.gateway.ledger import Ledger
from herdsight.gateway.naming import Names
from herdsight.gateway.peers import TrackingLink, patiently
from herdsight.gateway.sight import Seen
from herdsight.messages import from_detections, from_embeddings, to_timestamp
from herdsight.serving.metrics import STAGE_SECONDS
from herdsight.settings import CameraSettings
from herdsight.store.schema import STREAM_SPAN
from herdsight.store.streams import Opened
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.common_pb2 import Image
from herdsight.v1.models_pb2 import Model
from herdsight.v1.reid_pb2 import ClassifyRequest
from herdsight.v1.tracking_pb2 import TRACKER_STRONGSORT, TRACKER_UNSPECIFIED, TrackingFrame, TrackingStart
from herdsight.video.images import crop, encode_jpeg, shrunk
from herdsight.video.liveness import Liveness
from herdsight.video.pictures import Picture
from herdsight.video.warp import CameraMotion

YOUNG_SECONDS = 3.0
VIEW_SECONDS, VIEW_SIDE = 600.0, 960


class Follower:
    def __init__(
        self, gateway: Gateway, opened: Opened, camera: CameraSettings, patience: float, *, live: bool
    ) -> None:
        stream = opened.stream
        self._gateway, self._herd, self._camera, self._patience = gateway, stream.herd, camera, patience
        self._base, self._strongsort = stream.id * STREAM_SPAN, camera.tracker == "strongsort"
        tracker = TRACKER_STRONGSORT if self._strongsort else TRACKER_UNSPECIFIED
        start = TrackingStart(tracker=tracker, checkpoint=stream.checkpoint, live=live)
        self.link = TrackingLink(gateway.peers.tracking, start, patience)
        self.ledger, self.names = Ledger(opened.recent, opened.run), Names()
        self.models = {"detector": stream.detector, "posture_model": stream.posture_model}
        self.ended: list[int] = []
        self.awaits_name = False  # whether the last frame had a young tracklet with no name
        self._following = stream.checkpoint is not None
        self.last_birth = self.last_crop = (stream.clock or {}).get("tracked", -math.inf)
        self._last_view = -math.inf
        self._motion = CameraMotion() if camera.moving else None
        self._liveness, self._postures = Liveness(), Postures()

    async def follow(self, job: Job, result: pb.FrameResult) -> None:
        assert job.seen and job.clock and job.time is not None
        seen, time, picture = job.seen, job.time, job.picture
        request = await self._tracking_frame(seen, time, picture)
        with STAGE_SECONDS.labels("tracking").time():
            update = await self.link.track(request)
        ids = [self._base + number for number in update.tracklets[:]]
        rows = [row for row, key in enumerate(ids) if key > self._base]

        if picture:
            await self._keep_pictures(picture, seen, time, ids, update.embed)
            result.embedded_count = len(update.embed) + len(request.embeddings)
            if self._camera.posture_model:
                await self._judge_postures(picture, seen, time, ids, rows)
        alive = seen.small is None or self._liveness.alive(seen.small, time)
        self.ledger.frame(time, job.clock.longest_gap, alive=alive)
        if seen.model:
            self.models["detector"] = seen.model.id
        individual = seen.model is not None and seen.model.label_kind == "individual"
        boxes, labels = seen.found.boxes.tolist(), seen.labels
        for row in rows:
            sample = time, boxes[row], labels[row], self._postures.of(ids[row])
            if self.ledger.box(ids[row], sample, individual=individual):
                self.last_birth = time
        for cut in update.cuts:
            tracklet, predecessor = self._base + cut.tracklet, self._base + cut.predecessor
            self.ledger.cut(tracklet, predecessor, cut.margin)
            self.names.inherit(tracklet, predecessor, 1 / (1 + math.exp(-cut.margin)))
        self._end(update.ended)
        self._following = True

        self.awaits_name = False
        for row, identity in zip(rows, self.names.in_frame([ids[row] for row in rows]), strict=True):
            sighting = result.sightings.add(tracklet=ids[row], label=labels[row], posture=self._postures.of(ids[row]))
            sighting.detection.CopyFrom(request.detections[row])
            sighting.identity.CopyFrom(identity)
            self.awaits_name |= not identity.animal and 0 < time - self.ledger.start(ids[row]) < YOUNG_SECONDS

    async def pass_over(self, time: float) -> None:
        """Another stream has counted this time. A tracklet that reached across it would be seen with its own animal."""
        if self._following:
            self._following = False
            self.ledger.interrupt()
            self._end((await self.link.track(TrackingFrame(capture_time=to_timestamp(time), interrupted=True))).ended)

    def _end(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self.ledger.end(self._base + number)
            self.ended.append(self._base + number)

    async def _tracking_frame(self, seen: Seen, time: float, picture: Picture | None) -> TrackingFrame:
        request = TrackingFrame(capture_time=to_timestamp(time), detections=from_detections(seen.found))
        request.min_score = seen.min_score
        if self._strongsort and len(seen.found):
            if picture is None:
                raise HerdsightError("the strongsort tracker needs frames with pixels")
            jpegs = await asyncio.to_thread(cut_out, picture, seen.found.boxes)
            _, vectors = await patiently(self._patience, lambda: self._gateway.embedders.embed(self._herd, jpegs))
            request.embeddings.extend(from_embeddings(vectors))
        if self._motion and picture:
            motion = self._motion
            request.warp.extend((await asyncio.to_thread(lambda: motion.step(picture.image))).ravel().tolist())
        return request

    async def _keep_pictures(
        self, picture: Picture, seen: Seen, time: float, ids: Sequence[int], rows: Sequence[int]
    ) -> None:
        if rows:
            self.last_crop = time
            for row, jpeg in zip(rows, await asyncio.to_thread(cut_out, picture, seen.found.boxes[rows]), strict=True):
                self.ledger.crop(ids[row], time, jpeg)
        if time >= self._last_view + VIEW_SECONDS:
            self._last_view = time
            jpeg = await asyncio.to_thread(lambda: encode_jpeg(shrunk(picture.image, VIEW_SIDE), 80))
            self.ledger.view(time, picture.width, picture.height, jpeg)

    async def _judge_postures(
        self, picture: Picture, seen: Seen, time: float, ids: Sequence[int], rows: Sequence[int]
    ) -> None:
        due = [rows[index] for index in self._postures.due([ids[row] for row in rows], time)]
        if not due:
            return
        crops = [Image(encoded=jpeg) for jpeg in await asyncio.to_thread(cut_out, picture, seen.found.boxes[due])]

        async def classify(model: Model) -> Sequence[str]:
            self.models["posture_model"] = model.id
            labels: Sequence[str] = (
                await self._gateway.peers.reid.Classify(ClassifyRequest(crops=crops, model=model.id))
            ).labels
            return labels

        name = self._camera.posture_model or ""
        labels = await patiently(self._patience, lambda: self._gateway.classifiers.using(name, classify))
        for row, label in zip(due, labels, strict=True):
            self._postures.note(ids[row], label)


def cut_out(picture: Picture, boxes: np.ndarray) -> list[bytes]:
    return [encode_jpeg(crop(picture.image, box)) for box in boxes]
