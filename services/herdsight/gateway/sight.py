"""From a picture to the boxes in it, in the source's pixels."""

import asyncio
from dataclasses import dataclass, replace

import numpy as np

from herdsight.arrays import Array, Image
from herdsight.boxes import Detections
from herdsight.errors import HerdsightError
from herdsight.gateway.context import Gateway
from herdsight.messages import from_image, to_detections, usable
from herdsight.serving.metrics import BAD_BOXES, STAGE_SECONDS
from herdsight.settings import CameraSettings
from herdsight.tracking.tracker import MIN_SCORE, WEAK_SHARE
from herdsight.v1.detection_pb2 import DetectRequest
from herdsight.v1.gateway_pb2 import OwnDetections
from herdsight.v1.models_pb2 import Model
from herdsight.video.correction import Corrector, ignored
from herdsight.video.images import fitted_size
from herdsight.video.pictures import Picture
from herdsight.video.stillness import Stillness


@dataclass(frozen=True)
class Seen:
    found: Detections
    min_score: float  # weaker boxes may extend a tracklet but not begin one
    model: Model | None = None  # None for a frame's own boxes
    small: Image | None = None  # the picture as the detector got it

    @property
    def weak(self) -> Array:
        return self.found.scores < self.min_score

    @property
    def labels(self) -> list[str]:
        names = self.model.labels[:] if self.model else []
        return [names[index] if names else "" for index in self.found.classes.tolist()]


class Sight:
    """One camera's detector, correction and ignore mask."""

    def __init__(self, gateway: Gateway, camera: CameraSettings, herd: str) -> None:
        self._gateway, self._camera, self._herd = gateway, camera, herd
        self._corrector = Corrector(camera)
        self._stillness = Stillness(camera.still_seconds) if camera.still_seconds else None
        self._latest: tuple[object, asyncio.Task[Detections]] | None = None  # with what it was asked of
        self._model: Model | None = None  # the last that was used
        self._in_order = asyncio.Lock()

    def own(self, own: OwnDetections, picture: Picture | None) -> Seen:
        found = to_detections(own.detections)
        finite = np.isfinite(found.boxes).all(axis=1)
        if picture:
            found = replace(found, boxes=np.clip(found.boxes, 0, [picture.width, picture.height] * 2))
        good = finite & usable(found)
        if not good.all():
            BAD_BOXES.labels(self._herd).inc(int((~good).sum()))
        found = self._unmasked(found[good])
        return Seen(found, MIN_SCORE)

    def prepare(self, picture: Picture) -> None:
        """Scale a picture on the thread that has just decoded it, which saves it a second trip to one."""
        if self._model:
            picture.scaled(*seen_size(picture, self._model))

    async def detect(self, picture: Picture, time: float = 0) -> Seen:
        async def call(model: Model) -> Seen:
            source = picture.width, picture.height
            async with self._in_order:
                if picture.has(*seen_size(picture, model)) and not self._corrector.active:
                    small, request = self._request(picture, model)
                else:
                    small, request = await asyncio.to_thread(self._request, picture, model)
                still = self._stillness and self._stillness.holds(small, time)
                if not (still and self._latest and self._latest[0] == (model.id, source)):
                    self._latest = (model.id, source), asyncio.create_task(self._find(request, source))
                finding = self._latest[1]
            try:
                return Seen(await finding, model.threshold, model, small)
            except HerdsightError:
                self._latest = None
                raise

        return await self._gateway.detectors.using(self._camera.model or "", call)

    def _request(self, picture: Picture, model: Model) -> tuple[Image, DetectRequest]:
        source = picture.width, picture.height
        self._model, small = model, picture.scaled(*seen_size(picture, model))
        corrected = self._corrector.apply(small, source) if self._corrector.active else small
        return small, DetectRequest(image=from_image(corrected), model=model.id, min_score=WEAK_SHARE * model.threshold)

    async def _find(self, request: DetectRequest, source: tuple[int, int]) -> Detections:
        async with self._gateway.looking:
            with STAGE_SECONDS.labels("detection").time():
                response = await self._gateway.peers.detection.Detect(request)
        size = request.image.pixels.width, request.image.pixels.height
        found = self._corrector.to_source(to_detections(response.detections), size, source)
        return self._unmasked(found if (good := usable(found)).all() else found[good])

    def _unmasked(self, found: Detections) -> Detections:
        return found[~ignored(found.boxes, self._camera)] if self._camera.ignore else found


def seen_size(picture: Picture, model: Model) -> tuple[int, int]:
    whole = model.width, model.height
    return whole if model.stretches else fitted_size(picture.width, picture.height, *whole)
