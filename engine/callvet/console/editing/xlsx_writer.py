"""Edits to a workbook, made in its XML. Loading and saving it with a library would drop what that does not know."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

from openpyxl.utils import get_column_letter

from callvet.console.editing.cell_text import digits
from callvet.console.editing.rows import EditError
from callvet.console.editing.sheet_edits import SheetEdits, Written
from callvet.console.editing.xlsx_ranges import RowMoves
from callvet.console.editing.xlsx_styles import Styles
from callvet.sources.cells import Sheet
from callvet.sources.xlsx_reader import Package, column_number
from callvet.wording import Phrase

_DATA = re.compile(r"<(\w+:|)sheetData\s*>")
_ROW = re.compile(r"<(?:\w+:)?row\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?row>)", re.DOTALL)
_CELL = re.compile(r"<(?:\w+:)?c\b([^>]*?)(?:/>|>.*?</(?:\w+:)?c>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*("[^"]*"|'[^']*')""")
_ROW_NUMBER = re.compile(r"""(<(?:\w+:)?(?:c|row)\b[^>]*?\sr=["'][A-Z]*)[0-9]+""")
_FORMULA = re.compile(rb"<(?!xm:)(?:\w+:)?f[\s>/]")
_HOLDS_ANYTHING = re.compile(rb"<(?:\w+:)?(?:v|is|f|drawing)[\s>]")
_MERGED = re.compile(rb"""mergeCell\s+ref=["'][A-Z]+([0-9]+):[A-Z]+([0-9]+)""")
_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f]")
# What a sheet may link to. Each of the first four names cells, and so moves with the rows.
_MOVING = ("table", "comments", "threadedComment", "vmlDrawing")
_STILL = ("hyperlink", "printerSettings", "customProperty", "image")
_BROKEN = (ElementTree.ParseError, ExpatError, LookupError, ValueError)


