"""Lists with columns: what they give, and their mistakes."""

import io
import time
from datetime import date

import pytest
import xlsxwriter

from tests.sheets import (
    ALLOW,
    BLOCK,
    CAP,
    COLUMNS,
    HEADERS,
    PAY,
    as_csv,
    as_xlsx,
    payees,
    rows_of,
    the_mistake,
)
from tests.support import eventually, table, tool

ROWS = [["SH-1001", "沪一; Huyi", "2026-01-02", "2027-06-30", "5000"], ["BJ-2002", "", "", "", "700.5"]]
READ = [
    ["SH-1001", ["沪一", "Huyi"], "2026-01-02", "2027-06-30", "5000"],
    ["BJ-2002", [], None, None, "700.5"],
]
YAML = "- SH-1001: {cap: 5000, from: 2026-01-02, until: 2027/6/30, aliases: [沪一, Huyi]}\n- BJ-2002:\n    cap: 700.5\n"
SAVES = {
    "commas": ("csv", as_csv),
    "semicolons in GBK": ("csv", lambda rows: as_csv(rows, "gbk", delimiter=";")),
    "tabs in UTF-16": ("tsv", lambda rows: as_csv(rows, "utf-16", delimiter="\t")),
    "all quoted": ("csv", lambda rows: as_csv(rows, "utf-8-sig", quoting=1)),
    "workbook": ("xlsx", as_xlsx),
}
LAYOUTS = {
    "clean": [HEADERS, *ROWS],
    "title": [["收款方名单, 2026"], ["制表：财务部", "2026-09-01"], [], HEADERS, *ROWS],
    "blank rows": [[], HEADERS, [""] * 5, ROWS[0], [], [" "], ROWS[1], []],
    "columns reversed": [row[::-1] for row in (HEADERS, *ROWS)],
    "notes": [
        ["序号", *HEADERS, ""],
        *([str(n), *row, "a, b; c"] for n, row in enumerate(ROWS)),
        ["制表人：王"],
    ],
    "headers as typed": [[" 账号* ", "简 称", "生效\n日期", "有效期至：", "单笔限额\u3000"], *ROWS],
    "padded": [HEADERS, *([f" {cell}\u3000" for cell in row] for row in ROWS)],
    "a total": [HEADERS, *ROWS, ["Total", "", "", "", "5700.5"]],
    "totals in Chinese": [
        HEADERS,
        ROWS[0],
        ["小计", "", "", "", "5000"],
        ROWS[1],
        ["合 计：", "", "", "", ""],
    ],
    "a total beside the entries": [
        ["序号", *HEADERS],
        *(["1", *row] for row in ROWS),
        ["合计", *[""] * 4, "1"],
    ],
    "units": [HEADERS, ["", "-", "yyyy-mm-dd", "", "（元）"], *ROWS],
    "no bound, in words": [HEADERS, ROWS[0], ["BJ-2002", "", "-", "长期", "700.5"]],
    "headers again": [HEADERS, ROWS[0], HEADERS, ROWS[1]],
}


@pytest.mark.parametrize("rows", LAYOUTS.values(), ids=LAYOUTS)
@table("ending, save", SAVES)
def test_every_way_of_saving_gives_the_same(load, ending, save, rows):
    assert rows_of(load(payees(), {f"lists/payees.{ending}": save(rows)})) == READ


def test_yaml_carries_the_same_data(load):
    assert rows_of(load(payees(), {"lists/payees.yaml": YAML})) == READ
    rows = load(tool(PAY, ALLOW, CAP)).rules.lists["payees"].rows
    assert rows[0].data == {"cap": 5000, "from": date(2026, 1, 2), "until": date(2027, 6, 30)}


def test_a_firm_named_total_is_an_entry(load):
    rows = [HEADERS, *ROWS, ["Total", "", "", "", "5000"]]
    assert rows_of(load(payees(), {"lists/payees.csv": as_csv(rows)}))[-1][0] == "Total"


def test_day_numbers_in_a_workbook_that_counts_from_1904(load):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"date_1904": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADERS)
        sheet.write_row(1, 0, ["A", "", "", 45106, 1])
    assert rows_of(load(payees(), {"lists/payees.xlsx": content.getvalue()}))[0][3] == "2027-06-30"


def column(load, type, cells, delimiter=",", **more):
    rules = tool(PAY, ALLOW, lists={"payees": {"columns": {"entry": "Id", "x": {"type": type, **more}}}})
    rows = [["ID", "X"], *([f"e{n}", cell] for n, cell in enumerate(cells))]
    files = (
        {"lists/payees.csv": as_csv(rows, delimiter=delimiter)}
        if delimiter
        else {"lists/payees.xlsx": as_xlsx(rows)}
    )
    return rules, files


