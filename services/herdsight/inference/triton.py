"""The Triton back end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from google.protobuf.json_format import MessageToJson
from tritonclient.grpc import InferInput
from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException

from herdsight.arrays import Array
from herdsight.errors import HerdsightError, Reason
from herdsight.inference.backend import not_loaded
from herdsight.inference.model import INPUT, METADATA_KEY, Model, ModelInfo
from herdsight.inference.repository import max_batch, model_config
from herdsight.serving.channels import CALL_SECONDS, INNER_OPTIONS, LOAD_SECONDS, target
from herdsight.serving.metrics import TRITON_ERRORS

LOADED_PREFIX = "id-"
INFO_SECONDS = 10.0  # how long a description is trusted, since a name can come to mean another file


class TritonBackend:
    """Triton must run with --model-control-mode=explicit for `load` to work."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client = InferenceServerClient(target(address), channel_args=INNER_OPTIONS)
        self._known: dict[str, tuple[str, ModelInfo, float]] = {}

    @contextmanager
    def _calling(self, model: str) -> Iterator[None]:
        try:
            yield
        except InferenceServerException as error:
            failure = self._explain(error, model)
            TRITON_ERRORS.labels(failure.reason).inc()  # Triton's own metric misses its queue's refusals
            self._known.pop(model, None)
            raise failure from None

    def _explain(self, error: InferenceServerException, model: str) -> HerdsightError:
        if "maximum queue size" in error.message():
            return HerdsightError(f"Triton's queue for {model!r} is full", Reason.OVERLOADED)
        if "unknown model" in error.message() and "Server not ready" not in error.message():
            return not_loaded(model)
        away = error.status() in ("StatusCode.UNAVAILABLE", "StatusCode.DEADLINE_EXCEEDED", "StatusCode.CANCELLED")
        reason = Reason.UNAVAILABLE if away else Reason.INTERNAL
        return HerdsightError(f"Triton at {self._address}: {error.message()}", reason)

    async def _describe(self, name: str) -> ModelInfo:
        reply = await self._client.get_model_config(name, client_timeout=CALL_SECONDS)
        if METADATA_KEY not in reply.config.parameters:
            raise HerdsightError(f"Triton's model {name!r} was not written by `herdsight models`")
        return ModelInfo.model_validate_json(reply.config.parameters[METADATA_KEY].string_value)

    async def _find(self, model: str) -> tuple[str, ModelInfo]:
        """Triton's name for a model, and its description."""
        if model not in self._known or self._known[model][2] < time.monotonic():
            index = await self._client.get_model_repository_index(client_timeout=CALL_SECONDS)
            for name in sorted(entry.name for entry in index.models if entry.state == "READY"):
                try:
                    info = await self._describe(name)
                except HerdsightError:
                    if name == model:
                        raise
                    continue
                self._known[name] = self._known[info.id] = name, info, time.monotonic() + INFO_SECONDS
            if model not in self._known or self._known[model][2] < time.monotonic():
                if not await self.ready():
                    raise HerdsightError(f"Triton at {self._address} is not ready", Reason.UNAVAILABLE)
                raise not_loaded(model)
        return self._known[model][:2]

    async def info(self, model: str) -> ModelInfo:
        with self._calling(model):
            return (await self._find(model))[1]

    async def infer(self, model: str, batch: Array) -> Array:
        with self._calling(model):
            name, info = await self._find(model)
            outputs = []
            for start in range(0, len(batch), max_batch(info)):
                part = batch[start : start + max_batch(info)]
                images = InferInput(INPUT, part.shape, "UINT8").set_data_from_numpy(part)
                reply = await self._client.infer(name, [images], client_timeout=CALL_SECONDS)
                outputs.append(reply.as_numpy(info.output))
            return np.concatenate(outputs)

    async def load(self, model: Model) -> None:
        name = LOADED_PREFIX + model.info.id
        with self._calling(model.info.id):
            index = await self._client.get_model_repository_index(client_timeout=CALL_SECONDS)
            ready = [entry.name for entry in index.models if entry.state == "READY"]
            if name in ready:
                return
            # The new model runs where the repository's own do: on the GPU or on the CPU.
            others = [await self._client.get_model_config(other, client_timeout=CALL_SECONDS) for other in ready[:1]]
            gpu = any(group.gpus for other in others for group in other.config.instance_group)
            config = MessageToJson(model_config(name, model.info, gpu=gpu), preserving_proto_field_name=True)
            files = {"file:1/model.onnx": model.content}
            await self._client.load_model(name, config=config, files=files, client_timeout=LOAD_SECONDS)

    async def unload(self, model: str) -> None:
        with self._calling(model):
            self._known.pop(model, None)
            await self._client.unload_model(LOADED_PREFIX + model, client_timeout=CALL_SECONDS)

    async def ready(self) -> bool:
        try:
            return bool(await self._client.is_server_ready(client_timeout=2))
        except InferenceServerException:
            return False

    async def close(self) -> None:
        await self._client.close()
