"""Runs a shell script in namespaces of its own, so that it has no network to reach and no real disk to fill."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.needs import missing, program


def isolated(script, folder, *namespaces, **environment):
    unshare = [program("unshare"), "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", *namespaces]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("the right to make user namespaces")
    environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [*unshare, "bash", "-euc", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
