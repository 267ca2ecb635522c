"""The real command: its start, its workers, and its end."""

import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from urllib.parse import urlsplit

import httpx
import pytest

from tests.servers.service.support import (
    APPROVER_TOKEN,
    RULES,
    TOKEN,
    TOKENS,
    check,
    environment_with,
    pay,
    release,
)
from tests.support import callvet, eventually, table, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")

PROBES = """
tools:
  whoami:
    parameters: {properties: {}}
    rules: [{require: pid() == 0, message: "{pid()}"}]
  slow:
    parameters: {properties: {path: {type: string}}}
    rules: [{require: wait_for(path)}]
  fragile:
    parameters: {properties: {note: {type: string}}}
    rules: [{require: fail_on(note)}]
"""
PLUGIN = """
import os, pathlib, time
from callvet import lookup

@lookup("pid")
def pid():
    return os.getpid()

@lookup("wait_for")
def wait_for(path):
    pathlib.Path(path).touch()
    while os.path.exists(path):
        time.sleep(0.01)
    return True

@lookup("fail_on")
def fail_on(note):
    raise ValueError(f"no such note: {note}")
"""


@pytest.fixture
def start(serve, folder, tmp_path):
    write(tmp_path, {"rules/rules.yaml": RULES, "rules/probes.yaml": PROBES, "probes.py": PLUGIN})
    return lambda *more, **options: serve(folder, "--plugin", tmp_path / "probes.py", *more, **options)


def whoami(client):
    return int(check(client, "whoami", {})["problems"][0]["message"])


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def each_worker(served, count, **options):
    """A client for each worker, by its process id. Those already found are paused, so another has to answer."""
    clients = {}
    with ExitStack() as stack:
        for _ in range(count):
            client = served.client(**options)
            clients[pid := whoami(client)] = client
            stack.enter_context(paused(pid))
    assert len(clients) == count
    return clients


def passes(client):
    found = re.search(r'calls_total\{tool="pay",status="pass"\} (\d+)', client.get("/metrics").text)
    return int(found[1]) if found else 0


def spend_all(client):
    """The ids of the payments that passed, until the budget is gone."""
    ids = []
    while (verdict := pay(client, 1))["ok"]:
        ids.append(verdict["id"])
    assert verdict["problems"][0]["code"] == "over_budget"
    return ids


def test_four_workers_never_overspend_and_a_killed_one_loses_nothing(start, state):
    served = start("--workers", 4, "--state", state)
    workers = each_worker(served, 4)
    clients = list(workers.values())
    first = [pay(client, 1)["id"] for client in clients]
    with ThreadPoolExecutor(4) as pool:
        rest = [id for ids in pool.map(spend_all, clients) for id in ids]
    assert len(rest) == 96
    assert [passes(client) for client in clients] == [100] * 4
    assert all(release(clients[0], id) for id in rest[:60])

    # One is killed while all four spend those 60 again. Only the call that it was answering may go unanswered.
    killed, passed = next(iter(workers)), []

    def spend(pid):
        with suppress(httpx.TransportError) if pid == killed else nullcontext():
            while (verdict := pay(workers[pid], 1))["ok"]:
                passed.append(verdict["id"])

    with ThreadPoolExecutor(4) as pool:
        spending = pool.map(spend, workers)
        eventually(lambda: len(passed) >= 10)
        os.kill(killed, signal.SIGKILL)
        list(spending)
    assert len(passed) in (59, 60)

    eventually(lambda: f"worker {killed} ended" in served.logged)
    replaced = each_worker(served, 4)
    clients = list(replaced.values())
    assert killed not in replaced
    (counted,) = {passes(client) for client in clients}
    assert 100 <= counted <= 160
    assert not any(pay(client, 1)["ok"] for client in clients)
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(release, clients, [first[0]] * 4)) == 1  # which the killed one had spent

    assert served.stop() == 0
    client = start("--state", state).client()
    assert [release(client, id) for id in first] == [False, True, True, True]
    assert all(release(client, id) for id in passed)
    assert len(spend_all(client)) == 4 + len(passed)


