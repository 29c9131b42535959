"""Model files on their own: their speed, and how well they agree with FP32 or with their teacher."""

from collections.abc import Callable
from enum import StrEnum, auto
from pathlib import Path

from herdsight.arrays import Array, Image  # first, since importing Herdsight turns OpenVINO's telemetry off

# isort: split
import numpy as np
import onnxruntime
import openvino
import typer

from herdsight.behaviour.posture import likeliest_postures
from herdsight.boxes import Detections
from herdsight.detection.decoding import find
from herdsight.evaluation.detector import LEAST_SCORE, Result, summary
from herdsight.evaluation.pictures import Picture
from herdsight.identity.evidence import unit
from herdsight.inference.defaults import load_or_default
from herdsight.inference.known_input import agrees, expected_answer, known_input
from herdsight.inference.model import INPUT, Model, ModelInfo
from herdsight.inference.runner import Runner
from herdsight.video.files import read_video
from herdsight.video.images import SUFFIXES, fit_crops, read_image
from loadtest.figures import seconds, show

app = typer.Typer(add_completion=False, rich_markup_mode=None)


class Device(StrEnum):
    CPU = auto()
    CUDA = auto()
    TENSORRT = auto()
    TORCH = auto()
    TORCH_FP16 = "torch-fp16"


PROVIDERS = {
    Device.CPU: ("CPUExecutionProvider", {}),
    Device.CUDA: ("CUDAExecutionProvider", {}),
    Device.TENSORRT: ("TensorrtExecutionProvider", {"trt_fp16_enable": True}),
}


def on_one_core(path: Path) -> Callable[[], object]:
    core = openvino.Core()
    graph = core.read_model(path)
    graph.reshape([1, *(side.get_length() for side in list(graph.input().partial_shape)[1:])])
    image, kind = np.random.default_rng(0).uniform(0, 255, graph.input().shape), graph.input().element_type.to_dtype()
    batch = (image if kind == np.uint8 else image / 255).astype(kind)
    request = core.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1}).create_infer_request()
    return lambda: request.infer([batch])


@app.command()
def speed(files: list[Path]) -> None:
    """Any ONNX files in turn, on one core of OpenVINO, against the first."""
    runs = [on_one_core(path) for path in files]
    medians = np.median([[seconds(run) for run in runs] for _ in range(40)], axis=0)
    for path, median in zip(files, medians, strict=True):
        show(model=path.name, ms=1000 * median, times_as_fast=medians[0] / median)


def on_device(model: Model, device: Device) -> Callable[[Array], Array]:
    if device not in PROVIDERS:
        from loadtest.gpu import on_torch

        return on_torch(model.content, half=device is Device.TORCH_FP16)
    provider = PROVIDERS[device]
    if provider[0] not in onnxruntime.get_available_providers():
        raise typer.BadParameter("install onnxruntime-gpu in place of onnxruntime", param_hint="--device")
    session = onnxruntime.InferenceSession(model.content, providers=[provider])
    if session.get_providers()[0] != provider[0]:
        raise typer.BadParameter(f"{provider[0]} did not start", param_hint="--device")
    return lambda batch: np.asarray(session.run(None, {INPUT: batch})[0])


@app.command()
def batches(file: Path, device: Device = Device.CPU, most: int = 32) -> None:
    """Images a second by batch size, and whether the answers are FP32's. TensorRT runs in FP16."""
    model = Model.load(file)
    run, expected = on_device(model, device), expected_answer(model)
    for size in 2 ** np.arange(most.bit_length()):
        batch = known_input(model.info).repeat(size, axis=0)
        right = agrees(model.info, run(batch)[-1:], expected)
        median = np.median([seconds(lambda batch=batch: run(batch)) for _ in range(15)])
        show(batch=int(size), images_per_second=size / median, agrees_with_fp32=right)


def against(run: Callable[[Array], Array], info: ModelInfo, image: Image, truth: Detections) -> Result:
    picture = Picture(Path(), image.shape[1::-1], truth.boxes, truth.classes)
    return Result(picture, find(run, info, image, LEAST_SCORE))


@app.command()
def precision(file: Path, pictures: Path, device: Device = Device.TORCH_FP16) -> None:
    """A device's answers on a folder of pictures or crops, against those of FP32 on the CPU."""
    model = Model.load(file)
    info, exact, run = model.info, on_device(model, Device.CPU), on_device(model, device)
    images = [read_image(path) for path in sorted(pictures.rglob("*")) if path.suffix.lower() in SUFFIXES]
    if info.kind == "detector":
        results = [against(run, info, image, find(exact, info, image, info.threshold)) for image in images]
        show(**summary(results, info.threshold))
        return
    crops = fit_crops(images, info.width, info.height, info.fit)[:, None]
    right, found = (np.concatenate(list(map(each, crops))) for each in (exact, run))
    if info.kind == "embedder":
        show(crops=len(crops), least_similarity=float((unit(right) * unit(found)).sum(axis=1).min()))
    else:
        changed = likeliest_postures(right, info.labels) != likeliest_postures(found, info.labels)
        show(crops=len(crops), changed_answers=int(changed.sum()))


@app.command()
def agreement(file: Path, video: Path, since: float = 0, step: float = 1) -> None:
    """A detector's scores against the default one's sure boxes, on a frame every `step` seconds."""
    teacher, student = (Runner(load_or_default(path, "detector")) for path in (None, file))
    results = []
    for moment, image in read_video(video):
        if moment >= since + step * len(results):
            truth = find(teacher, teacher.info, image, teacher.info.threshold)
            results.append(against(student, student.info, image, truth))
    show(**summary(results, student.info.threshold))


if __name__ == "__main__":
    app()
