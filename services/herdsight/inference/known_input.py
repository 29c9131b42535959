"""A check that a server computes what the model file does. Under FP16 a model can answer nothing, with no error."""

import json

import cv2
import numpy as np
import openvino

from herdsight.arrays import Array
from herdsight.inference.model import Model, ModelInfo

EXPECTED_KEY = "herdsight_expected"  # among the parameters of Triton's config
BEST_SCORES = 10
TOLERANCE = 0.1  # of the answer's length
SMALLEST_LENGTH = 0.05


def known_input(info: ModelInfo) -> Array:
    """A batch of one image of coloured patches, the same on every machine."""
    patches = (np.arange(12 * 12 * 3, dtype=np.int64) ** 3 % 251).astype(np.uint8).reshape(12, 12, 3)
    return cv2.resize(patches, (info.width, info.height), interpolation=cv2.INTER_NEAREST_EXACT)[None]


def expected_answer(model: Model) -> str:
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(model.content), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return json.dumps(_gist(model.info, compiled([known_input(model.info)])[0]).astype(float).round(5).tolist())


def agrees(info: ModelInfo, answer: Array, expected: str) -> bool:
    right = np.array(json.loads(expected))
    allowed = TOLERANCE * max(float(np.linalg.norm(right)), SMALLEST_LENGTH)
    return bool(np.isfinite(answer).all() and np.linalg.norm(_gist(info, answer) - right) <= allowed)


def _gist(info: ModelInfo, answer: Array) -> Array:
    """A detector's rows come in any order, so its best scores stand for them."""
    return np.sort(answer[0, :, 4])[-BEST_SCORES:] if info.kind == "detector" else np.asarray(answer[0])
