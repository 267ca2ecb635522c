"""A rule folder for the service's tests, and a real `callvet serve` process."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

import httpx

from tests.support import ROOT, eventually

TOKEN, APPROVER_TOKEN = "agent-token", "approver-token"
AGENT, APPROVER = ({"authorization": f"Bearer {token}"} for token in (TOKEN, APPROVER_TOKEN))
TOKENS = {"CALLVET_TOKEN": TOKEN, "CALLVET_APPROVER_TOKEN": APPROVER_TOKEN}
USER = {"user_id": "u1"}

RULES = """
settings: {timezone: Asia/Shanghai}
tools:
  echo:
    parameters:
      properties: {value: {}, number: {type: number}, numbers: {type: array}, password: {type: string}}
  pay:
    parameters: {properties: {amount: {type: number}}, required: [amount]}
    rules:
      - {field: amount, amount: {decimals: 2}}
      - {id: monthly, budget: {sum: amount, max: 100, per: month}}
  wipe:
    risk: critical
    parameters: {properties: {disk: {type: string}, size: {type: number}}}
  cancel:
    parameters: {properties: {order: {type: string}}}
    rules:
      - {field: order, seen: [user, results]}
  compare:
    when: context.role == 'auditor'
    parameters: {properties: {low: {type: string}}}
    rules:
      - require: context.a > context.b
"""


def exactly(response):
    return json.loads(response.text, parse_float=Decimal)


def check(client, tool, arguments=None, **options):
    response = client.post("/v1/check", json={"tool": tool, "arguments": arguments, **options})
    assert response.status_code == 200, response.text
    return response.json()


def pay(client, amount, **options):
    """On a fixed day, so that no test meets the end of a month."""
    return check(client, "pay", {"amount": amount}, now="2027-01-04T10:00:00+08:00", **options)


def release(client, id):
    response = client.post("/v1/release", json={"id": id})
    assert response.status_code == 200, response.text
    return response.json()["released"]


def codes(verdict):
    return [problem["code"] for problem in verdict["problems"]]


def environment_with(variables):
    return {name: value for name, value in os.environ.items() if name not in TOKENS} | variables


class Served:
    """The process leads a group of its own, so that `close` can end all that it started."""

    def __init__(self, scratch, *arguments, environment=TOKENS):
        scratch.mkdir()
        self._out, self._err, self._clients = scratch / "out", scratch / "err", []
        command = [sys.executable, "-m", "callvet", "serve", "--port", "0", *map(str, arguments)]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                command, stdout=out, stderr=err, env=environment_with(environment), start_new_session=True
            )

    def wait_until_serving(self):
        eventually(lambda: self.printed.endswith("\n") or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.logged
        self.url = re.search(r"http://\S+", self.printed)[0]

    @property
    def printed(self):
        return self._out.read_text("utf-8")

    @property
    def logged(self):
        return self._err.read_text("utf-8")

    def client(self, headers=AGENT):
        limits = httpx.Limits(keepalive_expiry=None)
        client = httpx.Client(
            base_url=self.url, headers=headers, timeout=60, limits=limits, verify=False, trust_env=False
        )
        self._clients.append(client)
        return client

    def living(self):
        """The ids of the group's processes, less those that have ended and only wait to be reaped."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, group = stat.read_text().rpartition(")")[2].split()[:3]
                found += [int(stat.parent.name)] * (int(group) == self.process.pid and state != "Z")
        return found

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        for client in self._clients:
            client.close()
        for pid in self.living():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()


@contextmanager
def _locked(folder):
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def installed(name, version, install):
    """An ignored folder that `install` fills once for each version, however many test processes ask at a time."""
    folder = ROOT / f".venv-{name}"
    with _locked(folder):
        stamp = folder / "installed"
        if not stamp.exists() or stamp.read_text() != version:
            install(folder)
            stamp.write_text(version)
    return folder


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", timeout=600, **options
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    return done.stdout
