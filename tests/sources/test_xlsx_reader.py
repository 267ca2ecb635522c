import io
import random
import shutil
import subprocess
import sys
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest

from callvet import LoadError
from tests.sheets import BLOCK, HEADERS, PAY, as_csv, as_xlsx, payees, rows_of, the_mistake
from tests.support import table, tool

ROW = ["SH-1001", "沪一", date(2026, 1, 2), date(2027, 6, 30), 5000.5]
READ = ["SH-1001", ["沪一"], "2026-01-02", "2027-06-30", "5000.5"]


def names(load, content, **about):
    rules = tool(PAY, BLOCK, lists={"frozen": about})
    return list(load(rules, {"lists/frozen.xlsx": content}).rules.lists["frozen"].names)


def by_openpyxl(*rows):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(content)
    return content.getvalue()


@table(
    "cell, entry",
    {
        "a number": (7, "7"),
        "a fraction": (0.1 + 0.2, "0.3"),
        "15 digits": (622202123456789, "622202123456789"),
        "zeros in front": ((7, "000"), "007"),
        "more digits than zeros": ((12345, "000"), "12345"),
        "groups": ((13800138000, "000\\-0000\\-0000"), "138-0013-8000"),
        "a prefix": ((12, '"BJ-"0000'), "BJ-0012"),
        "decimals": ((1.1, "0.00"), "1.10"),
        "Excel's number format": ((42, "0_);[Red]\\(0\\)"), "42"),
        "a number formatted as text": ((42, "@"), "42"),
        "long digits as text": ("6222020212345678901", "6222020212345678901"),
        "a date": (date(2026, 10, 1), "2026-10-01"),
        "a boolean": (True, "TRUE"),
        "bold": (("a", {"bold": True}), "a"),
    },
)
def test_an_entry_is_what_the_cell_shows(load, cell, entry):
    assert names(load, as_xlsx([[cell]])) == [entry]


@table(
    "content, words",
    {
        "past 15 digits": (as_xlsx([["a"], [6222020212345678901]]), "6.22202E+18"),
        "error": (as_xlsx([["a"]], lambda s: s.write_formula("A2", "=NA()", None, "#N/A")), "#N/A"),
        "formula with no result": (by_openpyxl(["a"], ["=B1"]), "no saved result"),
        "formula with a stand-in result": (
            as_xlsx([["a"]], lambda s: s.write_formula("A2", "=B1")),
            "no saved",
        ),
        "became a date": (as_xlsx([["1-A"], [date(2026, 1, 2)]]), "into the date 2026-01-02"),
        "became a time": (as_xlsx([["a"], [(time(12, 30), "h:mm")]]), "into the time"),
        "shown rounded": (as_xlsx([["a"], [(1.5, "0")]]), "the number 1.5"),
        "struck through": (as_xlsx([["a"], [("b", {"font_strikeout": True})]]), "struck through"),
        "two lines": (as_xlsx([["a"], ["b\nc"]]), "several lines"),
    },
)
def test_a_damaged_cell_is_named(load, content, words):
    found = the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.xlsx": content})
    assert found.startswith("lists/frozen.xlsx:2:1: sheet ") and "cell A2: " in found and words in found


def test_damage_in_a_column_of_notes_does_no_harm(load):
    content = as_xlsx([[*HEADERS, "备注"], ROW], lambda s: s.write_formula("F2", "=NA()", None, "#N/A"))
    assert rows_of(load(payees(), {"lists/payees.xlsx": content})) == [READ]


def test_formulas_count_by_their_results(load):
    def edit(sheet):
        sheet.write_formula("A2", '="SH-"&1001', None, "SH-1001")
        sheet.write_formula("E2", "=10001/2", None, 5000.5)

    assert rows_of(load(payees(), {"lists/payees.xlsx": as_xlsx([HEADERS, ROW], edit)})) == [READ]


def test_hidden_rows_count(load):
    def hide(sheet):
        sheet.autofilter("A1:A3")
        sheet.set_row(1, options={"hidden": True})

    assert names(load, as_xlsx([["a"], ["b"], ["c"]], hide)) == ["a", "b", "c"]


def test_a_cell_merged_down_holds_for_each_row(load):
    def merge(sheet):
        sheet.merge_range("A1:E1", "收款方名单")
        sheet.merge_range("D3:D4", "2027-06-30")

    content = as_xlsx([[], HEADERS, ["A", "", "", "", 1], ["B", "", "", "", 2]], merge)
    assert [row[3] for row in rows_of(load(payees(), {"lists/payees.xlsx": content}))] == ["2027-06-30"] * 2


