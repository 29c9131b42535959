import numpy as np
import pytest

from herdsight.identity.evidence import unit
from herdsight.inference.runner import Runner
from herdsight.training.embedder.network import Design, Network, Views, embed, squares, to_model
from herdsight.training.embedder.whitening import discriminant


@pytest.mark.parametrize("design", [Design(48, turns=4), Design(64, cells=4, closer=True)])
def test_the_model_file_gives_what_the_network_gives(sightings, design):
    network, crops = Network(design), [own[0] for own in sightings[:3]]
    served = Runner(to_model(network, kind="embedder", source="a test")).run_crops(crops)
    assert served == pytest.approx(embed(Views(network), squares(crops, design.size)), abs=0.02)


def test_whitening_finds_a_faint_marking_under_strong_light():
    rng = np.random.default_rng(0)
    labels = np.tile(range(4), 200)
    rows = rng.normal(0, 0.1, (800, 16)) + np.eye(16)[labels] + rng.normal(0, 2, (800, 16)) * (np.arange(16) > 12)
    mean, matrix = discriminant(rows[:700].astype(np.float32), labels[:700], 8)

    def top1(vectors):
        return (unit(vectors[704:]) @ unit(vectors[700:704]).T).argmax(axis=1) == labels[704:]

    assert top1(rows).mean() < 0.6
    assert top1((rows - mean) @ matrix).mean() > 0.9
