"""A log that is shared among processes gives what one process gives."""

import io
import json
import os
import pickle
import random
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest
from click.testing import CliRunner

from callvet import Engine
from callvet.cli import main
from callvet.cli.lines import lines_from, numbered_lines, parts_of
from callvet.traffic.tally import Tally
from tests.support import NOW, eventually, obj, table, write

SHAPE = obj(n="integer", team="string", size={"enum": ["S", "M"]}, pin="string")
JUNK = [b"", b"  ", b'{"version": 1, "ti', b'{"version": 2}', b'{"version": 3}', b"\xff\xe7", b"\0\0", b"[]"]


def rules(teams, most, *more):
    checks = [
        {"field": "team", "one_of": teams},
        {"id": "few", "require": f"not has(n) or n < {most}"},
        {"id": "ask", "require": f"not has(n) or n != {most - 2}", "otherwise": "confirm"},
        {"id": "odd", "require": f"not has(n) or n != {most - 4}", "otherwise": "warn"},
        {"id": "note", "require": f"not has(n) or n != {most - 5}", "otherwise": "log"},
        *more,
    ]
    return {"rules.yaml": {"tools": {name: {"parameters": SHAPE, "rules": checks} for name in ("t", "u")}}}


OLD = rules([{"网络组": ["网管"]}, "Security"], 7)
NEW = rules(
    [{"网络组": ["网络运维组"]}, "security"], 8, {"require": "context.vip", "when": "has(n) and n == 0"}
)


def random_lines(folder, seed, count):
    """What an engine logs of random calls, in a few conversations, with dry runs before some of them."""
    chance, path, now, waiting = random.Random(seed), folder / "engine.jsonl", NOW, []
    write(folder / "old", OLD)
    values = {
        "n": [*range(10), "3", "x"],
        "team": ["网络组", "网络组", "网管", "网络运维组", "security", "Security", "\ud800"],
        "size": ["S", "M", "Small"],
    }
    with Engine(folder / "old", log=path, state=":memory:") as engine:
        for _ in range(count):
            now += timedelta(seconds=chance.choice([1, 1, 1, 30, -20, 900]))
            if waiting and chance.random() < 0.25:
                waiting.pop(chance.randrange(len(waiting)))(now=now)
                continue
            arguments = {key: chance.choice(each) for key, each in values.items() if chance.random() < 0.6}
            rare = f"rare{chance.randrange(40)}"
            arguments |= chance.choice([{}] * 8 + [{rare: 1}, {"team": rare}, {"pin": "1234"}])
            check = partial(
                engine.check,
                chance.choice(["t", "t", "t", "u", "u", "T", rare]),
                chance.choice([arguments, json.dumps(arguments)]),
                conversation=chance.choice([None, *"abcdefgh"]),
            )
            dry_run = chance.random() < 0.3
            waiting += [check] * dry_run
            check(now=now, dry_run=dry_run)
    return path.read_bytes().splitlines()


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    return random_lines(tmp_path_factory.mktemp("traffic"), 0, 1500)


@pytest.fixture(params=["replay", "report"])
def command(request, folder, log, lines, monkeypatch):
    write(folder, NEW)
    write(log.parent, {log.name: b"\n".join(lines)})
    monkeypatch.setattr("callvet.cli.logs._BYTES_FOR_A_WORKER", 1000)
    monkeypatch.setattr("callvet.cli.lines._PART_BYTES", 30_000)
    monkeypatch.setattr("callvet.cli.lines._NOTE_EVERY", 100)
    options = [folder] if request.param == "replay" else ["--top", 1000, "--min-count", 1]
    return [request.param, *options, log, "--json"]


class SmallTally(Tally):
    def __init__(self, *_):
        super().__init__(6)


def seen(result):
    return result.exit_code, result.stdout, result.stderr


@pytest.mark.parametrize("seed", range(25))
def test_any_cutting_gives_the_same_output(seed, command, lines, log, run, monkeypatch):
    """The limits are small, so that tables overflow and dry runs fall on both sides of the look-ahead."""
    chance, cuts = random.Random(seed), []

    def in_this_process(prepare, parts, count):
        do = prepare()
        for part in parts:
            cuts.append(part)
            yield pickle.loads(pickle.dumps(do(part)))

    monkeypatch.setattr("callvet.cli.logs.in_workers", in_this_process)
    monkeypatch.setattr("callvet.cli.lines._PART_BYTES", chance.choice([300, 2000, 20_000]))
    monkeypatch.setattr("callvet.traffic.rows.LOOK_AHEAD", chance.choice([1, 4, 30]))
    monkeypatch.setattr("callvet.traffic.replay._MOST_GROUPS", chance.choice([2, 2000]))
    monkeypatch.setattr("callvet.traffic.retries._MOST_WAITING", chance.choice([3, 100]))
    monkeypatch.setattr("callvet.traffic.figures.Tally", SmallTally if seed % 2 else Tally)
    start = chance.randrange(len(lines) - 300)
    chosen = lines[start : start + 300]
    for _ in range(20):
        chosen.insert(chance.randrange(len(chosen)), chance.choice(JUNK))
    log.write_bytes(b"".join(line + chance.choice([b"\n", b"\n", b"\r\n", b"\r"]) for line in chosen)[:-20])
    alone = run(*command, "--jobs", 1)
    assert alone.exit_code == 0 and not cuts
    assert seen(run(*command, "--jobs", 2)) == seen(alone)
    assert len(cuts) > 3


