"""herdsight train embedder, and herdsight evaluate embedder"""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, evaluate, print_scores, train
from herdsight.cli.detector_options import check_output
from herdsight.errors import HerdsightError


class Preset(StrEnum):
    DEFAULT = auto()
    GOAT = auto()


@train.command("embedder")
def train_embedder(
    data: Annotated[Path, Argument(help="A folder of crops for each animal, or a data set with those in enrol/.")],
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    minutes: Annotated[
        float | None, Option(min=0.01, help="Time for training: 10 by default; goat stops after 11 epochs.")
    ] = None,
    preset: Preset = Preset.DEFAULT,
    triplet_weight: Annotated[float, Option(min=0, help="Of the loss on pairs or triplets of crops.")] = 0.5,
    class_weight: Annotated[float, Option(min=0, help="Of the cross-entropy over the animals.")] = 0.5,
    seed: Annotated[int, Option(min=0)] = 1,
) -> None:
    """Train an embedder on crops of known animals.

    To resume an interrupted run, repeat the command.
    """
    from herdsight.evaluation.embedder_photos import read_photos

    check_output(out)
    if not triplet_weight + class_weight > 0:
        raise HerdsightError("--triplet-weight or --class-weight must be above 0")
    photos = read_photos(data, "enrol", "train")

    from herdsight.training.embedder.course import Recipe
    from herdsight.training.embedder.labelled import train_embedder

    train_embedder(photos, Recipe(str(preset), minutes, seed, triplet_weight, class_weight), out)


@evaluate.command("embedder")
def evaluate_embedder(
    enrol: Annotated[Path, Argument(help="A folder of crops for each animal.")],
    query: Annotated[Path, Argument(help="Other crops, in folders of the same names.")],
    model: Annotated[Path | None, Option(help="The embedder; by default the default one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score an embedder, in percent: each query crop takes the animal of its nearest enrolled one."""
    from herdsight.evaluation.embedder import identification
    from herdsight.evaluation.embedder_photos import read_photos
    from herdsight.inference.defaults import load_or_default
    from herdsight.inference.runner import Runner

    if enrol.resolve() == query.resolve():
        raise HerdsightError("ENROL and QUERY are one folder, so every crop would find itself")
    enrolled, asked = read_photos(enrol), read_photos(query)
    run = Runner(load_or_default(model, "embedder")).run_crops
    print_scores(identification(run(enrolled.images), enrolled.truth, run(asked.images), asked.truth), as_json)
