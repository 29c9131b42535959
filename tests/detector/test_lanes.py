"""Sharing a batch among cores, and the optimiser's batched steps."""

import numpy as np
import pytest
import torch
from torch import nn

from herdsight.training import loop
from herdsight.training.export import as_input
from herdsight.training.lanes import Lanes
from herdsight.training.optimizer import orthogonalise

IMAGES = np.random.default_rng(0).integers(0, 256, (13, 8, 8, 3), np.uint8)


@pytest.fixture
def network(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr("herdsight.training.lanes.autocast", torch.enable_grad)  # in f32 on every machine
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 2, 3)).to(loop.DEVICE)


def both(network, images):
    features = network[:3](as_input(images))
    return [features, network[3](features)]


def test_lanes_give_the_outputs_and_gradients_of_one_pass(network):
    found = []
    for outputs in both(network.eval(), IMAGES), Lanes(network, both)(IMAGES):
        loss = sum((output.flatten(1) @ output.flatten(1).T).triu().mean() for output in outputs)
        found.append([*outputs, *torch.autograd.grad(loss, list(network.parameters()))])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_running_statistics_do_not_depend_on_which_lane_is_first(network):
    Lanes(network, both)(IMAGES)
    assert network[1].num_batches_tracked == 1


def test_a_frozen_batch_norm_keeps_its_statistics(network):
    network[:2].requires_grad_(False)
    loop.train_mode(network)
    Lanes(network, lambda twin, images: [twin(as_input(images))])(IMAGES)[0].sum().backward()
    assert not network[1].running_mean.any()
    assert network[3].weight.grad.any()


def test_matrices_of_any_shape_come_out_near_orthogonal():
    torch.manual_seed(0)
    matrices = [scale * torch.randn(shape) for shape, scale in (((8, 40), 1), ((40, 8), 1e-4), ((16, 48), 100))]
    for matrix, result in zip(matrices, orthogonalise(matrices), strict=True):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        assert torch.linalg.matrix_norm(result - left @ right, 2) < 0.4
