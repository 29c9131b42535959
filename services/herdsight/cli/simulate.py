"""herdsight simulate"""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

from typer import Option

from herdsight.cli.app import app
from herdsight.errors import HerdsightError


class DataSet(StrEnum):
    DETECTOR = auto()
    FEEDING = auto()
    POSTURE = auto()


@app.command()
def simulate(
    out: Annotated[Path, Option(help="The folder to write.")],
    minutes: Annotated[float, Option(min=0, help="The recording's length; 0 for none.")] = 2,
    animals: Annotated[int, Option(min=1)] = 10,
    seed: Annotated[int, Option(min=0)] = 1,
    fps: Annotated[float, Option(min=0.01)] = 5,
    width: Annotated[int, Option(min=160)] = 640,
    height: Annotated[int, Option(min=90)] = 360,
    pace: Annotated[float, Option(min=0.01, help="Above 1, animals change what they do more often.")] = 1,
    data_set: Annotated[
        list[DataSet] | None, Option(help="Also write this training set, of other animals, to a folder of its name.")
    ] = None,
    images: Annotated[int, Option(min=20, help="Frames in each training set.")] = 400,
) -> None:
    """Render a simulated pen with its truth.

    Writes video.mp4, gt.txt and det.txt (MOT rows), truth.json (time budgets and passages) and cameras.yaml.
    """
    from herdsight.simulation.datasets import write_detector_set, write_posture_set
    from herdsight.simulation.pen import Pen
    from herdsight.simulation.recording import FILES, write_recording

    if width % 2 or height % 2:
        raise HerdsightError("H.264 video needs an even --width and --height")
    pen = Pen(60 * minutes, animals, seed, fps, width, height, pace)
    for name in [*(FILES if pen.frame_count else ()), *(data_set or ())]:
        if (out / name).exists():
            raise HerdsightError(f"{out / name} exists: remove it, or choose another --out")
    if pen.frame_count:
        write_recording(pen, out)
    for kind in data_set or ():
        if kind is DataSet.POSTURE:
            write_posture_set(pen, out / kind, images)
        else:
            write_detector_set(pen, out / kind, images, feeding=kind is DataSet.FEEDING)
