"""ReidService."""

import asyncio
from collections.abc import Sequence

import numpy as np

from herdsight.arrays import Array
from herdsight.behaviour.posture import likeliest_postures
from herdsight.errors import HerdsightError, Reason
from herdsight.inference.backend import Backend, info_of_kind
from herdsight.inference.model import ModelInfo
from herdsight.messages import from_embeddings, to_image
from herdsight.serving.admission import Admission
from herdsight.v1 import reid_pb2 as pb
from herdsight.v1.common_pb2 import Image
from herdsight.v1.reid_pb2_grpc import ReidServiceServicer
from herdsight.video.images import fit_crops

MAX_CROPS = 512


class ReidServicer(ReidServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._admission = Admission("reid", 64)

    async def Embed(self, request: pb.EmbedRequest, context: object = None) -> pb.EmbedResponse:
        info = await info_of_kind(self._backend, request.model, "embedder")
        return pb.EmbedResponse(embeddings=from_embeddings(await self._run(request.crops, info)), model=info.id)

    async def Classify(self, request: pb.ClassifyRequest, context: object = None) -> pb.ClassifyResponse:
        info = await info_of_kind(self._backend, request.model, "classifier")
        rows = await self._run(request.crops, info)
        chosen = likeliest_postures(rows, info.labels)
        labels = [info.labels[index] for index in chosen]
        return pb.ClassifyResponse(labels=labels, probabilities=rows[np.arange(len(rows)), chosen].tolist())

    async def _run(self, crops: Sequence[Image], info: ModelInfo) -> Array:
        if len(crops) > MAX_CROPS:
            raise HerdsightError(f"{len(crops)} crops are over the limit of {MAX_CROPS} a call", Reason.TOO_LARGE)
        if not crops:
            return np.zeros((0, *info.output_shape))
        with self._admission:
            batch = await asyncio.to_thread(fit_crops, map(to_image, crops), info.width, info.height, info.fit)
            return await self._backend.infer(info.id, batch)
