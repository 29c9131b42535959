"""What the detection and reid services need of whatever runs their models."""

from typing import Protocol

from herdsight.arrays import Array
from herdsight.errors import HerdsightError, Reason
from herdsight.inference.model import Kind, Model, ModelInfo


class Backend(Protocol):
    """A model is asked for by its id or by its name. The defaults are named "detector" and "embedder"."""

    async def info(self, model: str) -> ModelInfo: ...

    async def infer(self, model: str, batch: Array) -> Array: ...

    async def load(self, model: Model) -> None: ...

    async def unload(self, model: str) -> None: ...

    async def ready(self) -> bool: ...

    async def close(self) -> None: ...


def not_loaded(model: str) -> HerdsightError:
    return HerdsightError(f"no model {model!r} is loaded", Reason.MODEL_NOT_LOADED)


async def info_of_kind(backend: Backend, model: str, kind: Kind) -> ModelInfo:
    info = await backend.info(model or kind)
    if info.kind != kind:
        raise HerdsightError(f"model {model!r} is the wrong kind: {info.kind}, not {kind}")
    return info
