"""GatewayService."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing

import numpy as np

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.following import cut_out
from herdsight.gateway.sight import Sight
from herdsight.gateway.stream import Stream
from herdsight.gateway.texts import checked, herd_name
from herdsight.identity.assignment import SURE, identify
from herdsight.identity.evidence import Gallery
from herdsight.messages import from_detections, to_image, to_seconds
from herdsight.serving.access import require_herd
from herdsight.serving.admission import Admission
from herdsight.settings import CameraSettings
from herdsight.store import animals, evidence, streams
from herdsight.store.crops import EmbedderChangedError
from herdsight.v1 import gateway_pb2 as pb
from herdsight.v1.gateway_pb2_grpc import GatewayServiceServicer
from herdsight.video.pictures import Picture

MOST_STREAMS = 1000

log = logging.getLogger(__name__)


class GatewayServicer(GatewayServiceServicer):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._streams, self._images = Admission("streams", MOST_STREAMS), Admission("images", 32)

    async def StreamFrames(
        self, request_iterator: AsyncIterator[pb.StreamFramesRequest], context: object = None
    ) -> AsyncIterator[pb.StreamFramesResponse]:
        requests = aiter(request_iterator)
        first = await anext(requests, None)
        if first is None or not first.HasField("start"):
            raise HerdsightError("a stream's first message must be a start")
        opening = self._opening(first.start)
        require_herd(opening.herd)
        with self._streams:
            opened = await self._gateway.store.write(streams.open_stream, opening)
            row = opened.stream
            log.info("stream opened", extra={"herd": row.herd, "camera": row.camera, "epoch": row.epoch})
            started = pb.StreamStarted(
                herd=row.herd, stream_id=row.name, epoch=row.epoch, committed_sequence_number=row.committed
            )
            started.shift.FromMicroseconds(round(row.shift * 1e6))
            yield pb.StreamFramesResponse(started=started)
            stream = Stream(self._gateway, opened, live=first.start.mode == pb.STREAM_MODE_LIVE)
            async with aclosing(stream.responses(frames_of(requests))) as responses:
                async for response in responses:
                    yield response

    def _opening(self, start: pb.StreamStart) -> streams.Opening:
        settings = self._gateway.settings
        if not start.camera:
            raise HerdsightError("a stream needs a camera's name")
        herd = herd_name(start.herd or settings.camera(start.camera).herd)
        dated = start.HasField("source_start_time")
        if start.undated_recording and not (dated and start.HasField("source_end_time")):
            raise HerdsightError("an undated recording needs source_start_time and source_end_time")
        return streams.Opening(
            herd=herd,
            camera=checked(start.camera, "a camera's name", 100),
            name=checked(start.stream_id, "a stream id") or str(uuid.uuid4()),
            backfill=start.backfill,
            herd_size=min(start.herd_size, 2**31 - 1) or settings.herd(herd).size,
            source=checked(start.source, "a source", 1000),
            source_span=(to_seconds(start.source_start_time), to_seconds(start.source_end_time)) if dated else None,
            fingerprint=checked(start.undated_recording, "a fingerprint"),
        )

    async def IdentifyImage(self, request: pb.IdentifyImageRequest, context: object = None) -> pb.IdentifyImageResponse:
        herd = herd_name(request.herd)
        with self._images:
            picture = Picture(await asyncio.to_thread(to_image, request.image))
            seen = await Sight(self._gateway, CameraSettings(), herd).detect(picture)
            rows, labels = np.flatnonzero(~seen.weak).tolist(), seen.labels
            response = pb.IdentifyImageResponse()
            for row, detection in zip(rows, from_detections(seen.found[rows]), strict=True):
                response.sightings.add(detection=detection, label=labels[row])
            if len(rows):
                await self._name(herd, await asyncio.to_thread(cut_out, picture, seen.found.boxes[rows]), response)
            return response

    async def _name(self, herd: str, jpegs: list[bytes], response: pb.IdentifyImageResponse) -> None:
        store, embedders = self._gateway.store, self._gateway.embedders
        try:
            known = await store.read(evidence.load_herd, herd)
        except HerdsightError as error:
            if error.reason == Reason.NOT_FOUND:  # a herd that has seen nothing knows nobody
                return
            raise
        if not len(known.gallery):
            return
        await embedders.refresh(herd)
        model, vectors = await embedders.embed(herd, jpegs)
        if model != known.embedder:
            raise EmbedderChangedError
        count = len(jpegs)
        looks = Gallery(np.full(count, -1), np.zeros(count, int), vectors, np.ones(count, int))
        found = await asyncio.to_thread(identify, looks, known.gallery, known.herd)
        for sighting, number, confidence in zip(response.sightings, found.animals, found.confidences, strict=True):
            if confidence >= SURE:
                row = await store.read(animals.get, herd, int(number))
                name = animals.display_name(row.number, row.name, row.tag)
                sighting.identity.CopyFrom(pb.Identity(animal=row.number, name=name, confidence=confidence))


async def frames_of(requests: AsyncIterator[pb.StreamFramesRequest]) -> AsyncIterator[pb.Frame]:
    async for request in requests:
        if not request.HasField("frame"):
            raise HerdsightError("every message after a stream's start must be a frame")
        yield request.frame
