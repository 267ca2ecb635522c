"""What the stdio proxy adds to the median call: `python -m benchmarks.proxy`. It exits with 1 if that is 1 ms or more.

One client calls a server directly, and a copy of it through the proxy, by turns. The server does no work.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from typing import Any

ROUNDS = 21
CALLS = 200
GATE_MS = 1.0

TEXT = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"payee": TEXT, "amount": {"type": "number"}, "memo": TEXT}}
RULES = """
tools:
  pay:
    rules:
      - {field: payee, one_of: payees}
      - {field: amount, amount: {max: 5000, decimals: 2}}
      - {require: "not has(memo) or len(memo) < 200"}
"""
ARGUMENTS = {"payee": "ACCT-0500", "amount": 120.5, "memo": "October rent"}
RESULT = {"content": [{"type": "text", "text": "Paid."}]}
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def serve() -> None:
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "pay", "inputSchema": SCHEMA}], "ttlMs": 0},
        "tools/call": RESULT,
    }
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(
                json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}),
                flush=True,
            )


class Connection:
    def __init__(self, command: list[str], is_stateless: bool) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=-1)
        self._ids = count()
        self._call = {"name": "pay", "arguments": ARGUMENTS} | ({"_meta": STATELESS} if is_stateless else {})
        if not is_stateless:
            self._ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
            self.process.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        self.call_ms()

    def call_ms(self) -> float:
        start = time.perf_counter()
        reply = self._ask("tools/call", self._call)
        elapsed = time.perf_counter() - start
        assert reply.get("result") == RESULT, reply
        return elapsed * 1000

    def _ask(self, method: str, params: Any) -> Any:
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())


def added_ms(folder: Path, name: str, is_stateless: bool) -> float:
    server = [sys.executable, __file__, "--serve"]
    commands = server, [sys.executable, "-m", "callvet", "proxy", str(folder), "--", *server]
    connections = [Connection(command, is_stateless) for command in commands]
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for connection, own in zip(connections, times, strict=True):
            own += [connection.call_ms() for _ in range(CALLS)]
    for connection in connections:
        connection.process.communicate()
    direct, proxied = map(statistics.median, times)
    missed = "  MISSED" if proxied - direct >= GATE_MS else ""
    figures = f"{proxied - direct:.3f} ms ({proxied:.3f} against {direct:.3f})"
    print(f"added to the median call, {name}: {figures}  must: under {GATE_MS:g} ms{missed}")
    return proxied - direct


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "rules", "lists")).mkdir(parents=True)
        (folder / "payees.txt").write_text("\n".join(f"ACCT-{number:04}" for number in range(1000)))
        (folder.parent / "rules.yaml").write_text(RULES)
        added = [added_ms(folder.parent, "handshake", False), added_ms(folder.parent, "stateless", True)]
    sys.exit(max(added) >= GATE_MS)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
