"""ModelService, which detection and reid both serve."""

import asyncio

from herdsight.inference.backend import Backend
from herdsight.inference.model import Model, ModelInfo
from herdsight.v1 import models_pb2 as pb
from herdsight.v1.models_pb2_grpc import ModelServiceServicer


class ModelServicer(ModelServiceServicer):
    def __init__(self, backend: Backend, default: str) -> None:
        self._backend, self._default = backend, default

    async def GetModel(self, request: pb.GetModelRequest, context: object = None) -> pb.GetModelResponse:
        return pb.GetModelResponse(model=describe(await self._backend.info(request.model or self._default)))

    async def LoadModel(self, request: pb.LoadModelRequest, context: object = None) -> pb.LoadModelResponse:
        model = await asyncio.to_thread(Model.parse, request.content)
        await self._backend.load(model)
        return pb.LoadModelResponse(model=describe(model.info))

    async def UnloadModel(self, request: pb.UnloadModelRequest, context: object = None) -> pb.UnloadModelResponse:
        await self._backend.unload(request.model)
        return pb.UnloadModelResponse()


def describe(info: ModelInfo) -> pb.Model:
    fields = info.model_dump(include={"id", "width", "height", "labels", "label_kind", "threshold"})
    return pb.Model(**fields, stretches=info.fit == "stretch")
