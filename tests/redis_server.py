"""Fixtures for state stores: real Redis servers on loopback, and a `state` for each kind of store."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest


def require(program):
    if not shutil.which(program):
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"install {program}, and put it on PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """A redis-server that keeps its port, and its data, across `stop` and `start`."""

    def __init__(self, folder):
        self.folder = folder
        self.process = None
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self, *options):
        require("redis-server")
        log = self.folder / "redis.log"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "3600", "1"]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, *options], cwd=self.folder, stdout=output, stderr=subprocess.STDOUT
            )
        deadline = time.monotonic() + 30
        while "ready to accept connections" not in log.read_text().lower():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                self.process.wait()
                pytest.fail(f"redis-server did not start:\n{log.read_text()}")
            time.sleep(0.01)

    @contextmanager
    def stalled(self):
        """The server takes connections and requests, but runs none until the block ends."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()


def _serve(folder):
    server = RedisServer(folder)
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def _shared_redis_server(tmp_path_factory):
    yield from _serve(tmp_path_factory.mktemp("redis"))


@pytest.fixture
def redis_server(tmp_path_factory):
    """A running server of this test's own, with `url`, `stop()` and `start(*options)`."""
    yield from _serve(tmp_path_factory.mktemp("redis"))


@pytest.fixture
def redis_url(_shared_redis_server):
    """The URL of an empty database."""
    import redis

    with redis.Redis.from_url(_shared_redis_server.url) as client:
        client.flushall()
    return _shared_redis_server.url


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path_factory):
    """What `Engine(state=...)` takes, as text, for an empty store of each kind."""
    if request.param == "redis":
        return request.getfixturevalue("redis_url")
    return str(tmp_path_factory.mktemp("state") / "budgets.sqlite")
