"""What users have stored opens in every later release. The files in formats/ are never rewritten."""

import gzip
from pathlib import Path

import numpy as np

from herdsight.inference.model import Model
from herdsight.inference.runner import Runner
from herdsight.store.database import FILE, state_url
from herdsight.v1.herd_pb2 import GetAnimalRequest, UndoCorrectionRequest
from herdsight.video.images import decode_image
from tests.support.scenes import START, film, herd_of, open_barn

FORMATS = Path(__file__).with_name("formats")


def test_a_herd_database_of_format_1_opens_whole(tmp_path):
    """Three simulated animals, seen for 6 s with embedder-1.onnx, of which the second was then named."""
    (tmp_path / FILE).write_bytes(gzip.decompress((FORMATS / "herd-1.db.gz").read_bytes()))
    with open_barn(state_url(tmp_path), embedder=FORMATS / "embedder-1.onnx") as barn:
        assert [(each.name, each.tag) for each in barn.animals()] == [
            ("Animal 1", ""),
            ("Rosé", "4711"),
            ("Animal 3", ""),
        ]
        assert decode_image(barn.client.herd.GetAnimal(GetAnimalRequest(animal=2)).photo).shape[1] > 40
        stored = barn.play(film(herd_of(0, 1, 2), 6), backfill=True)
        resumed = barn.play(film(herd_of(0, 1, 2), 8)[30:], stream_id="first")
        assert resumed.started[0].committed_sequence_number == 30
        assert resumed.tracklets(-1) == stored.tracklets(0)
        assert sorted(barn.play(film(herd_of(0, 1, 2), 3, start=START + 9)).animals(-1)) == [1, 2, 3]
        barn.client.herd.UndoCorrection(UndoCorrectionRequest(correction=1))
        assert barn.animals()[1].name == "Animal 2"


def test_a_model_file_of_format_1_runs():
    model = Model.load(FORMATS / "embedder-1.onnx", "embedder")
    first, second = Runner(model).run_crops([np.full((20, 30, 3), level, np.uint8) for level in (10, 200)])
    assert (model.info.format, model.info.width, model.info.output_shape) == (1, 16, (8,))
    assert first @ second < -0.99
