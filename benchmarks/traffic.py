"""Time and peak memory of `callvet replay` and `callvet report` on a long log.

python -m benchmarks.traffic [--lines N]. It needs Linux or macOS, and room for about 700 bytes a line.

Each command's time is also given in passes, where a pass is the time that `json.loads` takes over the same log in
this run. That figure can be compared between machines with as many cores. It includes starting the processes, which
weighs more in a short log.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from callvet import Engine
from callvet.cli.workers import cores

RULES = Path(__file__).parent.parent / "rules"
# The passes that commit 302809f takes, in its one process. docs/performance.md gives the method.
BASELINE = {"report": 8.3, "replay": 13.8}
TICKET = {"title": "VPN is down", "priority": "P2", "team": "网络组"}
LINES = 1_000_000
UNIQUE = "uniq0000000"
# Conversation ids, refused values, unknown keys and made-up tool names all differ. Two rejections are never retried.
CALLS = [
    ("create_ticket", {**TICKET, "team": UNIQUE}, "a"),
    ("create_ticket", TICKET, "a"),
    ("create_ticket", {**TICKET, "team": UNIQUE, UNIQUE: 1}, "b"),
    (UNIQUE, {}, "c"),
    ("transfer", {"payee": "SH-1001", "amount": 4000, "currency": "CNY"}, "d"),
]


def write_log(path: Path, lines: int) -> None:
    """Real lines from an engine, repeated with a new number each time, and a torn one at the end."""
    path.unlink(missing_ok=True)
    with Engine(RULES, log=path, state=":memory:") as engine:
        for tool, arguments, conversation in CALLS:
            engine.check(tool, json.dumps(arguments), conversation=UNIQUE + conversation)
    block = path.read_text("utf-8")
    with path.open("w", encoding="utf-8") as file:
        for number in range(lines // len(CALLS)):
            file.write(block.replace(UNIQUE, f"uniq{number:07}"))
        file.write(block[:50])


def seconds_to_parse(log: Path) -> float:
    started = time.monotonic()
    with log.open(encoding="utf-8") as lines:
        for line in lines:
            if line.endswith("\n"):  # the last is torn
                json.loads(line)
    return time.monotonic() - started


def measure(name: str, *arguments: object, one_pass: float) -> dict[str, float]:
    """Processor time is that of all the processes. Peak memory is the largest resident set of any one of them."""
    started = time.monotonic()
    command = [sys.executable, "-m", "callvet", name, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.monotonic() - started
    return {
        "seconds": round(seconds, 1),
        "passes": round(seconds / one_pass, 2),
        "baseline_passes": BASELINE[name],
        "share_of_baseline": round(seconds / one_pass / BASELINE[name], 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        **{key: result[key] for key in ("rows", "calls", "changed", "cannot_judge") if key in result},
    }


def on_a_long_log(folder: Path, lines: int = LINES) -> dict[str, dict[str, float]]:
    """The figures of each command."""
    log, tighter = folder / "long.jsonl", shutil.copytree(RULES, folder / "tighter")
    write_log(log, lines)
    values = tighter / "values.yaml"
    values.write_text(values.read_text("utf-8").replace("CNY: 5000", "CNY: 3000"), "utf-8")
    one_pass = statistics.median(seconds_to_parse(log) for _ in range(3))
    return {
        "replay": measure("replay", tighter, log, one_pass=one_pass),
        "report": measure("report", log, "--html", folder / "report.html", one_pass=one_pass),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=LINES, help="the length of the log")
    with tempfile.TemporaryDirectory() as scratch:
        for command, figures in on_a_long_log(Path(scratch), parser.parse_args().lines).items():
            print(f"{command} on {cores()} cores:", figures)
