import uuid
from dataclasses import replace

import pytest

from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording
from herdsight.store.database import state_url
from tests.support.postgres import postgres_database
from tests.support.scenes import open_barn


@pytest.fixture(scope="session")
def sqlite_barn(tmp_path_factory):
    with open_barn(state_url(tmp_path_factory.mktemp("state"))) as opened:
        yield opened


@pytest.fixture(scope="session")
def postgresql_barn():
    with postgres_database() as url, open_barn(url) as opened:
        yield opened


@pytest.fixture
def barn(sqlite_barn):
    """A new herd, in a gateway with the default embedder."""
    return replace(sqlite_barn, herd=uuid.uuid4().hex)


@pytest.fixture(params=["sqlite", "postgresql"])
def any_barn(request):
    return replace(request.getfixturevalue(f"{request.param}_barn"), herd=uuid.uuid4().hex)


@pytest.fixture(scope="session")
def pen(tmp_path_factory):
    """A folder with 20 s of six simulated animals: video.mp4, det.txt and gt.txt."""
    folder = tmp_path_factory.mktemp("pen")
    write_recording(Pen(seconds=20, animals=6, seed=3, pace=3), folder)
    return folder
