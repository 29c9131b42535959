"""The Triton back end against a real tritonserver."""

import asyncio

import numpy as np
import pytest
from google.protobuf import text_format

from herdsight.errors import HerdsightError, Reason
from herdsight.inference.known_input import EXPECTED_KEY, agrees, expected_answer, known_input
from herdsight.inference.repository import model_config, write_model
from herdsight.inference.runner import Runner
from herdsight.inference.triton import TritonBackend
from tests.platform.small_models import colour_embedder
from tests.support.processes import free_address
from tests.support.triton import triton_server

CROPS = np.random.default_rng(0).integers(0, 256, (150, 1, 1, 3), np.uint8).repeat(16, 1).repeat(16, 2)
FIRST, ADAPTED = colour_embedder(0), colour_embedder(1)
TOKEN = "a-token-for-triton"


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    write_model(folder / "models", "embedder", FIRST)
    for name, stated, served in (("sound", 2, 2), ("broken", 3, 4)):
        write_model(folder / "models", name, colour_embedder(served))
        config = model_config(name, colour_embedder(stated), gpu=False)
        config.parameters[EXPECTED_KEY].string_value = expected_answer(colour_embedder(stated))
        config.dynamic_batching.max_queue_delay_microseconds = 500_000
        config.dynamic_batching.default_queue_policy.max_queue_size = 2
        (folder / "models" / name / "config.pbtxt").write_text(text_format.MessageToString(config))
    restricted = f"--grpc-restricted-protocol=inference,model-config,model-repository:token={TOKEN}"
    with triton_server(folder / "models", folder, arguments=[restricted]) as address:
        yield address
    assert TOKEN not in (folder / "triton.log").read_text()


@pytest.fixture
async def backend(triton, monkeypatch):
    monkeypatch.setenv("HERDSIGHT_TRITON_TOKEN", TOKEN)
    backend = TritonBackend(triton)
    yield backend
    await backend.close()


async def failure(call):
    with pytest.raises(HerdsightError) as caught:
        await call
    return caught.value


async def test_answers_as_the_embedded_back_end_does_by_name_and_by_id(backend):
    assert await backend.ready()
    assert await backend.info("embedder") == FIRST.info
    for model in ("embedder", FIRST.info.id):
        np.testing.assert_allclose(await backend.infer(model, CROPS), Runner(FIRST)(CROPS), atol=0.02)


async def test_a_model_loads_from_two_services_at_once_and_unloads(backend, triton):
    assert (await failure(backend.infer(ADAPTED.info.id, CROPS))).reason == Reason.MODEL_NOT_LOADED
    other = TritonBackend(triton)
    await asyncio.gather(backend.load(ADAPTED), other.load(ADAPTED), backend.load(ADAPTED))
    np.testing.assert_allclose(await other.infer(ADAPTED.info.id, CROPS), Runner(ADAPTED)(CROPS), atol=0.02)
    await backend.unload(ADAPTED.info.id)
    for each in (backend, other):
        assert (await failure(each.infer(ADAPTED.info.id, CROPS))).reason == Reason.MODEL_NOT_LOADED
    await backend.unload(FIRST.info.id)
    assert len(await backend.infer(FIRST.info.id, CROPS)) == len(CROPS)
    await other.close()


async def test_a_model_that_fails_the_known_input_never_serves(backend):
    assert len(await backend.infer("sound", CROPS[:64])) == 64
    assert "known image" in str(await failure(backend.infer("broken", CROPS)))


async def test_a_full_queue_is_a_refusal_to_retry(backend):
    answers = await asyncio.gather(*(backend.infer("sound", CROPS[:1]) for _ in range(100)), return_exceptions=True)
    assert {answer.reason for answer in answers if isinstance(answer, Exception)} == {Reason.OVERLOADED}


async def test_a_wrong_token_is_named_and_not_quoted(triton, monkeypatch):
    monkeypatch.setenv("HERDSIGHT_TRITON_TOKEN", "another-token")
    backend = TritonBackend(triton)
    message = str(await failure(backend.info("embedder")))
    assert "HERDSIGHT_TRITON_TOKEN" in message and TOKEN not in message
    await backend.close()


async def test_after_a_restart_with_another_file_the_old_id_is_not_answered_by_the_new_model(tmp_path):
    address = free_address()
    backend = TritonBackend(address)
    write_model(tmp_path / "models", "embedder", FIRST)
    with triton_server(tmp_path / "models", tmp_path, address):
        await backend.infer(FIRST.info.id, CROPS)
    assert (await failure(backend.infer(FIRST.info.id, CROPS))).reason == Reason.UNAVAILABLE
    assert not await backend.ready()
    write_model(tmp_path / "models", "embedder", ADAPTED)
    with triton_server(tmp_path / "models", tmp_path, address):
        async with asyncio.timeout(60):
            while not await backend.ready():  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        assert (await failure(backend.infer(FIRST.info.id, CROPS))).reason == Reason.MODEL_NOT_LOADED
        await backend.load(FIRST)
        np.testing.assert_allclose(await backend.infer(FIRST.info.id, CROPS), Runner(FIRST)(CROPS), atol=0.02)
        assert await backend.info("embedder") == ADAPTED.info
    await backend.close()


def test_the_gpu_config_has_one_engine_for_every_batch_size_and_the_known_answer():
    config = model_config("embedder", FIRST, gpu=True)
    engine = config.optimization.execution_accelerators.gpu_execution_accelerator[0].parameters
    assert (engine["trt_profile_min_shapes"], engine["trt_profile_max_shapes"]) == (
        "images:1x16x16x3",
        "images:64x16x16x3",
    )
    assert [sample.batch_size for sample in config.model_warmup] == [1, config.max_batch_size]
    answer, expected = Runner(FIRST)(known_input(FIRST.info)), config.parameters[EXPECTED_KEY].string_value
    assert agrees(FIRST.info, answer, expected)
    assert not agrees(FIRST.info, answer * np.nan, expected) and not agrees(FIRST.info, answer * 0, expected)
