"""The network of every crop model, its trainable weights as bytes, and its model file."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from herdsight.arrays import Array, Image
from herdsight.errors import HerdsightError
from herdsight.identity.evidence import unit
from herdsight.inference.model import Model, ModelInfo
from herdsight.training.defaults import EMBEDDER, UnitLength
from herdsight.training.export import as_input, export
from herdsight.training.hub import timm_network
from herdsight.training.loop import DEVICE, autocast
from herdsight.training.optimizer import Muon
from herdsight.video.images import Fit, fit_crops

STAGE_CHANNELS = (64, 128, 256, 512)
MOBILE, MOBILE_CHANNELS = "mobilenetv3_large_100.ra_in1k", 112


@dataclass(frozen=True)
class Design:
    size: int  # the input's height, in pixels
    stages: int = 3  # of ResNet-18's four; the last holds most weights, and knows more of ImageNet than of coats
    outputs: int = 128
    cells: int = 1  # features are pooled on a grid of this side, which keeps where a marking is
    levelled: bool = True  # each crop is brought to one brightness and contrast, and its corners are faded
    turns: int = 1  # a finished model averages this many views: 1, 2 or 4. They are turned or, if lengthwise, flipped
    closer: bool = False  # and three closer ones: of the middle, the left and the right
    dropout: float = 0.0
    mobile: bool = False  # MobileNetV3 to stride 16 in place of ResNet-18: it learns shapes sooner, and coats less well
    fit: Fit = "stretch"

    @property
    def breadth(self) -> int:
        """The input's width."""
        return self.size * 2 // 3 if self.fit == "lengthwise" else self.size


class Level(nn.Module):
    """Takes out exposure and haze, and fades the corners, which hold more floor and neighbour than animal."""

    window: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        axis = torch.linspace(-1, 1, size)
        radius = torch.hypot(axis[:, None], axis[None])
        self.register_buffer("window", ((1.2 - radius) / 0.25).clamp(0, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        weights = self.window / self.window.mean()
        centred = images - (images * weights).mean((1, 2, 3), keepdim=True)
        variance = (centred * centred * weights).mean((1, 2, 3), keepdim=True)
        return centred / (variance + 0.01).sqrt() * self.window


def _trunk(design: Design, pretrained: bool) -> tuple[nn.Sequential, int]:
    """The pretrained layers, and how many channels they give."""
    layers = list(timm_network(MOBILE if design.mobile else EMBEDDER, pretrained=pretrained).children())
    if not design.mobile:
        return nn.Sequential(*layers[: 4 + design.stages]), STAGE_CHANNELS[design.stages - 1]
    trunk = nn.Sequential(*layers[:2], *list(layers[2].children())[:-2])
    trunk[:4].requires_grad_(False)  # to stride 4: edges and colours, which cost much and have little to learn
    return trunk, MOBILE_CHANNELS


class Network(nn.Module):
    """From normalised crops to embeddings before scaling to unit length, or to class logits."""

    def __init__(self, design: Design, *, pretrained: bool = True) -> None:
        super().__init__()
        self.design = design
        self.level = Level(design.size) if design.levelled else nn.Identity()
        self.trunk, channels = _trunk(design, pretrained)
        self.width = channels * design.cells**2  # of the features
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2d(design.cells),
            nn.Flatten(),
            nn.BatchNorm1d(self.width) if design.levelled else nn.Identity(),
            nn.Dropout(design.dropout),
            nn.Linear(self.width, design.outputs),
        )
        self.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def features(self) -> nn.Module:
        """The network without its last layer."""
        return nn.Sequential(self.level, self.trunk, self.head[:-1]).train(self.training)

    def forward(self, images: Tensor) -> Tensor:
        result: Tensor = self.head(self.trunk(self.level(images)))
        return result


class Views(nn.Module):
    """A finished network: its mean output over several views of each crop."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        design, views = self.network.design, [images]
        if design.fit == "lengthwise":
            views += [images.flip(2, 3), images.flip(2), images.flip(3)][: design.turns - 1]
        while len(views) < design.turns:
            views.append(views[-1].transpose(2, 3).flip(3) if design.turns == 4 else images.flip(2, 3))
        if design.closer:
            edge = design.size // 16
            parts = images[..., edge:-edge, edge:-edge], images[..., : -2 * edge], images[..., 2 * edge :]
            views += [nn.functional.interpolate(part, (design.size,) * 2, mode="bilinear") for part in parts]
        each: Tensor = self.network(torch.cat(views))
        return each.view(len(views), -1, design.outputs).mean(0)


def squares(crops: Sequence[Image], size: int) -> Array:
    return fit_crops(crops, size, size, "stretch")


def outputs(network: nn.Module, images: Array) -> Array:
    """What a network makes of fitted crops, whether or not the network is in the middle of training."""
    training = network.training
    network.eval()
    with torch.no_grad(), autocast():
        rows = [network(as_input(images[start : start + 64])).float() for start in range(0, len(images), 64)]
    network.train(training)
    return torch.cat(rows).cpu().numpy()


def embed(network: nn.Module, images: Array) -> Array:
    return unit(outputs(network, images))


def to_model(network: Network, **facts: Any) -> Model:
    """The model file, with `facts` in its ModelInfo."""
    info = ModelInfo(width=network.design.breadth, height=network.design.size, fit=network.design.fit, **facts)
    return export(nn.Sequential(Views(network), UnitLength() if info.kind == "embedder" else nn.Softmax(1)), info)


def pack(network: Network) -> bytes:
    file = io.BytesIO()
    torch.save({"design": asdict(network.design), "network": network.state_dict()}, file)
    return file.getvalue()


def unpack(weights: bytes) -> Network:
    try:
        state = torch.load(io.BytesIO(weights), DEVICE)
        network = Network(Design(**state["design"]), pretrained=False)
        network.load_state_dict(state["network"])
    except pickle.UnpicklingError, EOFError, RuntimeError, KeyError, TypeError:
        raise HerdsightError(
            "the embedder's trainable weights are damaged, or belong to another kind of model"
        ) from None
    return network


def quick_optimizer(network: nn.Module, rate: float) -> Muon:
    """`rate` is the length of a convolution's step, as a share of its weights' length."""
    return Muon(network, [(network, rate)], 0.003)
