"""A real PostgreSQL server. One is started at first use and serves the whole test run."""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import psycopg

from tests.support.cluster_tools import server_program
from tests.support.processes import free_address, running, wait_until

# PostgreSQL refuses to run as root. The capability lets it read its own program under a private home folder.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=+dac_read_search"]
AS_NOBODY += ["--ambient-caps=+dac_read_search"]


class Postgres:
    """A server of its own, for a test that stops and starts one."""

    def __init__(self):
        self.address, self._running = free_address(), ExitStack()
        self._folder = Path(tempfile.mkdtemp(prefix="herdsight-postgres-"))
        self._user = AS_NOBODY if os.geteuid() == 0 else []
        if self._user:
            shutil.chown(self._folder, 65534)
        initdb = [server_program("initdb"), "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8"]
        subprocess.run([*self._user, *initdb, self._folder / "data"], check=True, capture_output=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        where = ["-D", self._folder / "data", "-h", "127.0.0.1", "-p", self.address.rpartition(":")[2], "-k", ""]
        log = self._folder / "log"
        server = self._running.enter_context(running([*self._user, server_program("postgres"), "-F", *where], log))
        self._running.callback(server.send_signal, signal.SIGINT)  # or it would wait for its clients

        def ready():
            assert server.poll() is None, log.read_text()
            try:
                return self._execute("SELECT 1")
            except psycopg.OperationalError:
                return False

        wait_until(ready, what="PostgreSQL")

    def stop(self):
        self._running.close()

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://postgres@{self.address}/{name}"

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(f"postgresql://postgres@{self.address}/postgres", autocommit=True) as connection:
            return connection.execute(statement)


@cache
def _shared():
    server = Postgres().__enter__()
    atexit.register(server.__exit__)
    return server


@contextmanager
def postgres_database():
    """Yield the SQLAlchemy URL of a fresh database."""
    url = _shared().new_database()
    try:
        yield url
    finally:
        _shared().drop_database(url)
