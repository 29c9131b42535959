"""herdsight train detector"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson, print_scores, train
from herdsight.cli.detector_options import Classes, ClassesOption, SkipBad, check_output, parse_size
from herdsight.errors import HerdsightError


@train.command("detector")
def train_detector(
    data: Annotated[
        Path, Argument(help="A YOLO, COCO or Pascal VOC data set; or, with no labels, a video or a folder of videos.")
    ],
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    minutes: Annotated[float | None, Option(min=0.01, help="Time for training; 10 unless --epochs is given.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the data, for a repeatable run.")] = None,
    patience: Annotated[int | None, Option(min=1, help="Stop after this many held-out scores with no gain.")] = None,
    preset: Annotated[str, Option(help="default, parlour, feeding, sheep or pig.")] = "default",
    classes: ClassesOption = Classes.SPECIES,
    width: Annotated[float | None, Option(help="Scales the channels: 0.25 trains a paper's network on a CPU.")] = None,
    size: Annotated[str | None, Option(help="The input's size, such as 640x384.")] = None,
    backbone: Annotated[str | None, Option(help="darknet, tiny, csp or a pretrained timm network.")] = None,
    cbam: Annotated[bool | None, Option("--cbam/--no-cbam", help="Channel and spatial attention.")] = None,
    fpa: Annotated[int | None, Option(help="The depth of feature pyramid attention, 0 to 4.")] = None,
    gaussian: Annotated[bool | None, Option("--gaussian/--no-gaussian", help="Boxes with variances.")] = None,
    teacher: Annotated[Path | None, Option(help="The detector that labels video; by default the default one.")] = None,
    frames: Annotated[int, Option(min=6, help="How many frames of video to label.")] = 150,
    until: Annotated[float | None, Option(min=0, help="Use only each video's first seconds.")] = None,
    labels: Annotated[Path | None, Option(help="The folder for a video's labels; by default beside --out.")] = None,
    labels_only: Annotated[bool, Option("--labels-only", help="Label the video, and stop.")] = False,
    seed: Annotated[int, Option(min=0)] = 0,
    skip_bad: SkipBad = False,
    as_json: AsJson = False,
) -> None:
    """Train a small detector, and print its scores on pictures held out of `train`.

    To resume an interrupted run, repeat the command.
    """
    from herdsight.evaluation.pictures import read_pictures
    from herdsight.inference.defaults import load_or_default
    from herdsight.training.detector.design import choose_design
    from herdsight.training.detector.sampling import find_videos
    from herdsight.training.detector.teaching import propose_labels

    check_output(out, teacher)
    design = choose_design(
        preset, width=width, size=parse_size(size), backbone=backbone, cbam=cbam, fpa=fpa, gaussian=gaussian
    )
    if classes is Classes.INDIVIDUAL:
        design = design.unmirrored()
    source, label_kind = f"preset {preset}, trained on {data.resolve().name}", str(classes)
    if videos := find_videos(data):
        data, model = labels or out.with_name(f"{out.stem}-labels"), load_or_default(teacher, "detector")
        propose_labels(videos, model, data, frames, until)
        label_kind = model.info.label_kind
        if labels_only:
            return
    elif teacher or labels or labels_only or until is not None:
        raise HerdsightError(f"--teacher, --until, --labels and --labels-only need video, which {data} is not")
    pictures = read_pictures(data, "train", skip_bad=skip_bad)

    from herdsight.training.detector.trainer import Trainee

    trainee = Trainee.start(pictures, design, seed, source=source, label_kind=label_kind)
    print_scores(trainee.train(out, minutes or (None if epochs else 10), epochs, patience, seed), as_json)
