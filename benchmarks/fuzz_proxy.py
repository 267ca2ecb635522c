"""Coverage-guided fuzzing of the MCP proxy's relay: `python -m benchmarks.fuzz_proxy -max_total_time=180`.

It needs the `fuzz` extra. An input is one session, and each of its lines is a step:

    <MESSAGE       the server writes this
    =NAME RESULT   the server will give this result to the next request for that tool or method
    !              the client says yes to the last question
    MESSAGE        the client writes this

Nothing may crash, the client must get only JSON-RPC, and the session must close. Each call that reaches the server
must pass a second engine's `check` with no correction, or else need approval and have had a yes.
"""

import asyncio
import json
import logging
import random
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["callvet.servers.proxy", "callvet.integrations"]):
    from callvet import Engine
    from callvet.servers.proxy import envelope, wire
    from callvet.servers.proxy.child import Child
    from callvet.servers.proxy.messages import Json, RpcError, part
    from callvet.servers.proxy.peers import Client, Listener
    from callvet.servers.proxy.session import Session

from callvet.data.store import new_id
from tests.servers.proxy.scripted import TOOLS, Script, text
from tests.servers.proxy.support import (
    LEGACY,
    STATELESS,
    call,
    initialize,
    notification,
    open_rules,
    request,
)
from tests.support import write

SCRATCH = Path(tempfile.mkdtemp())
SCHEMAS = {tool["name"]: tool["inputSchema"] for tool in TOOLS}
PAY = [{"field": "amount", "amount": {"max": 100}}, {"field": "to", "one_of": ["Zoë", "bob"]}]
# `read` takes its schema from the server, and the others keep theirs whatever the server lists.
GUARDED = {
    "pay": {"parameters": SCHEMAS["pay"], "rules": PAY},
    "wipe": {"parameters": SCHEMAS["wipe"], "risk": "critical"},
    "act": {"parameters": SCHEMAS["act"], "rules": [{"field": "size", "amount": {"max": 9}}]},
    "secret": {"parameters": SCHEMAS["secret"], "when": "context.admin"},
    "read": {"rules": [{"field": "id", "none_of": ["private"]}]},
}
CONTEXT = {"admin": False}
write(SCRATCH, {"rules/rules.yaml": {"tools": GUARDED}})
RULES = open_rules(SCRATCH / "rules", CONTEXT, state=":memory:")
ORACLE = Engine(SCRATCH / "rules", tools=[each for each in TOOLS if each["name"] == "read"], state=":memory:")
PIECE = re.compile(rb'"[^"\n]*"|[\d.]+|\{[^{}\n]*\}')
ODD_VALUES = (
    rb'null true -1 1e400 100.00000000000000001 "500" "" "\ud800" [] {} [{}] "{\"amount\":500}"'.split()
)
LOOP = asyncio.new_event_loop()
faults: list[object] = []


