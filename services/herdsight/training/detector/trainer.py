"""Trains a detector on labelled pictures, and keeps its trainable weights beside the model file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from herdsight.arrays import Array
from herdsight.boxes import areas
from herdsight.errors import HerdsightError
from herdsight.evaluation.detector import Result, average_precisions, best_threshold, detect, summary
from herdsight.evaluation.pictures import Picture, PictureSet
from herdsight.inference.model import Model, ModelInfo
from herdsight.progress import console
from herdsight.training import loop
from herdsight.training.detector.anchors import cluster_anchors
from herdsight.training.detector.crops import Crops, CropsAhead
from herdsight.training.detector.design import Design
from herdsight.training.detector.loss import detection_loss
from herdsight.training.detector.necks import STRIDES
from herdsight.training.detector.network import Detector
from herdsight.training.export import as_input, export
from herdsight.training.lanes import Lanes
from herdsight.training.optimizer import Muon

HELD_OUT = 0.08  # of the pictures
BLOCKS = 4
SETTLING_BATCHES = 30
BATCH_PIXELS = 2_400_000 if loop.DEVICE.type == "cuda" else 440_000
DRAWING_THREADS = 4 if loop.DEVICE.type == "cuda" else 0
# Pixels: the side that the smallest tenth of the animals should keep. Where a head is, or a marking, takes more.
SMALL_BOX, DETAILED_BOX = 24, 56
SHALLOW_BOX = 48  # pixels: where nearly all animals are smaller, the last stage would cost much and add nothing
RATE, BACKBONE_RATE, ADAM_RATE = 0.03, 0.008, 0.004


def hold_out(pictures: Sequence[Picture]) -> tuple[list[Picture], list[Picture]]:
    """Pictures to learn from and to judge by. The latter are a few runs, since neighbouring frames are near copies."""
    labelled = [index for index, picture in enumerate(pictures) if len(picture.boxes)]
    if len(labelled) < 2:
        raise HerdsightError("training needs at least two pictures with a labelled box")
    count = min(100, math.ceil(HELD_OUT * len(labelled)))
    blocks = min(BLOCKS, count)
    runs = [part[-round(count / blocks) :] for part in np.array_split(labelled, blocks)]
    held = [any(run[0] <= index <= run[-1] for run in runs) for index in range(len(pictures))]
    return [p for p, out in zip(pictures, held, strict=True) if not out], [
        p for p, out in zip(pictures, held, strict=True) if out
    ]


def input_size(pictures: Sequence[Picture], small_box: int) -> tuple[int, int]:
    """The pictures' usual shape, as small as their small animals allow."""
    shares = np.concatenate([np.sqrt(areas(picture.boxes)) / max(picture.size) for picture in pictures])
    usual = np.median([picture.size for picture in pictures], axis=0)
    wanted = np.clip(small_box / np.percentile(shares, 10), 384, 960)
    long_side = 32 * max(2, min(round(wanted / 32), int(usual.max() // 32)))  # enlarging would show nothing new
    width, height = (32 * max(2, math.ceil(side * long_side / usual.max() / 32 - 0.01)) for side in usual)
    return width, height


class Losses:
    """Each call draws a batch, and returns the network's loss on it."""

    def __init__(self, network: Detector, crops: Crops) -> None:
        self._network = network.to(loop.DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._crops = CropsAhead(crops, DRAWING_THREADS) if DRAWING_THREADS else crops
        self._lanes = Lanes(network, lambda twin, images: twin.maps(as_input(images)))
        self._count = max(4, round(BATCH_PIXELS / crops.side**2))
        self.pixels = self._count * crops.side**2

    def __call__(self, used: float) -> Tensor:
        images, targets = self._crops.batch(self._count, used)
        predicted = self._network.decode(self._lanes(images))
        return detection_loss(predicted, torch.from_numpy(targets).to(loop.DEVICE), self._network.design)


@dataclass
class Trainee:
    """A detector with the data on which it learns and is judged."""

    network: Detector
    info: ModelInfo
    learning: list[Picture]
    held_out: list[Picture]

    @classmethod
    def start(cls, data: PictureSet, design: Design, seed: int = 0, **facts: object) -> Trainee:
        """A new detector. `facts` are further fields of its ModelInfo."""
        learning, held_out = hold_out(data.pictures)
        small_box = SMALL_BOX if facts.get("label_kind", "species") == "species" else DETAILED_BOX
        width, height = size = design.size or input_size(learning, small_box)
        sizes = Crops(learning, size, design.augmentation, seed).box_sizes
        if design.neck == "light" and np.percentile(sizes.prod(axis=1), 99) < SHALLOW_BOX**2:
            design = design.model_copy(update={"neck": "shallow"})
        torch.manual_seed(seed)
        network = Detector(design, len(data.labels), cluster_anchors(sizes, design.anchors * len(STRIDES[design.neck])))
        settings = {"width": width, "height": height, "nms": design.nms, "nms_threshold": design.nms_threshold}
        info = ModelInfo.model_validate({"kind": "detector", "source": "", "labels": data.labels, **settings, **facts})
        return cls(network, info, learning, held_out)

    @classmethod
    def load(cls, model_path: Path, data: PictureSet) -> Trainee:
        """A detector that `save` wrote."""
        info, weights = Model.load(model_path, "detector").info, loop.weights_path(model_path)
        if not weights.exists():
            raise HerdsightError(f"{weights} is missing: only a model from `herdsight train detector` has such weights")
        state = torch.load(weights, "cpu")
        if state["id"] != info.id:
            raise HerdsightError(f"{weights} belongs to another model than {model_path}")
        if data.labels != info.labels:
            raise HerdsightError(f"the data's classes are not the model's ({', '.join(info.labels)})")
        design, anchors = Design.model_validate_json(state["design"]), state["network"]["anchors"].numpy()
        network = Detector(design, len(info.labels), anchors, pretrained=False)
        network.load_pruned(state["network"])
        return cls(network.eval(), info.model_copy(update={"id": ""}), *hold_out(data.pictures))

    def train(
        self, out: Path, minutes: float | None, epochs: int | None, patience: int | None, seed: int
    ) -> dict[str, object]:
        """Fit, export and save, going on from the checkpoint of the same request if there is one."""
        pictures = [(p.path.name, p.boxes.tolist(), p.classes.tolist()) for p in self.learning + self.held_out]
        recipe = self.network.design, self.info, pictures, minutes, epochs, patience, seed
        checkpoint = loop.checkpoint_path(out, repr(recipe))
        console.print(
            f"Learning from {len(self.learning)} pictures at {self.info.width}×{self.info.height} "
            f"on {loop.DEVICE.type}; {len(self.held_out)} are held out."
        )
        outcome = self.fit(minutes, epochs, patience=patience, checkpoint=checkpoint, seed=seed)
        model, scores = self.export()
        self.save(model, out)
        checkpoint.unlink(missing_ok=True)
        console.print(f"Wrote {out}.")
        if scores["ap50"] < 50:
            console.print("It misses much in the held-out pictures: give it more --minutes, or check the labels.")
        return {"held_out": scores, "threshold": model.info.threshold, "steps": outcome.steps}

    def losses(self, seed: int) -> Losses:
        return Losses(self.network, Crops(self.learning, self._size, self.network.design.augmentation, seed))

    @property
    def _size(self) -> tuple[int, int]:
        return self.info.width, self.info.height

    def freeze_start(self) -> None:
        """A pretrained backbone's first layer has nothing to learn, and the largest maps."""
        self.network.stages[0].requires_grad_(not self.network.design.pretrained)

    def _start_training(self, seed: int) -> Losses:
        self.freeze_start()
        loop.train_mode(self.network)
        return self.losses(seed)

    def settle(self) -> None:
        """Renew batch norm's statistics, which no longer fit a network that has lost channels."""
        loss = self._start_training(seed=0)
        for _ in range(SETTLING_BATCHES):
            loss(1.0)

    def fit(
        self,
        minutes: float | None,
        epochs: int | None = None,
        *,
        patience: int | None = None,
        checkpoint: Path | None = None,
        masks: Sequence[tuple[Tensor, Tensor]] = (),
        rate: float = 1.0,
        seed: int = 0,
    ) -> loop.Outcome:
        """Train for a time or for epochs, an epoch being as many pixels as the pictures have. Masked weights stay 0."""
        loss = self._start_training(seed)

        def mask_gradients(*_: object) -> None:
            for weight, mask in masks:
                weight.grad = None if weight.grad is None else weight.grad * mask

        def mask_weights(*_: object) -> None:
            for weight, mask in masks:
                weight.data *= mask

        optimizer = _optimizer(self.network, rate)
        optimizer.register_step_pre_hook(mask_gradients)
        optimizer.register_step_post_hook(mask_weights)
        steps = math.ceil(len(self.learning) * math.prod(self._size) / loss.pixels) if epochs else 1
        budget = loop.Budget(minutes, epochs, steps, patience)
        return loop.fit(self.network, optimizer, loss, budget, score=self._score, checkpoint=checkpoint)

    def _score(self) -> float:
        """AP50 decides, and the stricter AP breaks its near ties."""
        ap50, ap = average_precisions(self.results())
        return 0.8 * ap50 + 0.2 * ap

    def results(self) -> list[Result]:
        """What the network finds in the held-out pictures."""
        network = self.network.to(loop.DEVICE).eval()

        @torch.no_grad()
        def run(images: Array) -> Array:
            with loop.autocast():
                return np.asarray(network(as_input(images)).cpu().numpy())

        return detect(run, self.info, self.held_out)

    def export(self) -> tuple[Model, dict[str, float]]:
        """The model, with the threshold of the best F1, and its scores on the held-out pictures."""
        results = self.results()
        threshold = best_threshold(results)
        return export(self.network, self.info.model_copy(update={"threshold": threshold})), summary(results, threshold)

    def save(self, model: Model, path: Path) -> None:
        state = {"id": model.info.id, "design": self.network.design.model_dump_json()}
        loop.save(state | {"network": self.network.state_dict()}, loop.weights_path(path))
        model.save(path)


def _optimizer(network: Detector, rate: float) -> Muon:
    backbone_rate = BACKBONE_RATE if network.design.pretrained else RATE
    return Muon(network, [(network.stages, rate * backbone_rate), (network.neck, rate * RATE)], rate * ADAM_RATE)
