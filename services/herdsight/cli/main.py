"""The entry point: loads every command, and turns failures into one line."""

import importlib
import os
import pkgutil
import sys

from herdsight import cli
from herdsight.cli.app import app
from herdsight.errors import HerdsightError

TRAIN_MODULES = {
    "faster_coco_eval", "matplotlib", "nncf", "timm", "torch", "torch_pruning", "torchvision", "trackeval",
    "transformers",
}  # fmt: skip


def quiet_idle_threads() -> None:
    """Idle threads of numpy, OpenCV and torch spin, which takes the cores from those with work.

    Torch's may for a fifth of a millisecond, which bridges its steps. Call this before they load.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def load_commands() -> None:
    for module in pkgutil.iter_modules(cli.__path__):
        importlib.import_module(f"{cli.__name__}.{module.name}")


def main() -> None:
    quiet_idle_threads()
    load_commands()
    try:
        app(prog_name="herdsight")
    except HerdsightError as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        explain(error)


def explain(error: Exception) -> None:
    if type(error).__module__.startswith("grpc"):
        from herdsight.serving.status import from_rpc_error

        fail(str(from_rpc_error(error, "the gateway")))
    if isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0] in TRAIN_MODULES:
        fail(f"this needs {error.name}: install Herdsight with the [train] extra, or give it model files")
    if isinstance(error, ImportError) and error.name == "cv2":  # TrackEval brings the desktop build, which needs libGL
        fail(f"OpenCV cannot load ({error}): run `pip install --force-reinstall --no-deps opencv-python-headless`")
    raise error


def fail(message: str) -> None:
    sys.exit(f"herdsight: {' '.join(message.split())}")
