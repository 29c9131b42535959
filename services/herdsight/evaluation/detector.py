"""Scores a detector against labelled pictures, in percent. Average precision comes from faster-coco-eval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from herdsight.arrays import Array
from herdsight.boxes import Detections, intersections, iou
from herdsight.detection.decoding import find
from herdsight.errors import HerdsightError
from herdsight.evaluation.pictures import Picture, PictureSet
from herdsight.inference.model import ModelInfo
from herdsight.progress import progress_bar
from herdsight.video.images import read_image

LEAST_SCORE = 0.02
MOST_DETECTIONS = 1000  # COCO's 100 is fewer than a flock
IOUS = np.round(np.arange(0.35, 0.96, 0.05), 2)  # COCO's ten, and three looser ones
HALF = 3  # the index of IoU 0.5
CONFIDENCES = np.round(np.arange(0.1, 0.91, 0.1), 1)


@dataclass(frozen=True)
class Result:
    """A picture, and what was found in it, best first and with the picture's class numbers."""

    picture: Picture
    found: Detections

    def matches(self, least_iou: float = 0.5) -> Array:
        """For each detection the labelled box that it takes, or -1."""
        overlaps = iou(self.found.boxes, self.picture.boxes) * (self.found.classes[:, None] == self.picture.classes)
        taken = np.full(len(self.found), -1)
        for row in np.flatnonzero((overlaps >= least_iou).any(axis=1)):
            best = overlaps[row].argmax()
            if overlaps[row, best] >= least_iou:
                taken[row], overlaps[:, best] = best, 0
        return taken

    def above(self, threshold: float) -> Result:
        return Result(self.picture, self.found[self.found.scores >= threshold])

    def of_class(self, index: int) -> Result:
        rows = self.picture.classes == index
        picture = replace(self.picture, boxes=self.picture.boxes[rows], classes=self.picture.classes[rows])
        return Result(picture, self.found[self.found.classes == index])

    def touching(self) -> Array:
        """Which labelled boxes overlap another."""
        return np.asarray((intersections(self.picture.boxes, self.picture.boxes) > 0).sum(axis=1) > 1)


def detect(run: Callable[[Array], Array], info: ModelInfo, pictures: Sequence[Picture]) -> list[Result]:
    """Run a model exactly as the detection service does. Classes keep the model's numbers."""
    return [Result(picture, find(run, info, read_image(picture.path), LEAST_SCORE)) for picture in pictures]


def detect_set(run: Callable[[Array], Array], info: ModelInfo, data: PictureSet) -> tuple[list[Result], Sequence[str]]:
    """Results and their labels. Classes match by name; a model with one label that the set lacks matches any."""
    theirs = {label.casefold(): index for index, label in enumerate(data.labels)}
    numbers = np.array([theirs.get(label.casefold(), -1) for label in info.labels])
    labels, pictures = data.labels, data.pictures
    if (numbers < 0).all():
        if len(numbers) > 1:
            raise HerdsightError(f"the model has none of the data's classes ({', '.join(data.labels)})")
        labels, numbers = info.labels, np.zeros(1, int)
        pictures = [replace(picture, classes=picture.classes * 0) for picture in pictures]
    results = []
    with progress_bar() as bar:
        for picture in bar.track(pictures, description="Detecting"):
            found = detect(run, info, [picture])[0].found
            found = replace(found, classes=numbers[found.classes])
            results.append(Result(picture, found[found.classes >= 0]))
    return results, labels


def precision_curves(results: Sequence[Result]) -> Array:
    """COCO's precision at each of IOUS and 101 recalls, averaged over the classes that have labelled boxes."""
    truth = _coco([(r.picture.boxes, r.picture.classes, np.ones(len(r.picture.boxes))) for r in results])
    found = _coco([(r.found.boxes, r.found.classes, r.found.scores) for r in results])
    if not truth.anns or not found.anns:
        return np.zeros((len(IOUS), 101))
    evaluator = COCOeval_faster(truth, found, "bbox", ranges={"any": [0, 1e10]}, print_function=lambda *_: None)
    evaluator.params.iouThrs, evaluator.params.maxDets = IOUS, [MOST_DETECTIONS]
    evaluator.evaluate()
    evaluator.accumulate()
    return np.asarray(100 * evaluator.eval["precision"][:, :, :, 0, 0].mean(axis=2))


