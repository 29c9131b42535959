"""Backbones. Each is five stages, which end at strides 2, 4, 8, 16 and 32."""

import torch
from torch import nn

from herdsight.errors import HerdsightError
from herdsight.training.detector.blocks import CrossStage, Kit, PyramidPooling, Residual
from herdsight.training.detector.design import Design
from herdsight.training.hub import timm_network

type Stages = list[list[nn.Module]]


def backbone_stages(design: Design, kit: Kit, *, pretrained: bool) -> Stages:
    match design.backbone:
        case "darknet":
            return _darknet(kit, design.transitions)
        case "tiny":
            return _tiny(kit)
        case "csp":
            return _csp(kit)
    return _timm(design.backbone, pretrained)


def _darknet(kit: Kit, transitions: bool) -> Stages:
    stages = []
    for level, depth in enumerate((1, 2, 8, 8, 4)):
        inputs, outputs = kit.channels(32 << level), kit.channels(64 << level)
        stage: list[nn.Module] = [] if level else [kit.conv(3, inputs, 3)]
        if transitions and level:
            stage.append(kit.conv(inputs, inputs))
        stage.append(kit.conv(inputs, outputs, 3, 2))
        stages.append(stage + [Residual(kit, outputs, inputs) for _ in range(depth)])
    return stages


def _tiny(kit: Kit) -> Stages:
    channels = [kit.channels(16 << level) for level in range(7)]
    stages: Stages = [[nn.MaxPool2d(2), kit.conv(channels[level], channels[level + 1], 3)] for level in range(5)]
    stages[0].insert(0, kit.conv(3, channels[0], 3))
    stages[4] += [nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1), kit.conv(channels[5], channels[6], 3)]
    return stages


def _csp(kit: Kit) -> Stages:
    stages: Stages = [[kit.conv(3, kit.channels(32), 6, 2)]]
    for level, depth in enumerate((1, 2, 3, 1)):
        inputs, outputs = kit.channels(32 << level), kit.channels(64 << level)
        stages.append([kit.conv(inputs, outputs, 3, 2), CrossStage(kit, outputs, outputs, depth)])
    stages[4].append(PyramidPooling(kit, kit.channels(512)))
    return stages


def _timm(name: str, pretrained: bool) -> Stages:
    """Group the layers of a plain convolutional network by the stride of their output."""
    stages: Stages = [[] for _ in range(5)]
    probe = torch.zeros(1, 3, 64, 64)
    try:
        network = timm_network(name, pretrained=pretrained, features_only=True).eval()
        for child in network.children():
            for layer in child if isinstance(child, nn.Sequential) else [child]:
                before, probe = probe.shape, layer(probe)
                widens_for_classifier = probe.shape[2] == before[2] == 2 and probe.shape[1] > 4 * before[1]
                if not widens_for_classifier:
                    stages[(32, 16, 8, 4, 2).index(probe.shape[2])].append(layer)
    except RuntimeError, ValueError, TypeError:
        stages = [[]]
    if not all(stages):
        raise HerdsightError(f"backbone {name!r} is not darknet, tiny, csp or a timm ResNet, MobileNet or EfficientNet")
    return stages