@pytest.mark.parametrize("size", [2, 3, 7, 100])
def test_parts_hold_each_line_once_with_its_number(size, monkeypatch):
    monkeypatch.setattr("callvet.cli.lines._PART_BYTES", size)
    monkeypatch.setattr("callvet.cli.lines.LONGEST_LINE", 12)
    pieces = [b"\n", b"\r", b"\r\n", b"a", b"x" * 13, "网\u2028".encode(), b"\xe7", b"\xef\xbb\xbf", b"\x0c"]
    chance = random.Random(size)
    for _ in range(200):
        data = b"".join(chance.choices(pieces, k=chance.randrange(4, 25)))
        file, found = io.BufferedReader(io.BytesIO(data)), []
        for part in parts_of(file):
            with lines_from(file, part) as (own, _):
                found += own
        assert repr(found) == repr(list(numbered_lines(io.BytesIO(data), "reading"))), data


def test_real_workers_give_the_same_output(command, run):
    alone = run(*command, "--jobs", 1)
    data = json.loads(alone.stdout)
    assert all(data["changes"].values()) and data["reasons"] if command[0] == "replay" else data["advice"]
    assert seen(run(*command, "--jobs", 3)) == seen(alone)


@pytest.mark.parametrize("source", ["short file", "standard input", "UTF-16", "one core"])
def test_no_worker_is_started_for(source, command, log, run, monkeypatch):
    expected, given = run(*command, "--jobs", 1), None
    monkeypatch.setattr("callvet.cli.logs.in_workers", lambda *_: pytest.fail("a worker was started"))
    monkeypatch.setattr("callvet.cli.logs.cores", lambda: 1 if source == "one core" else 8)
    if source == "short file":
        monkeypatch.setattr("callvet.cli.logs._BYTES_FOR_A_WORKER", log.stat().st_size // 2 + 1)
    elif source == "UTF-16":
        log.write_text(log.read_text("utf-8"), "utf-16")
    elif source == "standard input":
        command[command.index(log)], given = "-", log.read_bytes()
    assert seen(CliRunner().invoke(main, list(map(str, command)), input=given)) == seen(expected)


# The rest run the command in a process of its own, with a rule kind that can misbehave in a worker.
START = """
import signal
from callvet.cli import lines, logs, main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
logs._BYTES_FOR_A_WORKER, lines._PART_BYTES = 1000, 30_000
main()
"""
PLUGIN = """
import multiprocessing, os, pathlib, signal, sys, time
from callvet import Fail, rule

IN_WORKER = multiprocessing.parent_process() is not None
TOOLS = [{"name": "u", "input_schema": {"type": "object", "properties": {"n": {"type": "integer"}}}}]
print("the plugin is loading", file=sys.stderr)
calls = 0
AT_IMPORT

@rule("even", types=["integer"])
def even():
    def check(value, call):
        global calls
        calls += 1
        if IN_WORKER:
            pathlib.Path(f"{os.getpid()}.pid").touch()
            IN_CHECK
        return Fail("It is odd.") if value % 2 else None
    return check
"""
STOPPED = "A worker process has stopped, so this one reads the rest of the log by itself.\n"


@pytest.fixture
def start(tmp_path, lines):
    started = []

    def start(jobs, at_import="", in_check=""):
        plugin = PLUGIN.replace("AT_IMPORT", at_import).replace("IN_CHECK", in_check)
        write(tmp_path, {"calls.jsonl": b"\n".join(lines), "kinds.py": plugin})
        even = {"rules": [{"field": "n", "even": {}}]}
        write(tmp_path, {"rules/rules.yaml": {"tools": {"t": {"parameters": SHAPE, **even}, "u": even}}})
        options = f"replay rules calls.jsonl --plugin kinds.py --tools kinds.py:TOOLS --jobs {jobs}".split()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        command = [sys.executable, "-B", "-c", START, *options]
        started.append(subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@table(
    ("at_import", "in_check", "note"),
    {
        "all is well": ("", "", ""),
        "a worker is killed": ("", "if calls == 150: os.kill(os.getpid(), signal.SIGKILL)", STOPPED),
        "a worker cannot load": ("assert not IN_WORKER", "", STOPPED),
        "the rules are edited": (
            "if IN_WORKER: pathlib.Path('rules/rules.yaml').write_text('tools: {}')",
            "",
            STOPPED,
        ),
    },
)
def test_plugins_and_tools_reach_the_workers_or_the_parent_takes_over(
    at_import, in_check, note, start, tmp_path
):
    output, errors = start(1).communicate(timeout=120)
    assert "u  even(n)" in output
    process = start(2, at_import, in_check)
    assert (*process.communicate(timeout=120), process.returncode) == (output, errors + note, 0)
    assert len(list(tmp_path.glob("*.pid"))) == (0 if at_import else 2)


def test_a_log_that_is_rotated_is_read_to_its_end(start):
    output, _ = start(1).communicate(timeout=120)
    rotate = "if not IN_WORKER: os.rename('calls.jsonl', 'old.jsonl'); pathlib.Path('calls.jsonl').touch()"
    assert start(2, rotate).communicate(timeout=120)[0] == output


@table(
    ("stop", "pause", "status", "said"),
    {
        "Ctrl-C": (lambda pid: os.killpg(pid, signal.SIGINT), 600, 1, "\nAborted!\n"),
        "the parent is killed": (lambda pid: os.kill(pid, signal.SIGKILL), 0.02, -signal.SIGKILL, ""),
    },
)
def test_workers_end_with_the_command(stop, pause, status, said, start, tmp_path):
    process = start(2, in_check=f"time.sleep({pause})")
    eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 2, 120)
    stop(process.pid)
    # The workers share these pipes, so they close only when every worker has ended.
    assert process.communicate(timeout=60) == ("", "the plugin is loading\n" + said)
    assert process.returncode == status
