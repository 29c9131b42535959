import pytest

from herdsight.evaluation.pictures import read_pictures
from herdsight.simulation.datasets import write_detector_set
from herdsight.simulation.pen import Pen


@pytest.fixture(scope="session")
def pen_set(tmp_path_factory):
    """A simulated data set, of other animals than the tiny detector has seen."""
    folder = tmp_path_factory.mktemp("pen-set")
    write_detector_set(Pen(0, 10, 7, 5, 640, 360, 1), folder, 30, feeding=False)
    return folder


@pytest.fixture(scope="session")
def pen_pictures(pen_set):
    return read_pictures(pen_set, "train")
