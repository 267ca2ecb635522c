"""Seeded edits with awkward text, in every format, judged by a real engine."""

import os
import random
import re
from datetime import date, datetime
from decimal import Decimal

import pytest
import yaml

from callvet.console.editing import (
    EditError,
    RowChange,
    check_cells,
    diff,
    download,
    entry_of,
    guess_columns,
    read_table,
    read_upload,
    rows_from,
    tidy_cells,
    write_changes,
)
from callvet.loading.list_settings import Column, ListSettings
from callvet.loading.sheets import read_aliases
from tests.console.editing.support import FULL, PLAIN, cells_of
from tests.sheets import ALLOW, CAP, COLUMNS, HEADERS, PAY, as_csv, as_xlsx
from tests.support import tool

SEEDS = range(int(os.environ.get("CALLVET_SEEDS", "6")))
WORDS = """
no null ~ true 007 1e3 0x1F 1,000 2027-01-01 12:30 6222020200112233445 =1+1 +86 -5 @x *x &x !x %x `x <<
北京 合计 Total payees 账号 café 𠮷 😀 _x0041_ <b> &amp; \\n ' " # : , ; | 、 ， ： [ ] { } ? - > Inc. Li
"""
SPACED = ["a: b", "# x", " #1", "- x", " ", "\n", "\t", "\u2028", "\xa0", "\u200b", "\x0b", "e\u0301"]
PIECES = [*WORDS.split(), *SPACED, "Ａ", "---"]
WITH_KIND = ListSettings("payees", columns=FULL.columns | {"kind": Column("类别", "text", None)})
ROWS = [
    ["付款名单"],
    [*HEADERS, "类别", "备注"],
    ["SH-1001", "沪一", "2024/1/1", "2027/6/30", "5000", "包装", "上海的供应商"],
    ["BJ-2002", "", "", "", "700.5", "", ""],
    ["合计", "", "", "", "5700.5"],
]
GERMAN = [ROWS[1], ["SH-1001", "", "", "30.06.2027", "5.000,50"], ["BJ-2002", "", "", "01.02.2028", "2.000"]]
FILES = {
    "csv": ("csv", as_csv(ROWS, "gbk"), WITH_KIND),
    "German csv": ("csv", as_csv(GERMAN, "utf-8-sig", delimiter=";"), WITH_KIND),
    "tsv": ("tsv", as_csv(ROWS, "utf-16", delimiter="\t"), WITH_KIND),
    "xlsx": (
        "xlsx",
        as_xlsx([*ROWS[:2], ["SH-1001", "沪一", "", date(2027, 6, 30), 5000], ["合计", "", "", "", 5000]]),
        WITH_KIND,
    ),
    "xlsx of text": ("xlsx", as_xlsx(ROWS), WITH_KIND),
    "yaml": (
        "yaml",
        "# 名单\n- SH-1001: {cap: 5000, aliases: [沪一]}  # n\n- BJ-2002: {cap: 7}\n".encode(),
        WITH_KIND,
    ),
    "yaml on lines": (
        "yml",
        b"- SH-1001:\r\n    cap: 5\r\n    aliases:\r\n    - one\r\n    - two\r\n",
        WITH_KIND,
    ),
    "json": ("yaml", b'[\n {"A": {\n  "cap": 5,\n  "kind": "x"\n }},\n {"B": {"cap": 6}}\n]', WITH_KIND),
    "plain yaml": ("yaml", b"- A\n- B: [b]\n- 'C'  # c\n", PLAIN),
    "plain csv": ("csv", b"A\r\nAcme, Inc.\r\n", PLAIN),
    "plain xlsx": ("xlsx", as_xlsx([["A"], [(7, "000")]]), PLAIN),
    "txt": ("txt", b"A\r\nB", PLAIN),
}


def typed_row(chance, table, settings):
    """One that the console would let through."""

    def text():
        return "".join(chance.choices(PIECES, k=chance.choice([1, 1, 2, 3])))

    def aliases():
        return "; ".join(
            f"{text()}{chance.randrange(10**8, 10**9)}{text()}" for _ in range(chance.randint(1, 3))
        )

    makers = {
        "from": lambda: f"{chance.randint(2020, 2025)}/{chance.randint(1, 12)}/{chance.randint(1, 28)}",
        "until": lambda: f"{chance.randint(2027, 2030)}-{chance.randint(1, 12)}-{chance.randint(1, 28)}",
        "cap": lambda: chance.choice(
            ["1.5万", "7.1250", "0.001", "1234567.89", "5000", "12", "1234567890123456789"]
        ),
        "aliases": aliases,
    }
    while True:
        names = [column.name for column in table.columns if column.required or chance.random() < 0.5]
        cells = tidy_cells(table, {name: makers.get(name, text)() for name in names})
        if check_cells(table, settings, cells, blocks=False, allows=True):
            continue
        if all(re.search("[0-9]{9}", alias) for alias in read_aliases(cells.get("aliases", ""))):
            return cells  # whose aliases no other row has


