"""Tokens, TLS and limits, on a real server whose servicers answer with nothing."""

import asyncio
import logging
from contextlib import asynccontextmanager

import grpc
import pytest
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from prometheus_client import generate_latest

from herdsight.errors import HerdsightError, Reason
from herdsight.serving.access import Access, require_herd
from herdsight.serving.authority import certify, first_name
from herdsight.serving.channels import GATEWAY_OPTIONS, MAX_MESSAGE_BYTES, connect, connect_sync
from herdsight.serving.server import Guard, Host, Service, serving
from herdsight.serving.status import from_rpc_error
from herdsight.serving.tls import Certificate
from herdsight.v1 import common_pb2, gateway_pb2, gateway_pb2_grpc
from tests.support.processes import free_address

SECRET = "north-0123456789abcdef"
NORTH = {"token": SECRET, "rights": ["stream", "read"], "herds": ["north"]}


class Gateway(gateway_pb2_grpc.GatewayServiceServicer):
    async def IdentifyImage(self, request, context):
        return gateway_pb2.IdentifyImageResponse()

    async def StreamFrames(self, requests, context):
        async for request in requests:
            if request.start.camera != "forgetful":
                require_herd(request.start.herd or "north")
            yield gateway_pb2.StreamFramesResponse()


HOST = Host(
    [Service("GatewayService", Gateway(), gateway_pb2_grpc.add_GatewayServiceServicer_to_server)], GATEWAY_OPTIONS
)


def write_tokens(folder, **tokens):
    (folder / "tokens.yaml").write_text(yaml.safe_dump({"tokens": tokens}))
    return folder / "tokens.yaml"


def write_certificate(folder, name="127.0.0.1"):
    folder.mkdir(exist_ok=True)
    for file, content in certify([name]).items():
        (folder / file).write_bytes(content)
    return Certificate(folder / "tls.crt", folder / "tls.key")


@asynccontextmanager
async def guarded(folder, probes=None, **limits):
    access = Access(write_tokens(folder, north=NORTH | limits))
    server = serving(HOST, "127.0.0.1:0", Guard(access, write_certificate(folder)), probes)
    async with server as port, connect(f"127.0.0.1:{port}", SECRET, folder / "ca.crt") as channel:
        yield f"127.0.0.1:{port}", gateway_pb2_grpc.GatewayServiceStub(channel), access


async def outcome(call):
    try:
        await call
    except grpc.RpcError as error:
        return from_rpc_error(error, "the gateway")
    return None


async def identify(address, token=SECRET, ca=None, herd="north"):
    async with connect(address, token, ca) as channel:
        stub = gateway_pb2_grpc.GatewayServiceStub(channel)
        return await outcome(stub.IdentifyImage(gateway_pb2.IdentifyImageRequest(herd=herd)))


async def exchange(stream, **start):
    await stream.write(gateway_pb2.StreamFramesRequest(start=start))
    return await stream.read()


async def test_the_token_and_the_ca_come_from_the_environment_for_both_kinds_of_channel(tmp_path, monkeypatch):
    async with guarded(tmp_path) as (address, _, _):
        monkeypatch.setenv("HERDSIGHT_TOKEN", f"{SECRET}\n")
        monkeypatch.setenv("HERDSIGHT_CA_FILE", str(tmp_path / "ca.crt"))
        assert await identify(address, None) is None
        with connect_sync(address) as channel:
            call = gateway_pb2_grpc.GatewayServiceStub(channel).IdentifyImage
            assert await outcome(asyncio.to_thread(call, gateway_pb2.IdentifyImageRequest(herd="north"))) is None
            refusal = await outcome(asyncio.to_thread(call, gateway_pb2.IdentifyImageRequest()))
        assert refusal.reason == Reason.PERMISSION_DENIED and "'default'" in str(refusal)


async def test_tls_faults_say_what_to_do_and_a_renewed_certificate_needs_no_restart(tmp_path):
    async with guarded(tmp_path) as (address, _, _):
        write_certificate(tmp_path / "other")
        assert "HERDSIGHT_CA_FILE" in str(await identify(address, ca=tmp_path / "other/ca.crt"))
        assert (await identify(address)).reason == Reason.UNAVAILABLE
        write_certificate(tmp_path, "barn.example")
        assert "another name" in str(await identify(address, ca=tmp_path / "ca.crt"))
        write_certificate(tmp_path)
        assert await identify(address, ca=tmp_path / "ca.crt") is None
    async with serving(HOST, "127.0.0.1:0") as port:
        assert "grpc://" in str(await identify(f"127.0.0.1:{port}", ca=tmp_path / "ca.crt"))
        assert await identify(f"grpc://127.0.0.1:{port}", ca=tmp_path / "ca.crt") is None


async def test_probes_need_neither_tls_nor_a_token_and_serve_nothing_else(tmp_path):
    probes = free_address()
    async with guarded(tmp_path, probes) as (address, _, _):
        async with connect(probes) as channel:
            answer = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert answer.status == answer.SERVING
        assert "UNIMPLEMENTED" in str(await identify(probes))
        for token, reason in ((SECRET, None), ("", Reason.UNAUTHENTICATED)):
            async with connect(address, token, tmp_path / "ca.crt") as channel:
                asking = [reflection_pb2.ServerReflectionRequest(list_services="")]
                call = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(iter(asking))
                assert getattr(await outcome(call.read()), "reason", None) == reason


