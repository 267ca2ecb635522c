"""A workbook's cell styles, and new ones for values that a cell's own style would show as something else."""

import re
from datetime import date
from typing import Any

from defusedxml import minidom  # type: ignore[import-untyped, unused-ignore]
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format

from callvet.console.editing.sheet_edits import Written
from callvet.sources.xlsx_reader import Package

_GENERAL, _DATE, _TEXT = "0", "14", "49"  # built-in number formats
_ASIAN_DATES = (
    27,
    28,
    29,
    30,
    31,
    36,
    50,
    51,
    52,
    53,
    54,
    57,
    58,
)  # built in too, but not spelt out by openpyxl
# What a spreadsheet would make a formula, a number or a date of, if it were typed into a cell that is not for text.
LOOKS_LIKE_A_VALUE = re.compile(
    r"[=+@＝＋－＠-].*|[0-9(.,$¥￥€£][0-9\s.,:/%()Ee+年月日-]*|true|false"
    r"|(?:[0-9]+[ /-]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[0-9 ,/-]*(?<=[0-9])"
    r"|[0-9]+[ /-]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm)[a-z]*",
    re.IGNORECASE | re.DOTALL,
)


class Styles:
    """Each goes by its number, as text."""

    def __init__(self, xml: bytes | None, package: Package) -> None:
        self._package = package
        self._document = minidom.parseString(xml or b"<none/>")
        self._list: Any = next(iter(self._document.getElementsByTagNameNS("*", "cellXfs")), None)
        self._styles = self._list.getElementsByTagNameNS("*", "xf") if self._list else []
        self._codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        self._codes |= dict.fromkeys(map(str, _ASIAN_DATES), "yyyy-mm-dd")
        for each in self._document.getElementsByTagNameNS("*", "numFmt"):
            if each.parentNode.localName == "numFmts":
                self._codes[each.getAttribute("numFmtId")] = each.getAttribute("formatCode")
        self._made: dict[tuple[str, str], str] = {}
        self.exist = bool(self._styles)

    def is_struck(self, style: str) -> bool:
        return style in self._package.styles and self._package.styles[style].struck

    def suited(self, style: str, value: Written) -> str:
        """The style itself, or one that differs from it only in its number format."""
        if not self.exist or value == "":
            return style
        code = self._codes.get(self._styles[int(style)].getAttribute("numFmtId"), "")
        if isinstance(value, str):
            return self._with(style, _TEXT) if code != "@" and LOOKS_LIKE_A_VALUE.fullmatch(value) else style
        if isinstance(value, date):
            return style if is_date_format(code) else self._with(style, _DATE)
        return self._with(style, _GENERAL) if code == "@" or is_date_format(code) else style

    def _with(self, style: str, format: str) -> str:
        if (style, format) not in self._made:
            copy = self._styles[int(style)].cloneNode(True)
            copy.setAttribute("numFmtId", format)
            copy.setAttribute("applyNumberFormat", "1")
            written = [each.toxml() for each in self._styles]
            if copy.toxml() not in written:
                self._styles.append(self._list.appendChild(copy))
                self._list.setAttribute("count", str(len(self._styles)))
            self._made[style, format] = str([*written, copy.toxml()].index(copy.toxml()))
        return self._made[style, format]

    def changed_parts(self) -> dict[str, bytes]:
        return {"xl/styles.xml": self._document.toxml("UTF-8", standalone=True)} if self._made else {}
