"""Lists in spreadsheets: reading the rows that the layout found."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from callvet.data.quoting import clip, quote
from callvet.expressions.values import MISSING
from callvet.loading.cell_values import CellError, damage, is_blank, shown
from callvet.loading.list_settings import ListSettings
from callvet.loading.listing import Listing, cleaned
from callvet.loading.sheet_layout import Layout, find_layout, likely_entries, likely_sheets, seen
from callvet.reading.entries import Row
from callvet.reading.names import NAME_ENDING, code_shape, is_code
from callvet.schemas.patterns import whole_matcher
from callvet.sources.cells import Cell, Sheet
from callvet.sources.mistakes import Abandon, Mistake
from callvet.wording import Phrase

_ONE_NAME = re.compile("[A-Za-z0-9\u4e00-\u9fff][A-Za-z0-9\u4e00-\u9fff ._@-]*(?<! )")  # the common case
_NOT_PLAIN = re.compile(r"""^["=']|[#?+\n\r\t\ufffd]|^Err""")
_ALIAS_MARK = re.compile('[,，;；、|\n\r"]')
_ALIAS = re.compile(r'\s*"([^"]+)"\s*(?:[,，;；、|\n\r]|$)|([^;；、|\n\r]+)')
# A comma that surely parts two aliases: one that no space follows, or one beside Chinese.
_PARTING_COMMA = re.compile(r"，|(?<=[\u3400-\u9fff]) ?,|, ?(?=[\u3400-\u9fff])|,(?! |[0-9]{3}\b)")
_NO_BOUND = re.compile(r"[-—/]+|无|不限|无限期|(?:长期|永久)(?:有效)?|none|n/a|permanent|indefinite", re.I)
CUT_NUMBER = re.compile(r"[0-9]{11}(?!0000)[0-9]{4}0{3,}")


def from_sheet(name: str, content: bytes, settings: ListSettings) -> Listing:
    listing = Listing(settings.public, columns=settings.data_types)
    sheets: list[Sheet] = []
    try:
        sheets = likely_sheets(name, content, settings, listing.mistakes)
        _Reader(find_layout(sheets, settings, listing.mistakes), settings, listing).read()
        listing.check_rows()
    except Abandon:
        listing.unread += [text for each in sheets for text in likely_entries(each, settings)]
    return listing


