"""The default detector and embedder, which need no training."""

from torch import Tensor, nn

from herdsight.inference.defaults import DefaultKind
from herdsight.inference.model import Model, ModelInfo
from herdsight.progress import console
from herdsight.training.detector.huggingface import import_detector
from herdsight.training.export import export
from herdsight.training.hub import timm_network, weights_hash

DETECTOR = "facebook/detr-resnet-50"
EMBEDDER = "resnet18.a1_in1k"


class UnitLength(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features, eps=1e-6)  # the default, 1e-12, is 0 in FP16


def export_default(kind: DefaultKind) -> Model:
    console.print(f"Preparing the default {kind}. This happens once.")
    if kind == "detector":
        return import_detector(DETECTOR, (800, 448))
    network = timm_network(EMBEDDER, num_classes=0)
    info = ModelInfo(kind="embedder", source=f"timm/{EMBEDDER}", width=96, height=96, fit="stretch", threshold=0.85)
    info = info.model_copy(update={"id": weights_hash(network, info.model_dump_json())})
    return export(nn.Sequential(network, UnitLength()), info)
