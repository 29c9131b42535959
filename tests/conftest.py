import uuid
from dataclasses import replace

import pytest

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
