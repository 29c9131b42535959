"""Which model each call pins, and getting it to a service that lacks it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from herdsight.arrays import Array
from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.peers import Peers
from herdsight.messages import to_embeddings
from herdsight.store import crops, herds
from herdsight.store.database import Store
from herdsight.v1.common_pb2 import Image
from herdsight.v1.models_pb2 import GetModelRequest, LoadModelRequest, Model, UnloadModelRequest
from herdsight.v1.reid_pb2 import EmbedRequest

TRUST_SECONDS = 10.0  # a served name can come to mean another file
CROPS_A_CALL = 128


class NamedModels:
    """The models that cameras' settings name: a served name, a file that the gateway sends, or "" for the default."""

    def __init__(self, service: Any) -> None:
        self._service = service
        self._known: dict[str, tuple[Model, float]] = {}
        self._asking = asyncio.Lock()

    async def describe(self, name: str) -> Model:
        if name not in self._known or self._known[name][1] < time.monotonic():
            async with self._asking:
                if name not in self._known or self._known[name][1] < time.monotonic():
                    self._known[name] = await self._ask(name)
        return self._known[name][0]

    async def using[Result](self, name: str, call: Callable[[Model], Awaitable[Result]]) -> Result:
        try:
            return await call(await self.describe(name))
        except HerdsightError as error:
            if error.reason != Reason.MODEL_NOT_LOADED:
                raise
        self._known.pop(name, None)
        return await call(await self.describe(name))

    async def _ask(self, name: str) -> tuple[Model, float]:
        if not name.lower().endswith(".onnx"):
            return (await self._service.GetModel(GetModelRequest(model=name))).model, time.monotonic() + TRUST_SECONDS
        try:
            content = await asyncio.to_thread(Path(name).read_bytes)
        except OSError as error:
            raise HerdsightError(f"the model {name}: {error.strerror}", Reason.MODEL_NOT_LOADED) from None
        return (await self._service.LoadModel(LoadModelRequest(content=content))).model, np.inf


class Embedders:
    """Each herd's embedder, which the store names by its id."""

    def __init__(self, store: Store, peers: Peers) -> None:
        self._store, self._reid, self._models = store, peers.reid, peers.reid_models
        self._ids: dict[str, str] = {}
        self._changing = asyncio.Lock()

    async def embed(self, herd: str, jpegs: Sequence[bytes]) -> tuple[str, Array]:
        """Embed crops with the herd's embedder, as last read. Returns its id too."""
        model = self._ids.get(herd) or await self.refresh(herd)
        try:
            return model, await self._embed(model, jpegs)
        except HerdsightError as error:
            if error.reason != Reason.MODEL_NOT_LOADED:
                raise
        async with self._changing:
            model = await self.refresh(herd)
            if not await self._provide(herd, model):  # it was the service's default, and that has been replaced
                model = await self.switch(herd, await self.default())
        return model, await self._embed(model, jpegs)

    async def default(self) -> str:
        return str((await self._models.GetModel(GetModelRequest())).model.id)

    async def refresh(self, herd: str) -> str:
        """Read which embedder the herd has, and free the one that it had."""
        model: str | None = (await self._store.read(herds.get, herd)).embedder
        if not model:
            served = (await self._models.GetModel(GetModelRequest())).model
            model = await self._store.write(crops.first_embedder, herd, served.id, served.threshold)
        old, self._ids[herd] = self._ids.get(herd), model
        if old and old not in self._ids.values():
            with suppress(HerdsightError):
                await self._models.UnloadModel(UnloadModelRequest(model=old))
        return model

    async def switch(self, herd: str, model: str) -> str:
        """Load a stored or served model, re-embed the herd's crops with it, and switch in one transaction."""
        if not await self._provide(herd, model):
            raise HerdsightError(f"herd {herd!r} has no embedder {model!r} to go back to", Reason.NOT_FOUND)
        threshold = (await self._models.GetModel(GetModelRequest(model=model))).model.threshold
        new: dict[int, bytes] = {}
        last = 0
        while True:
            if rows := await self._store.read(crops.after, herd, last, 4 * CROPS_A_CALL):
                vectors = await self._embed(model, [row.jpeg for row in rows])
                new |= {row.id: crops.to_bytes(vector) for row, vector in zip(rows, vectors, strict=True)}
                last = rows[-1].id
            elif await self._store.write(crops.switch_embedder, herd, model, threshold, new):
                return await self.refresh(herd)

    async def _provide(self, herd: str, model: str) -> bool:
        """Make sure that reid holds a model, if it can be had."""
        if stored := await self._store.read(crops.stored_model, herd, model):
            await self._models.LoadModel(LoadModelRequest(content=stored.content))
            return True
        return model == await self.default()

    async def _embed(self, model: str, jpegs: Sequence[bytes]) -> Array:
        """Two calls at a time, which keeps two cores or replicas busy and leaves room for the cameras."""
        turns = asyncio.Semaphore(2)

        async def call(part: Sequence[bytes]) -> Array:
            async with turns:
                request = EmbedRequest(crops=[Image(encoded=jpeg) for jpeg in part], model=model)
                return to_embeddings((await self._reid.Embed(request)).embeddings)

        parts = (jpegs[start : start + CROPS_A_CALL] for start in range(0, len(jpegs), CROPS_A_CALL))
        return np.concatenate(await asyncio.gather(*map(call, parts)))
