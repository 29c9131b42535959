"""Runs the herdsight command as a user does."""

import subprocess
import sys


def herdsight(*arguments, check=True, **options):
    done = subprocess.run(
        [sys.executable, "-m", "herdsight", *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def refusal(*arguments, **options):
    """The one line with which the command must fail."""
    done = herdsight(*arguments, check=False, **options)
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr
