"""Pretrained networks from Hugging Face, loaded quietly."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from herdsight.errors import HerdsightError, Reason
from herdsight.inference.model import content_hash
from herdsight.training.depthwise import speed_up

WEIGHTS = "model.safetensors"


@contextmanager
def quiet() -> Iterator[None]:
    """Keep the libraries' warnings off the terminal."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Turn a failed download into one line."""
    try:
        with quiet():
            yield
    except OSError as error:
        raise HerdsightError(
            f"can't get {name} from Hugging Face: check the name and the network; it is cached after the first use",
            Reason.UNAVAILABLE,
        ) from error


def timm_network(name: str, *, pretrained: bool = True, **options: Any) -> nn.Module:
    """A timm network, such as resnet18.a1_in1k. One that is cached is used without asking the hub for a newer."""
    import timm
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.torch import load

    with fetching(f"timm/{name}"):
        if source := pretrained and getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None):
            cached = try_to_load_from_cache(source, WEIGHTS)
            file = Path(cached if isinstance(cached, str) else hf_hub_download(source, WEIGHTS))
            # From bytes, since timm's way maps the file, and torch turns a Ctrl-C during that into a ValueError.
            options["pretrained_cfg_overlay"] = {"state_dict": load(file.read_bytes())}
        network: nn.Module = timm.create_model(name, pretrained=pretrained, **options)
    return speed_up(network)


def weights_hash(network: nn.Module, settings: str) -> str:
    """An id that is the same on every machine, which the hash of an exported graph is not."""
    weights = sorted(content_hash(weight.detach().numpy().tobytes()) for weight in network.parameters())
    return content_hash("".join(weights).encode(), settings.encode())
