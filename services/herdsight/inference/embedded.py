"""The embedded back end: model files on OpenVINO, in this process."""

import asyncio
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from herdsight.arrays import Array
from herdsight.inference.backend import not_loaded
from herdsight.inference.model import Model, ModelInfo
from herdsight.inference.runner import Runner


class EmbeddedBackend:
    def __init__(self, named: Mapping[str, Callable[[], Model]]) -> None:
        """`named` gives the way to get each named model, which is taken at its first use."""
        self._named = named
        self._runners: dict[str, Runner] = {}
        self._loaded: dict[str, Runner] = {}
        self._compiling = asyncio.Lock()
        # A batch of crops takes as long as many frames, which must not queue behind it.
        cores = len(os.sched_getaffinity(0))
        self._for_frames = ThreadPoolExecutor(cores, "frames")
        self._for_crops = ThreadPoolExecutor(cores, "crops", os.nice, (5,))  # which on Linux is for that thread alone

    async def _runner(self, model: str) -> Runner:
        if model in self._named and model not in self._runners:
            async with self._compiling:
                if model not in self._runners:
                    runner = await asyncio.to_thread(lambda: Runner(self._named[model](), parallel=True))
                    self._runners |= {model: runner, runner.info.id: runner}
        if found := self._runners.get(model) or self._loaded.get(model):
            return found
        raise not_loaded(model)

    async def info(self, model: str) -> ModelInfo:
        return (await self._runner(model)).info

    async def infer(self, model: str, batch: Array) -> Array:
        runner = await self._runner(model)
        workers = self._for_frames if runner.info.kind == "detector" else self._for_crops
        return await asyncio.get_running_loop().run_in_executor(workers, runner, batch)

    async def load(self, model: Model) -> None:
        async with self._compiling:
            if model.info.id not in self._runners | self._loaded:
                self._loaded[model.info.id] = await asyncio.to_thread(Runner, model, parallel=True)

    async def unload(self, model: str) -> None:
        self._loaded.pop(model, None)

    async def ready(self) -> bool:
        return True

    async def close(self) -> None:
        for workers in (self._for_frames, self._for_crops):
            workers.shutdown(cancel_futures=True)
