"""`callvet serve` against an empty endpoint on the same stack: `python -m benchmarks.serve`. It needs Linux.

docs/guides/service.md gives the method.
"""

import json
import os
import re
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks import job
from benchmarks.__main__ import show
from callvet.servers.web import listen, server, url_of

ROUNDS = 15
ROUND_SECONDS = 0.5
CONNECTIONS = 32
GATE = 0.6
TOKEN = "benchmark"
FAST_PARTS = ("httptools", "uvloop")  # uvicorn uses each if it is installed

_SERVE = "from callvet.cli import main; main()"
_EMPTY = "from benchmarks.serve import serve_empty; serve_empty()"
_LENGTH = re.compile(rb"content-length: (\d+)")


def serve_empty() -> None:
    """No token, no check of the host, and no look at the body."""

    async def empty(request: Request) -> JSONResponse:
        return JSONResponse({})

    listener = listen("127.0.0.1", 0)
    print(url_of(listener), flush=True)
    server(Starlette(routes=[Route("/v1/check", empty, methods=["POST"])])).run([listener])


class Server(NamedTuple):
    pid: int
    port: int

    def processor_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


class Round(NamedTuple):
    per_second: float
    server_seconds: float  # of processor time, for each request
    client_seconds: float


@contextmanager
def running(code: str, *arguments: Any, without: tuple[str, ...]) -> Iterator[Server]:
    hide = f"import sys; sys.modules.update(dict.fromkeys({without!r})); "
    command = [sys.executable, "-c", hide + code, *map(str, arguments)]
    environment = os.environ | {"CALLVET_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        try:
            yield Server(process.pid, int(process.stdout.readline().rpartition(":")[2]))
        finally:
            process.terminate()


def request(body: dict[str, Any]) -> bytes:
    data = json.dumps(body).encode()
    head = f"POST /v1/check HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


def load(target: Server, requests: list[bytes], expected: bytes) -> Round:
    """Keep one request in flight on each connection. Bare sockets make this far quicker than either server."""
    waiting, upcoming, answered = {}, cycle(requests), 0
    with ExitStack() as stack:
        poller = stack.enter_context(select.epoll())
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", target.port)))
            poller.register(connection, select.EPOLLIN)
            waiting[connection.fileno()] = connection, bytearray()
        theirs, ours, start = target.processor_seconds(), time.process_time(), time.perf_counter()
        for connection, _ in waiting.values():
            connection.sendall(next(upcoming))
        while waiting:
            for number, _ in poller.poll():
                connection, reply = waiting[number]
                reply += (part := connection.recv(65536))
                assert part, "the server closed a connection"
                head, _, body = reply.partition(b"\r\n\r\n")
                if not body or len(body) < int(_LENGTH.search(head)[1]):
                    continue
                assert head.startswith(b"HTTP/1.1 200") and body.startswith(expected), reply
                answered += 1
                reply.clear()
                if time.perf_counter() - start < ROUND_SECONDS:
                    connection.sendall(next(upcoming))
                else:
                    poller.unregister(number)
                    del waiting[number]
        elapsed, ours = time.perf_counter() - start, time.process_time() - ours
        return Round(answered / elapsed, (target.processor_seconds() - theirs) / answered, ours / answered)


def compare(name: str, ours: Server, empty: Server, requests: list[bytes]) -> None:
    """The two take turns. The first round warms them up."""
    rounds = [
        (load(ours, requests, b'{"status":"pass"'), load(empty, requests, b"{}")) for _ in range(ROUNDS + 1)
    ][1:]
    checked, bare = (
        Round(*map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)
    )
    share = statistics.median(a.per_second / b.per_second for a, b in rounds)
    rates = f"({checked.per_second:,.0f} against {bare.per_second:,.0f} a second)"
    show(name, f"{share:.0%} {rates}", f"{GATE:.0%}", share >= GATE)
    share = statistics.median(b.server_seconds / a.server_seconds for a, b in rounds)
    times = f"({checked.server_seconds * 1e6:.0f} µs against {bare.server_seconds * 1e6:.0f} µs)"
    show("  by the server's processor time", f"{share:.0%} {times}")
    busy = bare.server_seconds * bare.per_second
    about = f"{bare.client_seconds * 1e6:.0f} µs; the empty server was {busy:.0%} busy"
    show("  the load generator's own", about, "90% busy", busy >= 0.9)


def main() -> None:
    cities = job.words(1000)
    calls = job.valid_calls(500, cities)
    forms = {"text": list(map(json.dumps, calls)), "an object": calls}
    stacks = {"h11, asyncio": FAST_PARTS}
    if all(map(find_spec, FAST_PARTS)):
        stacks[", ".join(FAST_PARTS)] = ()
    with tempfile.TemporaryDirectory() as scratch:
        rules = job.write_rules(Path(scratch, "rules"), cities)
        for stack, without in stacks.items():
            with (
                running(_SERVE, "serve", rules, "--port", 0, without=without) as ours,
                running(_EMPTY, without=without) as empty,
            ):
                for form, sent in forms.items():
                    bodies = [
                        {"tool": "order0", "arguments": each, "context": {"user_id": "u1"}} for each in sent
                    ]
                    compare(f"{stack}: arguments as {form}", ours, empty, list(map(request, bodies)))


if __name__ == "__main__":
    main()
