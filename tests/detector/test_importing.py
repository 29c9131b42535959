"""Imported detectors give what their own framework gives."""

import numpy as np
import onnx
import pytest
import torch
import transformers
from torch import nn

from herdsight.boxes import cornered
from herdsight.errors import HerdsightError
from herdsight.evaluation.detector import detect_set, summary
from herdsight.evaluation.pictures import PictureSet, read_pictures
from herdsight.inference.defaults import load_or_default
from herdsight.inference.model import Model
from herdsight.inference.runner import Runner
from herdsight.training.detector.classes import ANIMALS, group_classes
from herdsight.training.detector.huggingface import DoubtParts, import_detector
from herdsight.training.detector.ultralytics import import_ultralytics
from herdsight.training.export import Normalise
from tests.support import needs
from tests.support.command import herdsight, refusal

IMAGES = np.random.default_rng(0).integers(0, 255, (2, 96, 128, 3), np.uint8)
RGB = torch.tensor(IMAGES[..., ::-1] / 255, dtype=torch.float32).permute(0, 3, 1, 2)


def run(model):
    """On ONNX Runtime and as one batch, as Triton does."""
    import onnxruntime

    return onnxruntime.InferenceSession(model.content).run(None, {"images": IMAGES})[0]


def assert_same_rows(rows, boxes, scores):
    best, classes = scores.max(-1)
    expected = np.dstack([boxes, best, classes])
    for own, theirs in zip(rows[..., :6], expected, strict=True):
        same = np.isclose(own[:, None], theirs[None], atol=(0.05,) * 4 + (0.001, 0)).all(axis=2)
        assert same.any(axis=0).all() and same.any(axis=1).all()
    assert not np.allclose(*expected, atol=0.01)


def small_config(architecture):
    common = {"id2label": {0: "ewe", 1: "lamb"}, "num_queries": 10, "d_model": 32, "decoder_layers": 2}
    common |= {"encoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    stages = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4, "layer_type": "basic"}
    if architecture == "detr":
        return transformers.DetrConfig(backbone_config=transformers.ResNetConfig(**stages), init_std=0.2, **common)
    backbone = transformers.RTDetrResNetConfig(out_indices=[2, 3, 4], **stages)
    common |= {"encoder_hidden_dim": 32, "encoder_in_channels": [16, 24, 32], "decoder_in_channels": [32] * 3}
    return transformers.AutoConfig.for_model(architecture, backbone_config=backbone, initializer_range=0.2, **common)


@pytest.mark.parametrize("architecture", ["detr", "rt_detr", "rt_detr_v2", "d_fine"])
def test_a_hugging_face_detector_matches_transformers(architecture, tmp_path, monkeypatch):
    monkeypatch.setenv("HERDSIGHT_PRECISION", "f32")
    torch.manual_seed(0)
    source = transformers.AutoModelForObjectDetection.from_config(small_config(architecture)).eval()
    source.save_pretrained(tmp_path)
    with torch.no_grad():
        output = source(Normalise()(torch.from_numpy(IMAGES)) if architecture == "detr" else RGB)
    scores = output.logits.softmax(-1)[..., :2] if architecture == "detr" else output.logits.sigmoid()
    model = import_detector(str(tmp_path), (128, 96))
    assert model.info.labels == ("ewe", "lamb")
    for rows in (run(model), Runner(model)(IMAGES)):
        assert_same_rows(rows, cornered(output.pred_boxes.numpy()) * [128, 96, 128, 96], scores)


class Yolo(nn.Module):
    """Has the output of a YOLO with three classes, and like it a batch size of 1 written into its graph."""

    def __init__(self, layout):
        super().__init__()
        self.layout, self.layer = layout, nn.Conv2d(3, 8, 16, 16)

    def cells(self, images, batch):
        values = (4 * self.layer(images)).sigmoid().view(batch, 8, 48).transpose(1, 2)
        return values[..., :4] * 90, values[..., 4:5], values[..., 5:]

    def forward(self, images):
        shapes, is_object, scores = self.cells(images, 1)
        if self.layout == "v5":
            return torch.cat([shapes, is_object, scores], 2)
        if self.layout == "v8":
            return torch.cat([shapes, scores], 2).transpose(1, 2)
        best, classes = scores.max(2, keepdim=True)
        centres, halves = shapes[..., :2], shapes[..., 2:] / 2
        return torch.cat([centres - halves, centres + halves, best, classes.float()], 2)


def export_yolo(layout, path):
    torch.manual_seed(0)
    source = Yolo(layout)
    torch.onnx.export(source, (RGB[:1],), path, input_names=["images"], output_names=["output0"], dynamo=False)
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"names": "{0: 'ewe', 1: 'lamb', 2: 'dog'}", "imgsz": "[96, 128]"})
    onnx.save(graph, path)
    return source


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("layout", ["v5", "v8", "end to end"])
def test_an_ultralytics_file_keeps_its_output(layout, tmp_path):
    with torch.no_grad():
        shapes, is_object, scores = export_yolo(layout, tmp_path / "yolo.onnx").cells(RGB, 2)
    model = import_ultralytics(tmp_path / "yolo.onnx")
    assert_same_rows(run(model), cornered(shapes.numpy()), scores * is_object if layout == "v5" else scores)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_command_keeps_chosen_classes_and_never_its_input(tmp_path):
    source, out = tmp_path / "yolo.onnx", tmp_path / "m.onnx"
    export_yolo("v8", source)
    herdsight("models", "import", source, "--out", out, "--keep", "lamb", "--threshold", 0.3)
    assert (Model.load(out).info.labels, Model.load(out).info.threshold) == (("lamb",), 0.3)
    assert "is an input" in refusal("models", "import", source, "--out", source)
    source.write_bytes(b"PK\x03\x04 a checkpoint")
    with pytest.raises(HerdsightError, match="not an ONNX file from Ultralytics"):
        import_ultralytics(source)


def test_of_cocos_classes_only_the_animals_stay():
    labels, groups = group_classes(["person", *ANIMALS], [])
    assert (labels, groups.ravel().tolist()) == (("animal",), [0] + [1] * 10)


def test_a_head_is_doubted_and_a_neighbour_or_a_sure_calf_is_not():
    cow, neighbour = [0, 0, 100, 80, 0.99], [-40, 0, 60, 80, 0.9]
    head, calf, far_cow = [100, 10, 125, 40, 0.96], [10, 40, 50, 80, 0.995], [200, 0, 230, 20, 0.85]
    scores = DoubtParts()(torch.tensor([[cow, neighbour, head, calf, far_cow]]))[0, :, 4]
    assert scores.tolist() == pytest.approx([0.99, 0.9, 0.66, 0.95, 0.85], abs=0.01)


def test_the_default_detector_finds_real_cows():
    data = read_pictures(needs.shared("data/detect/cows-overhead"), "val")
    runner = Runner(load_or_default(None, "detector"))
    results, _ = detect_set(runner, runner.info, PictureSet(data.labels, data.pictures[::10]))
    assert summary(results, runner.info.threshold)["ap50"] > 65
