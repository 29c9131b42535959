import pytest

from herdsight.simulation.pen import Pen
from herdsight.training import loop
from herdsight.video.images import crop


@pytest.fixture(scope="session")
def sightings():
    """For each of six simulated animals, its crops in time order."""
    found = {}
    for frame in Pen(seconds=400, animals=6, seed=12, fps=0.2, pace=5).frames():
        for animal, box in zip(frame.animals.tolist(), frame.boxes, strict=True):
            found.setdefault(animal, []).append(crop(frame.image, box).copy())
    return [found[animal] for animal in sorted(found)]


@pytest.fixture
def train_for(monkeypatch):
    """Count a budget in steps, so that a busy machine learns as much as an idle one."""
    return lambda count: monkeypatch.setattr(loop.Budget, "used", lambda self, seconds, steps: min(1, steps / count))
