"""Self-training: learn a herd's looks from its tracklets, switch to the new model, and name recent tracklets again."""

import importlib.util
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, func, select

from herdsight import background
from herdsight.errors import HerdsightError, Reason
from herdsight.gateway.context import Gateway
from herdsight.inference.defaults import load_or_default
from herdsight.inference.model import Model
from herdsight.progress import console
from herdsight.store import assignments, crops, herds, lessons
from herdsight.store.lessons import Lessons
from herdsight.store.schema import tracklets

SECONDS_A_CROP = 0.06
LEAST_SECONDS, MOST_SECONDS = 30.0, 600.0
LEAST_NEW_CROPS = 20
RECENT_SECONDS = 24 * 3600.0


@dataclass(frozen=True)
class Outcome:
    before: float  # each model's score on held-out tracklets, in percent
    after: float
    switched: bool
    embedder: str


def weights_beside(model: Path) -> bytes | None:
    weights = model.with_suffix(".weights.pt")
    return weights.read_bytes() if weights.exists() else None


def can_train() -> bool:
    return importlib.util.find_spec("torch") is not None


def last_day(gateway: Gateway, herd: str) -> ColumnElement[bool]:
    with gateway.store.reading() as db:
        herds.get(db, herd)
        end = db.scalar(select(func.max(tracklets.c.end_time)).where(tracklets.c.herd == herd)) or 0
    return tracklets.c.end_time >= end - RECENT_SECONDS


def adapt_if_useful(gateway: Gateway, herd: str, recent: ColumnElement[bool]) -> None:
    """Training can help where there is enough that is new, and two tracklets that may or may not be one animal."""
    with gateway.store.reading() as db:
        pinned, learnt = herds.get(db, herd).embedder_pinned, crops.learnt_time(db, herd)
        material = lessons.load(db, herd, recent & (tracklets.c.receive_time > (learnt or 0)))
    sizes = np.array([len(group) for group in material.crops], int)
    well_seen = sizes > 2
    undecided = well_seen.sum() * (well_seen.sum() - 1) // 2 - well_seen[material.together].all(axis=1).sum()
    if pinned or sizes[material.recent].sum() < LEAST_NEW_CROPS or not undecided:
        if learnt:  # as after a run that was interrupted between learning and naming
            assignments.reassign(gateway.store, herd, recent, assignments.afresh)
        return
    if not can_train():
        console.print("Names would last longer with self-training, which needs Herdsight's [train] extra.")
        return
    try:
        adapt(gateway, herd, recent, material=material)
    except HerdsightError as error:
        if error.reason != Reason.BAD_INPUT:
            raise
        console.print(f"No self-training: {error}.")


def adapt(
    gateway: Gateway,
    herd: str,
    recent: ColumnElement[bool],
    *,
    seconds: float | None = None,
    served: Path | None = None,
    material: Lessons | None = None,
) -> Outcome:
    """`served` is the file of the herd's embedder, if that is neither the default nor in the store."""
    from herdsight.training.embedder.adapt import adapt_embedder

    store = gateway.store
    with store.writing() as db:
        row = herds.lock(db, herd)
        if row.embedder_pinned:
            raise HerdsightError(
                f"herd {herd!r} has its embedder pinned: `herdsight herd model --unpin` frees it", Reason.CONFLICT
            )
        herds.change(db, herd, adapt_time=time.time())
    with store.reading() as db:
        stored, material = crops.stored_model(db, herd, row.embedder or ""), material or lessons.load(db, herd, recent)
    if not material.crops:
        raise HerdsightError(f"herd {herd!r} has no crops to learn from: track some video first")
    current = Model.parse(stored.content) if stored else load_or_default(served, "embedder")
    weights = stored.weights if stored else weights_beside(served) if served else None
    if current.info.id != row.embedder:
        raise HerdsightError(
            f"herd {herd!r} uses embedder {row.embedder}: give that model's file as --embedder", Reason.CONFLICT
        )

    seconds = seconds or float(np.clip(SECONDS_A_CROP * sum(map(len, material.crops)), LEAST_SECONDS, MOST_SECONDS))
    console.print(f"Learning the herd's looks for {seconds:.0f} s.")
    new = adapt_embedder(material.crops, material.together, current, weights, seconds=seconds, animals=material.animals)
    with store.writing() as db:
        now = herds.lock(db, herd)
        switching = new.better and not now.embedder_pinned and now.embedder == row.embedder
        if switching:
            if served and not stored:
                crops.save_model(db, herd, current.info.id, current.content, weights, False)
            crops.save_model(db, herd, new.model.info.id, new.model.content, new.weights, True)
    if switching:
        background.run(gateway.embedders.switch(herd, new.model.info.id))
    if switching or (stored and stored.adapted):
        assignments.reassign(store, herd, recent, assignments.afresh)
    return Outcome(new.before, new.after, switching, (new.model if switching else current).info.id)
