"""HerdService."""

import asyncio
import math
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Row

from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.gateway.herd_messages import animal_of, correction_of, tracklet_of
from herdsight.gateway.paging import next_token, paging
from herdsight.gateway.texts import checked, herd_name, label
from herdsight.messages import to_image, to_seconds, to_timestamp
from herdsight.store import animals, corrections, crops, herds, journal, reads, tracklets
from herdsight.store.corrections import Done, Photos
from herdsight.store.journal import Journal
from herdsight.v1 import herd_pb2 as pb
from herdsight.v1.common_pb2 import Image
from herdsight.v1.herd_pb2_grpc import HerdServiceServicer
from herdsight.video.images import encode_jpeg, shrunk

MOST_PHOTOS, MOST_READS = 500, 10_000


class HerdServicer(HerdServiceServicer):
    def __init__(self, gateway: Gateway) -> None:
        self._store, self._embedders = gateway.store, gateway.embedders

    async def GetHerd(self, request: pb.GetHerdRequest, context: object = None) -> pb.GetHerdResponse:
        return pb.GetHerdResponse(herd=await self._store.read(describe_herd, herd_name(request.herd)))

    async def UpdateHerd(self, request: pb.UpdateHerdRequest, context: object = None) -> pb.UpdateHerdResponse:
        herd = herd_name(request.herd)
        values: dict[str, Any] = {}
        if request.HasField("embedder"):
            chosen = checked(request.embedder, "an embedder's id")
            await self._store.read(herds.get, herd)
            await self._embedders.switch(herd, await self._embedders.default() if chosen == "default" else chosen)
        if request.HasField("size"):
            values["size"] = min(request.size, 2**31 - 1) or None
        if request.HasField("embedder_pinned"):
            values["embedder_pinned"] = request.embedder_pinned

        def change(db: Connection) -> pb.Herd:
            herds.lock(db, herd, create=True)
            herds.change(db, herd, **values)
            return describe_herd(db, herd)

        return pb.UpdateHerdResponse(herd=await self._store.write(change))

    async def ListAnimals(self, request: pb.ListAnimalsRequest, context: object = None) -> pb.ListAnimalsResponse:
        after, size = paging(request)
        rows = await self._listing(request, animals.page, min(after, 2**31 - 1), size + 1, show_left=request.show_left)
        return pb.ListAnimalsResponse(
            animals=map(animal_of, rows[:size]), next_page_token=next_token(rows, size, "number")
        )

    async def GetAnimal(self, request: pb.GetAnimalRequest, context: object = None) -> pb.GetAnimalResponse:
        herd = herd_name(request.herd)
        animal = await self._animal(herd, request.animal)
        return pb.GetAnimalResponse(animal=animal, photo=await self._store.read(animals.photo, herd, request.animal))

    async def UpdateAnimal(self, request: pb.UpdateAnimalRequest, context: object = None) -> pb.UpdateAnimalResponse:
        name = label(request.name, "a name") if request.HasField("name") else None
        tag = label(request.tag, "a tag") if request.HasField("tag") else None
        made = await self._correct(request, lambda log: corrections.rename(log, request.animal, name, tag))
        return pb.UpdateAnimalResponse(
            animal=await self._animal(made.herd, made.subject), correction=correction_of(made)
        )

    async def EnrolAnimal(self, request: pb.EnrolAnimalRequest, context: object = None) -> pb.EnrolAnimalResponse:
        herd, tag, name = herd_name(request.herd), label(request.tag, "a tag"), label(request.name, "a name")
        if len(request.photos) > MOST_PHOTOS:
            raise HerdsightError(f"{len(request.photos)} photos are over the limit of {MOST_PHOTOS}", Reason.TOO_LARGE)
        photos = await self._embedded(herd, await asyncio.to_thread(lambda: [as_crop(each) for each in request.photos]))
        made = await self._correct(
            request, lambda log: corrections.enrol(log, tag, name, photos, request.tracklet), herd
        )
        return pb.EnrolAnimalResponse(animal=await self._animal(herd, made.subject), correction=correction_of(made))

    async def MergeAnimals(self, request: pb.MergeAnimalsRequest, context: object = None) -> pb.MergeAnimalsResponse:
        made = await self._correct(request, lambda log: corrections.merge(log, request.animal, request.into))
        return pb.MergeAnimalsResponse(
            animal=await self._animal(made.herd, made.subject), correction=correction_of(made)
        )

    async def TransferAnimal(
        self, request: pb.TransferAnimalRequest, context: object = None
    ) -> pb.TransferAnimalResponse:
        to_herd = herd_name(request.to_herd)
        jpegs = await self._store.read(corrections.portraits, herd_name(request.herd), request.animal)
        photos = await self._embedded(to_herd, jpegs)
        made = await self._correct(
            request, lambda log: corrections.transfer(log, request.animal, to_herd, photos), to_herd
        )
        return pb.TransferAnimalResponse(
            animal=await self._animal(to_herd, made.subject), correction=correction_of(made)
        )

    async def RetireAnimal(self, request: pb.RetireAnimalRequest, context: object = None) -> pb.RetireAnimalResponse:
        made = await self._correct(request, lambda log: corrections.retire(log, request.animal))
        return pb.RetireAnimalResponse(
            animal=await self._animal(made.herd, made.subject), correction=correction_of(made)
        )

    async def ListTracklets(self, request: pb.ListTrackletsRequest, context: object = None) -> pb.ListTrackletsResponse:
        token, size = paging(request)
        rows = await self._listing(
            request,
            tracklets.page,
            token,
            size + 1,
            camera=checked(request.camera, "a camera's name"),
            animal=request.animal if request.HasField("animal") else None,
            start=to_seconds(request.start_time) if request.HasField("start_time") else None,
            end=to_seconds(request.end_time) if request.HasField("end_time") else None,
            by_doubt=request.by_doubt,
        )
        following = str(token + size) if request.by_doubt and len(rows) > size else next_token(rows, size, "id")
        return pb.ListTrackletsResponse(tracklets=map(tracklet_of, rows[:size]), next_page_token=following)

    async def GetTracklet(self, request: pb.GetTrackletRequest, context: object = None) -> pb.GetTrackletResponse:
        response = pb.GetTrackletResponse(tracklet=await self._tracklet(herd_name(request.herd), request.tracklet))
        for row in await self._store.read(crops.of_tracklet, request.tracklet):
            response.crops.add(capture_time=to_timestamp(row.time), jpeg=row.jpeg)
        return response

    async def CorrectTracklet(
        self, request: pb.CorrectTrackletRequest, context: object = None
    ) -> pb.CorrectTrackletResponse:
        animal = request.animal if request.HasField("animal") else None
        made = await self._correct(request, lambda log: corrections.correct_tracklet(log, request.tracklet, animal))
        tracklet = await self._tracklet(made.herd, made.subject)
        return pb.CorrectTrackletResponse(tracklet=tracklet, correction=correction_of(made))

    async def CutTracklet(self, request: pb.CutTrackletRequest, context: object = None) -> pb.CutTrackletResponse:
        at = to_seconds(request.cut_time)
        made = await self._correct(request, lambda log: corrections.cut_tracklet(log, request.tracklet, at))
        return pb.CutTrackletResponse(
            tracklet=await self._tracklet(made.herd, made.subject), correction=correction_of(made)
        )

    async def ListCorrections(
        self, request: pb.ListCorrectionsRequest, context: object = None
    ) -> pb.ListCorrectionsResponse:
        before, size = paging(request)
        rows = await self._listing(request, journal.page, before, size + 1)
        following = next_token(rows, size, "id")
        return pb.ListCorrectionsResponse(corrections=map(correction_of, rows[:size]), next_page_token=following)

    async def UndoCorrection(
        self, request: pb.UndoCorrectionRequest, context: object = None
    ) -> pb.UndoCorrectionResponse:
        row = await self._store.write(journal.undo, herd_name(request.herd), request.correction)
        return pb.UndoCorrectionResponse(correction=correction_of(row))

    async def AddReads(self, request: pb.AddReadsRequest, context: object = None) -> pb.AddReadsResponse:
        if len(request.reads) > MOST_READS:
            raise HerdsightError(f"{len(request.reads)} reads are over the limit of {MOST_READS:,}", Reason.TOO_LARGE)
        rows = [row_of_read(read) for read in request.reads]
        return pb.AddReadsResponse(matched_count=await self._store.write(reads.add, herd_name(request.herd), rows))

    async def _animal(self, herd: str, number: int) -> pb.Animal:
        return animal_of(await self._store.read(animals.get, herd, number))

    async def _tracklet(self, herd: str, tracklet: int) -> pb.Tracklet:
        return tracklet_of(await self._store.read(tracklets.get, herd, tracklet))

    async def _listing(
        self, request: Any, page: Callable[..., list[Row[Any]]], *place: int, **how: Any
    ) -> list[Row[Any]]:
        herd = herd_name(request.herd)
        if request.herd:  # a mistyped herd is an error, but the default one may simply have seen nothing yet
            await self._store.read(herds.get, herd)
        return await self._store.read(page, herd, *place, **how)

    async def _correct(self, request: Any, change: Callable[[Journal], Done], also: str | None = None) -> Row[Any]:
        request_id = checked(request.request_id, "a request id")
        return await self._store.write(journal.correct, herd_name(request.herd), request_id, change, also)

    async def _embedded(self, herd: str, jpegs: Sequence[bytes]) -> Photos:
        if not jpegs:
            return []
        await self._store.write(herds.lock, herd, create=True)
        await self._embedders.refresh(herd)
        model, vectors = await self._embedders.embed(herd, jpegs)
        return crops.rows_of(herd, model, jpegs, vectors)


def describe_herd(db: Connection, herd: str) -> pb.Herd:
    row = herds.get(db, herd)
    earlier = [model for model in crops.model_ids(db, herd) if model != row.embedder]
    return pb.Herd(
        name=herd, size=row.size, embedder=row.embedder, embedder_pinned=row.embedder_pinned, earlier_embedders=earlier
    )


def as_crop(photo: Image) -> bytes:
    return encode_jpeg(shrunk(to_image(photo)))


def row_of_read(read: pb.Read) -> dict[str, Any]:
    tag, camera = label(read.tag, "a tag"), checked(read.camera, "a camera's name")
    if not (tag and camera and read.HasField("read_time") and math.isfinite(read.x + read.y)):
        raise HerdsightError("a read needs a tag, a camera, a time and a spot")
    return {"tag": tag, "camera": camera, "time": to_seconds(read.read_time), "x": read.x, "y": read.y}