def test_workers_share_a_made_token_follow_edits_and_outlast_a_broken_one(start, folder):
    served = start("--workers", 2, "--inbox", environment={"CALLVET_TOKEN": ""})
    (token,) = re.findall("token is: (.+)", served.printed)
    assert "CALLVET_APPROVER_TOKEN is not set" in served.printed
    headers = {"authorization": f"Bearer {token}"}
    workers = each_worker(served, 2, headers=headers)
    write(folder, {"rules.yaml": RULES.replace("max: 100", "max: 5")})
    eventually(lambda: not any(pay(client, 6, dry_run=True)["ok"] for client in workers.values()))

    write(folder, {"broken.yaml": "tolls: {}"})
    killed, survivor = workers
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: "ended with status 2" in served.logged, 60)  # its replacement cannot load the rules
    assert whoami(served.client(headers)) == survivor
    (folder / "broken.yaml").unlink()
    assert survivor in each_worker(served, 2, headers=headers)
    assert token not in served.logged and "Traceback" not in served.logged


def is_refused(url):
    try:
        socket.create_connection(("127.0.0.1", urlsplit(url).port)).close()
    except ConnectionError:
        return True
    return False


@table(
    "workers, send, number, status",
    {
        "SIGTERM": (1, os.kill, signal.SIGTERM, 0),
        "SIGTERM with workers": (2, os.kill, signal.SIGTERM, 0),
        "Ctrl-C with workers": (2, os.killpg, signal.SIGINT, 0),
        "the supervisor is killed": (2, os.kill, signal.SIGKILL, -9),
    },
)
def test_a_request_in_flight_is_finished_and_no_process_stays(start, tmp_path, workers, send, number, status):
    served, flag = start("--workers", workers), tmp_path / "waiting"
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(check, served.client(), "slow", {"path": str(flag)})
        try:
            eventually(flag.exists)
            send(served.process.pid, number)
            eventually(lambda: is_refused(served.url))
        finally:
            flag.unlink()
        assert answer.result()["ok"]
    assert served.process.wait(60) == status
    eventually(lambda: not served.living())
    assert "Traceback" not in served.logged


def test_no_argument_or_token_is_logged(start):
    served, secret = start("--allow-host", "rules.example"), "hunter2hunter2"
    client = served.client()
    assert client.get("/healthz", headers={"host": "rules.example"}).status_code == 200
    check(client, "fragile", {"note": secret})
    check(client, secret, {secret: secret})
    client.post("/v1/check", content=f'{{"tool": "{secret}", ')
    client.get(f"/{secret}?token={secret}", headers={"authorization": f"Bearer {secret}"})
    head = f"POST /v1/check HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    for sent in (
        f"{secret} {TOKEN}\r\n\r\n",
        f"{head}Content-Length: 99\r\n\r\n{secret}",
        f"{head}{secret}\r\n\r\n",
    ):
        with socket.create_connection(("127.0.0.1", urlsplit(served.url).port)) as connection:
            connection.sendall(sent.encode())
    assert check(client, "echo", {})["ok"] and served.stop() == 0
    assert "fail_on" in served.logged and "a request failed" not in served.logged
    assert [each for each in (secret, TOKEN, APPROVER_TOKEN) if each in served.logged + served.printed] == []


@table(
    "files, options, environment, message",
    {
        "broken rules": ({"rules.yaml": "tolls: {}"}, ["--workers", 2], {}, "rules.yaml:1:1"),
        "equal tokens": ({}, [], {"CALLVET_APPROVER_TOKEN": TOKEN}, "must differ"),
        "workers that would count alone": ({}, ["--workers", 2, "--state", ":memory:"], {}, "count alone"),
    },
)
def test_it_does_not_start(folder, files, options, environment, message):
    write(folder, {"rules.yaml": RULES} | files)
    done = callvet("serve", folder, "--port", 0, *options, env=environment_with(TOKENS | environment))
    assert (done.returncode, done.stdout, done.stderr.count(message)) == (2, "", 1)


def test_it_stops_if_its_first_workers_cannot_start(folder, tmp_path):
    plugin = PLUGIN + "import multiprocessing\nassert multiprocessing.parent_process() is None\n"
    write(tmp_path, {"rules/rules.yaml": RULES, "picky.py": plugin})
    done = callvet("serve", folder, "--port", 0, "--workers", 2, "--plugin", tmp_path / "picky.py")
    assert (done.returncode, done.stdout) == (2, "") and "could not start" in done.stderr


def test_a_missing_extra_says_how_to_install_it(folder):
    code = "import sys; sys.modules['uvicorn'] = None; from callvet.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "serve", folder], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install 'callvet[serve]'" in done.stderr
