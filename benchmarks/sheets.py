"""Large staff tables and per-tenant limits: `python -m benchmarks.sheets`.

docs/performance-of-features.md gives the method.
"""

import csv
import gc
import json
import random
import statistics
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import xlsxwriter

from benchmarks.__main__ import paired, show
from callvet import Engine
from callvet.reading import entries

ROWS = 50_000
TENANTS = 10_000
TOOLS = 50
LOADS = 5
HEADERS = {"entry": "账号", "aliases": "简称", "from": "生效日期", "until": "有效期至"}
COLUMNS = HEADERS | {"cap": {"header": "单笔限额", "type": "number"}}
PARAMETERS = {
    "properties": {"payee": {"type": "string"}, "amount": {"type": "number"}},
    "required": ["payee", "amount"],
}
RULES = [
    {"field": "payee", "one_of": "payees"},
    {"field": "amount", "amount": {"max": "lists.payees[payee].cap"}},
]


def table(count: int) -> list[list[Any]]:
    """Every row is in force, with one of 200 caps and 1,500 dates at each end."""
    chance, today = random.Random(1), date.today()
    return [
        [
            f"SH-{n:06}",
            f"供应商{n}",
            today - timedelta(chance.randint(2, 1500)),
            today + timedelta(chance.randint(2, 1500)),
            chance.randint(1, 200) * 500,
        ]
        for n in range(count)
    ]


def folder(root: Path, ending: str, count: int, tools: int = 1) -> Path:
    (root / "lists").mkdir(parents=True)
    rules = {
        "settings": {"timezone": "Asia/Shanghai"},
        "lists": {"payees": {"columns": COLUMNS}},
        "tools": {f"pay{n}": {"parameters": PARAMETERS, "rules": RULES} for n in range(tools)},
    }
    (root / "rules.yaml").write_text(json.dumps(rules, ensure_ascii=False), "utf-8")
    path, rows = root / f"lists/payees.{ending}", [[*HEADERS.values(), "单笔限额"], *table(count)]
    if ending == "csv":
        with path.open("w", encoding="gbk", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
            sheet = workbook.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return root


def load_seconds(root: Path) -> tuple[float, str]:
    """From the files to the first verdict. On a busy machine, only the processor's time says much."""
    times = []
    for _ in range(LOADS):
        gc.collect()  # of the engine before
        start, used = time.perf_counter(), time.process_time()
        engine = Engine(root)
        assert engine.check("pay0", {"payee": f"供应商{ROWS - 1}", "amount": 1}).ok
        times.append((time.perf_counter() - start, time.process_time() - used))
        del engine
    elapsed, processor = map(statistics.median, zip(*times, strict=True))
    return elapsed, f"{elapsed:.2f} s ({processor:.2f} s of processor)"


def loading(scratch: Path) -> None:
    for ending, most in ("csv", 1), ("xlsx", 4):
        seconds, figure = load_seconds(folder(scratch / ending, ending, ROWS))
        show(f"load {ROWS:,} rows from {ending}", figure, f"{most} s", seconds <= most)
    many = folder(scratch / "many", "csv", ROWS, TOOLS)
    with mock.patch.object(entries, "Spellings", wraps=entries.Spellings) as index:
        engine = Engine(many)
        assert all(engine.check(f"pay{n}", {"payee": "sh-000007", "amount": 1}).ok for n in range(TOOLS))
    built = sum(bool(call.args[0]) for call in index.call_args_list)
    del engine, index
    show(
        f"indexes built for {TOOLS} tools",
        f"{built}, in {load_seconds(many)[1]}",
        "1",
        built == 1,
    )


def checking(scratch: Path) -> None:
    def side(root: Path, count: int) -> Any:
        engine, chance = Engine(root), random.Random(2)
        calls = [
            json.dumps({"payee": f"SH-{chance.randrange(count):06}", "amount": 12.5}) for _ in range(5000)
        ]
        assert all(engine.check("pay0", call).ok for call in calls)
        return lambda call: engine.check("pay0", call), calls

    ratio, times = paired(side(scratch / "csv", ROWS), side(folder(scratch / "small", "csv", 20), 20))
    show(f"a check, {ROWS:,} rows against 20", f"{ratio:.2f}x its time {times}", "1.2x", ratio <= 1.2)


def tenants(scratch: Path) -> None:
    contexts = [{"tenant": f"t{n}"} for n in range(TENANTS)]
    random.Random(3).shuffle(contexts)
    call = json.dumps({"payee": "SH-000001", "amount": 12.5})

    def side(name: str, cap: Any, caps: int) -> Any:
        rules = {
            "settings": {"context": {"properties": {"tenant": {"type": "string"}}}},
            "values": {"caps": {f"t{n}": 1000 + n % caps for n in range(TENANTS)}},
            "tools": {
                "pay": {"parameters": PARAMETERS, "rules": [{"field": "amount", "amount": {"max": cap}}]}
            },
        }
        (path := scratch / f"{name}.yaml").write_text(json.dumps(rules))
        engine = Engine(path)
        assert all(engine.check("pay", call, context=context).ok for context in contexts)
        return lambda context: engine.check("pay", call, context=context), contexts

    for caps in 20, TENANTS:
        ratio, times = paired(side("each", "values.caps[context.tenant]", caps), side("constant", 1000, caps))
        measure = f"{TENANTS:,} tenants, {caps:,} caps, against one"
        show(measure, f"{ratio:.2f}x its time {times}", "1.3x", ratio <= 1.3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for part in loading, checking, tenants:
            part(Path(directory))
