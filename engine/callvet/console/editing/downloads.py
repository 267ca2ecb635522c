"""A table as a file to open in a spreadsheet, where its text stays text."""

import csv
import io
import zipfile
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import Literal

import openpyxl
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from callvet.console.editing.cell_text import digits
from callvet.console.editing.notation import read_typed
from callvet.console.editing.rows import Cells, Column
from callvet.console.editing.sheet_edits import Written, fits_a_number_cell
from callvet.console.editing.xlsx_styles import LOOKS_LIKE_A_VALUE
from callvet.console.editing.xlsx_writer import cell_xml
from callvet.loading.sheet_layout import TOTAL
from callvet.sources.cells import Sheet

_SHEET = "xl/worksheets/sheet1.xml"
_FORMATS = {"text": "@", "date": "yyyy-mm-dd", "number": "General", "boolean": "General", "padded": "0.0000"}


def download(columns: Sequence[Column], rows: Iterable[Cells], format: Literal["xlsx", "csv"]) -> bytes:
    """A column without a header is headed by its name."""
    headers = [column.header or column.name for column in columns]
    grid = [
        [_text(c, header, row.get(c.name, "")) for c, header in zip(columns, headers, strict=True)]
        for row in rows
    ]
    return (_xlsx if format == "xlsx" else _csv)(headers, [column.type for column in columns], grid)


def _text(column: Column, header: str, text: str) -> str:
    """An entry that would be passed over in an upload is put in quotes."""
    is_taken = column.name == "entry" and '"' not in text and (text == header or TOTAL.fullmatch(text))
    return f'"{text}"' if is_taken else text


@lru_cache(4096)
def _value(type: str, text: str) -> Written:
    """The text itself, unless a spreadsheet can hold it exactly as a value."""
    value: Written | None = None if type == "text" or not text else read_typed(type, text)
    if value is None or isinstance(value, str):
        return text
    fits = (
        value.year > 1904
        if isinstance(value, date)
        else fits_a_number_cell(int(value) if type == "boolean" else value)
    )
    return value if fits else text


def _csv(headers: list[str], types: list[str], grid: list[list[str]]) -> bytes:
    def spelt(type: str, text: str) -> str:
        """After a tab, a spreadsheet keeps it as text."""
        return (
            f"\t{text}"
            if isinstance(_value(type, text), str) and LOOKS_LIKE_A_VALUE.fullmatch(text)
            else text
        )

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(spelt("text", header) for header in headers)
    writer.writerows(map(spelt, types, row) for row in grid)
    return text.getvalue().encode("utf-8-sig", "replace")


def _xlsx(headers: list[str], types: list[str], grid: list[list[str]]) -> bytes:
    """openpyxl makes the empty workbook. The rows are written as edits are, which is several times as quick."""
    workbook = openpyxl.Workbook()
    sheet = workbook.worksheets[0]
    styles = {}
    for number, (kind, code) in enumerate([*_FORMATS.items(), ("header", "@")], 1):
        cell = sheet.cell(1, number)
        cell.number_format = code
        if kind == "header":
            cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
        styles[kind] = str(cell.style_id)
    letters = [get_column_letter(number + 1) for number in range(len(headers))]
    for at, (letter, type) in enumerate(zip(letters, types, strict=True)):
        longest = max(len(row[at].encode("gb18030", "replace")) for row in [headers, *grid[:200]])
        sheet.column_dimensions[letter].width = min(max(longest + 3, 12), 50)
        sheet.column_dimensions[letter].number_format = _FORMATS[type]  # for the rows that staff add
    sheet.freeze_panes = "A2"
    workbook.save(empty := io.BytesIO())
    day_zero = Sheet("", "", []).day_zero

    def cell_of(letter: str, type: str, text: str, number: int) -> str:
        value = _value(type, text) if number > 1 else text
        kind = "header" if number == 1 else "text" if isinstance(value, str) else type
        if kind == "number" and not isinstance(value, str | date) and digits(value) != text:
            kind = "padded"
        return cell_xml("", f"{letter}{number}", styles[kind], value, day_zero) if text else ""

    rows = "".join(
        f'<row r="{n}">{"".join(cell_of(*each, n) for each in zip(letters, types, row, strict=True))}</row>'
        for n, row in enumerate([headers, *grid], 1)
    )
    saved, last = io.BytesIO(), f"{get_column_letter(len(headers) or 1)}{len(grid) + 1}"
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for part in source.namelist():
            xml = source.read(part).decode()
            if part == _SHEET:
                before, after = xml[: xml.index("<sheetData>")], xml[xml.index("</sheetData>") :]
                xml = f"{before.replace(sheet.dimensions, f'A1:{last}', 1)}<sheetData>{rows}{after}"
            archive.writestr(part, xml.encode(errors="replace"))
    return saved.getvalue()
