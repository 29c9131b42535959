"""The training loop of every trainer: budget, schedule, device, early stopping, best weights and resuming."""

import copy
import ctypes
import io
import math
import platform
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from herdsight.errors import HerdsightError
from herdsight.files import replacing
from herdsight.inference.model import content_hash
from herdsight.progress import console, progress_bar

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WARM_UP = 0.04  # of the budget
CHECK_COST = 0.06  # the share of a time budget that scoring and saving may take
CHECKS = 12  # in a time budget, at most


@dataclass(frozen=True)
class Budget:
    """Training ends at the first of these limits, and the schedule follows whichever is nearest."""

    minutes: float | None = None
    epochs: int | None = None
    steps_per_epoch: int = 1
    patience: int | None = None  # scores without a gain

    def used(self, seconds: float, steps: int) -> float:
        by_time = seconds / (60 * self.minutes) if self.minutes else 0
        by_steps = steps / (self.epochs * self.steps_per_epoch) if self.epochs else 0
        return min(1.0, max(by_time, by_steps))


@dataclass
class Outcome:
    steps: int = 0
    seconds: float = 0.0
    score: float | None = None  # the best
    stale: int = 0  # scores since the best


def warm_cosine(used: float) -> float:
    """The learning rate's factor when a share of the budget is used."""
    return min(1.0, 0.05 + used / WARM_UP) * (0.01 + 0.99 * (1 + math.cos(math.pi * used)) / 2)


def constant(used: float) -> float:
    return 1.0


def autocast() -> torch.autocast:
    """bf16 where the hardware has it; emulating it is far slower than f32."""
    if DEVICE.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def checkpoint_path(out: Path, recipe: str) -> Path:
    """Where a run towards `out` keeps its state. Each recipe has its own, so that one run never spoils another's."""
    return out.with_name(f"{out.stem}.{content_hash(recipe.encode())[:8]}.checkpoint")


def weights_path(model_path: Path) -> Path:
    """Where a model's trainable weights lie."""
    return model_path.with_suffix(".weights.pt")


def save(state: dict[str, Any], path: Path) -> None:
    content = io.BytesIO()  # torch reports a full disk as an internal fault, where Python names it
    torch.save(state, content)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def fit(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss: Callable[[float], Tensor],
    budget: Budget,
    *,
    score: Callable[[], float] | None = None,
    schedule: Callable[[float], float] = warm_cosine,
    checkpoint: Path | None = None,
    max_norm: float = 10.0,
    description: str = "Training",
) -> Outcome:
    """Train a network that is on DEVICE, and leave it in eval mode with its best weights (without `score`, its last).

    `loss` draws the next batch and returns its loss; it is told the share of the budget used, and runs under autocast.
    `score` rates the network on held-out data, higher being better: after each epoch, or now and then in a time budget.
    A run continues from `checkpoint` if that exists. The caller deletes it once the result is safe.
    """
    rates = [group["lr"] for group in optimizer.param_groups]
    outcome, best = Outcome(), None
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, DEVICE)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        outcome, best = Outcome(**state["outcome"]), state["best"]
        console.print(f"Resuming from {checkpoint} after {outcome.steps} steps.")

    def keep() -> None:
        if checkpoint:
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            save(state | {"outcome": asdict(outcome), "best": best}, checkpoint)

    start = time.monotonic() - outcome.seconds
    least_gap = 60 * (budget.minutes or 0) / CHECKS
    next_check = outcome.seconds + least_gap
    used = budget.used(outcome.seconds, outcome.steps)
    _keep_freed_memory()
    train_mode(network)
    with progress_bar() as bar:
        task = bar.add_task(description, total=1.0)
        try:
            while used < 1 and outcome.stale < (budget.patience or math.inf):
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * schedule(used)
                with autocast():
                    value = loss(used)
                _step(network, optimizer, value, max_norm)
                outcome.steps, outcome.seconds = outcome.steps + 1, time.monotonic() - start
                used = budget.used(outcome.seconds, outcome.steps)
                bar.update(task, completed=used)
                if used < 1 and (outcome.seconds < next_check or outcome.steps % budget.steps_per_epoch):
                    continue
                if score:
                    with torch.no_grad():
                        network.eval()
                        latest = score()
                    train_mode(network)
                    outcome.stale += 1
                    if outcome.score is None or latest >= outcome.score:
                        outcome.score, outcome.stale, best = latest, 0, copy.deepcopy(network.state_dict())
                    console.print(f"{description}: {used:.0%}, loss {value.item():.3f}, held-out score {latest:.3g}")
                keep()
                if budget.minutes:
                    cost = time.monotonic() - start - outcome.seconds
                    next_check = outcome.seconds + max(least_gap, cost / CHECK_COST)
        except KeyboardInterrupt:
            keep()
            raise
    if best is not None:
        network.load_state_dict(best)
    network.eval()
    return outcome


def train_mode(network: nn.Module) -> None:
    """A batch norm whose weights are frozen keeps its statistics too, which saves most of its cost."""
    for layer in network.train().modules():
        if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
            layer.eval()


def _keep_freed_memory() -> None:
    """glibc would hand each step's large tensors back to the kernel, and fault them in again in the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, size in (trim_threshold, 1 << 30), (top_pad, 64 << 20), (mmap_threshold, 32 << 20):
            ctypes.CDLL(None).mallopt(setting, size)


def _step(network: nn.Module, optimizer: torch.optim.Optimizer, loss: Tensor, max_norm: float) -> None:
    if not loss.isfinite():
        raise HerdsightError("training diverged: the loss is no longer a number")
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), max_norm)
    optimizer.step()
