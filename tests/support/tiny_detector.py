"""A small detector for the simulated pen, trained once and cached."""

import hashlib
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.support.command import herdsight
from tests.support.needs import ROOT, TOOLS


def tiny_detector():
    """The path of a model, with one class, that tracks `herdsight simulate` at its default size and herd."""
    sources = [Path(__file__), *sorted((ROOT / "services/herdsight/simulation").glob("*.py"))]
    version = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:8]
    path = TOOLS / "models" / f"tiny-detector-{version}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with tempfile.TemporaryDirectory() as folder:
                herdsight("simulate", "--out", folder, "--minutes", 0, "--data-set", "detector", "--images", 150)
                herdsight("train", "detector", Path(folder, "detector"), "--out", path, "--epochs", 10)
    return path