def _coco(pictures: Sequence[tuple[Array, Array, Array]]) -> Any:
    rows = [(image, *row) for image, columns in enumerate(pictures) for row in zip(*columns, strict=True)]
    annotations = [
        {
            "id": number, "image_id": image, "category_id": int(index), "score": float(score), "iscrowd": 0,
            "bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()], "area": float((box[2:] - box[:2]).prod()),
        }
        for number, (image, box, index, score) in enumerate(rows, 1)
    ]  # fmt: skip
    categories = [{"id": index} for index in sorted({int(row[2]) for row in rows})]
    images = [{"id": image} for image in range(len(pictures))]
    return COCO({"images": images, "annotations": annotations, "categories": categories})


def average_precisions(results: Sequence[Result]) -> tuple[float, float]:
    """AP at IoU 0.5, and COCO's AP over 0.5 to 0.95."""
    curves = precision_curves(results)
    return float(curves[HALF].mean()), float(curves[HALF:].mean())


def rates(results: Sequence[Result], thresholds: Array, least_iou: float = 0.5) -> dict[str, Array]:
    """Precision, recall and F1 at each score threshold."""
    scores = np.concatenate([result.found.scores for result in results])
    right = np.concatenate([result.matches(least_iou) >= 0 for result in results])
    labelled = sum(len(result.picture.boxes) for result in results)
    kept = scores >= thresholds[:, None]
    hits, found = 100 * (kept & right).sum(axis=1), kept.sum(axis=1)
    return {
        "precision": hits / np.maximum(found, 1),
        "recall": hits / max(labelled, 1),
        "f1": 2 * hits / np.maximum(found + labelled, 1),
    }


def best_threshold(results: Sequence[Result]) -> float:
    """The threshold with the best F1; where several tie, the middle one."""
    thresholds = np.arange(5, 96) / 100
    f1 = rates(results, thresholds)["f1"]
    best = thresholds[f1 == f1.max()]
    return float(best[len(best) // 2])


def summary(results: Sequence[Result], threshold: float) -> dict[str, Any]:
    ap50, ap = average_precisions(results)
    scores = {"ap50": ap50, "ap": ap} | {name: at[0] for name, at in rates(results, np.array([threshold])).items()}
    counts = {"pictures": len(results), "boxes": sum(len(result.picture.boxes) for result in results)}
    return {name: round(float(value), 2) for name, value in scores.items()} | counts


def breakdown(
    results: Sequence[Result], labels: Sequence[str], threshold: float, words: Sequence[str]
) -> dict[str, Any]:
    """Scores by class, scene, tag, IoU and confidence. Each of `words` tags the pictures whose file names hold it."""

    def summaries(groups: dict[str, list[Result]]) -> dict[str, Any]:
        labelled = {name: group for name, group in groups.items() if any(len(r.picture.boxes) for r in group)}
        return {name: summary(group, threshold) for name, group in labelled.items()}

    tagged = {word: [r for r in results if word in r.picture.path.name] for word in words}
    for tag in sorted({tag for result in results for tag in result.picture.tags}):
        tagged[tag] = [result for result in results if tag in result.picture.tags]
    touching = np.concatenate([result.touching() for result in results])
    hit = np.concatenate([np.isin(np.arange(len(r.picture.boxes)), r.above(threshold).matches()) for r in results])
    scenes = {"touching": True, "apart": False}
    return {
        "classes": summaries({label: [r.of_class(index) for r in results] for index, label in enumerate(labels)}),
        "scenes": summaries(
            {name: [r for r in results if r.touching().any() == kind] for name, kind in scenes.items()}
        ),
        "recall_of_animals": {
            name: round(100 * hit[touching == kind].mean(), 2) for name, kind in scenes.items() if kind in touching
        },
        "tags": summaries(tagged),
        "ap_by_iou": dict(zip(map(str, IOUS), precision_curves(results).mean(axis=1).round(2).tolist(), strict=True)),
        "sweep": {
            "confidence": CONFIDENCES.tolist(),
            **{
                f"iou_{least}": {name: at.round(2).tolist() for name, at in rates(results, CONFIDENCES, least).items()}
                for least in (0.35, 0.5, 0.75)
            },
        },
    }
