"""Scores tracks against ground truth, with TrackEval's metrics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from trackeval.metrics import CLEAR, HOTA, Identity

from herdsight.arrays import Array
from herdsight.boxes import iou
from herdsight.errors import HerdsightError
from herdsight.mot import FRAME, ID, corners, read_mot

type Frames = list[tuple[Array, Array]]  # the true rows and the result's, for each frame that has true rows


def score_tracks(pairs: Sequence[tuple[Path, Path]], *, one_herd: bool) -> dict[str, float]:
    """Each pair is its own sequence, unless ids must hold across them. A row with a negative id counts as a miss."""
    clips = [read_pair(*pair) for pair in pairs]
    ids = np.concatenate([result[:, ID] for clip in clips for _, result in clip])
    clips = [[(truth, result[result[:, ID] >= 0]) for truth, result in clip] for clip in clips]
    sequences = [sequence(clip) for clip in ([[frame for clip in clips for frame in clip]] if one_herd else clips)]
    total: dict[str, Any] = {}
    for metric in (HOTA(), CLEAR({"PRINT_CONFIG": False}), Identity({"PRINT_CONFIG": False})):
        total |= metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, sequences))))
    scores = {name.lower(): round(100 * float(np.mean(total[name])), 1) for name in ("HOTA", "IDF1", "MOTA", "MOTP")}
    return scores | {"switches": int(total["IDSW"]), "unknown": round(100 * int((ids < 0).sum()) / max(1, len(ids)), 1)}


def read_pair(truth_path: Path, result_path: Path) -> Frames:
    truth, result = read_mot(truth_path), read_mot(result_path)
    if not len(truth) or (truth[:, ID] < 0).any():
        raise HerdsightError(f"{truth_path} is no ground truth, which has an id on every row: give GT, then RESULT")
    frames = np.unique(truth[:, FRAME])
    sides = []
    for path, table in ((truth_path, truth), (result_path, result)):
        keys, counts = np.unique(table[table[:, ID] >= 0, :2], axis=0, return_counts=True)
        if (counts > 1).any():
            frame, identity = keys[counts.argmax()]
            raise HerdsightError(f"{path} has id {identity:.0f} twice in frame {frame:.0f}")
        bounds = (np.searchsorted(table[:, FRAME], frames, side) for side in ("left", "right"))
        sides.append([table[start:end] for start, end in zip(*bounds, strict=True)])
    return list(zip(*sides, strict=True))


def sequence(frames: Frames) -> dict[str, Any]:
    """TrackEval's input."""
    data: dict[str, Any] = {"num_timesteps": len(frames)}
    data["similarity_scores"] = [np.nan_to_num(iou(corners(truth), corners(result))) for truth, result in frames]
    for name, tables in zip(("gt", "tracker"), zip(*frames, strict=True), strict=True):
        known, numbered = np.unique(np.concatenate(tables)[:, ID], return_inverse=True)
        data[f"{name}_ids"] = np.split(numbered, np.cumsum([len(table) for table in tables])[:-1])
        data[f"num_{name}_ids"], data[f"num_{name}_dets"] = len(known), len(numbered)
    return data
