import pytest

from herdsight.store.database import state_url
from tests.behaviour.farm import open_farm
from tests.support.postgres import postgres_database


@pytest.fixture
def farm(tmp_path):
    with open_farm(state_url(tmp_path / "state")) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgresql"])
def any_farm(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("farm")
    else:
        with postgres_database() as url, open_farm(url) as opened:
            yield opened
