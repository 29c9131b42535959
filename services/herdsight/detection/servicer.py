"""DetectionService."""

import asyncio

from herdsight.detection.decoding import Framing
from herdsight.inference.backend import Backend, info_of_kind
from herdsight.inference.model import ModelInfo
from herdsight.messages import from_detections, to_image
from herdsight.serving.admission import Admission
from herdsight.v1.detection_pb2 import DetectRequest, DetectResponse
from herdsight.v1.detection_pb2_grpc import DetectionServiceServicer


class DetectionServicer(DetectionServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._admission = Admission("detection", 64)

    async def Detect(self, request: DetectRequest, context: object = None) -> DetectResponse:
        with self._admission:
            info = await info_of_kind(self._backend, request.model, "detector")
            pixels = request.image.pixels
            if 0 < pixels.width <= info.width and pixels.height <= info.height:  # less work than reaching a thread
                framing = frame(request, info)
            else:
                framing = await asyncio.to_thread(frame, request, info)
            rows = await self._backend.infer(info.id, framing.pixels[None])
        found = framing.detections(rows[0], request.min_score if request.HasField("min_score") else info.threshold)
        return DetectResponse(detections=from_detections(found), labels=info.labels)


def frame(request: DetectRequest, info: ModelInfo) -> Framing:
    return Framing(to_image(request.image), info)
