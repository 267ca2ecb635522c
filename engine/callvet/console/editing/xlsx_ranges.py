"""When rows come and go in a workbook, whatever names cells moves with them: filters, links, notes, colouring."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

from defusedxml import minidom  # type: ignore[import-untyped, unused-ignore]
from openpyxl.utils import get_column_letter

from callvet.console.editing.sheet_edits import SheetEdits

_LAST_ROW = 1_048_576
_RANGE = r"(\$?[A-Z]{1,3}\$?)([0-9]+)(?::(\$?[A-Z]{1,3}\$?)([0-9]+))?"
_IN_FORMULA = re.compile(rf"""("[^"]*"|'[^']*')|(?<![\w.$]){_RANGE}(?![\w(!])""")
_OWN_CELLS = ("mergeCell", "hyperlink", "comment", "threadedComment")  # which new rows do not take on
_NEVER_EMPTY = (
    "mergeCells",
    "hyperlinks",
    "dataValidations",
    "ignoredErrors",
    "conditionalFormattings",
    "protectedRanges",
    "sortState",
)
_FORMULAS = ("formula", "formula1", "formula2", "f")
_NOTE_BOX = re.compile(rb"<(\w+:)shape\s.*?</\1shape>", re.DOTALL)


class RowMoves:
    """Rows count from 1 here, as they do in a cell's name."""

    def __init__(self, edits: SheetEdits) -> None:
        self._removed = sorted(line + 1 for line in edits.removed)
        self._after, self._added = edits.after + 1, len(edits.added)
        self._changed = {
            f"{get_column_letter(c + 1)}{line + 1}" for line, row in edits.changed.items() for c in row
        }
        self.first_added = self.start(self._after + 1) - self._added

    def start(self, row: int) -> int:
        """Where a row will be or, if it is removed, the one that takes its place."""
        return min(row - bisect_left(self._removed, row) + self._added * (row > self._after), _LAST_ROW)

    def _rows(self, first: int, last: int, grows: bool) -> tuple[int, int] | None:
        """None if nothing is left. A range that `grows` takes in the new rows if it reached the last entry."""
        end = last if last == _LAST_ROW else self.start(last + 1) - 1
        if last == self._after and not grows:
            end -= self._added
        if end < (start := self.start(first)):
            return (start, start) if grows and first <= self._after <= last else None
        return start, end

    def _range(self, text: str, grows: bool, least_rows: int = 1) -> str:
        if not (parts := re.fullmatch(_RANGE, text)):
            return text
        left, first, right, last = parts.groups()
        if not (rows := self._rows(int(first), int(last or first), grows)):
            return ""
        start, end = rows[0], max(rows[1], rows[0] + least_rows - 1)
        return f"{left}{start}" + (f":{right or left}{end}" if right or end > start else "")

    def _formula(self, shift: int, text: str) -> str:
        """A row without `$` is relative to the first cell that the formula is for, which moved by `shift`."""

        def moved(found: re.Match[str]) -> str:
            if found[1]:
                return found[0]
            if found[2].endswith("$") and (found[4] or "$").endswith("$"):
                return self._range(found[0], grows=bool(found[4])) or "#REF!"
            return re.sub(
                r"(\$?)([0-9]+)",
                lambda row: f"${self.start(int(row[2]))}" if row[1] else str(max(int(row[2]) + shift, 1)),
                found[0],
            )

        return _IN_FORMULA.sub(moved, text)

    def in_part(self, xml: bytes) -> bytes:
        """For a table, the notes, or all of a sheet but its rows."""
        document = minidom.parseString(xml)
        for element in document.getElementsByTagName("*"):
            if element.localName == "sqref" and element.firstChild:  # in an extension, it is an element
                element.firstChild.data = self._move(element.parentNode, element.firstChild.data)
            elif element.localName == "brk" and element.parentNode.localName == "rowBreaks":
                element.setAttribute("id", str(self.start(int(element.getAttribute("id") or 0) + 1) - 1))
            for key in ("ref", "sqref") if element.localName != "selection" else ():
                if element.hasAttribute(key):
                    element.setAttribute(key, self._move(element, element.getAttribute(key)))
        saved: bytes = document.toxml("UTF-8", standalone=True)
        return saved

    def _move(self, element: Any, ranges: str) -> str:
        """The element's ranges as they will be. It is taken out if none is left."""
        kind, parent = element.localName, element.parentNode
        least_rows = (
            2 if "table" in (kind, parent.localName) and kind != "sortState" else 1
        )  # headers and a row
        moved = (self._range(each, kind not in _OWN_CELLS, least_rows) for each in ranges.split())
        new = " ".join(filter(None, moved))
        if not new or (kind == "hyperlink" and ranges in self._changed):
            _remove(element)
            return ranges
        tops = [int(found[0]) for text in (ranges, new) if (found := re.search("[0-9]+", text))]
        for name in _FORMULAS if tops else ():
            for formula in element.getElementsByTagNameNS("*", name):
                _change_text(formula, partial(self._formula, tops[1] - tops[0]))
        return new

    def in_names(self, xml: bytes, sheet: str) -> bytes:
        """For the workbook's named ranges, such as the print area."""
        document = minidom.parseString(xml)
        names = [
            each
            for each in document.getElementsByTagNameNS("*", "definedName")
            if sheet.replace("'", "''") in _text(each)
        ]
        for name in names:
            _change_text(name, partial(self._formula, 0))
        return document.toxml("UTF-8", standalone=True) if names else xml

    def in_note_boxes(self, vml: bytes) -> bytes:
        """The boxes that notes are shown in, which need not be well-formed XML. Their rows count from 0."""

        def moved(box: re.Match[bytes]) -> bytes:
            if not (row := re.search(rb"(<\w+:Row>)\s*([0-9]+)", box[0])):
                return box[0]
            if not (rows := self._rows(int(row[2]) + 1, int(row[2]) + 1, grows=False)):
                return b""
            shift = rows[0] - 1 - int(row[2])

            def anchor(found: re.Match[bytes]) -> bytes:
                numbers = [int(number) for number in found[2].split(b",")]
                numbers[2::4] = [max(number + shift, 0) for number in numbers[2::4]]
                return found[1] + ", ".join(map(str, numbers)).encode()

            text = box[0].replace(row[0], b"%s%d" % (row[1], rows[0] - 1), 1)
            return re.sub(rb"(<\w+:Anchor>)([0-9,\s]+)", anchor, text)

        return _NOTE_BOX.sub(moved, vml)


def _text(element: Any) -> str:
    return str(getattr(element.firstChild, "data", ""))


def _change_text(element: Any, change: Callable[[str], str]) -> None:
    if _text(element):
        element.firstChild.data = change(_text(element))


def _remove(element: Any) -> None:
    if (parent := element.parentNode) is None:
        return
    parent.removeChild(element)
    count = sum(child.nodeType == child.ELEMENT_NODE for child in parent.childNodes)
    if not count and parent.localName in _NEVER_EMPTY:
        _remove(parent)
    elif parent.nodeType == parent.ELEMENT_NODE and parent.hasAttribute("count"):
        parent.setAttribute("count", str(count))
