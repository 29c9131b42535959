"""Quantised models."""

import numpy as np
import onnx
import pytest
from tritonclient import grpc

from herdsight.inference.model import Model
from herdsight.inference.repository import model_config, write_model
from herdsight.inference.runner import Runner
from herdsight.training.embedder.adapt import DESIGN
from herdsight.training.embedder.network import Network, squares, to_model
from herdsight.training.quantising import quantise
from tests.support.tiny_detector import tiny_detector
from tests.support.triton import triton_server


@pytest.fixture(scope="module")
def precise():
    return to_model(Network(DESIGN), kind="embedder", source="a test")


@pytest.fixture(scope="module")
def quantised(precise, sightings):
    return quantise(precise, [crop for own in sightings for crop in own[:5]])


def test_an_int8_embedder_answers_as_it_did_in_process_and_in_triton(precise, quantised, sightings, tmp_path):
    crops = squares([own[-1] for own in sightings], DESIGN.size)
    write_model(tmp_path / "models", "embedder", quantised)
    request = grpc.InferInput("images", list(crops.shape), "UINT8").set_data_from_numpy(crops)
    with triton_server(tmp_path / "models", tmp_path) as address, grpc.InferenceServerClient(address) as client:
        served = client.infer("embedder", [request]).as_numpy("embeddings")
    for answers in (served, Runner(quantised)(crops)):
        similarities = answers @ Runner(precise)(crops).T
        assert similarities.argmax(axis=1).tolist() == list(range(len(crops)))
        assert similarities.diagonal().min() > 0.97
    assert len(quantised.content) < len(precise.content) / 3


def test_tensorrt_is_not_given_an_int8_model(precise, quantised):
    configs = [model_config("embedder", model, gpu=True) for model in (precise, quantised)]
    assert [len(each.optimization.execution_accelerators.gpu_execution_accelerator) for each in configs] == [1, 0]
    assert configs[0].instance_group == configs[1].instance_group


def test_the_maps_that_a_neck_joins_are_not_rounded_to_one_range():
    images = np.random.default_rng(0).integers(0, 255, (2, 90, 160, 3), np.uint8)
    nodes = onnx.load_from_string(quantise(Model.load(tiny_detector()), images).content).graph.node
    rounded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    upsampled = [node.input[1] for node in nodes if node.op_type == "Concat" and "/neck/" in node.name]
    assert rounded and upsampled and rounded.isdisjoint(upsampled)