@table(
    "type, cells, delimiter, values",
    {
        "dates": (
            "date",
            ["2027/6/30", "2027年6月30日", "30 Jun 2027", "June 30, 2027", "20270630", "2027-06-30 00:00:00"],
            ",",
            ["2027-06-30"] * 6,
        ),
        "dates that lost their format": ("date", ["46568", "46600"], ",", ["2027-06-30", "2027-08-01"]),
        "the same in a workbook": ("date", [46568], "", ["2027-06-30"]),
        "one reading each": (
            "date",
            ["6/30/2027", "30.06.2027", "5/5/2027"],
            ",",
            ["2027-06-30"] * 2 + ["2027-05-05"],
        ),
        "month first, as the column shows": (
            "date",
            ["3/4/2027", "6/30/2027"],
            ",",
            ["2027-03-04", "2027-06-30"],
        ),
        "day first, as the column shows": (
            "date",
            ["3/4/2027", "30/6/2027"],
            ",",
            ["2027-04-03", "2027-06-30"],
        ),
        "numbers": (
            "number",
            ["5,000", "¥1,234.50", "1.5万", "５０", "1 000", "-3", "7.125", "1,00,000", "5%", "800元"],
            ",",
            ["5000", "1234.50", "15000", "50", "1000", "-3", "7.125", "100000", "0.05", "800"],
        ),
        "decimal commas": ("number", ["700,50", "50.000", "1.234,5 €"], ";", ["700.50", "50000", "1234.5"]),
        "exponents": ("number", ["5E+04", "1.20005e4"], ",", ["50000", "12000.5"]),
        "three decimals": ("number", ["0.125", "1.250"], ";", ["0.125", "1.250"]),
        "typed cells": ("number", [(5000, "¥#,##0.00"), 0.1 + 0.2, "12"], "", ["5000", "0.3", "12"]),
        "booleans": ("boolean", ["是", "No", "TRUE", "0"], ",", ["True", "False", "True", "False"]),
        "text": ("text", ["007", " a, b "], ",", ["007", "a, b"]),
    },
)
def test_data(load, type, cells, delimiter, values):
    assert [row[2] for row in rows_of(load(*column(load, type, cells, delimiter)))] == values


@table(
    "type, cells, delimiter, words",
    {
        "either date": ("date", ["03/04/2027"], ",", "2027-04-03 or 2027-03-04"),
        "both orders": ("date", ["30/6/2027", "6/30/2027", "3/4/2027"], ",", "could be"),
        "short year": ("date", ["6/30/27"], ",", "not a date"),
        "no such day": ("date", ["2027-06-31"], ",", "not a date"),
        "moving day": ("date", ["tomorrow"], ",", "not a date"),
        "an amount": ("date", [50000], "", "not a date"),
        "a year": ("date", [2027], "", "not a date"),
        "a time of day": ("date", ["2027-06-30 14:00"], ",", "not a date"),
        "point for thousands": ("number", ["50.000"], ",", "50000 or 50"),
        "beside cents": ("number", ["12.5", "50.000"], ",", "50000 or 50"),
        "comma with semicolons": ("number", ["5,000"], ";", "5000 or 5"),
        "words": ("number", ["七百"], ",", "not a number"),
        "rounded": ("number", ["1.23E+11"], ",", "rounded"),
        "too narrow": ("number", ["#####"], ",", "error"),
        "two currencies": ("number", ["¥5", "$5"], ",", "another currency"),
        "true is no number": ("number", [1, True], "", "not a number"),
        "blank": ("number", [""], ",", 'nothing under "x"'),
        "maybe": ("boolean", ["待定"], ",", "neither yes nor no"),
    },
)
def test_a_cell_that_cannot_be_read(load, type, cells, delimiter, words):
    found = the_mistake(load, *column(load, type, cells, delimiter))
    assert f":{len(cells) + 1}:2: " in found and f"cell B{len(cells) + 1}: " in found and words in found


@pytest.mark.parametrize("default, value", [(100, "100"), (None, None)])
def test_a_default_fills_a_blank(load, default, value):
    assert [row[2] for row in rows_of(load(*column(load, "number", ["", "5"], default=default)))] == [
        value,
        "5",
    ]


@table(
    "cell, aliases",
    {
        "Chinese marks": ("沪一、上海一；申一，魔一", ["沪一", "上海一", "申一", "魔一"]),
        "commas beside Chinese": ("沪一, Huyi,HY", ["沪一", "Huyi", "HY"]),
        "lines": ("a\nb", ["a", "b"]),
        "a firm": ("Acme, Inc.", ["Acme, Inc."]),
        "a firm, tight": ("Acme Co.,Ltd;Acme", ["Acme Co.,Ltd", "Acme"]),
        "semicolons part them": ("Smith, John; J. Smith", ["Smith, John", "J. Smith"]),
        "quotes": ('"Smith, John"', ["Smith, John"]),
        "a number": ("1,000 Islands", ["1,000 Islands"]),
        "a dash for none": ("-", []),
    },
)
def test_aliases(load, cell, aliases):
    assert (
        rows_of(load(payees(), {"lists/payees.xlsx": as_xlsx([HEADERS, ["A", cell, "", "", 1]])}))[0][1]
        == aliases
    )


