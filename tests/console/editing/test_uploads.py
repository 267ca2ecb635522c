import io
from datetime import date

import openpyxl
import pytest

from callvet.console.editing import (
    EditError,
    download,
    guess_columns,
    read_pasted,
    read_table,
    read_upload,
    rows_from,
)
from tests.console.editing.support import CAPS, FULL, PLAIN
from tests.sheets import HEADERS, as_csv, as_xlsx
from tests.support import table

PAYEES = read_table("a.csv", as_csv([[*HEADERS, "备注"]]), FULL)
NAMES = read_table("a.txt", b"A", PLAIN)
CAPPED = read_table("a.csv", b"id,cap,until\n", CAPS)

PASTED = {
    "from Excel": (
        'A\t"two\nlines"\t\r\nB\t"say ""hi"""\t5\r\n',
        [["A", "two\nlines", ""], ["B", 'say "hi"', "5"]],
    ),
    "one a line": ("Acme, Inc.\n\n 北京 ", [["Acme, Inc."], [""], ["北京"]]),
    "quotes that are text": ('"1. A"\n"B" Ltd\n"C\nD', [['"1. A"'], ['"B" Ltd'], ['"C'], ["D"]]),
    "nothing": ("\n", []),
}


@table("text, grid", PASTED)
def test_pasting(text, grid):
    assert read_pasted(text) == grid


def test_a_workbook_is_read_as_it_is_seen():
    rows = [[(7, "000"), date(2027, 6, 30), (1234.5, "#,##0.00"), (0.05, "0%"), True]]
    assert read_upload("A.XLSX", as_xlsx(rows, empty=[], more=[["x"]])) == {
        "名单": [["007", "2027-06-30", "1234.5", "0.05", "TRUE"]],
        "more": [["x"]],
    }


REFUSED = {
    "a rounded number": (
        "a.xlsx",
        as_xlsx([["A"], [6222020200112233445]]),
        "cell A2: the spreadsheet has rounded",
    ),
    "struck through": ("a.xlsx", as_xlsx([[("A", {"font_strikeout": True})]]), "struck through"),
    "no workbook": ("a.xlsx", b"A", "cannot be read"),
    "a stray quote": ("a.csv", b'A\n"B\n', "line 2: a double quote"),
    "another kind": ("a.xls", b"A", "cannot be uploaded"),
    "empty": ("a.csv", b"\n", "nothing in this file"),
}


@table("name, content, why", REFUSED)
def test_refusals(name, content, why):
    with pytest.raises(EditError, match=why) as caught:
        read_upload(name, content)
    assert caught.value.phrase.render("zh", "hint")


GUESSES = {
    "a title and headers": (
        PAYEES,
        FULL,
        "名单\n\n单笔限额\t序号\t账号*\n5\t1\tA",
        3,
        ["cap", None, "entry"],
    ),
    "usual words": (PAYEES, FULL, "Name\tAliases\tNotes\nA\tb\tc", 1, ["entry", "aliases", "note:备注"]),
    "an unknown header for the entries": (
        PAYEES,
        FULL,
        "#\t供应商\t单笔限额\n1\tA\t5\n2\tB\t6",
        1,
        [None, "entry", "cap"],
    ),
    "no headers": (CAPPED, CAPS, "A\t5\t\tx\nB\tcap", 0, ["entry", "cap", "until", None]),
    "unknown headers": (CAPPED, CAPS, "Supplier\tLimit\nA\t5", 1, ["entry", "cap"]),
    "numbered rows": (NAMES, PLAIN, "1\tA\n2\tB", 0, [None, "entry"]),
    "the list's name": (NAMES, PLAIN, "Payees\nA", 1, ["entry"]),
    "an entry that is a usual header": (NAMES, PLAIN, "A\nName\nB", 0, ["entry"]),
    "nothing": (NAMES, PLAIN, "", 0, []),
}


@table("into, settings, text, skip, names", GUESSES)
def test_guessing_columns(into, settings, text, skip, names):
    assert guess_columns(into, settings, read_pasted(text)) == (skip, names)


ROWS = {
    "with proof": (
        "A\t50.000\t3/4/2027\nB\t1,5\t30/6/2027",
        [["A", "50000", "2027-04-03"], ["B", "1.5", "2027-06-30"]],
    ),
    "without proof": ("A\t50.000\t3/4/2027", [["A", "50.000", "3/4/2027"]]),
    "totals and blanks": ("A\t1\n\n\t元\nB\t2\nTotal\t3\n合计\t9", [["A", "1"], ["B", "2"]]),
    "a firm named Total": ("A\t1\nTotal\t3", [["A", "1"], ["Total", "3"]]),
    "no entry": ("\t5", [["5"]]),
    "a date without its format": ("A\t\t46568", [["A", "2027-06-30"]]),
}


@table("text, rows", ROWS)
def test_rows(text, rows):
    found = rows_from(CAPPED, read_pasted(text), 0, ["entry", "cap", "until"])
    assert [list(cells.values()) for cells in found] == rows


@pytest.mark.parametrize("format", ["xlsx", "csv"])
def test_booleans_and_odd_values_survive_a_download(format):
    yaml = b"- A: {ok: true, n: -7.125, on: 1900-01-01}\n- B: {ok: false, n: 0, on: 2027-01-01}\n"
    found = read_table("a.yaml", yaml, PLAIN)
    rows = [row.cells for row in found.rows]
    (grid,) = read_upload(f"a.{format}", download(found.columns, rows, format)).values()
    assert rows_from(found, grid, *guess_columns(found, PLAIN, grid)) == rows


def test_a_download_holds_text_as_text_and_values_as_values():
    rows = [
        {"entry": "=1+1", "cap": "7.5", "until": "2027-06-30"},
        {"entry": "007", "cap": "1234567890123456789"},
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(download(CAPPED.columns, rows, "xlsx"))).active
    assert [[cell.data_type for cell in row if cell.value] for row in sheet] == [
        list("sss"),
        list("snd"),
        list("ss"),
    ]
    assert sheet["A3"].number_format == "@"
