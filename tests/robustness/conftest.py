import pytest

from herdsight.simulation.datasets import write_detector_set, write_posture_set
from herdsight.simulation.pen import Pen


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    """Small data sets: detector/ and posture/."""
    folder = tmp_path_factory.mktemp("sets")
    write_detector_set(Pen(), folder / "detector", 20, feeding=False)
    write_posture_set(Pen(), folder / "posture", 20)
    return folder