@table(
    "rows, cell, words",
    {
        "header renamed": ([["账户", *HEADERS[1:]], *ROWS], "A1", 'lacks "账号"'),
        "header twice": ([[*HEADERS, "账号"], *ROWS], "F1", "second column"),
        "no entry": ([HEADERS, ["", "沪一", "", "", 5]], "A2", 'nothing under "账号"'),
        "a unit that scales": ([HEADERS, ["", "", "", "", "万元"], *ROWS], "A2", 'nothing under "账号"'),
        "above the headers": ([["GZ-3003"], HEADERS, *ROWS], "A1", "would not be read"),
        "among the notes": ([HEADERS, *ROWS, [""] * 5 + ["GZ-3003"]], "F4", "would not be read"),
        "backward": ([HEADERS, ["A", "", "2027-01-01", "2026-01-01", 5]], "A2", "before its first"),
        "two caps": (
            [HEADERS, *ROWS, ["BJ-2002", "", "2026-01-01", "", 9]],
            "A4",
            "payees.xlsx:3, with different",
        ),
        "alias for two": ([HEADERS, *ROWS, ["C", "HUYI", "", "", 9]], "B4", "already an alias"),
        "alias that is an entry": ([HEADERS, *ROWS, ["C", "BJ-2002", "", "", 9]], "B4", "entry of its own"),
        "one alias or two": ([HEADERS, ["A", "Smith, John", "", "", 9]], "B2", "write  Smith; John"),
        "pattern": ([HEADERS, ["sh 1", "", "", "", 9]], "A2", "must match"),
        "lost characters": ([HEADERS, ["A", "??", "", "", 9]], "B2", "lost some"),
    },
)
def test_a_mistake_names_the_sheet_and_the_cell(load, rows, cell, words):
    found = the_mistake(load, payees(pattern="[-A-Z0-9]+"), {"lists/payees.xlsx": as_xlsx(rows)})
    assert (
        found.startswith("lists/payees.xlsx:") and f'sheet "名单", cell {cell}: ' in found and words in found
    )


def test_a_comma_that_shifts_the_cells(load):
    text = ",".join(HEADERS) + "\nSH-1001,,,,50,000\n"
    assert "cell F2: this row has more cells" in the_mistake(load, payees(), {"lists/payees.csv": text})


def test_a_mistake_in_chinese(load):
    rules = payees() | {"settings": {"timezone": "UTC", "language": "zh"}}
    found = the_mistake(load, rules, {"lists/payees.xlsx": as_xlsx([HEADERS, ["A", "", "", "年底", 1]])})
    assert '工作表 "名单"，单元格 D2："年底" 不是日期' in found


CODE = {"pattern": "[A-Z]{2}-[0-9]{4}"}


@table(
    "about, lines, entries",
    {
        "every row": ({}, ["Account", "BJ-2002"], ["Account", "BJ-2002"]),
        "the list's name": ({}, ["Frozen", "BJ-2002"], ["BJ-2002"]),
        "its title": ({"title": {"en": "Held", "zh": "冻结名单"}}, ["冻结名单", "BJ-2002"], ["BJ-2002"]),
        "no fit": (CODE, ["账号", "BJ-2002"], ["BJ-2002"]),
        "its name, then no fit": (CODE, ["frozen", "", "Account", "BJ-2002"], ["BJ-2002"]),
        "a header of letters": ({"pattern": "[A-Z]+"}, ["Code", "ABC"], ["ABC"]),
        "meant to be empty": ({}, ["frozen"], []),
    },
)
def test_the_first_row_of_one_column(load, about, lines, entries):
    engine = load(tool(PAY, BLOCK, lists={"frozen": about}), {"lists/frozen.csv": "\n".join(lines)})
    assert list(engine.rules.lists["frozen"].names) == entries


@pytest.mark.parametrize(
    "first", ["BJ-2002（冻结）", "冻结 BJ-2002", "bj-2002", "BJ-200", "#N/A", "账号\n名称"]
)
def test_a_first_row_that_may_be_an_entry_is_not_dropped(load, first):
    found = the_mistake(
        load, tool(PAY, BLOCK, lists={"frozen": CODE}), {"lists/frozen.csv": f"{first}\nGZ-3003"}
    )
    assert found.startswith(f"lists/frozen.csv:{1 + first.count(chr(10))}:1")