def some_changes(chance, table, settings):
    changes = [RowChange(None, typed_row(chance, table, settings)) for _ in range(chance.choice([0, 1, 5]))]
    everything = chance.random() < 0.1
    for before in cells_of(table):
        if everything or chance.random() < 0.2:
            changes.append(RowChange(before, None))
        elif chance.random() < 0.5:
            other = typed_row(chance, table, settings)
            sources = {name: chance.choice([before, other]) for name in table.types}
            changes.append(
                RowChange(before, {name: row[name] for name, row in sources.items() if name in row})
            )
    return changes


def as_engine_has_it(cells, settings):
    read = {"date": date.fromisoformat, "number": Decimal, "text": str}
    data = {n: read[c.type](cells[n]) if n in cells else None for n, c in settings.data_columns.items()}
    return entry_of(cells), list(read_aliases(cells.get("aliases", ""))), data


def without_quotes(table):
    return sorted(sorted((cells | {"entry": entry_of(cells)}).items()) for cells in cells_of(table))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", FILES)
def test_the_engine_reads_what_was_typed(load, kind, seed):
    ending, content, settings = FILES[kind]
    chance, name = random.Random(f"{kind}{seed}"), f"lists/payees.{ending}"
    first = table = read_table(name, content, settings)
    for _ in range(4):
        merged = table.merge(some_changes(chance, table, settings))
        content = write_changes(name, content, settings, merged.changes)
        table = read_table(name, content, settings)
        assert without_quotes(table) == without_quotes(merged.table)

    about = {"columns": COLUMNS | {"kind": {"header": "类别", "default": None}}} if settings.columns else {}
    rules = tool(PAY, ALLOW, *[CAP] * bool(about), lists={"payees": about})
    engine = load(rules, {name: content})
    expected = [as_engine_has_it(cells, settings) for cells in cells_of(merged.table)]
    assert [(row.entry, list(row.aliases), row.data) for row in engine.rules.lists["payees"].rows] == expected

    def verdict(payee, amount):
        return engine.check(
            "t", {"payee": payee, "amount": amount}, now=datetime.fromisoformat("2026-06-01T00:00Z")
        )

    for entry, _, data in expected:
        assert verdict(entry, 0.001).arguments["payee"] == entry and verdict(entry, 0.001).ok
        assert not data or not verdict(entry, int(data["cap"]) + 1).ok
    for entry in first.index.keys() - table.index.keys():
        assert not verdict(entry, 0.001).ok or verdict(entry, 0.001).arguments["payee"] != entry
    if ending in ("yaml", "yml"):  # to any other program too, each entry is text
        items = yaml.safe_load(content)
        assert [next(iter(item)) if isinstance(item, dict) else item for item in items] == [
            e for e, *_ in expected
        ]

    undone = table.merge(diff(table, first))
    assert not undone.conflicts
    assert (
        diff(first, read_table(name, write_changes(name, content, settings, undone.changes), settings)) == []
    )

    for format in ("xlsx", "csv"):
        (grid,) = read_upload(f"a.{format}", download(table.columns, cells_of(table), format)).values()
        assert rows_from(table, grid, *guess_columns(table, settings, grid)) == cells_of(table)


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_locked_and_is_written_or_refused(kind):
    ending, content, settings = FILES[kind]
    chance = random.Random(kind)
    for _ in range(10 * len(SEEDS)):
        at = chance.randrange(len(content))
        damaged = content[:at] + chance.choice(PIECES).encode() + content[at + chance.randrange(3) :]
        table = read_table(f"a.{ending}", damaged, settings)
        merged = table.merge(some_changes(chance, table, settings))
        try:
            saved = write_changes(f"a.{ending}", damaged, settings, merged.changes)
        except EditError as error:
            assert error.phrase.render("zh") and error.phrase.render("en", "hint")
        else:
            assert len(read_table(f"a.{ending}", saved, settings).rows) == len(merged.table.rows)
