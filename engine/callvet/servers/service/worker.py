"""One process that answers requests: the whole service, or one of several under a supervisor."""

import signal
import socket
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import uvicorn

from callvet.runtime.engine import Engine
from callvet.servers.service.app import application
from callvet.servers.service.metrics import Counts, counts_of
from callvet.servers.service.tokens import Tokens
from callvet.servers.web import server

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Service:
    """All that a worker needs. It is pickled and sent down a pipe, so no token shows in a command line."""

    open_engine: Callable[[], Engine]
    tokens: Tokens
    allowed_hosts: Collection[str]
    listener: socket.socket


def run_alone(service: Service, engine: Engine, on_ready: Callable[[], None]) -> None:
    """Answer requests until a signal says to stop, and then finish those in flight."""
    web = _stoppable(server(application(engine, service.tokens, service.allowed_hosts)))
    on_ready()
    web.run([service.listener])


def run_supervised(service: Service, reports: Connection, totals: Connection) -> None:
    """The supervisor asks for this worker's counts on `reports`, and is asked for the sum of all on `totals`."""
    lock = threading.Lock()

    def total() -> Counts:
        with lock:
            totals.send(None)
            found: Counts = totals.recv()
            return found

    def report() -> None:
        with suppress(EOFError, OSError):
            while True:
                reports.send(counts_of(engine))
                reports.recv()
        web.should_exit = True  # the supervisor is gone, however it ended

    for number in STOP_SIGNALS:  # while the rules load, there is nothing to finish
        signal.signal(number, lambda *_: sys.exit())
    with service.open_engine() as engine:
        web = _stoppable(server(application(engine, service.tokens, service.allowed_hosts, total)))
        threading.Thread(target=report, name="callvet-report", daemon=True).start()
        web.run([service.listener])


def _stoppable(web: uvicorn.Server) -> uvicorn.Server:
    """Keep uvicorn's handler in place, so that the signal it raises again after stopping cannot kill the process."""
    for number in STOP_SIGNALS:
        signal.signal(number, web.handle_exit)
    return web
