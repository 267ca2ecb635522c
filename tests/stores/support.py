"""What the stores' tests share."""

import multiprocessing
import select
import socket
import sqlite3
import threading
import time
import traceback
from contextlib import closing, suppress
from decimal import Decimal

import pytest
import redis

from callvet.data.store import Spend, StoreError, Write, new_id

FORK = multiprocessing.get_context("fork")
PATIENCE = 60
forks = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def spend(key, amount=1, cap=None, keep=3600, extra=None):
    return Spend(key, Decimal(amount), None if cap is None else Decimal(cap), keep, extra)


def add(store, *spends):
    return store.commit(new_id(), spends).totals


def totals(store, *keys):
    return store.read([spend(key) for key in keys]).totals


def put(store, key, before, after, keep=3600, listed=False):
    return store.commit(new_id(), writes=[Write(key, before, after, keep, listed)]).applied


def records(store, *keys):
    return store.read(keys=keys).records


def start(target, *args):
    process = FORK.Process(target=target, args=args, daemon=True)
    process.start()
    return process


def finish(*processes):
    for process in processes:
        process.join(PATIENCE)
        process.kill()
    assert [process.exitcode for process in processes] == [0] * len(processes)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def refusal(action):
    """Everything that a log would show of the StoreError."""
    with pytest.raises(StoreError) as caught:
        action()
    return "".join(traceback.format_exception(caught.value.with_traceback(None)))


def use_up(store):
    """Spend tenths of a cap of 10 until refused; return the total before each one that was granted."""
    granted = []
    while (before := add(store, spend("a", "0.1", 10), spend("calls"))[0]) < 10:
        granted.append(before)
    return granted


def assert_used_up_exactly(store, granted):
    assert sorted(total for share in granted for total in share) == [Decimal(n) / 10 for n in range(100)]
    assert totals(store, "a", "calls") == [10, 100]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def ask(server, *command):
    """Run one command on one Redis server, and give its reply as it came."""
    with redis.Redis.from_url(server.url, protocol=2, decode_responses=True) as client:
        client.response_callbacks.clear()
        return client.execute_command(*command)


class Proxy:
    """A loopback proxy to `server`, which a test can repoint, or make lose what passes through."""

    def __init__(self, server):
        self.server = server
        # Each is given the latest request. If it says True, the connection breaks at that point.
        self.lose_request = self.lose_reply = lambda request: False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, near):
        request = b""
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self.server.port)) as far:
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(1 << 20)
                if source is near:
                    request = data
                if not data or (self.lose_request if source is near else self.lose_reply)(request):
                    near.shutdown(socket.SHUT_RDWR)  # closing is not enough if a fork has a copy
                    return
                (far if source is near else near).sendall(data)
