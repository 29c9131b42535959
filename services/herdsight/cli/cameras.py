"""herdsight calibrate and herdsight zones"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, app, print_scores
from herdsight.errors import HerdsightError


@app.command()
def calibrate(
    images: Annotated[list[Path], Argument(help="Photos of a chessboard from one camera, or their folder.")],
    board: Annotated[str, Option(help="The inner corners each way, such as 8x6.")],
    out: Annotated[Path, Option(help="The lens file to write, for `lens:` in a camera's settings.")],
    as_json: AsJson = False,
) -> None:
    """Measure a lens's distortion. Prints the RMS error in pixels."""
    from herdsight.documents import load_document, save_document
    from herdsight.progress import console
    from herdsight.settings import Lens
    from herdsight.video import calibration
    from herdsight.video.images import list_images

    corners = re.fullmatch(r"\s*(\d\d?)\s*[xX×*]\s*(\d\d?)\s*", board)
    if not corners or min(map(int, corners.groups())) < 3:
        raise HerdsightError("--board takes the inner corners each way, at least 3, such as 8x6")
    if out.is_file() and out.stat().st_size:
        try:
            load_document(out, Lens)
        except HerdsightError:
            raise HerdsightError(f"{out} exists and is not a lens file: choose another --out") from None
    photos = [photo for path in images for photo in (list_images(path) if path.is_dir() else [path])]
    lens, skipped = calibration.calibrate(photos, (int(corners[1]), int(corners[2])))
    save_document(out, lens)
    for path, why in skipped.items():
        console.print(f"Left out {path.name}: {why}")
    print_scores({"rms": lens.rms, "photos": len(photos) - len(skipped), "skipped": len(skipped)}, as_json)


@app.command()
def zones(
    source: Annotated[Path, Argument(help="A picture or a video from the camera.")],
    out: Annotated[Path, Option(help="The picture to write: .png or .jpg.")],
    config: Annotated[Path | None, Option(help="The settings file. Without it, only the grid is drawn.")] = None,
    camera: Annotated[str | None, Option(help="The camera, if the settings have more than one.")] = None,
    at: Annotated[float, Option(min=0, help="Seconds into the video.")] = 0,
    corrected: Annotated[bool, Option("--corrected", help="Also correct the frame, as for the detector.")] = False,
) -> None:
    """Draw a camera's zones, lines, ignore mask and floor marks on a frame, over a grid of pixel positions."""
    import cv2

    from herdsight.files import replacing
    from herdsight.settings import load_settings
    from herdsight.video.correction import Corrector
    from herdsight.video.drawing import draw_settings
    from herdsight.video.files import read_video
    from herdsight.video.images import SUFFIXES, read_image

    if out.suffix.lower() not in SUFFIXES:
        raise HerdsightError("--out must end in .png or .jpg")
    if out.exists() and out.samefile(source):
        raise HerdsightError("--out is the source itself: choose another name")
    settings = load_settings(config)
    name = camera or next(iter(settings.cameras), "")
    if (camera and camera not in settings.cameras) or (not camera and len(settings.cameras) > 1):
        raise HerdsightError(f"--camera must be one of the settings' cameras: {', '.join(settings.cameras) or 'none'}")
    frames = [(at, read_image(source))] if source.suffix.lower() in SUFFIXES else read_video(source)
    image = next((image for seconds, image in frames if seconds >= at), None)
    if image is None:
        raise HerdsightError(f"{source} has no frame at {at:g} s")
    image = draw_settings(image, settings.camera(name))
    if corrected:
        image = Corrector(settings.camera(name)).apply(image, (image.shape[1], image.shape[0]))
    with replacing(out) as scratch:
        scratch.write_bytes(cv2.imencode(out.suffix.lower(), image)[1].tobytes())
