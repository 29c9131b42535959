"""The manual's commands exist as written, and run, page by page, in a folder that holds the files that they name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

from herdsight.cli.app import app
from herdsight.cli.main import load_commands
from herdsight.inference.defaults import default_path
from herdsight.simulation.datasets import write_detector_set, write_posture_set
from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording
from herdsight.video.files import read_video
from herdsight.video.images import encode_jpeg
from tests.support.needs import ROOT, program, shared
from tests.support.processes import free_address, running, wait_until
from tests.support.tiny_detector import tiny_detector
from tests.support.tracking import command

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
GATEWAY = "127.0.0.1:50051"
BRIEFLY = {
    "herdsight track": "--no-adapt",
    "herdsight train detector": "--minutes 0.01 --frames 9",
    "herdsight train": "--minutes 0.01",
    "herdsight prune": "--minutes 0.03 --rounds 0 --no-int8 --tolerance 100",
    "herdsight simulate": "--minutes 0.1",
}
# These need something that another test sets up, and that test runs their like.
ELSEWHERE = {
    r"rtsp://|--tls-cert": "tests/track/test_rtsp.py, tests/platform/test_access.py",
    r"--triton|^tritonserver|serve tracking|serve gateway|^herdsight models$": "tests/track/test_services.py",
    r"models import": "tests/detector/test_importing.py",
    r"herdsight events": "tests/behaviour/test_report.py",
    r"--database URL": "tests/platform/test_backup.py",
    r"^(docker|helm|kubectl|export) |localhost:50051": "tests/cluster",
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def lines(text):
    joined = re.sub(r"\\\n|(?<=\|)\n", " ", "".join(blocks(text, "sh")))
    return [line for line in (re.sub(r"(^|\s+)#.*", "", line) for line in joined.splitlines()) if line]


def how_to(page):
    """The commands behind the measured figures take hours, so they are checked and not run."""
    return "" if page == "benchmarks.md" else PAGES[page].partition("\n## Measured")[0]


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_exists(page):
    load_commands()
    for line in lines(PAGES[page]) + re.findall(r"`(herdsight [^`]+)`", PAGES[page]):
        words = line.split()
        if words[0] == "herdsight":
            found = typer.main.get_command(app)
            for word in words[1:]:
                found = getattr(found, "commands", {}).get(word, found)
            assert found.name != app.info.name or words[1] == "--help", line
            known = {name for option in found.params for name in [*option.opts, *option.secondary_opts]}
            assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line
        elif line.startswith("python -m loadtest"):
            assert (ROOT / words[2].replace(".", "/")).with_suffix(".py").exists(), line


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                page,
                anchor,
            )


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """The files that the pages name. Its cache has a small detector as the default, which is many times quicker."""
    folder, pen = tmp_path_factory.mktemp("manual"), Pen(seconds=6, animals=8, seed=3)
    write_recording(pen, folder)
    write_detector_set(pen, folder / "labelled", 20, feeding=False)
    write_posture_set(pen, folder / "postures", 20)
    cached = {f"cache/{default_path('embedder').name.replace('embedder', 'detector')}": tiny_detector()}
    cached[f"cache/{default_path('embedder').name}"] = default_path("embedder")
    videos = dict.fromkeys(["barn.mp4", "pen.mp4", "recordings/ch1_20240506_063000.mp4"], folder / "video.mp4")
    for name, source in (cached | videos).items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)
    shutil.copytree(ROOT / "protos", folder / "protos")
    (folder / "frames").mkdir()
    for number, (_, image) in enumerate(read_video(folder / "video.mp4")):
        for name in (f"frames/{number:03}.jpg", "cow.jpg"):
            (folder / name).write_bytes(encode_jpeg(image))
    for name in ("farm.yaml", "redrawn.yaml"):
        (folder / name).write_text(blocks(PAGES["cameras.md"], "yaml")[0])
    command("crops", folder / "video.mp4", "--out", folder / "animals", "--detector", tiny_detector())
    shutil.copytree(folder / "animals", folder / "later")
    boxes = folder / "video.mp4", "--detections", folder / "det.txt", "--start-time", "2024-05-06T06:00"
    command("track", *boxes, "--out", folder / "out", "--state", folder / "farm", "--no-adapt", "--no-video")
    shutil.copytree(folder / "farm", folder / "herd")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if lines(how_to(page))])
def test_a_page_s_commands_run(page, farm, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(farm, tmp_path / "farm"))
    monkeypatch.setenv("HERDSIGHT_CACHE", "cache")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{Path(program('grpcurl')).parent}:{os.environ['PATH']}")
    if "photos/" in how_to(page):
        Path("photos").mkdir()
        for photo in sorted(shared("data/calibration").glob("*.jpg"))[:8]:
            shutil.copy(photo, "photos")
    address, text = free_address(), how_to(page)
    to_run = [line for line in lines(text) if not any(re.search(pattern, line) for pattern in ELSEWHERE)]
    with ExitStack() as stack:
        if "herdsight serve" in to_run or any(GATEWAY in line for line in to_run):
            log, settings = tmp_path / "log", {"HERDSIGHT_LISTEN": address, "HERDSIGHT_STATE": "farm"}
            process = stack.enter_context(running(["herdsight", "serve"], log, env=os.environ | settings))
            wait_until(lambda: '"serving"' in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
        for line in (line.replace(GATEWAY, address) for line in to_run if line != "herdsight serve"):
            if line.startswith("herdsight "):
                extra = next((options for start, options in BRIEFLY.items() if line.startswith(start)), "")
                command(*shlex.split(f"{line} {extra}")[1:])
            elif line.startswith("make "):  # this very run is `make test`, and `make run` is `track` or scripts/demo
                subprocess.run([*shlex.split(line), "--dry-run"], cwd=ROOT, check=True)
            else:
                subprocess.run(["bash", "-euo", "pipefail", "-c", line], check=True)
        for code in blocks(text, "python"):
            subprocess.run([sys.executable, "-c", code.replace(GATEWAY, address)], check=True)