class _Reader:
    def __init__(self, layout: Layout, settings: ListSettings, listing: Listing) -> None:
        self._layout = layout
        self._sheet = layout.sheet
        self._settings = settings
        self._listing = listing
        self._mistakes = listing.mistakes

    def read(self) -> None:
        if self._layout.crowded:
            self._listing.unread += likely_entries(self._sheet, self._settings)
        self._read_rows()
        if self._layout.header is not None:
            self._check_strays(self._layout.header)

    def _check_strays(self, header: int) -> None:
        """Note mistakes for cells beyond the last column, and for entries that are not under their header."""
        sheet, at, width = self._sheet, self._layout.at, len(self._sheet.rows[header])
        for index, row in enumerate(sheet.rows[header + 1 :] if sheet.delimiter else (), header + 1):
            if len(row) > width and not all(map(is_blank, row[width:])):
                self._mistakes.add(sheet.place(index, width), "row_long", delimiter=quote(sheet.delimiter))
        strays = [(index, at["entry"]) for index in range(header)]
        strays += [
            (index, column) for index in self._layout.skipped for column in range(len(sheet.rows[index]))
        ]
        for index, column in strays:
            row = sheet.rows[index]
            if column < len(row) and self._looks_like_entry(text := cleaned(seen(row[column]))):
                header_text = quote(self._settings.columns["entry"].header)
                self._mistakes.add(
                    sheet.place(index, column), "entry_astray", entry=quote(text), header=header_text
                )
                self._listing.unread.append(text)

    def _looks_like_entry(self, text: str) -> bool:
        fits = self._settings.pattern and whole_matcher(self._settings.pattern)(text)
        return is_code(text) and (bool(fits) or not self._listing.rows or code_shape(text) in self._shapes)

    @cached_property
    def _shapes(self) -> set[str]:
        return {code_shape(row.entry) for row in self._listing.rows} - {""}

    def _read_rows(self) -> None:
        sheet, listing = self._sheet, self._listing
        at, lines, cells = self._layout.at, self._layout.lines, self._layout.cells
        for line in self._layout.lacking_entry:
            if column := self._settings.columns.get("entry"):
                self._mistakes.add(sheet.place(line, at["entry"]), "cell_blank", header=quote(column.header))
            if "aliases" in at:
                listing.unread += map(seen, sheet.rows[line][at["aliases"] : at["aliases"] + 1] or [""])
        self._check_entry_cells(cells["entry"], lines, at["entry"])
        data = {name: self._data(name, cells[name], lines, at[name]) for name in self._settings.data_columns}
        entries = self._each(self._entry, cells["entry"], lines, at["entry"])
        aliases: list[Any] = [()] * len(lines)
        if "aliases" in at:
            aliases = self._each(read_aliases, cells["aliases"], lines, at["aliases"])
            listing.alias_column = at["aliases"] + 1
        records: list[dict[str, Any]] = [{} for _ in lines]
        for name, values in data.items():
            for record, value in zip(records, values, strict=True):
                record[name] = value
        listing.rows += [
            Row(entry, names or (), record, sheet.place(line, at["entry"]))
            for entry, names, line, record in zip(entries, aliases, lines, records, strict=True)
            if entry
        ]

    def _each(self, read: Any, cells: list[Cell], lines: list[int], column: int) -> list[Any]:
        """Each cell as `read` gives it, or None where it is a mistake."""
        with suppress(CellError):
            return list(map(read, cells))
        found = []
        for cell, line in zip(cells, lines, strict=True):
            try:
                found.append(read(cell))
            except CellError as error:
                self._mistakes.append(Mistake(self._sheet.place(line, column), error.phrase))
                found.append(None)
        return found

    def _data(self, name: str, cells: list[Cell], lines: list[int], at: int) -> list[Any]:
        column = self._settings.columns[name]
        reader = self._layout.reader(name, column.type)

        def read(cell: Cell) -> Any:
            if is_no_bound(name, cell):
                return None
            if not is_blank(cell):
                return reader.read(cell)
            if column.default is MISSING:
                raise CellError(Phrase("cell_blank", header=quote(column.header)))
            return column.default

        # Most cells repeat another. The type is part of the key, or TRUE would be taken for 1.
        return self._each(lru_cache(None, typed=True)(read), cells, lines, at)

    def _entry(self, cell: Cell) -> str:
        if type(cell) is str and _ONE_NAME.fullmatch(cell):
            return cell
        try:
            entry, is_quoted = read_entry(cell)
        except CellError as error:
            if error.phrase.key == "cell_lines":
                self._listing.unread += _text(cell).splitlines()
            raise
        if is_quoted:
            self._listing.quoted.add(entry)
        return entry

    def _check_entry_cells(self, cells: list[Cell], lines: list[int], column: int) -> None:
        """Note entries that a spreadsheet made into dates or rounded, which shows only beside the other entries."""
        days = [index for index, cell in enumerate(cells) if isinstance(cell, date)]
        texts = (cell for cell in cells if type(cell) is str)
        if days and not all(
            re.search(r"[0-9]{4}\D+[0-9]+\D+[0-9]|[0-9]\D+[0-9]{4}$", text) for text in texts
        ):
            for index in days:  # Excel turns `1-2` and `MAR-1` into dates
                self._mistakes.add(
                    self._sheet.place(lines[index], column), "cell_became_date", value=cells[index]
                )
        long = {i: c for i, c in enumerate(cells) if type(c) is str and len(c) > 15 and c.isdigit()}
        if self._sheet.delimiter and all(map(CUT_NUMBER.fullmatch, long.values())):
            for index, text in long.items():
                self._mistakes.add(self._sheet.place(lines[index], column), "cell_rounded", value=quote(text))


def is_no_bound(name: str, cell: Cell) -> bool:
    """Whether the cell is in the `from` or `until` column, and holds a word for "no limit", such as 长期."""
    return name in ("from", "until") and type(cell) is str and bool(_NO_BOUND.fullmatch(cell.strip()))


def read_entry(cell: Cell) -> tuple[str, bool]:
    """The entry, and whether quotes say that it is meant just as it stands. Raises CellError."""
    text = _text(cell)
    if not _NOT_PLAIN.search(text):
        return text, False
    # Programs write ="007" or '007 to stop Excel from reading a number. Those marks are no part of the entry.
    if quoted := re.fullmatch('(=?)"([^"]+)"', text):
        return quoted[2], not quoted[1]
    if phrase := damage(text):
        raise CellError(phrase)
    if re.search("[\n\r\t]", text):
        raise CellError(Phrase("cell_lines", value=quote(text)))
    return text[1:] if re.fullmatch("'[0-9]+", text) else text, False


def _text(cell: Cell) -> str:
    text = shown(cell)
    return cleaned(text if text.isascii() else unicodedata.normalize("NFC", text))


def read_aliases(cell: Cell) -> Sequence[str]:
    if type(cell) is str and (not cell or _ONE_NAME.fullmatch(cell)):
        return (cell,) if cell else ()
    text = _text(cell)
    if _NOT_PLAIN.search(text) and (phrase := damage(text)):
        raise CellError(phrase)
    if not _ALIAS_MARK.search(text):
        return [text] if text.strip("-—/") else []
    found: list[str] = []
    for quoted, plain in _ALIAS.findall(text):
        parts: list[str] = []
        for part in _PARTING_COMMA.split(plain) if plain else ():
            if parts and NAME_ENDING.fullmatch(part.strip()):
                parts[-1] += f",{part}"
            else:
                parts.append(part)
        for part in parts if plain == text else ():  # no other mark shows that the commas belong to the names
            if not all(NAME_ENDING.fullmatch(rest.strip()) for rest in part.split(", ")[1:]):
                raise CellError(
                    Phrase("alias_unclear", value=quote(text), apart=clip(text.replace(",", ";")))
                )
        found += filter(None, map(cleaned, [quoted, *parts]))
    return found
