"""The model file: one ONNX graph that describes itself.

Every model takes `images`: uint8, batch × height × width × 3, BGR. Its one float32 output is

- `detections` for a detector: batch × rows × 10, holding left, top, right and bottom in input pixels, score, class,
  and the variances of centre x, centre y, width and height (0 if the model has none);
- `embeddings` for an embedder: batch × size, each of length 1;
- `probabilities` for a classifier: batch × labels.
"""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, ConfigDict, ValidationError

from herdsight.errors import HerdsightError
from herdsight.files import replacing
from herdsight.video.images import Fit

FORMAT = 1
INPUT = "images"
METADATA_KEY = "herdsight"

Kind = Literal["detector", "embedder", "classifier"]
OUTPUTS: dict[Kind, str] = {"detector": "detections", "embedder": "embeddings", "classifier": "probabilities"}


class ModelInfo(BaseModel):
    """All that a service knows of a model."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    id: str = ""  # a hash of the content
    kind: Kind
    source: str  # where the weights came from, in words
    width: int
    height: int
    fit: Fit = "pad"
    output_shape: tuple[int, ...] = ()  # without the batch
    labels: tuple[str, ...] = ()
    label_kind: Literal["species", "behaviour", "individual", "posture"] = "species"
    threshold: float = 0.5  # a detector's least sure score; an embedder's least similarity of one animal
    nms: Literal["none", "iou", "diou"] = "none"
    nms_threshold: float = 0.6

    @property
    def output(self) -> str:
        return OUTPUTS[self.kind]


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    content: bytes = field(repr=False)

    @classmethod
    def describe(cls, graph: onnx.ModelProto, info: ModelInfo) -> Model:
        """Put `info` into a graph, adding the output's shape and, unless it has one, the id."""
        del graph.metadata_props[:]
        shape = tuple(dim.dim_value for dim in graph.graph.output[0].type.tensor_type.shape.dim[1:])
        identity = info.id or content_hash(graph.SerializeToString(), info.model_dump_json().encode())
        info = info.model_copy(update={"id": identity, "output_shape": shape})
        graph.metadata_props.add(key=METADATA_KEY, value=info.model_dump_json())
        return cls(info, graph.SerializeToString())

    @classmethod
    def parse(cls, content: bytes, name: str = "the model") -> Model:
        try:
            metadata = {entry.key: entry.value for entry in onnx.load_from_string(content).metadata_props}
            info = ModelInfo.model_validate_json(metadata[METADATA_KEY])
        except DecodeError, KeyError, ValidationError:
            raise HerdsightError(
                f"{name} is not a Herdsight model; `herdsight models import` converts others"
            ) from None
        if info.format > FORMAT:
            raise HerdsightError(f"{name} has model format {info.format}, which needs a newer Herdsight")
        return cls(info, content)

    @classmethod
    def load(cls, path: Path, kind: Kind | None = None) -> Model:
        model = cls.parse(path.read_bytes(), str(path))
        if kind and model.info.kind != kind:
            raise HerdsightError(f"{path} is the wrong kind of model: {model.info.kind}, not {kind}")
        return model

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(self.content)


def content_hash(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
