"""Clients that send exactly what a test says: to a session in this process, and to the proxy as a program."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal
from itertools import count
from pathlib import Path

from callvet import Engine
from callvet.loading.server_tools import ServerTools
from callvet.servers.proxy import envelope, wire
from callvet.servers.proxy.messages import RpcError
from callvet.servers.proxy.peers import Client
from callvet.servers.proxy.rules import Rules
from callvet.servers.proxy.session import Session
from tests.servers.proxy.scripted import META, Script
from tests.support import eventually

SCRIPTED = [sys.executable, "-S", str(Path(__file__).with_name("scripted.py"))]
CALLVET = [sys.executable, "-m", "callvet"]
LEGACY, STATELESS = "2025-11-25", "2026-07-28"
CAN_ASK = {"elicitation": {}}
RULES = """
    tools:
      pay:
        rules:
          - {field: amount, amount: {max: 100}}
          - {field: to, one_of: [Zoë, bob]}
      read: {}
      act: {}
      wipe: {risk: critical}
"""
_ids = count(1)


def request(method, params=None, version=LEGACY, capabilities=CAN_ASK, id=None):
    params = dict(params or {})
    if version == STATELESS:
        about = {f"{META}protocolVersion": version, f"{META}clientCapabilities": capabilities}
        params["_meta"] = params.get("_meta", {}) | about
    return {"jsonrpc": "2.0", "id": next(_ids) if id is None else id, "method": method, "params": params}


def call(name, arguments, version=LEGACY, **more):
    return request("tools/call", {"name": name, "arguments": arguments, **more}, version)


def initialize(version=LEGACY, capabilities=CAN_ASK):
    about = {"capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}}
    return request("initialize", {"protocolVersion": version, **about})


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


def answer(question, action):
    return {"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}}


def said(reply):
    """A reply in brief: an error's code, or the text of a result, after `refused: ` if it is an error."""
    if "error" in reply:
        return reply["error"]["code"]
    words = "\n".join(block["text"] for block in reply["result"]["content"])
    return f"refused: {words}" if reply["result"].get("isError") else words


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


class Talker:
    """Subclasses give `send` and `next`."""

    version, capabilities = LEGACY, CAN_ASK

    def begin(self, version=LEGACY, capabilities=CAN_ASK):
        self.version, self.capabilities = version, capabilities
        if version != STATELESS:
            self.hello = self.ask(initialize(version, capabilities))
            self.send(notification("initialized"))
        return self

    def ask(self, message):
        self.send(message)
        return self.next()

    def request(self, method, **params):
        return self.ask(request(method, params, self.version, self.capabilities))

    def call(self, name, arguments=None, **more):
        return self.request("tools/call", name=name, arguments=arguments or {}, **more)

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}


class InProcess(Talker):
    """A session whose server is a `Script`. Its event loop runs only while the test waits for something."""

    def __init__(self, loop, rules, script=None, conversation="c", **options):
        self.loop, self.rules, self.script = loop, rules, script or Script()
        self.inbox, self.raw = [], []  # what the client got; the bytes that the server got

        async def start():
            server = lambda listener: _Server(self, listener)  # noqa: E731
            return Session(rules, server, conversation, Client(self._take), **options)

        self.session = loop.run_until_complete(start())

    def _take(self, message):
        self.inbox.append(json.loads(wire.write(message), parse_float=Decimal))

    def send(self, message):
        async def send():
            try:
                data = envelope.parse(message if isinstance(message, bytes) else wire.write(message))
            except RpcError as error:
                self._take(error.reply(None, "en"))
                return
            self.session.receive(data, Client(self._take))
            for _ in range(5):
                await asyncio.sleep(0)

        self.loop.run_until_complete(send())

    def until(self, condition):
        async def wait():
            async with asyncio.timeout(20):
                while not condition():
                    await asyncio.sleep(0.001)

        self.loop.run_until_complete(wait())

    def next(self):
        self.until(lambda: self.inbox)
        return self.inbox.pop(0)

    def settle(self):
        self.until(lambda: not self.session.busy_with)

    def from_server(self, message):
        self.loop.call_soon(self.session.from_server, message, None)
        return self.next()


class _Server:
    def __init__(self, client, listener):
        self._client, self._listener = client, listener

    async def request(self, message, headers):
        for each in await self.send(message, headers):
            if "method" not in each:
                return each
            self._listener.from_server(each, None)
        return await asyncio.Future()

    async def send(self, message, headers):
        self._client.raw.append(wire.write(message))
        sent = self._client.script.answer(json.loads(self._client.raw[-1], parse_float=Decimal))
        return [wire.read_server(wire.write(each))[0] for each in sent]

    async def close(self):
        pass


def open_rules(folder, context=None, **options):
    return Rules(
        lambda on_reload: Engine(folder, tools=[ServerTools()], on_reload=on_reload, **options), context
    )


class OnStdio(Talker):
    """`callvet proxy` as a program. Use it in a `with`."""

    def __init__(self, folder, *arguments, **options):
        self._errors = folder.parent / "stderr.txt"
        with self._errors.open("wb") as errors:
            command = [*CALLVET, "proxy", str(folder), *(arguments or ("--", *SCRIPTED))]
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, **options)

    @property
    def errors(self):
        return self._errors.read_text("utf-8")

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else wire.write(message)) + b"\n")
        self.process.stdin.flush()

    def next(self):
        line = self.process.stdout.readline()
        assert line, self.errors
        return json.loads(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()


@contextmanager
def on_port(folder, *arguments, **options):
    """The proxy's process, with its `url` and a function for its `errors`."""
    log = folder.with_name(f"{folder.name}-port.txt")
    command = [*CALLVET, "proxy", str(folder), "--port", "0", *map(str, arguments or ("--", *SCRIPTED))]
    with log.open("wb") as errors, subprocess.Popen(command, stderr=errors, **options) as process:
        try:
            process.errors = lambda: log.read_text("utf-8")
            eventually(lambda: "Listening on" in process.errors() or process.poll() is not None, 60)
            assert process.poll() is None, process.errors()
            process.url = re.search(r"Listening on (\S+)", process.errors())[1]
            yield process
        finally:
            process.terminate()
