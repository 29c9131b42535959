"""herdsight evaluate detector"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, evaluate, print_scores
from herdsight.cli.detector_options import SkipBad


@evaluate.command("detector")
def evaluate_detector(
    data: Annotated[Path, Argument(help="A YOLO, COCO or Pascal VOC data set, of which `val` is scored.")],
    model: Annotated[Path | None, Option(help="The detector; by default the default one.")] = None,
    threshold: Annotated[float | None, Option(min=0.02, max=1, help="By default the model's own.")] = None,
    tag: Annotated[list[str] | None, Option(help="Also score the pictures whose file names hold this word.")] = None,
    out: Annotated[Path | None, Option(help="A folder for the precision-recall curves and the worst pictures.")] = None,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
) -> None:
    """Score a detector, in percent: overall and by class, scene, tag, IoU and confidence."""
    from herdsight.evaluation.detector import breakdown, detect_set, summary
    from herdsight.evaluation.pictures import read_pictures
    from herdsight.inference.defaults import load_or_default
    from herdsight.inference.runner import Runner

    pictures = read_pictures(data, "val", skip_bad=skip_bad)
    runner = Runner(load_or_default(model, "detector"))
    threshold = threshold or runner.info.threshold
    results, labels = detect_set(runner, runner.info, pictures)
    if out:
        from herdsight.evaluation.detector_figures import write_figures

        write_figures(out, results, labels, threshold)
    scores = summary(results, threshold) | {"threshold": threshold}
    print_scores(scores | breakdown(results, labels, threshold, tag or ()), as_json)