@table(
    "text, line, words",
    {
        "no cap": ("- A: {cap: 1}\n- B", 2, "has no cap"),
        "words": ("- A: {cap: 1}\n- B: {cap: 七百}", 2, "not a number"),
        "only words": ("- B: {cap: 七百}", 1, "needs a number"),
        "comma": ("- A: {cap: 700,50}", 1, "700.50"),
        "point": ("- A: {cap: 50.000}", 1, "50000 or 50"),
        "misspelt date": ("- A: {cap: 1, untill: 2027-01-01}", 1, 'did you mean "until"'),
        "date": ("- A: {cap: 1, until: soon}", 1, "not a date"),
        "a list for a cap": ("- A: {cap: 1}\n- B: {cap: [1]}", 2, "cannot be"),
    },
)
def test_data_in_yaml(load, text, line, words):
    found = the_mistake(load, tool(PAY, ALLOW, CAP), {"lists/payees.yaml": text})
    assert found.startswith(f"lists/payees.yaml:{line}:") and words in found


@table(
    "about, name, file, words",
    {
        "misspelt": ({"columns": {"entry": "A", "untill": "B"}}, "csv", "rules.yaml", 'did you mean "until"'),
        "one header twice": ({"columns": {"entry": "A", "x": "a"}}, "csv", "rules.yaml", "defined twice"),
        "type": ({"columns": {"entry": "A", "b": {"type": "int"}}}, "csv", "rules.yaml", "number"),
        "own type": ({"columns": {"entry": {"header": "A", "default": "x"}}}, "csv", "rules.yaml", "no type"),
        "default": (
            {"columns": {"entry": "A", "b": {"type": "number", "default": "x"}}},
            "csv",
            "rules.yaml",
            "not a number",
        ),
        "no entry": ({"columns": {"b": "B"}}, "csv", "lists/payees.csv", "entry: HEADER"),
        "columns of text": ({"columns": COLUMNS}, "txt", "lists/payees.txt", "cannot hold"),
        "sheet of text": ({"sheet": "S"}, "txt", "lists/payees.txt", "only an .xlsx"),
    },
)
def test_settings(load, about, name, file, words):
    files = {f"lists/payees.{name}": "A,B\nx,1\n" if name == "csv" else "x"}
    found = the_mistake(load, tool(PAY, ALLOW, lists={"payees": about}), files)
    assert found.startswith(f"{file}:") and words in found


@table(
    "rule, words",
    {
        "column": ({"require": "amount < lists.payees[payee].cpa"}, 'has no column "cpa"'),
        "type": ({"require": "amount < lists.payees[payee].until"}, "puts a number with a date"),
        "type of an option": (
            {"field": "amount", "amount": {"max": "lists.payees[payee].until"}},
            "a number",
        ),
        "no data": ({"require": "amount < lists.plain[payee].cap"}, "no data"),
    },
)
def test_data_is_typed_at_load(load, rule, words):
    found = the_mistake(
        load, payees(rule), {"lists/payees.csv": as_csv([HEADERS, *ROWS]), "lists/plain.txt": "a"}
    )
    assert found.startswith("rules.yaml:") and words in found


def test_dates_need_a_time_zone(load):
    found = the_mistake(load, payees() | {"settings": {}}, {"lists/payees.csv": as_csv([HEADERS])})
    assert found.startswith("rules.yaml:") and "timezone:" in found


def test_a_list_is_read_again_only_when_it_or_its_settings_change(load, folder):
    engine = load(payees(), {"lists/payees.csv": as_csv([HEADERS, *ROWS])})
    first = engine.rules.lists["payees"]
    load(payees(ALLOW))
    assert engine.reload() and engine.rules.lists["payees"] is first
    load(payees(reveal=True))
    assert engine.reload() and engine.rules.lists["payees"].public


@pytest.mark.parametrize("ending, save", [("xlsx", as_xlsx), ("csv", as_csv)])
def test_a_sheet_swaps_while_its_program_has_it_open(load, folder, monkeypatch, ending, save):
    monkeypatch.setattr("callvet.runtime.watcher.SHEET_SECONDS", 0.5)
    leftovers = dict.fromkeys(
        [f"lists/~$frozen.{ending}", f"lists/.~lock.frozen.{ending}#", "lists/3F2A9C00"], b"\0"
    )
    engine = load(tool(PAY, BLOCK), {f"lists/frozen.{ending}": save([["a"]]), **leftovers}, watch=True)
    with (folder / f"lists/frozen.{ending}").open("wb", buffering=0) as file:
        content = save([["a"], ["b"], ["long name"]])
        file.write(content[:-5])
        time.sleep(1.2)
        assert engine.check("t", {"payee": "b", "amount": 1}).ok and not engine.status.diagnostics
        file.write(content[-5:])
        eventually(lambda: not engine.check("t", {"payee": "long name", "amount": 1}).ok)
