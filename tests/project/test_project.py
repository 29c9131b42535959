"""The API's stubs, the schema's migrations, the direction of imports, and installing."""

import ast
import doctest
import importlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from herdsight.errors import Reason
from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording
from herdsight.store.schema import metadata
from herdsight.v1.common_pb2 import ErrorReason
from tests.support.needs import ROOT, program

PACKAGE = ROOT / "services/herdsight"
SOURCES = [path for path in sorted(PACKAGE.rglob("*.py")) if "v1" not in path.parts]


def test_the_stubs_are_current(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([ROOT / "scripts/generate-stubs", tmp_path], env=os.environ | {"PATH": path}, check=True)
    fresh, committed = (
        {each.name: each.read_text() for each in (root / "v1").glob("*_pb2*.py*")}
        for root in (tmp_path / "herdsight", PACKAGE)
    )
    assert [name for name in fresh | committed if fresh.get(name) != committed.get(name)] == [], "run `make protos`"


def test_buf_finds_nothing():
    subprocess.run([program("buf"), "lint"], cwd=ROOT / "protos", check=True)


def test_every_reason_has_its_twin_in_the_api():
    assert {f"ERROR_REASON_{reason.name}" for reason in Reason} == set(ErrorReason.keys()) - {
        "ERROR_REASON_UNSPECIFIED"
    }


def test_the_migrations_build_the_schema(any_barn):
    with any_barn.gateway.store.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


SERVICES = "herdsight.gateway", "herdsight.batch"
IO = "grpc", "sqlalchemy", "herdsight.store", "herdsight.serving", "herdsight.v1", *SERVICES
FORBIDDEN = {"identity": IO, "behaviour": IO} | dict.fromkeys(
    ("store", "video", "inference", "detection", "reid", "tracking", "training"), SERVICES
)


def test_imports_point_one_way():
    wrong = []
    for path in SOURCES:
        part = path.relative_to(PACKAGE).parts[0]
        forbidden = FORBIDDEN.get(part, ())
        forbidden += () if part == "training" else ("torch",)
        forbidden += () if part in ("cli", "__main__.py") else ("herdsight.cli",)
        wrong += [
            (path.name, name) for name in imports(path) if any(f"{name}.".startswith(f"{each}.") for each in forbidden)
        ]
    assert wrong == []


@pytest.mark.parametrize("path", [path for path in SOURCES if ">>> " in path.read_text()], ids=lambda path: path.stem)
def test_the_examples_in_docstrings_hold(path):
    outcome = doctest.testmod(importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)))
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_outside_the_checkout_tracks(tmp_path, way):
    """The new environment borrows this one's libraries, and gets Herdsight from the wheel or the git URL alone."""
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "services", checkout / "services", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, checkout)
    if way == "git":
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
            subprocess.run(["git", *arguments], cwd=checkout, check=True, capture_output=True)
        requirement = f"herdsight[train] @ git+{checkout.as_uri()}"
    else:
        subprocess.run(
            [sys.executable, "-m", "build", "--wheel", "--no-isolation", checkout], check=True, capture_output=True
        )
        requirement = f"{next(checkout.glob('dist/*.whl'))}[train]"
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = [
        home / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--ignore-installed",
    ]
    subprocess.run([*install, requirement], check=True, capture_output=True)
    shutil.rmtree(checkout)

    where = subprocess.check_output(
        [home / "bin/python", "-c", "import herdsight; print(herdsight.__file__)"], cwd=tmp_path, text=True
    )
    assert where.startswith(str(home))
    write_recording(Pen(seconds=3, animals=3), tmp_path)
    subprocess.run(
        [home / "bin/herdsight", "track", "video.mp4", "--detections", "det.txt", "--out", "out"],
        cwd=tmp_path,
        check=True,
    )
    assert json.loads((tmp_path / "out/summary.json").read_text())["animals"] == 3
