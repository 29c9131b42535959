"""The Triton back end."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from google.protobuf.json_format import MessageToJson
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

from herdsight.arrays import Array
from herdsight.errors import HerdsightError, Reason
from herdsight.inference.backend import not_loaded
from herdsight.inference.known_input import EXPECTED_KEY, agrees, known_input
from herdsight.inference.model import INPUT, METADATA_KEY, Model, ModelInfo
from herdsight.inference.repository import max_batch, model_config
from herdsight.serving.channels import CALL_SECONDS, LOAD_SECONDS, replicas_of
from herdsight.serving.metrics import TRITON_ERRORS

LOADED_PREFIX = "id-"
INFO_SECONDS = 10.0  # how long a description is trusted, since a name can come to mean another file
TOKEN_HEADER = "triton-grpc-protocol-token"  # tritonserver --grpc-restricted-protocol=PROTOCOLS:token=TOKEN
AWAY = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED


@dataclass(frozen=True)
class Served:
    name: str  # Triton's
    info: ModelInfo
    expected: str  # the answer to the known input, if the config states one
    expires: float


class Replica:
    """One tritonserver. Replicas can differ: in mid-rollout, or when one is new."""

    def __init__(self, address: str, channel: grpc.aio.Channel) -> None:
        self._address, self._stub = address, GRPCInferenceServiceStub(channel)
        token = os.environ.get("HERDSIGHT_TRITON_TOKEN")
        self._metadata = ((TOKEN_HEADER, token),) if token else ()
        self._known: dict[str, Served] = {}  # by name and by id
        self._gpu = False  # a new model runs where the repository's own do
        self._checked: set[str] = set()
        self._finding, self._loading = asyncio.Lock(), asyncio.Lock()

    async def _call(self, method: str, request: Any, seconds: float = CALL_SECONDS) -> Any:
        try:
            return await getattr(self._stub, method)(request, timeout=seconds, metadata=self._metadata)
        except grpc.aio.AioRpcError as error:
            failure = self._explain(error, getattr(request, "model_name", ""))
            if failure.reason != Reason.MODEL_NOT_LOADED:
                TRITON_ERRORS.labels(failure.reason).inc()  # Triton's own metric misses its queue's refusals
            if failure.reason != Reason.OVERLOADED:
                self._known.clear()
            raise failure from None

    def _explain(self, error: grpc.aio.AioRpcError, name: str) -> HerdsightError:
        message = error.details() or ""
        if "maximum queue size" in message:
            return HerdsightError(f"Triton's queue for {name!r} is full", Reason.OVERLOADED)
        if "unknown model" in message:
            return not_loaded(name.removeprefix(LOADED_PREFIX))
        if "protocol is restricted" in message:
            return HerdsightError(f"Triton at {self._address} needs the right HERDSIGHT_TRITON_TOKEN", Reason.INTERNAL)
        # The Python backend fails the calls that it holds when its process dies.
        away = error.code() in AWAY or "is not healthy" in message
        return HerdsightError(f"Triton at {self._address}: {message}", Reason.UNAVAILABLE if away else Reason.INTERNAL)

    async def _look_up(self, model: str) -> Served | None:
        index = await self._call("RepositoryIndex", pb.RepositoryIndexRequest(ready=True))
        names = sorted({entry.name for entry in index.models if not entry.name.startswith(LOADED_PREFIX)})
        for name in [*names, LOADED_PREFIX + model]:  # the index can lack a model that was loaded from bytes
            try:
                config = (await self._call("ModelConfig", pb.ModelConfigRequest(name=name))).config
            except HerdsightError as error:
                if error.reason != Reason.MODEL_NOT_LOADED:
                    raise
                continue
            if METADATA_KEY in config.parameters:  # the server may hold other people's models too
                self._gpu |= any(group.gpus for group in config.instance_group)
                info = ModelInfo.model_validate_json(config.parameters[METADATA_KEY].string_value)
                if model in (name, info.id):
                    expected = config.parameters[EXPECTED_KEY].string_value
                    return Served(name, info, expected, time.monotonic() + INFO_SECONDS)
        if not await self.ready():
            raise HerdsightError(f"Triton at {self._address} is not ready", Reason.UNAVAILABLE)
        return None

    async def find(self, model: str) -> Served | None:
        async with self._finding:
            if (served := self._known.get(model)) and served.expires > time.monotonic():
                return served
            if not (served := await self._look_up(model)):
                return None
            if served.expected and served.info.id not in self._checked:
                if not agrees(served.info, await self.infer(served, known_input(served.info)), served.expected):
                    problem = f"Triton's {served.name!r} answers a known image differently from its file in FP32"
                    raise HerdsightError(f"{problem}; run it without TensorRT FP16", Reason.INTERNAL)
                self._checked.add(served.info.id)
            self._known[model] = self._known[served.info.id] = served
            return served

    async def infer(self, served: Served, batch: Array) -> Array:
        outputs, most = [], max_batch(served.info)
        for start in range(0, len(batch), most):
            part = batch[start : start + most]
            request = pb.ModelInferRequest(model_name=served.name, raw_input_contents=[part.tobytes()])
            request.inputs.add(name=INPUT, datatype="UINT8", shape=part.shape)
            reply = await self._call("ModelInfer", request)
            outputs.append(np.frombuffer(reply.raw_output_contents[0], np.float32).reshape(reply.outputs[0].shape))
        return np.concatenate(outputs)

    async def load(self, model: Model) -> None:
        async with self._loading:
            self._known.clear()
            if await self.find(model.info.id):
                return
            request = pb.RepositoryModelLoadRequest(model_name=LOADED_PREFIX + model.info.id)
            config = await asyncio.to_thread(model_config, request.model_name, model, gpu=self._gpu)
            request.parameters["config"].string_param = MessageToJson(config, preserving_proto_field_name=True)
            request.parameters["file:1/model.onnx"].bytes_param = model.content
            await self._call("RepositoryModelLoad", request, LOAD_SECONDS)
            await self.find(model.info.id)

    async def unload(self, model: str) -> None:
        await self._call("RepositoryModelUnload", pb.RepositoryModelUnloadRequest(model_name=LOADED_PREFIX + model))
        self._known.clear()

    async def ready(self) -> bool:
        """Triton listens only once its models are loaded. Its own readiness lapses whenever a model unloads."""
        try:
            return bool((await self._stub.ServerLive(pb.ServerLiveRequest(), timeout=2)).live)
        except grpc.aio.AioRpcError:
            return False


class TritonBackend:
    """Triton must run with --model-control-mode=explicit for `load` to work."""

    def __init__(self, address: str) -> None:
        self._address, self._channels = address, replicas_of(address)
        self._replicas: dict[grpc.aio.Channel, Replica] = {}
        for reason in (Reason.OVERLOADED, Reason.UNAVAILABLE, Reason.INTERNAL):
            TRITON_ERRORS.labels(reason)  # a rate misses the errors with which a series begins

    async def _in_turn(self) -> list[Replica]:
        await self._channels.listed()
        channels = self._channels.in_turn()
        # One that went down is forgotten, since it may come back with other models.
        self._replicas = {each: self._replicas.get(each) or Replica(self._address, each) for each in channels}
        return list(self._replicas.values())

    async def _on_one[Answer](self, model: str, work: Callable[[Replica, Served], Awaitable[Answer]]) -> Answer:
        """Work on the next replica, or on a later one if that is away, full, or lacks a model of the repository.

        A replica that lacks a loaded model fails the call, so that the caller loads it again.
        """
        failure, lacking = not_loaded(model), False
        for replica in await self._in_turn():
            try:
                if not (found := await replica.find(model)):
                    lacking = True
                elif lacking and found.name.startswith(LOADED_PREFIX):
                    break
                else:
                    return await work(replica, found)
            except HerdsightError as error:
                if not error.retryable:
                    raise
                failure = error
        raise not_loaded(model) if lacking else failure

    async def info(self, model: str) -> ModelInfo:
        async def describe(_replica: Replica, served: Served) -> ModelInfo:
            return served.info

        return await self._on_one(model, describe)

    async def infer(self, model: str, batch: Array) -> Array:
        return await self._on_one(model, lambda replica, served: replica.infer(served, batch))

    async def load(self, model: Model) -> None:
        await asyncio.gather(*(replica.load(model) for replica in await self._in_turn()))

    async def unload(self, model: str) -> None:
        await asyncio.gather(*(replica.unload(model) for replica in await self._in_turn()))

    async def ready(self) -> bool:
        try:
            return any(await asyncio.gather(*(replica.ready() for replica in await self._in_turn())))
        except HerdsightError:
            return False

    async def close(self) -> None:
        await self._channels.close()
