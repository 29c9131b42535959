"""herdsight prune"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, app, print_scores
from herdsight.cli.detector_options import SkipBad, check_output
from herdsight.errors import HerdsightError


@app.command()
def prune(
    model: Annotated[Path, Argument(help="A model from `herdsight train detector`.")],
    data: Annotated[Path, Argument(help="The data set that it was trained on.")],
    out: Annotated[Path, Option(help="The fast model to write. The sparse one is written beside it.")],
    minutes: Annotated[
        float | None, Option(min=0.01, help="Time for all retraining; 20 unless --epochs is given.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the data in each retraining.")] = None,
    channels: Annotated[float, Option(min=0, max=0.9, help="The share of channels to remove; 0 for none.")] = 0.25,
    int8: Annotated[bool, Option(help="Quantise the fast model.")] = True,
    rounds: Annotated[int, Option(min=0, help="Rounds of magnitude pruning; 0 for none.")] = 4,
    rate: Annotated[float, Option(min=0.01, max=0.99, help="The share of weights that a round masks.")] = 0.4,
    tolerance: Annotated[float, Option(min=0, help="The points of AP50 that a model may lose.")] = 1,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
) -> None:
    """Make a detector faster (fewer channels, INT8) and sparser (magnitude pruning), as far as its accuracy holds.

    To resume an interrupted run, repeat the command.
    """
    check_output(out, model)

    from herdsight.evaluation.pictures import read_pictures
    from herdsight.inference.model import Model
    from herdsight.training.detector.shrinking import Plan, Shrinking, sparse_path
    from herdsight.training.detector.trainer import Trainee

    check_output(sparse_path(out), model)
    if not (channels or int8 or rounds):
        raise HerdsightError("nothing to do: --channels, --int8 and --rounds are all off")
    original = Model.load(model, "detector")
    trainee = Trainee.load(model, read_pictures(data, "train", skip_bad=skip_bad))
    plan = Plan(minutes or (None if epochs else 20), epochs, rounds, rate, channels, int8, tolerance)
    shrinking = Shrinking(trainee, original, plan, out)
    written = shrinking.run()
    steps = {step.pop("step"): step for step in shrinking.steps}
    print_scores(steps | {"written": list(map(str, written))}, as_json)
    if not (written if not channels and not int8 else out in written):
        raise HerdsightError(f"no step held its accuracy, so {out} was not written: give more --minutes or --tolerance")
