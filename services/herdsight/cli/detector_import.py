"""herdsight models import"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import models
from herdsight.cli.detector_options import Classes, ClassesOption, check_output, parse_size
from herdsight.errors import HerdsightError
from herdsight.progress import console


@models.command("import")
def import_model(
    source: Annotated[
        str, Argument(help="A Hugging Face name or folder (DETR, RT-DETR, D-FINE), or an ONNX file from Ultralytics.")
    ],
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    keep: Annotated[
        list[str] | None, Option(help="A class to keep. By default all stay, but COCO's become one: any animal.")
    ] = None,
    size: Annotated[str | None, Option(help="The input's size for a Hugging Face model, such as 800x448.")] = None,
    threshold: Annotated[float | None, Option(min=0.02, max=1, help="The least score of a sure detection.")] = None,
    classes: ClassesOption = Classes.SPECIES,
) -> None:
    """Convert a detector to a model file that `track` and Triton serve."""
    path = Path(source)
    check_output(out, path)
    facts = {"label_kind": str(classes)} | ({"threshold": threshold} if threshold else {})
    if path.is_file() or path.suffix in (".onnx", ".pt"):
        from herdsight.training.detector.ultralytics import import_ultralytics

        if size:
            raise HerdsightError("an ONNX file keeps the size that it was exported with: leave out --size")
        model = import_ultralytics(path, keep or (), **facts)
    else:
        from herdsight.training.detector.huggingface import import_detector

        model = import_detector(source, parse_size(size), keep or (), **facts)
    model.save(out)
    console.print(f"Wrote {out}: {model.info.width}×{model.info.height}, finding {', '.join(model.info.labels)}.")