def cell_xml(prefix: str, name: str, style: str, value: Written, day_zero: date) -> str:
    """Text is stored as text, so it is never a formula."""
    start = f'<{prefix}c r="{name}"' + (f' s="{style}"' if style != "0" else "")
    if isinstance(value, str):
        if not value:
            return f"{start}/>"
        text = escape(_ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        inner = f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
        return f'{start} t="inlineStr">{inner}</{prefix}c>'
    number = (
        (value - day_zero).days if isinstance(value, date) else +value if isinstance(value, bool) else value
    )
    kind = ' t="b"' if isinstance(value, bool) else ""
    return f"{start}{kind}><{prefix}v>{digits(number)}</{prefix}v></{prefix}c>"


def _attributes(text: str) -> dict[str, str]:
    return {name: value[1:-1] for name, value in _ATTRIBUTE.findall(text)}


class _Row:
    def __init__(self, xml: str = "") -> None:
        parts = _ROW.match(xml)
        self.attributes = _attributes(parts[1]) if parts else {}
        self.cells: dict[int, str] = {}
        self.styles: dict[int, str] = {}
        column = 0
        for cell in _CELL.finditer(parts[2] or "") if parts else ():
            about = _attributes(cell[1])
            column = column_number(about.get("r", "").rstrip("0123456789")) or column + 1
            self.styles[column - 1] = about.get("s", "0")
            name = "" if "r" in about else f' r="{get_column_letter(column)}0"'
            at = cell.start(1) - cell.start()
            self.cells[column - 1] = cell[0][:at] + name + cell[0][at:]


class Workbook:
    """One that the loader has read, and the sheet that it chose."""

    def __init__(self, content: bytes, sheet: Sheet) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._package = Package(self._archive)
        self._sheet = sheet
        self._part = self._package.sheets[sheet.name]

    def locked(self, entries: Sequence[int]) -> Phrase | None:
        """Why its rows cannot be changed without harm to something else."""
        xml, names = self._archive.read(self._part), self._archive.namelist()
        others = (part for part in self._package.sheets.values() if part != self._part and part in names)
        if any(_HOLDS_ANYTHING.search(self._archive.read(part)) for part in others):
            return Phrase("edit_locked_sheets")
        if _FORMULA.search(xml):
            return Phrase("edit_locked_formulas")
        try:
            has_more = any(kind not in (*_MOVING, *_STILL) for kind, _ in self._links())
        except _BROKEN:
            return Phrase("workbook_unreadable")
        if has_more or any(
            name.startswith(("xl/chartsheets/", "xl/pivot", "_xmlsignatures/")) for name in names
        ):
            return Phrase("edit_locked_parts")
        for top, bottom in _MERGED.findall(xml) if entries and b"mergeCell" in xml else ():
            if top != bottom and int(top) <= entries[-1] + 1 and int(bottom) > entries[0]:
                return Phrase("edit_locked_merged")
        return None

    def _links(self) -> Iterator[tuple[str, str]]:
        """The kind and the name of each part that the sheet links to."""
        folder, file = posixpath.split(self._part)
        if (links := f"{folder}/_rels/{file}.rels") in self._archive.namelist():
            for link in ElementTree.fromstring(self._archive.read(links)):
                part = posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/")
                yield link.attrib["Type"].rpartition("/")[2], part

    def write(self, edits: SheetEdits) -> bytes:
        try:
            parts = self._changed_parts(edits)
        except _BROKEN:
            raise EditError(Phrase("edit_unsafe")) from None
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w") as archive:
            for part in self._archive.infolist():
                content = parts.get(part.filename) or self._archive.read(part)
                archive.writestr(
                    zipfile.ZipInfo(part.filename, part.date_time), content, zipfile.ZIP_DEFLATED
                )
        return saved.getvalue()

    def _changed_parts(self, edits: SheetEdits) -> dict[str, bytes]:
        read, moves = self._archive.read, RowMoves(edits)
        xml = read(self._part).decode()
        if not (start := _DATA.search(xml)):
            raise ValueError("no sheetData")
        prefix, end = start[1], xml.rindex(f"</{start[1]}sheetData>")
        has_styles = "xl/styles.xml" in self._archive.namelist()
        styles = Styles(read("xl/styles.xml") if has_styles else None, self._package)
        rows = _RowWriter(xml[start.end() : end], prefix, styles, self._sheet.day_zero).write(edits, moves)
        around = moves.in_part(f"{xml[: start.end()]}<!--rows-->{xml[end:]}".encode())
        parts = {self._part: around.replace(b"<!--rows-->", rows.encode(), 1)}
        parts["xl/workbook.xml"] = moves.in_names(read("xl/workbook.xml"), self._sheet.name)
        for kind, part in self._links():
            if kind in _MOVING:
                parts[part] = (moves.in_note_boxes if kind == "vmlDrawing" else moves.in_part)(read(part))
        return parts | styles.changed_parts()


class _RowWriter:
    def __init__(self, xml: str, prefix: str, styles: Styles, day_zero: date) -> None:
        self._prefix, self._styles, self._day_zero = prefix, styles, day_zero
        self._rows: dict[int, str] = {}  # from 0
        number = 0
        for row in _ROW.finditer(xml):
            number = int(stated := _attributes(row[1]).get("r", number + 1))
            at = row.start(1) - row.start()
            # One without a number gets it, since rows may go from above it.
            self._rows[number - 1] = (
                row[0] if isinstance(stated, str) else f'{row[0][:at]} r="{number}"{row[0][at:]}'
            )

    def write(self, edits: SheetEdits, moves: RowMoves) -> str:
        recent = [_Row(self._rows.get(line, "")) for line in reversed(edits.entries[-100:])]
        recent = [row for row in recent if not any(map(self._styles.is_struck, row.styles.values()))]
        model = recent[0] if recent else _Row()
        model.attributes = {k: v for k, v in model.attributes.items() if k not in ("hidden", "collapsed")}
        for row in recent[1:]:  # a column that is blank in the last row has its style further up
            for column, style in row.styles.items():
                if model.styles.get(column, "0") == "0":
                    model.styles[column] = style
        pieces = []
        for line in sorted(self._rows.keys() | {edits.after}):
            xml, number = self._rows.get(line, ""), moves.start(line + 1)
            if line in edits.removed:
                xml = ""
            elif line in edits.changed:
                xml = self._row(_Row(xml), model, edits.changed[line], number)
            elif number != line + 1:
                xml = _renumbered(xml, number)
            pieces.append(xml)
            if line == edits.after:
                for number, cells in enumerate(edits.added, moves.first_added):
                    row = _Row()
                    row.attributes = model.attributes
                    blanks = {column: "" for column, style in model.styles.items() if style != "0"}
                    pieces.append(self._row(row, model, {**blanks, **cells}, number))
        return "".join(pieces)

    def _row(self, row: _Row, model: _Row, cells: dict[int, Written], number: int) -> str:
        written = {column: _renumbered(xml, number) for column, xml in row.cells.items()}
        for column, value in cells.items():
            style = row.styles.get(column, "0")
            if style == "0" and (column not in row.styles or not isinstance(value, str)):
                style = model.styles.get(column, "0")
            if self._styles.is_struck(style):
                style = model.styles.get(column, "0")
            if isinstance(value, date) and not (self._styles.exist and value.year > 1904):
                value = value.isoformat()
            name, style = f"{get_column_letter(column + 1)}{number}", self._styles.suited(style, value)
            written[column] = cell_xml(self._prefix, name, style, value, self._day_zero)
        kept = "".join(
            f' {key}="{text}"' for key, text in row.attributes.items() if key not in ("r", "spans")
        )
        body = "".join(written[column] for column in sorted(written))
        return f'<{self._prefix}row r="{number}"{kept}>{body}</{self._prefix}row>'


def _renumbered(xml: str, number: int) -> str:
    return _ROW_NUMBER.sub(lambda found: f"{found[1]}{number}", xml)
