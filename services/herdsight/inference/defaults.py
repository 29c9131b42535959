"""The default models, exported from Hugging Face at first use and cached."""

import os
from pathlib import Path
from typing import Literal

from filelock import FileLock
from platformdirs import user_cache_path

from herdsight.inference.model import FORMAT, Model

DefaultKind = Literal["detector", "embedder"]


def cache_folder() -> Path:
    return Path(os.environ.get("HERDSIGHT_CACHE") or user_cache_path("herdsight"))


def default_path(kind: DefaultKind) -> Path:
    path = cache_folder() / f"default-{kind}-{FORMAT}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                from herdsight.training.defaults import export_default

                export_default(kind).save(path)
    return path


def load_or_default(path: Path | None, kind: DefaultKind) -> Model:
    return Model.load(path or default_path(kind), kind)
