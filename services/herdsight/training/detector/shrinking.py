"""`herdsight prune`: each way of shrinking a detector is tried, and kept only if its accuracy holds."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
import onnx
from torch import Tensor

from herdsight.arrays import Array
from herdsight.detection.decoding import Framing
from herdsight.evaluation.detector import average_precisions, best_threshold, detect
from herdsight.inference.model import Model
from herdsight.inference.runner import Runner
from herdsight.progress import console
from herdsight.training import loop
from herdsight.training.detector.pruning import (
    count,
    full_masks,
    layer_importances,
    mask_smallest,
    prune_channels,
    rewind,
)
from herdsight.training.detector.trainer import Trainee
from herdsight.training.quantising import quantise
from herdsight.video.images import read_image

RATE = 0.5  # of a new detector's learning rate
IMPORTANCE_BATCHES = 12
INT8_PICTURES = 32


@dataclass(frozen=True)
class Plan:
    minutes: float | None  # for all retraining together
    epochs: int | None  # for each
    rounds: int
    rate: float
    channels: float
    int8: bool
    tolerance: float  # points of AP50


class Shrinking:
    """Makes a fast model (fewer channels, INT8) and a sparse one (masks), since masks give no speed."""

    def __init__(self, trainee: Trainee, original: Model, plan: Plan, out: Path) -> None:
        self._trainee, self._original, self._plan, self._out = trainee, original, plan, out
        self._yardstick = Runner(original, parallel=True)
        self._checkpoints: list[Path] = []
        self.steps: list[dict[str, Any]] = []
        trainee.network.to(loop.DEVICE)

    def run(self) -> list[Path]:
        """Write the models that hold, and return their paths."""
        self._judge("original", self._trainee, self._original)
        written = [self._make_fast(), self._make_sparse()]
        for checkpoint in self._checkpoints:
            checkpoint.unlink(missing_ok=True)
        return [path for path in written if path]

    def _copy(self) -> Trainee:
        return replace(self._trainee, network=copy.deepcopy(self._trainee.network))

    def _make_fast(self) -> Path | None:
        trainee, model = self._trainee, self._original
        if self._plan.channels:
            narrow = self._copy()
            prune_channels(narrow.network, self._plan.channels, _some_losses(narrow))
            narrow.settle()
            self._retrain("channels", narrow, 2)
            if held := self._judge("channels", narrow, narrow.export()[0]):
                trainee, model = narrow, held
        if self._plan.int8:
            chosen = trainee.learning[:: max(1, len(trainee.learning) // INT8_PICTURES)]
            quantised = quantise(model, (read_image(picture.path) for picture in chosen))
            model = self._judge("int8", trainee, quantised, faster=True) or model
        if model is self._original:
            return None
        trainee.save(model, self._out)
        return self._out

    def _make_sparse(self) -> Path | None:
        trainee, path, written = self._copy(), sparse_path(self._out), None
        trainee.freeze_start()
        masks = full_masks(trainee.network)
        for number in range(1, self._plan.rounds + 1):
            masks = mask_smallest(masks, self._plan.rate, layer_importances(masks, _some_losses(trainee)))
            rewind(trainee.network, self._trainee.network.state_dict(), masks)
            self._retrain(f"round {number}", trainee, 2 * number / (self._plan.rounds + 1), masks=masks)
            left = sum(int(weight.count_nonzero()) for weight, _ in masks) / sum(mask.numel() for _, mask in masks)
            if held := self._judge(f"round {number}", trainee, trainee.export()[0], prunable_left=round(100 * left, 2)):
                trainee.save(held, path)
                written = path
        return written

    def _retrain(self, step: str, trainee: Trainee, shares: float, **options: Any) -> None:
        """`shares` of the time go to this step: a round has one on average, and the sparser ones need more."""
        plan = self._plan
        minutes = plan.minutes and plan.minutes * shares / (plan.rounds + 2 * bool(plan.channels))
        self._checkpoints.append(loop.checkpoint_path(self._out, repr((self._original.info.id, plan, step))))
        trainee.fit(minutes, plan.epochs, checkpoint=self._checkpoints[-1], rate=RATE, seed=len(self.steps), **options)

    def _judge(
        self, step: str, trainee: Trainee, model: Model, *, faster: bool = False, **facts: float
    ) -> Model | None:
        """Record how the model file does on the held-out pictures. If it holds, return it with its best threshold."""
        runner, info = Runner(model, parallel=True), model.info
        results = detect(runner, info, trainee.held_out)
        ap50, ap = average_precisions(results)
        speed = relative_speed(
            runner, self._yardstick, Framing(read_image(trainee.held_out[0].path), info).pixels[None]
        )
        row = {"step": step, "ap50": round(ap50, 2), "ap": round(ap, 2), "speed": round(speed, 2), **facts}
        self.steps.append(row := row | count(trainee.network, info.width, info.height))
        row["kept"] = row["ap50"] >= self.steps[0]["ap50"] - self._plan.tolerance
        if faster:
            row["kept"] &= row["speed"] > [earlier for earlier in self.steps[:-1] if earlier["kept"]][-1]["speed"]
        console.print(", ".join(f"{name} {value}" for name, value in row.items()))
        info = info.model_copy(update={"id": "", "threshold": best_threshold(results)})
        return Model.describe(onnx.load_from_string(model.content), info) if row["kept"] else None


def _some_losses(trainee: Trainee) -> Iterator[Tensor]:
    loss = trainee.losses(seed=1)
    return (loss(1.0) for _ in range(IMPORTANCE_BATCHES))


def relative_speed(runner: Runner, yardstick: Runner, pixels: Array) -> float:
    """The two take turns, so that a busy machine slows both."""
    return float(
        np.median(
            [timeit(lambda: yardstick(pixels), number=1) / timeit(lambda: runner(pixels), number=1) for _ in range(21)]
        )
    )


def sparse_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}-sparse.onnx")
