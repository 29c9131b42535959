from dataclasses import replace

import numpy as np
import pytest
import torch

from herdsight.inference.runner import Runner
from herdsight.training.embedder.augment import Changes, augment
from herdsight.training.embedder.losses import disagreement
from herdsight.training.embedder.network import Network, to_model
from herdsight.training.embedder.posture import OVERHEAD
from herdsight.video.images import fit_crops


def test_a_wide_crop_is_turned_on_end_and_keeps_its_shape():
    wide, square = np.full((20, 60, 3), 255, np.uint8), np.full((30, 30, 3), 255, np.uint8)
    body = fit_crops([wide, wide.swapaxes(0, 1), square], 96, 144, "lengthwise")[..., 0] == 255
    assert body.any(axis=2).sum(axis=1).tolist() == [144, 144, 96]
    assert body.any(axis=1).sum(axis=1).tolist() == [48, 48, 96]


def test_a_model_for_crops_from_above_answers_alike_for_any_heading(monkeypatch):
    monkeypatch.setenv("HERDSIGHT_PRECISION", "f32")  # bf16 rounds by nearly as much as the test allows
    torch.manual_seed(0)
    network = Network(replace(OVERHEAD.design, outputs=4))
    runner = Runner(to_model(network, kind="classifier", source="a test", labels=["a", "b", "c", "d"]))
    crop = np.random.default_rng(0).integers(0, 255, (9, 4, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    headings = [np.rot90(each, turn).copy() for each in (crop, crop[::-1]) for turn in range(4)]
    *answers, other = runner.run_crops([*headings, 255 - crop])
    assert np.ptp(answers, axis=0).max() < np.abs(other - answers[0]).max() / 5


def test_half_turns_keep_a_body_lengthwise_and_in_the_middle():
    images = fit_crops([np.full((60, 12, 3), 255, np.uint8)] * 40, 128, 192, "lengthwise")
    changes = Changes(by_halves=True, grey=0, covered=0, blurred=0, warp=0, padded=True)
    changed = augment(images, 144, changes, np.random.default_rng(0))
    assert changed.shape == (40, 144, 96, 3)
    for image in changed[..., 1].astype(int):
        rows, columns = np.nonzero(image > (image.min() + image.max()) / 2)
        assert (rows.mean(), columns.mean()) == pytest.approx((71.5, 47.5), abs=1)
        assert rows.std() > columns.std()  # it may lean, but by under 45°


def test_disagreement_is_the_divergence_both_ways():
    first, second = torch.randn(2, 5, 4)
    p, q = (torch.distributions.Categorical(logits=each) for each in (first, second))
    both = torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)
    assert disagreement(first, second).item() == pytest.approx(both.mean().item(), rel=1e-4)
