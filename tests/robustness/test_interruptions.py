"""Ctrl-C, kill -9 and a full disk leave the herd and the models usable."""

import json
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing, suppress

import pytest

from herdsight.inference.model import Model
from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording
from tests.support.isolation import isolated
from tests.support.processes import running, wait_until
from tests.support.tiny_detector import tiny_detector
from tests.support.tracking import Run, command

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The arguments that track a minute and a half, which takes some seconds."""
    folder = tmp_path_factory.mktemp("long")
    write_recording(Pen(seconds=90, animals=5, seed=4, width=480, height=270), folder)
    return folder / "video.mp4", "--detections", folder / "det.txt", "--start-time", "2024-03-01T06:00"


@pytest.fixture(scope="module")
def whole(source, tmp_path_factory):
    """An undisturbed run, one of whose animals has been named."""
    run = Run(tmp_path_factory.mktemp("whole"), *source)
    command("herd", "rename", 1, "Daisy", "--state", run.out / "state")
    return run


def ask(state, query):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(f"file:{state}/herd.db?mode=ro", uri=True)) as db:
        return db.execute(query).fetchall()


def counted(state):
    return ask(state, "SELECT sum(box_count) FROM tracklets")[0][0]


def interrupt(number, arguments, log, when):
    # A test runner that was started in the background ignores Ctrl-C, and would pass that on.
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with running([sys.executable, "-m", "herdsight", *arguments], log, **heeding) as process:
        wait_until(lambda: process.poll() is not None or when())
        assert process.poll() is None, log.read_text()
        process.send_signal(number)
        assert process.wait(60) != 0
    assert "Traceback" not in log.read_text()


def on_a_small_disk(kibibytes, folder, arguments):
    """Run the command with folder/disk as a file system that has this much room left. Returns its last words."""
    (folder / "disk").mkdir(exist_ok=True)
    script = f"""
        mv disk before && mkdir disk && mount -t tmpfs -o size=$(($(du -sk before | cut -f1) + {kibibytes}))k none disk
        cp -r before/. disk
        if herdsight {" ".join(map(str, arguments))} 2>&1; then exit 1; fi
        cp -r disk after
    """
    said = isolated(script, folder, "--mount")
    (folder / "after").replace(folder / "disk")
    assert "Traceback" not in said
    return said.splitlines()[-1]


def assert_track_goes_on(source, state, whole):
    assert ask(state, "PRAGMA integrity_check") == [("ok",)]
    assert 0 < counted(state) < counted(whole.out / "state")
    run = Run(state.parent / "again", *source, "--state", state)
    assert run.summary["animals"] == whole.summary["animals"]
    assert counted(state) == pytest.approx(counted(whole.out / "state"), abs=5)
    assert run.idf1(source[0].with_name("gt.txt")) > whole.idf1(source[0].with_name("gt.txt")) - 3


@SIGNALS
def test_track_goes_on_after_a_signal(source, whole, tmp_path, number):
    state = tmp_path / "state"
    arguments = "track", *source, "--state", state, "--out", tmp_path / "out", "--no-adapt"
    interrupt(number, arguments, tmp_path / "log", lambda: ask(state, "SELECT id FROM tracklets WHERE animal"))
    assert_track_goes_on(source, state, whole)


def test_track_goes_on_after_a_full_disk(source, whole, tmp_path):
    arguments = "track", *source, "--state", "disk/state", "--out", "out", "--no-adapt"
    assert "disk is full" in on_a_small_disk(1000, tmp_path, arguments)
    assert_track_goes_on(source, tmp_path / "disk/state", whole)


def assert_herd_is_as_it_was(state, whole):
    for query in (
        "PRAGMA integrity_check",
        "SELECT embedder FROM herds",
        "SELECT * FROM tracklets",
        "SELECT * FROM crops",
    ):
        assert ask(state, query) == ask(whole.out / "state", query)
    assert json.loads(command("herd", "list", "--state", state, "--json"))[0]["name"] == "Daisy"


@SIGNALS
def test_adapt_leaves_the_herd_after_a_signal(whole, tmp_path, number):
    state, log = shutil.copytree(whole.out / "state", tmp_path / "state"), tmp_path / "log"
    interrupt(number, ["adapt", "--state", state], log, lambda: "Learning" in log.read_text() and not time.sleep(2))
    assert_herd_is_as_it_was(state, whole)


def test_adapt_leaves_the_herd_on_a_full_disk(whole, tmp_path):
    state = shutil.copytree(whole.out / "state", tmp_path / "disk/state")
    assert "disk is full" in on_a_small_disk(2000, tmp_path, ["adapt", "--state", "disk/state", "--minutes", 0.15])
    assert_herd_is_as_it_was(state, whole)


@SIGNALS
def test_train_keeps_the_old_model_and_resumes_after_a_signal(sets, tmp_path, number):
    model = tmp_path / "own.onnx"
    shutil.copy(tiny_detector(), model)
    arguments = "train", "detector", sets / "detector", "--out", model, "--epochs", 3
    interrupt(number, arguments, tmp_path / "log", lambda: list(tmp_path.glob("own.*.checkpoint")))
    assert model.read_bytes() == tiny_detector().read_bytes()
    assert "Resuming" in command(*arguments)
    assert Model.load(model, "detector").info.id != Model.load(tiny_detector()).info.id


def test_train_keeps_the_old_model_on_a_full_disk(sets, tmp_path):
    old = {path.suffix: path for path in tiny_detector().parent.glob(f"{tiny_detector().stem}*.[op][nt]*")}
    (tmp_path / "disk").mkdir()
    names = {".onnx": "own.onnx", ".pt": "own.weights.pt"}
    for suffix, name in names.items():
        shutil.copy(old[suffix], tmp_path / "disk" / name)
    arguments = "train", "detector", sets / "detector", "--out", "disk/own.onnx", "--epochs", 1
    assert "No space left" in on_a_small_disk(1000, tmp_path, arguments)
    left = {path.name: path.read_bytes() for path in (tmp_path / "disk").iterdir()}
    assert left == {name: old[suffix].read_bytes() for suffix, name in names.items()}
