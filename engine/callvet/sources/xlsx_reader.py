"""An `.xlsx` workbook as sheets.

calamine reads the values. It tells nothing of how a cell looks, or of a formula that has no result, and it takes
memory for the whole rectangle around a sheet's cells. So each sheet's XML is first scanned for its styles, its
formulas and its size.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from callvet.data.diagnostics import Place
from callvet.sources.cells import Cell, Formatted, Sheet, Unusable
from callvet.sources.mistakes import Mistakes

MOST_UNZIPPED_BYTES = 64 * 2**20
MOST_CELLS = 5_000_000  # from A1 to the last row and column that hold anything

# The number formats that a workbook refers to without spelling them out. 49 is "Text", which shows as "General".
_BUILT_IN = {
    "0": "",
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "49": "",
}
_BROKEN = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, expat.ExpatError, EOFError)
_PLAIN = frozenset({str, float, bool, date})


class _Style(NamedTuple):
    format: str
    struck: bool


def read_xlsx(name: str, content: bytes, only: str | None, mistakes: Mistakes) -> list[Sheet]:
    """Every sheet, or `only` the one of that name. Raises Abandon."""
    import python_calamine as calamine

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MOST_UNZIPPED_BYTES:
            raise mistakes.add(Place(name), "workbook_large")
        if archive.testzip() is not None:
            raise zipfile.BadZipFile
        package = Package(archive)
        titles = [title for title in package.sheets if only is None or title.strip() == only.strip()]
        if only is not None and not titles:
            raise mistakes.add(Place(name), "sheet_missing", name=only, names=list(package.sheets))
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = []
        for title in titles:
            scan = _Scan(archive.read(package.sheets[title]), package.styles)
            if scan.height * scan.width > MOST_CELLS:
                place = Sheet(name, title, []).place(scan.height - 1, scan.width - 1)
                raise mistakes.add(place, "sheet_large")
            cells = workbook.get_sheet_by_name(title, load_merged_cells=True)
            rows: list[list[Any]] = cells.to_python(skip_empty_area=False, preserve_errors=True)
            for row in rows:
                if not _PLAIN.issuperset(map(type, row)):
                    row[:] = map(_cell, row)
            scan.mark(rows, package.never_calculated)
            _fill_merged(rows, cells.merged_cell_ranges or [])
            sheet = Sheet(name, title, rows)
            sheets.append(sheet._replace(day_zero=date(1904, 1, 1)) if package.from_1904 else sheet)
    except (*_BROKEN, calamine.CalamineError, LookupError, ValueError, RuntimeError, OverflowError):
        raise mistakes.add(Place(name), "workbook_unreadable") from None
    return sheets


def _fill_merged(rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Copy the value of a cell that is merged across several rows into each of them. Raises ValueError."""
    if sum(len(range(top, min(bottom, len(rows)))) for (top, _), (bottom, _) in ranges) > MOST_CELLS:
        raise ValueError("the merged ranges cover more cells than a sheet may have")
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]


def _cell(value: Any) -> Cell:
    if isinstance(value, str | float | bool | date):
        return value
    if hasattr(value, "value"):
        return Unusable("cell_error", value.value)
    return float(value) if isinstance(value, int) else Unusable("cell_time", str(value))


class Package:
    """Where a workbook's sheets are, and the styles that bear on what a cell says."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        links = {link.get("Id"): link for link in self._xml("_rels/workbook.xml.rels")}
        workbook = self._xml("workbook.xml")
        self.sheets: dict[str, str] = {}
        for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
            link = links[{key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]]
            if link.attrib["Type"].endswith("/worksheet"):
                target = posixpath.join("/xl", link.attrib["Target"])
                self.sheets[sheet.attrib["name"]] = posixpath.normpath(target).lstrip("/")
        # Programs that write formulas without working them out ask for this, and may store 0 as each result.
        self.never_calculated = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        self.from_1904 = any(
            each.get("date1904") in ("1", "true") for each in workbook.iterfind("{*}workbookPr")
        )
        self.styles = dict(self._styles()) if "xl/styles.xml" in archive.namelist() else {}

    def _xml(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(f"xl/{part}"))

    def _styles(self) -> Iterator[tuple[str, _Style]]:
        root = self._xml("styles.xml")
        formats = _BUILT_IN | {
            each.attrib["numFmtId"]: each.attrib["formatCode"] for each in root.iterfind("{*}numFmts/*")
        }
        struck = {
            str(number)
            for number, font in enumerate(root.iterfind("{*}fonts/*"))
            if any(strike.get("val") not in ("0", "false") for strike in font.iterfind("{*}strike"))
        }
        for number, style in enumerate(root.iterfind("{*}cellXfs/*")):
            code = formats.get(style.get("numFmtId", "0"), "?")
            found = _Style("" if code.lower() in ("general", "@") else code, style.get("fontId") in struck)
            if any(found):
                yield str(number), found


class _Scan:
    """Finds the size of a sheet, its styled cells and its formulas, in one pass over its XML."""

    def __init__(self, xml: bytes, styles: dict[str, _Style]) -> None:
        self.height = self.width = 0
        self._styled: list[tuple[int, int, _Style]] = []
        self._formulas: list[tuple[int, int]] = []
        row = column = 0  # of the current cell, counting from 1
        row_element = 0  # the number of the enclosing <row>
        cell: dict[str, str] = {}
        columns = {"": 0}

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal row, column, row_element, cell
            if ":" in tag:
                tag = tag.partition(":")[2]
            if tag == "c":
                cell, address = attributes, attributes.get("r", "")
                letters = address.rstrip("0123456789")
                # calamine puts a cell where its own address says, even if that is not in the enclosing row.
                row = int(address[len(letters) :]) if address else row_element
                if letters not in columns:
                    columns[letters] = column_number(letters)
                column = columns[letters] or column + 1
            elif tag == "row":
                row_element, column = int(attributes.get("r", row_element + 1)), 0
            elif tag in ("v", "is") or (tag == "f" and cell is not _OUTSIDE):
                if row > self.height:
                    self.height = row
                if column > self.width:
                    self.width = column
                if tag == "f":
                    if cell.get("t") != "str":  # a formula that gives text may rightly give empty text
                        self._formulas.append((row - 1, column - 1))
                elif style := styles.get(cell.get("s", "0")):
                    self._styled.append((row - 1, column - 1, style))
            elif tag == "extLst":  # extensions hold formulas that belong to no cell
                cell = _OUTSIDE

        parser = expat.ParserCreate()
        parser.StartElementHandler = start
        parser.Parse(xml, True)

    def mark(self, rows: list[list[Any]], never_calculated: bool) -> None:
        """In the rows that calamine read, mark formulas with no result, struck-out cells and formatted numbers."""
        rows += [[] for _ in range(self.height - len(rows))]
        for row, column in self._formulas:
            rows[row] += [""] * (column + 1 - len(rows[row]))
            if rows[row][column] == "" or (never_calculated and rows[row][column] == 0):
                rows[row][column] = Unusable("cell_formula")
        for row, column, style in self._styled:
            value = rows[row][column] if column < len(rows[row]) else ""
            if style.struck and value != "":
                rows[row][column] = Unusable("cell_struck", value if type(value) is str else "")
            elif type(value) is float:
                rows[row][column] = Formatted(value, style.format)


_OUTSIDE: dict[str, str] = {}


def column_number(letters: str) -> int:
    """1 for column A. Raises ValueError for text that is not a column's name."""
    if not re.fullmatch("[A-Za-z]{0,3}", letters):
        raise ValueError("not the name of a column")
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
