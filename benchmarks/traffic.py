"""Time and peak memory of `callvet replay` and `callvet report` on a long log, and what logging costs a check.

python -m benchmarks.traffic [--lines N]. It needs Linux or macOS, and room for about 700 bytes a line.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from callvet import Engine

RULES = Path(__file__).parent.parent / "rules"
TICKET = {"title": "VPN is down", "priority": "P2", "team": "网络组"}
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
    with Engine(RULES, log=path) as engine:
        for tool, arguments, conversation in CALLS:
            engine.check(tool, json.dumps(arguments), conversation=UNIQUE + conversation)
    block = path.read_text("utf-8")
    with path.open("w", encoding="utf-8") as file:
        for number in range(lines // len(CALLS)):
            file.write(block.replace(UNIQUE, f"uniq{number:07}"))
        file.write(block[:50])


def measure(*arguments: object) -> dict[str, object]:
    """Peak memory is the process's largest resident set, as the kernel reports it."""
    started = time.monotonic()
    command = [sys.executable, "-m", "callvet", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return {
        "seconds": round(time.monotonic() - started),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
        "peak_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        **{key: result[key] for key in ("rows", "calls", "changed", "cannot_judge") if key in result},
    }


def check_microseconds(log: Path | None) -> float:
    text = json.dumps(TICKET)
    with Engine(RULES, log=log) as engine:
        return round(
            min(timeit.repeat(lambda: engine.check("create_ticket", text), number=100, repeat=50)) * 1e4, 1
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    lines = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(
            "a valid call, in µs:",
            check_microseconds(None),
            "and with a log",
            check_microseconds(folder / "short"),
        )
        log, tighter = folder / "calls.jsonl", shutil.copytree(RULES, folder / "rules")
        write_log(log, lines)
        values = tighter / "values.yaml"
        values.write_text(values.read_text("utf-8").replace("CNY: 5000", "CNY: 3000"), "utf-8")
        print(f"{lines:,} lines, {log.stat().st_size / 1e6:,.0f} MB", flush=True)
        print("report", measure("report", log, "--html", folder / "report.html"), flush=True)
        print("replay", measure("replay", tighter, log))


if __name__ == "__main__":
    main()