class Alarm(logging.Handler):
    """The proxy and the engine answer their own faults with an error, so the log is where those show."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info or "the proxy" in record.getMessage():
            faults.append(record.getMessage())


class Server(Child):
    """A child whose pipes lead to a `Script`, with no process."""

    def __init__(self, listener: Listener) -> None:
        super().__init__([], listener)
        self.script = Script()

    async def _start(self, command: Sequence[str]) -> None:
        pass

    def _write(self, message: Json) -> None:
        got = json.loads(wire.write(message), parse_float=Decimal)
        if part(got, "params", "arguments").get("how") not in (None, "hang"):  # the script would act on it
            self.script.received.append(got)
            return
        with suppress(KeyError, TypeError, AttributeError):  # a request that the script cannot make out
            for each in self.script.answer(got):
                self.write_soon(wire.write(each))

    def write_soon(self, line: bytes) -> None:
        LOOP.call_soon(self.pipe_data_received, 1, line + b"\n")


class Run:
    def __init__(self) -> None:
        self.session = Session(RULES, self._connect, new_id(), Client(self._take))
        self.sent: list[Any] = []
        self.yes: Json | None = None  # to the last question
        self.queued: list[str] = []

    def _connect(self, listener: Listener) -> Server:
        self.server = Server(listener)
        return self.server

    def _take(self, message: Any) -> None:
        got = json.loads(line := wire.write(message).decode(errors="replace"), parse_float=Decimal)
        if "\n" in line or not all("jsonrpc" in each for each in (got if isinstance(got, list) else [got])):
            faults.append(line)
        if part(got).get("method") == "elicitation/create":
            self.yes = {"jsonrpc": "2.0", "id": got.get("id"), "result": {"action": "accept"}}
        elif state := part(got, "result").get("requestState"):
            again = {"requestState": state, "inputResponses": {"callvet": {"action": "accept"}}}
            for asked in (each for each in self.sent if part(each).get("id") == got.get("id")):
                self.yes = asked | {"id": new_id(), "params": part(asked, "params") | again}

    def step(self, line: bytes) -> None:
        if line.startswith(b"<"):
            self.server.write_soon(line[1:])
        elif line.startswith(b"="):
            name, _, result = line[1:].decode(errors="replace").partition(" ")
            with suppress(ValueError, RecursionError):
                self.server.script.results.setdefault(name, []).append(part(json.loads(result)))
                self.queued.append(name)
        else:
            with suppress(RpcError):
                self.sent.append(envelope.parse(wire.write(self.yes) if line == b"!" else line))
                self.session.receive(self.sent[-1], Client(self._take))

    def judge(self) -> None:
        """The server is taken to read keys and methods in any case, as some do."""
        approved = 0
        for message in self.server.script.received:
            if any(k.lower() == "method" and str(v).lower() == "tools/call" for k, v in message.items()):
                params = {key.lower(): value for key, value in message["params"].items()}
                if params["name"] == "read" and "tools/list" in self.queued:
                    continue
                verdict = ORACLE.check(params["name"], params.get("arguments", {}), context=CONTEXT)
                assert verdict.status in ("pass", "confirm") and not verdict.corrections, (message, verdict)
                approved += verdict.status == "confirm"
        # A result that was queued may be a question of the server's, after which the same approval serves again.
        assert approved <= wire.write(self.sent).count(b'"accept"') + self.queued.count("wipe"), self.sent


async def play(data: bytes) -> None:
    run = Run()
    for line in data.split(b"\n")[:30]:
        run.step(line)
        for _ in range(20):
            await asyncio.sleep(0)
        if busy := run.session.busy_with:  # a thread may be at work, or the server may never answer
            await asyncio.wait(busy, timeout=0.003)
    await asyncio.wait_for(run.session.close(), 30)
    run.judge()


def target(data: bytes) -> None:
    LOOP.run_until_complete(play(data))
    assert not faults, faults


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Most changes to bytes only break the JSON, so usually one key or value is swapped for another instead."""
    chance, pieces = random.Random(seed), list(PIECE.finditer(data))
    if not pieces or chance.random() < 0.3:
        return bytes(atheris.Mutate(data, most))
    old = chance.choice(pieces)
    new = chance.choice([*ODD_VALUES, old[0].swapcase(), old[0].title(), *(each[0] for each in pieces)])
    return (data[: old.start()] + new + data[old.end() :])[:most]


def seeds() -> list[list[Any]]:
    found = []
    for version in "2025-03-26", LEGACY, STATELESS:
        start = [] if version == STATELESS else [initialize(version), notification("initialized")]
        pay, hang = call("pay", {"amount": 99.5, "to": "BOB"}, version), call("act", {"how": "hang"}, version)
        task = {"task": {"taskId": "t"}, "taskId": "t", "status": "completed", "result": text("ok")}
        listen = request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, version)
        changed = b"<" + wire.write(notification("tools/list_changed"))
        sessions = [
            [request("tools/list", {}, version), pay, call("pay", {"amount": "101"}, version)],
            [[pay, call("secret", {}, version), call("read", {"id": "private"}, version)]],
            [call("wipe", {"what": "all"}, version), b"!", b"!"],
            [
                b'=wipe {"resultType": "input_required", "requestState": "s"}',
                call("wipe", {}, version),
                b"!",
                b"!",
            ],
            [
                hang,
                notification("cancelled", requestId=hang["id"]),
                b'<{"jsonrpc":"2.0","id":1,"method":"ping"}',
            ],
            [hang, b"<" + wire.write({"jsonrpc": "2.0", "id": hang["id"], "error": {"code": -32020}})],
            [b"=pay " + wire.write(task), pay, request("tasks/result", {"taskId": "t"}, version)],
            [b"=pay " + wire.write(task), pay, b"<" + wire.write(notification("tasks/status", **task))],
            [listen, pay, b"=tools/list " + wire.write({"tools": TOOLS[:2], "ttlMs": 0}), changed, pay],
            [call("read", {"id": 7}, version, task={}, _meta={"progressToken": 1})],
        ]
        found += [start + steps for steps in sessions]
    return found


if __name__ == "__main__":
    logging.getLogger("callvet").addHandler(Alarm())
    LOOP.set_exception_handler(lambda _, about: faults.append(about))
    corpus = (b"\n".join(s if isinstance(s, bytes) else wire.write(s) for s in steps) for steps in seeds())
    write(SCRATCH / "corpus", {str(number): seed for number, seed in enumerate(corpus)})
    options = [sys.argv[0], str(SCRATCH / "corpus"), "-len_control=0", *sys.argv[1:]]
    atheris.Setup(options, target, custom_mutator=mutate)
    atheris.Fuzz()
