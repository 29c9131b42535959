"""The servers that scripts/install-tools puts in .tools/."""

import subprocess

import yaml

from tests.support.needs import ROOT, TOOLS, missing

FOLDERS = "servers/bin", "debian/usr/bin", "rclone/bin"
CHART = ROOT / "helm/herdsight"


def server_program(name, folders=FOLDERS):
    paths = (TOOLS / folder / name for folder in folders)
    return str(next((path for path in paths if path.exists()), None) or missing(f"{name}: run `make tools`"))


def helm(*arguments, version=4, values=None, check=True):
    program = server_program("helm", ["helm3/bin" if version == 3 else "servers/bin"])
    return run(program, *arguments, *(["--values=-"] if values else []), text=yaml.safe_dump(values), check=check)


def render(values=None, *arguments, version=4):
    """The chart's objects by kind and name."""
    text = helm("template", "herdsight", CHART, *arguments, version=version, values=values).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def run(*command, text="", check=True):
    done = subprocess.run(list(map(str, command)), input=text, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
