"""herdsight track"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import app


@app.command()
def track(
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")],
    source: Annotated[
        str | None, Argument(help="A video, a folder of images or of recordings, or an RTSP URL.")
    ] = None,
    camera: Annotated[
        str | None, Option(metavar="NAME", help="The camera's name, which footage is counted under.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Camera settings, in YAML.")] = None,
    state: Annotated[Path | None, Option(metavar="DIR", help="Keep the herd here between runs.")] = None,
    server: Annotated[str | None, Option(metavar="ADDRESS", help="Stream to this gateway.")] = None,
    detector: Annotated[Path | None, Option(metavar="MODEL", help="A detector's ONNX file.")] = None,
    embedder: Annotated[Path | None, Option(metavar="MODEL", help="An embedder's ONNX file.")] = None,
    detections: Annotated[Path | None, Option(metavar="MOT_FILE", help="Boxes that replace the detector.")] = None,
    fps: Annotated[float | None, Option(help="The rate of a source that has no timestamps.")] = None,
    start_time: Annotated[
        str | None, Option(metavar="TIME", help="When it began, such as 2024-03-01T06:30:00.")
    ] = None,
    herd: Annotated[str | None, Option(metavar="NAME", help="The herd that the camera sees.")] = None,
    herd_size: Annotated[int | None, Option(min=1, max=1_000_000, help="The most animals that there can be.")] = None,
    max_fps: Annotated[float | None, Option(help="Look at no more frames a second than this.")] = None,
    since: Annotated[float, Option(min=0, metavar="S", help="Begin this many seconds into the source.")] = 0,
    until: Annotated[float | None, Option(min=0, metavar="S", help="Stop this many seconds into the source.")] = None,
    no_adapt: Annotated[bool, Option("--no-adapt", help="Do not learn the herd's looks from this footage.")] = False,
    no_video: Annotated[bool, Option("--no-video", help="Do not write annotated.mp4.")] = False,
) -> None:
    """Name the animals in a video, and report what each one did.

    Writes animals.txt and live.txt (MOT rows), annotated.mp4, animals.csv, report.html and summary.json.
    """
    options = dict(locals())
    options["adapt"], options["video"] = not options.pop("no_adapt"), not options.pop("no_video")
    from herdsight.batch.job import Job, run

    run(Job(**options))
