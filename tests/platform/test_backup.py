"""A herd goes from either kind of database, through a backup, into either kind."""

from contextlib import closing

import pytest
from sqlalchemy import select

from herdsight.client import Client, StreamStart
from herdsight.errors import HerdsightError
from herdsight.store import crops, herds, streams
from herdsight.store.backup import TABLES, back_up, restore
from herdsight.store.database import Store, state_url
from herdsight.v1 import herd_pb2
from tests.platform.served import pen_frames, served
from tests.platform.small_models import colour_embedder
from tests.support.command import herdsight, refusal
from tests.support.postgres import postgres_database

MODEL = colour_embedder(5)


def contents(store, herd):
    with store.reading() as db:
        return {
            table.name: db.execute(
                select(table).where(table.c.get("herd", table.c.get("name")) == herd).order_by(*table.primary_key)
            ).all()
            for table in TABLES
        }


def open_stream(store, herd, name):
    with store.writing() as db:
        return streams.open_stream(db, streams.Opening(herd, "pen", name, False, None, "", None, "")).stream


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """A PostgreSQL database in which two herds were tracked, and a backup of one."""
    folder = tmp_path_factory.mktemp("farm")
    with postgres_database() as url:
        with served(folder, "gateway", "--database", url) as (address, _), Client(address) as client:
            for herd in ("south", "north"):
                list(client.stream(StreamStart(camera="pen", herd=herd), pen_frames(12)))
            client.herd.UpdateAnimal(herd_pb2.UpdateAnimalRequest(herd="north", animal=1, name="Zoë", tag="007"))
        with closing(Store(url)) as store:
            with store.writing() as db:
                crops.save_model(db, "north", MODEL.info.id, MODEL.content, b"weights", True)
            herdsight("backup", "--database", url, "--herd=north", "--out", folder / "north.db")
            yield store, folder / "north.db", contents(store, "north")


@pytest.fixture(params=["sqlite", "postgresql"])
def empty(request, tmp_path):
    with postgres_database() as url, closing(Store(state_url(tmp_path) if request.param == "sqlite" else url)) as store:
        yield store


def test_a_herd_comes_back_whole_and_alone_and_can_go_on(farm, empty, tmp_path):
    _, file, saved = farm
    assert all(saved[name] for name in ("animals", "tags", "tracklets", "paths", "crops", "models", "corrections"))
    before = file.read_bytes()
    assert restore(empty, file) == "north"
    assert contents(empty, "north") == saved and file.read_bytes() == before
    with empty.reading() as db:
        assert herds.names(db) == ["north"]
    assert open_stream(empty, "north", "new").id > saved["streams"][-1].id

    back_up(empty, "north", tmp_path / "again.db")
    herdsight("restore", tmp_path / "again.db", "--state", tmp_path / "state")
    with closing(Store(state_url(tmp_path / "state"))) as store:
        assert contents(store, "north") == contents(empty, "north")


def test_replacing_a_herd_must_be_asked_for_spares_the_others_and_fences_its_streams(farm):
    store, file, saved = farm
    south, running = contents(store, "south"), open_stream(store, "north", saved["streams"][0].name)
    with pytest.raises(HerdsightError, match="--replace"):
        restore(store, file)
    restore(store, file, replace=True)
    assert contents(store, "south") == south and contents(store, "north")["crops"] == saved["crops"]
    with pytest.raises(HerdsightError, match="newer stream"), store.reading() as db:
        streams.check_writer(db, running)


def test_a_restore_among_strangers_with_the_same_ids_changes_nothing(farm, empty):
    for name in "ab":
        open_stream(empty, "stranger", name)
    with pytest.raises(HerdsightError, match="empty one"):
        restore(empty, farm[1])
    assert not any(contents(empty, "north").values())


def test_bad_files_are_refused_in_one_line(farm, tmp_path):
    store, file, _ = farm
    whole = file.read_bytes()
    for content in (b"", b"not a database" * 100, whole[: len(whole) // 2]):
        (tmp_path / "bad.db").write_bytes(content)
        with pytest.raises(HerdsightError, match=r"bad\.db"):
            restore(store, tmp_path / "bad.db", replace=True)
    for herd, out, words in (("north", file, "exists"), ("nobody", tmp_path / "new.db", "no herd")):
        with pytest.raises(HerdsightError, match=words):
            back_up(store, herd, out)
    assert "holds no herd" in refusal("backup", "--state", tmp_path / "typo", "--out", tmp_path / "new.db")
    assert file.read_bytes() == whole and [path.name for path in tmp_path.iterdir()] == ["bad.db"]
