"""Every call that a running service lists by reflection, with each kind of token."""

import grpc
import pytest
import yaml
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from herdsight.serving.authority import certify
from herdsight.serving.channels import connect_sync
from tests.platform.served import served
from tests.support.command import refusal

RIGHTS = {"stream", "read", "manage", "infer"}
NEEDS = {
    "stream": "StreamFrames AddReads",
    "manage": "UpdateHerd UpdateAnimal EnrolAnimal MergeAnimals TransferAnimal RetireAnimal CorrectTracklet CutTracklet"
    " UndoCorrection LoadModel UnloadModel",
    "infer": "Detect Embed Classify Track GetModel",
}
TOKENS = {
    **{f"only {right}": {"rights": [right], "herds": ["*"]} for right in RIGHTS},
    **{f"all but {right}": {"rights": list(RIGHTS - {right}), "herds": ["*"]} for right in RIGHTS},
    **{herd: {"rights": list(RIGHTS), "herds": [herd]} for herd in ("north", "south")},
}
UNKNOWN, DENIED = grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED
GUARD = "--tokens=tokens.yaml", "--tls-cert=tls.crt", "--tls-key=tls.key", "--config=settings.yaml"


def secret(name):
    return f"secret-{name}-0123456789".replace(" ", "-")


@pytest.fixture
def folder(tmp_path):
    tokens = {name: token | {"token": secret(name)} for name, token in TOKENS.items()}
    (tmp_path / "tokens.yaml").write_text(yaml.safe_dump({"tokens": tokens}))
    (tmp_path / "settings.yaml").write_text("cameras: {trough: {herd: north}}")
    for name, content in certify(["127.0.0.1"]).items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def methods(channel):
    listed = ProtoReflectionDescriptorDatabase(channel)
    pool, names = DescriptorPool(listed), [name for name in listed.get_services() if name.startswith("herdsight.")]
    return [method for name in names for method in pool.FindServiceByName(name).methods]


def code(channel, method, **fields):
    request = GetMessageClass(method.input_type)(**fields).SerializeToString()
    call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")(iter([request]), timeout=60)
    try:
        next(call, None)
    except grpc.RpcError as error:
        return error.code()
    call.cancel()
    return grpc.StatusCode.OK


@pytest.mark.parametrize("role", ["gateway", "detection", "reid", "tracking"])
def test_each_call_is_refused_without_the_right_token(folder, role):
    with served(folder, role, *GUARD) as (address, metrics):

        def answer(token, method, **fields):
            with connect_sync(address, token and secret(token), folder / "ca.crt") as channel:
                return code(channel, method, **fields)

        with connect_sync(address, secret("north"), folder / "ca.crt") as channel:
            calls = methods(channel)
        assert len(calls) >= (25 if role == "gateway" else 1)
        for method in calls:
            right = next((right for right, names in NEEDS.items() if method.name in names.split()), "read")
            fields = {name: "north" for name in ("herd", "to_herd") if name in method.input_type.fields_by_name}
            if method.name == "StreamFrames":
                fields = {"start": {"camera": "trough"}}  # its herd is in the settings
            refused = [answer(token, method, **fields) for token in ("", "wrong", f"all but {right}")]
            assert refused == [UNKNOWN, UNKNOWN, DENIED], method.name
            if right != "infer":  # those calls touch no herd
                assert answer("south", method, **fields) == DENIED, method.name
            if "to_herd" in fields:
                assert answer("north", method, herd="north", to_herd="south") == DENIED
            if method.name != "WatchEvents":  # it would wait for an event
                for token in (f"only {right}", *(["north"] if fields else [])):
                    assert answer(token, method, **fields) not in (UNKNOWN, DENIED), method.name
        assert "secret-" not in metrics() + (folder / f"{role}.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--listen=0.0.0.0:0",), "--tokens"),
        (("--listen=0.0.0.0:0", GUARD[0]), "--tls-cert"),
        ((GUARD[1],), "--tls-key"),
        ((GUARD[1], "--tls-key=ca.key"), "not a PEM certificate and its plain key"),
    ],
)
def test_serve_refuses_an_unsafe_start_before_it_does_anything(folder, arguments, words):
    before = set(folder.iterdir())
    assert words in refusal("serve", *arguments, cwd=folder)
    assert set(folder.iterdir()) == before
