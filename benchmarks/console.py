"""How soon each page of `callvet console` answers, with a 50,000-row list and a log of a million lines.

python -m benchmarks.console [--lines N]. It needs Linux or macOS, and room for about 1,000 bytes a line.
It exits with 1 if any page fails, or misses the gate on its first answer or in the median.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import httpx

from callvet import Engine

RULES = Path(__file__).parent.parent / "rules"
ZONE = ZoneInfo("Asia/Shanghai")
GATE = 0.5  # seconds
ROWS = 50_000
CALLERS = 20_000
DAYS = 30
REPEATS = 7
# In each copy of these calls, this stands for a new number, and this for one of the callers.
UNIQUE, CALLER = "0000000uniq", "user-0000000"
TITLE = "The VPN drops every few minutes on the third floor 三楼的网络每隔几分钟就断开"
TICKET = {"title": f"{TITLE} {UNIQUE}", "priority": "P2", "team": "网络组"}
TRANSFER = {"payee": "SH-1001", "amount": 4000, "currency": "CNY"}
CALLS = [
    ("create_ticket", {**TICKET, "team": "网络运维组"}),
    ("create_ticket", TICKET),
    ("transfer", TRANSFER),
    ("create_ticket", {**TICKET, "team": "网管"}),
    ("transfer", {**TRANSFER, "payee": f"XX-{UNIQUE}"}),
    ("weather_query", {"city": "上海"}),
    ("create_ticket", TICKET),
    ("transfer", {**TRANSFER, "amount": 8000}),
    (f"tool_{UNIQUE}", {}),
    ("weather_query", {"city": "Beijing"}),
]


def write_rules(folder: Path) -> None:
    """The sample folder, with its list of payees grown to 50,000 rows."""
    shutil.copytree(RULES, folder)
    path, chance = folder / "lists/payees.csv", random.Random(1)
    count = ROWS - len(path.read_text("utf-8").splitlines()) + 1
    with path.open("a", encoding="utf-8", newline="") as file:
        for n in range(count):
            until = date.today() + timedelta(chance.randint(2, 1500))
            code, cap = f"Q{chr(65 + n // 10_000)}-{n % 10_000:04}", chance.randint(1, 200) * 500
            csv.writer(file).writerow([code, f"供应商{n}", cap, "2024-01-01", until, f"Contract {n}"])


def write_log(path: Path, rules: Path, lines: int) -> None:
    """Real lines from an engine, repeated over the last 30 days with new numbers and callers, and a torn one."""
    now, chance = datetime.now(ZONE).replace(microsecond=0), random.Random(1)
    with Engine(rules, log=path) as engine:
        for tool, arguments in CALLS:
            engine.check(
                tool, json.dumps(arguments), context={"user_id": CALLER}, conversation=UNIQUE, now=now
            )
    block, blocks = path.read_text("utf-8"), lines // len(CALLS)
    with path.open("w", encoding="utf-8") as file:
        for number in range(blocks):
            moment = now - timedelta(days=DAYS) * (1 - (number + 1) / blocks)
            text = block.replace(UNIQUE, f"{number:07}").replace(now.isoformat(), moment.isoformat())
            file.write(text.replace(CALLER, f"user-{chance.randrange(min(CALLERS, blocks // 5)):07}"))
        file.write(block[:50])


def addresses() -> list[str]:
    """The searches that find nothing are the hardest: each filter is common, and they never meet."""
    day = str(datetime.now(ZONE).date() - timedelta(DAYS - 1))
    searches = [
        {"caller": "user-0000042"},
        {"caller": "nobody"},
        {"tool": "transfer"},
        {"verdict": "reject"},
        {"day": day},
        *({"value": value} for value in ("网", "运维", "vpn", TITLE, "0000042", "10101010", "no such value")),
        {"caller": "user-0000042", "value": TITLE},
        {"tool": "create_ticket", "verdict": "confirm"},
        {"tool": "transfer", "value": "vpn"},
        {"tool": "transfer", "value": TITLE},
        {"tool": "create_ticket", "verdict": "corrected", "value": "运维"},
        {"value": "网络运维组 SH-1001"},
        {"value": f"{TITLE} 10101010"},
        {"value": f"{TITLE} 网管 运维"},
        {"caller": "user-0000042", "tool": "transfer", "verdict": "reject", "value": "xx", "day": day},
    ]
    return [
        *("/", "/lists", "/lists/payees"),
        *(f"/lists/payees?{urlencode({'q': words})}" for words in ("供应商", "QE-0042", "no such value")),
        *("/limits", "/review", "/history", "/calls"),
        *(f"/calls?{urlencode(search)}" for search in searches),
        *("/try", "/approvals", "/rules"),
    ]


def timed(client: httpx.Client, address: str) -> tuple[float, httpx.Response]:
    started = time.perf_counter()
    response = client.get(address)
    return time.perf_counter() - started, response


def wait_for_index(client: httpx.Client, started: float) -> None:
    """Meanwhile, ask for the Calls page once a second, as a person who waits for it would."""
    waits = []
    while True:
        seconds, response = timed(client, "/calls")
        waits.append(seconds)
        if "data-refresh" not in response.raise_for_status().text:
            break
        time.sleep(1)
    print(
        f"indexed {time.monotonic() - started:.0f} s after the start; meanwhile /calls answered in",
        f"{statistics.median(waits):.3f} s, and {max(waits):.3f} s at worst",
        flush=True,
    )


def time_pages(client: httpx.Client) -> bool:
    is_met = True

    def time_page(address: str) -> str:
        nonlocal is_met
        answers = [timed(client, address) for _ in range(REPEATS)]
        (first, response), median = answers[0], statistics.median(seconds for seconds, _ in answers)
        failure = "MISSED" if max(first, median) >= GATE else ""
        failure = f"HTTP {response.status_code}" if response.status_code != 200 else failure
        is_met &= not failure
        shown = " ".join([response.url.path, *(f"{k}={v[:30]}" for k, v in response.url.params.items())])
        print(f"{first:6.3f} {median:6.3f}  {failure or 'ok':8}  {shown}", flush=True)
        return response.text

    print(f" first median  (seconds, against a gate of {GATE})")
    for address in addresses():
        time_page(address)
    for search in "value=运维", "value=xx":  # refused by a short list, and by the long one
        time_page(re.findall(r"/calls/\d+", client.get(f"/calls?{search}").text)[0])
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    lines = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as name:
        rules, log, records = (Path(name) / each for each in ("rules", "calls.jsonl", "records"))
        write_rules(rules)
        write_log(log, rules, lines)
        print(f"{ROWS:,} rows; {lines:,} lines, {log.stat().st_size / 1e6:,.0f} MB", flush=True)
        options = ["--log", log, "--records", records, "--port", "0"]
        command, started = [sys.executable, "-m", "callvet", "console", rules, *options], time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                link = httpx.URL(process.stdout.readline().split()[-1])
                with httpx.Client(base_url=link.join("/"), timeout=600, trust_env=False) as client:
                    client.get(link)
                    wait_for_index(client, started)
                    is_met = time_pages(client)
                size = sum(path.stat().st_size for path in records.iterdir())
            finally:
                process.terminate()
            usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"records {size / 1e6:,.0f} MB; peak memory {peak / 1e6:,.0f} MB;",
        f"processor time {usage.ru_utime + usage.ru_stime:.0f} s",
    )
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
