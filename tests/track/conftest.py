import pytest

from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording


@pytest.fixture(scope="session")
def pen(tmp_path_factory):
    """A folder with 20 s of six simulated animals: video.mp4, det.txt and gt.txt."""
    folder = tmp_path_factory.mktemp("pen")
    write_recording(Pen(seconds=20, animals=6, seed=3, pace=3), folder)
    return folder
