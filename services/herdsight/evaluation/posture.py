"""Scores a posture classifier."""

from collections.abc import Sequence

import numpy as np

from herdsight.behaviour.labels import is_lying
from herdsight.evaluation.embedder import percent


def posture_scores(truth: Sequence[str], answers: Sequence[str]) -> dict[str, object]:
    """Accuracy over all postures and as lying against upright, and what each posture was taken for."""
    pairs = list(zip(truth, answers, strict=True))
    postures = sorted({*truth, *answers})
    return {
        "accuracy": percent(np.mean([true == answer for true, answer in pairs]).item()),
        "lying_accuracy": percent(np.mean([is_lying(true) == is_lying(answer) for true, answer in pairs]).item()),
        "crops": len(pairs),
        "taken_for": {true: {answer: pairs.count((true, answer)) for answer in postures} for true in sorted({*truth})},
    }