async def test_a_stream_whose_servicer_checked_no_herd_gives_no_answer(tmp_path):
    async with guarded(tmp_path) as (_, stub, _):
        assert (await outcome(exchange(stub.StreamFrames(), camera="forgetful"))).reason == Reason.PERMISSION_DENIED


@pytest.mark.parametrize("change", [{"token": "another-0123456789abcdef"}, {"herds": ["south"]}, {"rights": ["read"]}])
async def test_withdrawing_a_token_ends_its_streams(tmp_path, change):
    async with guarded(tmp_path) as (_, stub, access):
        stream = stub.StreamFrames()
        await exchange(stream)
        write_tokens(tmp_path, north=NORTH | change)
        access.reload()
        refusal = await outcome(exchange(stream, camera="forgetful"))
        assert refusal.reason in (Reason.UNAUTHENTICATED, Reason.PERMISSION_DENIED)


async def test_a_faulty_file_leaves_the_tokens_in_force_and_no_token_is_told(tmp_path, caplog):
    async with guarded(tmp_path) as (address, _, _):
        caplog.set_level(logging.INFO)
        (tmp_path / "tokens.yaml").write_text(f"tokens:\n  north: {SECRET}\n")
        async with asyncio.timeout(60):
            while b'herdsight_reload_failing{file="tokens"} 1' not in generate_latest():  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        assert await identify(address, ca=tmp_path / "ca.crt") is None
        refusal = await identify(address, SECRET + "x", tmp_path / "ca.crt")
    assert "tokens.north" in caplog.text
    assert SECRET not in caplog.text + str(refusal) + generate_latest().decode()


async def test_limits_are_named_and_free_up_again(tmp_path):
    async with guarded(tmp_path, streams=1) as (_, stub, _):
        first = stub.StreamFrames()
        await exchange(first)
        refusal = await outcome(stub.StreamFrames().read())
        assert refusal.retryable and "limit of 1 streams" in str(refusal)
        await first.done_writing()
        await first.code()
        assert await outcome(exchange(stub.StreamFrames())) is None
        huge = gateway_pb2.IdentifyImageRequest(herd="north", image=common_pb2.Image(encoded=bytes(MAX_MESSAGE_BYTES)))
        refusal = await outcome(stub.IdentifyImage(huge))
        assert refusal.reason == Reason.TOO_LARGE and str(MAX_MESSAGE_BYTES) in str(refusal)
    async with guarded(tmp_path, calls_per_second=0.01) as (_, stub, _):
        request = gateway_pb2.IdentifyImageRequest(herd="north")
        assert await outcome(stub.IdentifyImage(request)) is None
        assert "0.01 calls a second" in str(await outcome(stub.IdentifyImage(request)))


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", ":1", "barn.example:1", "127.0.0.1.example:1"])
def test_an_address_open_to_other_machines_needs_tokens_and_tls(tmp_path, address):
    access = Access(write_tokens(tmp_path, north=NORTH))
    for guard, remedy in ((Guard(), "--tokens"), (Guard(plaintext=True), "--tokens"), (Guard(access), "--tls-cert")):
        with pytest.raises(HerdsightError, match=remedy):
            guard.check(address)
    Guard(access, plaintext=True).check(address)


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ({"a": NORTH | {"token": "short"}}, "16 or more"),
        ({"a": NORTH, "b": NORTH}, "are the same"),
        ({"a": NORTH | {"rights": ["all"]}}, "rights"),
        ({"a": NORTH | {"herds": []}}, "herds"),
        ({"a": NORTH | {"file": "x"}}, "either"),
    ],
)
def test_a_faulty_tokens_file_is_refused(tmp_path, tokens, words):
    with pytest.raises(HerdsightError, match=words) as caught:
        Access(write_tokens(tmp_path, **tokens))
    assert SECRET not in str(caught.value)


def test_a_token_in_a_file_of_its_own_may_have_a_mark_and_a_line_end(tmp_path):
    (tmp_path / "secret").write_text(f"{SECRET}\r\n", "utf-8-sig")
    access = Access(write_tokens(tmp_path, a={"file": "secret", "rights": ["read"], "herds": ["*"]}))
    assert access.admit(f"Bearer {SECRET}", "read").name == "a"


async def test_a_server_can_be_trusted_by_its_own_certificate_whatever_its_name(tmp_path):
    def identify_trusting(address, certificate):
        with connect_sync(address, "", certificate.chain, first_name(certificate.chain)) as channel:
            gateway_pb2_grpc.GatewayServiceStub(channel).IdentifyImage(gateway_pb2.IdentifyImageRequest())

    own, other = (write_certificate(tmp_path / name, "*.farm.example") for name in ("own", "other"))
    async with serving(HOST, "127.0.0.1:0", Guard(certificate=own)) as port:
        assert await outcome(asyncio.to_thread(identify_trusting, f"127.0.0.1:{port}", own)) is None
        assert "cannot trust" in str(await outcome(asyncio.to_thread(identify_trusting, f"127.0.0.1:{port}", other)))
