"""Precision-recall curves, and the pictures on which a detector does worst."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from herdsight.arrays import Image
from herdsight.evaluation.detector import HALF, IOUS, Result, precision_curves
from herdsight.video.images import encode_jpeg, read_image

WORST = 8
GREEN, RED, YELLOW = (0, 200, 0), (0, 0, 255), (0, 220, 255)


def write_figures(folder: Path, results: Sequence[Result], labels: Sequence[str], threshold: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _curves(results, labels).savefig(folder / "precision-recall.png")
    judged = sorted((_judge(result.above(threshold)) for result in results), key=lambda item: -item[0])
    for stale in folder.glob("worst-?-*.jpg"):
        stale.unlink()
    for rank, (errors, result) in enumerate(judged[:WORST], 1):
        if errors:
            (folder / f"worst-{rank}-{result.picture.path.stem}.jpg").write_bytes(encode_jpeg(_draw(result)))


def _curves(results: Sequence[Result], labels: Sequence[str]) -> Figure:
    figure = Figure((11, 4.5), layout="constrained")
    by_iou, by_class = figure.subplots(1, 2)
    curves = precision_curves(results)
    for row in (0, HALF, HALF + 5):
        by_iou.plot(curves[row], label=f"IoU {IOUS[row]}: AP {curves[row].mean():.1f}")
    for index in np.unique(np.concatenate([result.picture.classes for result in results])):
        curve = precision_curves([result.of_class(index) for result in results])[HALF]
        by_class.plot(curve, label=f"{labels[index]}: AP50 {curve.mean():.1f}")
    for axes, title in ((by_iou, "All classes"), (by_class, "Each class, at IoU 0.5")):
        axes.set(title=title, xlabel="Recall, %", ylabel="Precision, %", xlim=(0, 100), ylim=(0, 101))
        if len(axes.lines) <= 15:
            axes.legend(loc="lower left")
    return figure


def _judge(result: Result) -> tuple[int, Result]:
    return len(result.found) + len(result.picture.boxes) - 2 * int((result.matches() >= 0).sum()), result


def _draw(result: Result) -> Image:
    """Right detections in green, false ones in red, missed animals in yellow."""
    image, taken = read_image(result.picture.path), result.matches()
    missed = np.delete(result.picture.boxes, taken[taken >= 0], axis=0)
    for boxes, colour in (
        (result.found.boxes[taken >= 0], GREEN),
        (result.found.boxes[taken < 0], RED),
        (missed, YELLOW),
    ):
        for left, top, right, bottom in boxes.round().astype(int).tolist():
            cv2.rectangle(image, (left, top), (right, bottom), colour, 1 + max(image.shape) // 800)
    return image
