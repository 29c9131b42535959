"""Training a classifier on a folder of crops for each posture."""

from dataclasses import replace
from pathlib import Path

from torch import Tensor, nn

from herdsight.arrays import Array
from herdsight.evaluation.embedder_photos import Photos
from herdsight.training.embedder.augment import Changes
from herdsight.training.embedder.course import Course, Plan, Recipe, begin, finish
from herdsight.training.embedder.losses import disagreement
from herdsight.training.embedder.network import Design, Network, to_model
from herdsight.training.export import as_input
from herdsight.training.lanes import Lanes

UPRIGHT = Plan(
    Design(size=144, levelled=False, closer=True, mobile=True, fit="pad"),  # stretching hides how long a body lies
    Changes(turned=0, mirrored=0.5, covered=0, warp=0.07, padded=True),
    copies=True,
)
OVERHEAD = replace(
    UPRIGHT,
    design=replace(UPRIGHT.design, turns=4, closer=False, fit="lengthwise"),
    changes=replace(UPRIGHT.changes, turned=1, by_halves=True),
)


def train_posture(photos: Photos, recipe: Recipe, out: Path) -> None:
    """Besides fitting their label, two changed copies of a crop must agree, and more so as training goes on."""
    checkpoint = begin(photos, recipe, out, UPRIGHT, OVERHEAD)
    course = Course(photos, UPRIGHT, OVERHEAD, recipe)
    network = Network(replace(course.plan.design, outputs=len(photos.names)))
    lanes = Lanes(network, lambda twin, images: [twin(as_input(images))])

    def loss(images: Array, labels: Tensor, used: float) -> Tensor:
        logits = lanes(images)[0].float()
        entropy = nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)
        return entropy + used * disagreement(logits[::2], logits[1::2])

    course.fit(network, loss, checkpoint)
    source = f"trained on {len(photos.images)} crops"
    model = to_model(network, kind="classifier", source=source, labels=photos.names, label_kind="posture")
    finish(model, out, checkpoint)
