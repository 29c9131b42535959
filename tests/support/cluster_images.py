"""Stand-ins for the chart's images. Each is nearly empty, and runs this machine's programs through read-only mounts."""

import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path

from tests.support.cluster_tools import run, server_program
from tests.support.needs import ROOT, TOOLS
from tests.support.triton import triton_program

PAUSE = "#include <unistd.h>\nint main(void) { for (;;) pause(); }"

# What the official image's entry point does with the same variables.
POSTGRES = """#!/bin/sh -e
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    echo "$POSTGRES_PASSWORD" >/tmp/password
    initdb --no-sync --username="$POSTGRES_USER" --pwfile=/tmp/password --encoding=UTF8 --auth=scram-sha-256
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec "$@"
"""


def import_images(folder):
    """Give the node the images. Returns the chart's values that name them and mount what they need."""
    run("gcc", "-static", "-x", "c", "-o", folder / "pause", "-", text=PAUSE)
    triton, environment = triton_program(folder / "backends")
    exports = "".join(f"export {name}={value}\n" for name, value in environment.items())
    hub = f"HF_HUB_OFFLINE=1 HF_HUB_CACHE={folder / 'hub'}"  # as in the Dockerfile
    programs = {
        "pause": (folder / "pause").read_bytes(),
        "herdsight": f'#!/bin/sh\nexport {hub}\nexec {sys.executable} -m herdsight "$@"\n'.encode(),
        "postgres-entry": POSTGRES.encode(),
        "tritonserver": f'#!/bin/sh\n{exports}exec {" ".join(triton)} "$@"\n'.encode(),
    }
    for name, entry in (("pause", "pause"), ("herdsight", "herdsight"), ("servers", "postgres-entry")):
        write_image(folder / f"{name}.tar", f"localhost/{name}:1", programs, entry)
        run(server_program("ctr"), "--namespace=k8s.io", "images", "import", folder / f"{name}.tar")
    mounted = dict.fromkeys(map(str, ("/usr", sys.base_prefix, sys.prefix, ROOT / "services", TOOLS, folder)))
    return {
        "image": {"repository": "localhost/herdsight", "tag": "1", "pullPolicy": "Never"},
        "triton": {"image": "localhost/servers:1"},
        "postgresql": {"image": "localhost/servers:1"},
        "models": {"objectStorage": {"image": "localhost/servers:1"}},
        "extraVolumes": [{"name": f"host-{n}", "hostPath": {"path": path}} for n, path in enumerate(mounted)],
        "extraVolumeMounts": [
            {"name": f"host-{n}", "mountPath": path, "readOnly": True} for n, path in enumerate(mounted)
        ],
    }


def write_image(path, tag, programs, entry):
    users = b"postgres:x:999:999::/tmp:/bin/sh\nherdsight:x:10001:10001::/tmp:/bin/sh\n"
    links = {name: f"usr/{name}" for name in ("bin", "lib", "lib64")} | {"var/run": "../run"}
    layer = archive({f"opt/bin/{name}": text for name, text in programs.items()} | {"etc/passwd": users}, links)
    search = ":".join(["/opt/bin", *(str(Path(server_program(name)).parent) for name in ("postgres", "rclone"))])
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": [f"/opt/bin/{entry}"], "Env": [f"PATH={search}:/usr/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    path.write_bytes(archive(documents | {"layer.tar": layer}, {}))


def archive(files, links):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return buffer.getvalue()
