"""herdsight evaluate tracks"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, evaluate, print_scores
from herdsight.errors import HerdsightError


@evaluate.command()
def tracks(
    files: Annotated[list[Path], Argument(metavar="GT RESULT...", help="Pairs of MOT or DarkLabel files.")],
    one_herd: Annotated[
        bool, Option("--one-herd", help="Join the pairs in time, so that ids must hold across them.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score tracks against ground truth, in percent. Only frames that have ground truth count."""
    if len(files) % 2:
        raise HerdsightError("give pairs of files: a ground truth, then its result")
    from herdsight.evaluation.tracks import score_tracks

    print_scores(score_tracks(list(zip(files[::2], files[1::2], strict=True)), one_herd=one_herd), as_json)
