"""What an edit keeps of a workbook, as openpyxl and LibreOffice see it."""

import csv
import io
import re
import shutil
import subprocess
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter

from callvet.console.editing import download, read_table
from tests.console.editing.support import CAPS, PLAIN, add, cells_of, change, edited, remove
from tests.sheets import as_xlsx
from tests.support import table

HEAD = ["id", "cap", "until"]
EDITS = remove("A"), change("C", cap="30"), add("=1+1", cap="4", until="2028-01-02"), add("007", cap="5")


def dressed():
    """A title, headers in row 2, three entries, a total and a footer, with all that people put around them."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet, style = workbook.add_worksheet("My list"), workbook.add_format
        money, day = (
            style({"num_format": "#,##0.00", "bg_color": "yellow"}),
            style({"num_format": "d.m.yyyy"}),
        )
        sheet.merge_range("A1:D1", "Payees", style({"bold": True}))
        sheet.add_table("A2:D5", {"columns": [{"header": header} for header in [*HEAD, "note"]]})
        for row, entry in enumerate("ABC", 2):
            sheet.write(row, 0, entry)
            sheet.write(row, 1, row - 1, money)
            sheet.write(row, 2, date(2027, 6, row), day)
            sheet.write_comment(row, 0, f"about {entry}")
            sheet.set_row(row, 30)
        sheet.write_url("D3", "https://example.com/a")
        sheet.write_url("D4", "https://example.com/b")
        sheet.write_rich_string("D5", "very ", style({"italic": True}), "late")
        sheet.write_row("A6", ["合计", 6])
        sheet.merge_range("D8:E8", "Ask Li")
        sheet.set_column("A:A", 33)
        sheet.data_validation("B3:B5", {"validate": "decimal", "criteria": ">", "value": 0})
        sheet.conditional_format("A4:A5", {"type": "formula", "criteria": "=$B4>$B$6", "format": money})
        sheet.conditional_format("B3:B5", {"type": "data_bar", "data_bar_2010": True})
        sheet.print_area("A1:E8")
        sheet.freeze_panes(2, 0)
        workbook.add_worksheet("Sheet2")
    return content.getvalue()


def parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def opened(content):
    return openpyxl.load_workbook(io.BytesIO(content), rich_text=True).worksheets[0]


def assert_still_dressed(content):
    sheet = opened(content)
    assert [[cell.value for cell in row] for row in sheet["A3:C7"]] == [
        ["B", 2, datetime(2027, 6, 3)],
        ["C", 30, datetime(2027, 6, 4)],
        ["=1+1", 4, datetime(2028, 1, 2)],
        ["007", 5, None],
        ["合计", 41, None],
    ]
    assert (sheet["A5"].data_type, sheet["A6"].number_format) == ("s", "@")
    assert (sheet["B6"].number_format, sheet["B6"].fill.fgColor.rgb) == ("#,##0.00", "FFFFFF00")
    assert sheet["C5"].number_format == sheet["C3"].number_format
    assert (sheet.row_dimensions[6].height, int(sheet.column_dimensions["A"].width)) == (30, 33)
    assert [cell.comment and cell.comment.text for cell in sheet["A"][2:5]] == ["about B", "about C", None]
    assert [cell.hyperlink and cell.hyperlink.target for cell in sheet["D"][2:4]] == [
        "https://example.com/b",
        None,
    ]
    assert sheet["D4"].value[1].font.i
    assert set(map(str, sheet.merged_cells)) == {"A1:D1", "D9:E9"}
    assert [(each.ref, each.autoFilter.ref) for each in sheet.tables.values()] == [("A2:D6", "A2:D6")]
    assert str(sheet.data_validations.dataValidation[0].sqref) == "B3:B6"
    colouring = {str(each.sqref): each.rules[0].formula for each in sheet.conditional_formatting}
    assert colouring == {"A3:A6": ["$B3>$B$7"], "B3:B6": []}
    assert sheet.print_area == "'My list'!$A$1:$E$9" and sheet.freeze_panes == "A3"


@pytest.mark.filterwarnings("ignore:.*extension is not supported")
def test_everything_around_the_entries_is_kept_and_moves_with_them():
    before = dressed()
    assert_still_dressed(after := edited("a.xlsx", before, CAPS, *EDITS))
    old, new = parts(before), parts(after)
    assert b"<xm:sqref>B3:B6<" in new["xl/worksheets/sheet1.xml"]
    assert re.findall(rb"<x:Row>(\d+)", new["xl/drawings/vmlDrawing1.vml"]) == [b"2", b"3"]
    assert list(old) == list(new) and all(
        old[name] == new[name] for name in old if "theme" in name or "Props" in name
    )


@pytest.mark.filterwarnings("ignore:.*extension is not supported")
def test_a_table_that_is_emptied_keeps_a_row_of_its_own():
    emptied = edited("a.xlsx", dressed(), CAPS, *map(remove, "ABC"))
    sheet = opened(emptied)
    assert [each.ref for each in sheet.tables.values()] == ["A2:D3"]
    assert b"hyperlinks" not in parts(emptied)["xl/worksheets/sheet1.xml"]
    sheet = opened(edited("a.xlsx", emptied, CAPS, add("X"), add("Y")))
    assert [cell.value for cell in sheet["A"][2:4]] == ["X", "Y"]


def test_dates_count_from_the_workbook_s_own_first_day():
    with xlsxwriter.Workbook(content := io.BytesIO(), {"date_1904": True}) as workbook:
        workbook.add_worksheet().write_row(0, 0, HEAD)
    assert opened(edited("a.xlsx", content.getvalue(), CAPS, add("A", until="2027-06-30")))[
        "C2"
    ].value == datetime(2027, 6, 30)


def test_damaged_cells_are_shown_and_mended():
    struck = {"font_strikeout": True}
    content = as_xlsx(
        [HEAD, [6222020200112233445], [date(2027, 3, 1)], ["B", (5, "yyyy-mm-dd")], [("S", struck)]]
    )
    assert [cells["entry"] for cells in cells_of(read_table("a.xlsx", content, CAPS))] == [
        "6.22202E+18",
        "2027-03-01",
        "B",
        "S",
    ]
    edits = (
        change("6.22202E+18", entry="6222020200112233445"),
        change("2027-03-01", entry="MAR-1"),
        change("B", cap="5"),
    )
    sheet = opened(edited("a.xlsx", content, CAPS, *edits, add("N")))
    assert [cell.value for cell in sheet["A"][1:]] == ["6222020200112233445", "MAR-1", "B", "S", "N"]
    assert sheet["B4"].value == 5 and not sheet["A6"].font.strike


def test_a_sheet_with_prefixes_and_no_cell_names():
    old = parts(as_xlsx([["A"], ["B"], ["C"]]))
    xml = re.sub(rb' r="\w+"', b"", old["xl/worksheets/sheet1.xml"])
    old["xl/worksheets/sheet1.xml"] = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in old.items():
            archive.writestr(name, part)
    saved = edited("a.xlsx", content.getvalue(), PLAIN, remove("A"), change("B", entry="X"), add("D"))
    assert list(opened(saved).values) == [("X",), ("C",), ("D",)]


ROWS = [HEAD, ["A", 1], ["B", 2]]
LOCKED = {
    "a formula": (as_xlsx(ROWS, lambda sheet: sheet.write_formula("E1", '="x"', None, "x")), "formulas"),
    "another sheet": (as_xlsx(ROWS, notes=[["x"]]), "sheets"),
    "a text box": (as_xlsx(ROWS, lambda sheet: sheet.insert_textbox("E1", "x")), "parts"),
    "merged down": (as_xlsx(ROWS, lambda sheet: sheet.merge_range("B2:B3", 1)), "merged"),
}


@table("content, why", LOCKED)
def test_a_locked_workbook_is_still_read(content, why):
    found = read_table("a.xlsx", content, CAPS)
    assert found.locked.key == f"edit_locked_{why}" and list(found.index) == ["A", "B"]


@pytest.mark.skipif(not shutil.which("soffice"), reason="install LibreOffice Calc (libreoffice-calc)")
def test_with_libreoffice(tmp_path):
    def converted(files, to, *options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        command = [
            "soffice",
            f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
            "--headless",
            *options,
        ]
        subprocess.run(
            [*command, "--convert-to", to, "--outdir", "out", *files], cwd=tmp_path, check=True, timeout=200
        )
        return [(tmp_path / "out" / name).with_suffix(f".{to[:4].strip(':')}").read_bytes() for name in files]

    theirs, ours = converted(
        {"a.xlsx": dressed(), "b.xlsx": edited("a.xlsx", dressed(), CAPS, *EDITS)}, "xlsx"
    )
    assert cells_of(read_table("a.xlsx", edited("a.xlsx", theirs, CAPS, *EDITS), CAPS)) == cells_of(
        read_table("a.xlsx", ours, CAPS)
    )

    entries = ["=1+1", "+1+1", "-1+1", "@x", "007", "6222020200112233445", "1e3", "1-2", "true"]
    columns, rows = read_table("a.txt", b"A", PLAIN).columns, [{"entry": entry} for entry in entries]
    files = {
        "c.csv": download(columns, rows, "csv"),
        "d.csv": edited("a.csv", b"A\n", PLAIN, *map(add, entries[:4])),
    }
    shown = [
        list(opened(each).values)
        for each in converted(files, "xlsx", "--infilter=CSV:44,34,76,1,,0,false,true")
    ]
    assert [[entry.strip() for (entry,) in each[1:]] for each in shown] == [entries, entries[:4]]
    assert {cell.data_type for cell in opened((tmp_path / "out/d.xlsx").read_bytes())["A"]} == {"s"}
    (text,) = converted({"e.xlsx": download(columns, rows, "xlsx")}, "csv")
    assert [entry for (entry,) in csv.reader(text.decode().splitlines())][1:] == entries
