"""`herdsight track` in the test's own process, which saves its start-up time."""

import json
import subprocess

import numpy as np
from typer.testing import CliRunner

from herdsight.cli.app import app
from herdsight.cli.main import load_commands
from herdsight.evaluation.tracks import score_tracks
from herdsight.mot import read_mot
from tests.support.needs import program


def command(*arguments):
    """What it printed. A refusal raises HerdsightError."""
    load_commands()
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


class Run:
    def __init__(self, out, *arguments, video=False):
        self.out = out
        self.said = command("track", "--out", out, "--no-adapt", *arguments, *([] if video else ["--no-video"]))
        self.summary = json.loads((out / "summary.json").read_text())
        self.rows = read_mot(out / "animals.txt")
        self.frames = np.unique(self.rows[:, 0]).astype(int).tolist()

    def idf1(self, truth):
        return score_tracks([(truth, self.out / "animals.txt")], one_herd=False)["idf1"]


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)], check=True)
