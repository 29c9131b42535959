"""herdsight train posture, and herdsight evaluate posture"""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, evaluate, print_scores, train
from herdsight.cli.detector_options import check_output
from herdsight.errors import HerdsightError


class Preset(StrEnum):
    DEFAULT = auto()


@train.command("posture")
def train_posture(
    data: Annotated[Path, Argument(help="A folder of crops for each posture, or a data set with those in train/.")],
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    minutes: Annotated[float, Option(min=0.01, help="Time for training.")] = 10,
    preset: Preset = Preset.DEFAULT,
    seed: Annotated[int, Option(min=0)] = 1,
) -> None:
    """Train a classifier of postures. A folder's name says whether it means lying, as lying-side does.

    To resume an interrupted run, repeat the command.
    """
    from herdsight.behaviour.labels import is_lying
    from herdsight.evaluation.embedder_photos import read_photos

    check_output(out)
    photos = read_photos(data, "train")
    if len({is_lying(name) for name in photos.names}) < 2:
        raise HerdsightError(
            f"{data} needs a folder whose name has the word lying and one whose name has not, such as standing"
        )

    from herdsight.training.embedder.course import Recipe
    from herdsight.training.embedder.posture import train_posture

    train_posture(photos, Recipe(str(preset), minutes, seed), out)


@evaluate.command("posture")
def evaluate_posture(
    data: Annotated[Path, Argument(help="A data set, of which `val` is scored, or a folder of crops per posture.")],
    model: Annotated[Path, Option(help="The posture classifier.")],
    as_json: AsJson = False,
) -> None:
    """Score a posture classifier, in percent: on all its postures, and on lying against upright."""
    from herdsight.behaviour.posture import likeliest_postures
    from herdsight.evaluation.embedder_photos import read_photos
    from herdsight.evaluation.posture import posture_scores
    from herdsight.inference.model import Model
    from herdsight.inference.runner import Runner

    runner = Runner(Model.load(model, "classifier"))
    photos, labels = read_photos(data, "val", "valid"), runner.info.labels
    if unknown := set(photos.names) - set(labels):
        raise HerdsightError(f"{model} knows no posture {min(unknown)!r}, only {', '.join(labels)}")
    answers = [labels[index] for index in likeliest_postures(runner.run_crops(photos.images), labels)]
    print_scores(posture_scores(photos.truth.tolist(), answers), as_json)