def test_openpyxl_and_the_1904_calendar(load):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    for row in HEADERS, [*ROW[:3], datetime(2027, 6, 30, 23, 59, 59), ROW[4]]:
        workbook.active.append(row)
    workbook.save(content)
    assert rows_of(load(payees(), {"lists/payees.xlsx": content.getvalue()})) == [READ]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_what_libreoffice_saves(load, tmp_path):
    row = [(7, "000"), '=IF(1>2,"x","")', ROW[2], (ROW[3], 'yyyy"年"m"月"d"日"'), "=10001/2"]
    workbook = openpyxl.Workbook()
    workbook.active.append(HEADERS)
    for column, cell in enumerate(row, 1):
        value, style = cell if isinstance(cell, tuple) else (cell, None)
        made = workbook.active.cell(2, column, value)
        made.number_format = style or made.number_format
    workbook.save(tmp_path / "payees.xlsx")
    for ending, kind in ("xlsx", "xlsx"), ("csv", "csv:Text - txt - csv (StarCalc):59,34,76"):
        command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
        command += ["--convert-to", kind, "--outdir", tmp_path / "saved", tmp_path / "payees.xlsx"]
        subprocess.run(command, check=True, capture_output=True, timeout=200)
        engine = load(
            payees(), {f"lists/payees.{ending}": (tmp_path / f"saved/payees.{ending}").read_bytes()}
        )
        assert rows_of(engine) == [["007", [], *READ[2:]]]
        (tmp_path / f"rules/lists/payees.{ending}").unlink()


def test_which_sheet_is_the_list(load):
    notes, two = [["How to fill this in"]], as_xlsx([["a"]], Old=[["b"]], Empty=[])
    assert names(load, as_xlsx([], Sheet2=[["a"]], Sheet3=[[" "]])) == ["a"]
    assert names(load, two, sheet="Old") == ["b"]
    assert '"名单", "Old"' in the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.xlsx": two})
    assert "名单, Old, Empty" in the_mistake(load, tool(PAY, BLOCK, lists={"frozen": {"sheet": "New"}}))
    assert rows_of(
        load(
            payees(),
            {"lists/payees.xlsx": as_xlsx(notes, T=[HEADERS, ROW]), "lists/frozen.xlsx": as_xlsx([["a"]])},
        )
    ) == [READ]
    both = as_xlsx([HEADERS, ROW], T=[HEADERS, ROW])
    assert "several sheets" in the_mistake(load, payees(), {"lists/payees.xlsx": both})


def inflated():
    content = io.BytesIO(as_xlsx([["a"]]))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 65 * 2**20)
    return content.getvalue()


def with_xml(old, new, rows=2):
    """A workbook of one column, with a piece of its sheet's XML replaced."""
    whole, content = zipfile.ZipFile(io.BytesIO(as_xlsx([["a"]] * rows))), io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, whole.read(name).replace(old.encode(), new.encode()))
    return content.getvalue()


MERGES = "</sheetData><mergeCells>" + '<mergeCell ref="A1:A3000"/>' * 2000 + "</mergeCells>"


@table(
    "make, words",
    {
        "inflated": (inflated, "64 MiB"),
        "a far cell": (lambda: as_xlsx([["a"]], lambda s: s.write("XFD1048576", "x")), "cell XFD1048576"),
        "a far cell in a near row": (lambda: with_xml('r="A2"', 'r="XFD1048576"'), "cell XFD1048576"),
        "a far cell behind an extension": (
            lambda: with_xml('r="A2" t="s">', 'r="XFD1048576" t="s"><extLst/>'),
            "cell XFD1048576",
        ),
        "a column past the last": (lambda: with_xml('r="A2"', 'r="AAAAAAA2"'), "cannot be read"),
        "merged ranges that overlap": (lambda: with_xml("</sheetData>", MERGES, 3000), "cannot be read"),
        "CSV under another name": (lambda: as_csv([["a"]]), "renaming"),
        "with a password, or .xls": (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "password"),
        "cut off": (lambda: as_xlsx([["a"]])[:-100], "cannot be read"),
        "no bytes": (lambda: b"", "cannot be read"),
    },
)
def test_a_workbook_that_is_refused(load, make, words):
    assert words in the_mistake(load, tool(PAY, BLOCK), {"lists/frozen.xlsx": make()})


def test_far_formatting_is_not_data(load):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"] = "a"
    workbook.active["XFD1048576"].number_format = "0.00"
    workbook.save(content)
    assert names(load, content.getvalue()) == ["a"]


def test_damaged_parts_never_give_a_traceback(load):
    chance, whole = (
        random.Random(1),
        zipfile.ZipFile(io.BytesIO(as_xlsx([HEADERS, ROW, [(7, "000"), "", *ROW[2:]]]))),
    )
    parts, refused = [name for name in whole.namelist() if name.startswith("xl/") and "theme" not in name], 0
    for _ in range(150):
        content, hurt = io.BytesIO(), chance.choice(parts)
        with zipfile.ZipFile(content, "w") as archive:
            for name in whole.namelist():
                data = bytearray(whole.read(name))
                if name == hurt:
                    at = chance.choice(
                        [n for n, byte in enumerate(data) if chr(byte).isalnum() and n > len(data) // 3]
                    )
                    data[at : at + 1] = chance.choice([b"", b"0", b"99", b"Z", b"-1", b"1e999"])
                archive.writestr(name, bytes(data))
        try:
            load(payees(), {"lists/payees.xlsx": content.getvalue()})
        except LoadError:
            refused += 1
    assert 0 < refused < 150


def test_the_libraries_are_imported_only_for_sheets(load, folder):
    load(tool(PAY, BLOCK), {"lists/frozen.txt": "a"})
    code = "import sys, callvet; callvet.Engine(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, folder], text=True).split()
    assert not {"chardet", "python_calamine"} & set(modules)
