"""Lists in spreadsheets: finding the sheet and its headers, and reading the rows under them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property, lru_cache, partial
from itertools import combinations, islice
from typing import Any

from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.expressions.values import MISSING
from callvet.loading.cell_values import CellError, ColumnReader, damage, is_blank, shown
from callvet.loading.list_settings import Column, ListSettings, header_form
from callvet.loading.listing import Listing, cleaned
from callvet.reading.entries import Row
from callvet.reading.names import NAME_ENDING, code_shape, is_code
from callvet.reading.text import narrow
from callvet.schemas.patterns import whole_matcher
from callvet.sources.cells import Cell, Sheet, Unusable
from callvet.sources.csv_reader import read_csv
from callvet.sources.mistakes import Abandon, Mistake, Mistakes
from callvet.sources.xlsx_reader import read_xlsx
from callvet.wording import Phrase

_HEADER_ROWS = 100  # the headers are looked for this far down
_ONE_NAME = re.compile("[A-Za-z0-9\u4e00-\u9fff][A-Za-z0-9\u4e00-\u9fff ._@-]*(?<! )")  # the common case
_NOT_PLAIN = re.compile(r"""^["=']|[#?+\n\r\t\ufffd]|^Err""")
_ALIAS_MARK = re.compile('[,，;；、|\n\r"]')
_ALIAS = re.compile(r'\s*"([^"]+)"\s*(?:[,，;；、|\n\r]|$)|([^;；、|\n\r]+)')
# A comma that surely parts two aliases: one that no space follows, or one beside Chinese.
_PARTING_COMMA = re.compile(r"，|(?<=[\u3400-\u9fff]) ?,|, ?(?=[\u3400-\u9fff])|,(?! |[0-9]{3}\b)")
_ROW_NUMBER = re.compile("[0-9]{1,3}")
_TOTAL = re.compile(
    r" *(?:(?P<chinese>[合总總小共]\s*[计計])|(?:grand |sub-?)?totals?|sum|summe|gesamt)[\s:：]*", re.I
)
# What a row of units may hold. One that would scale the numbers, such as 万元, is not among them.
_UNIT = re.compile(
    r"[(（\[]?(?:[-—/$¥￥€£]+|元|人民币|美元|CNY|RMB|USD|EUR|GBP|(?i:[ymd]{1,4}(?:[-/.][ymd]{1,4}){2}))[)）\]]?"
)
_NO_BOUND = re.compile(r"[-—/]+|无|不限|无限期|(?:长期|永久)(?:有效)?|none|n/a|permanent|indefinite", re.I)
_CUT_NUMBER = re.compile(r"[0-9]{11}(?!0000)[0-9]{4}0{3,}")


def from_sheet(name: str, content: bytes, settings: ListSettings) -> Listing:
    listing = Listing(settings.public, columns={key: c.type for key, c in settings.data_columns.items()})
    mistakes, headers = listing.mistakes, {header_form(c.header) for c in settings.columns.values()}
    sheets: list[Sheet] = []
    try:
        if settings.columns and "entry" not in settings.columns:
            raise mistakes.add(Place(name), "sheet_no_entry", name=settings.name)
        if name.lower().endswith(".xlsx"):
            sheets = read_xlsx(name, content, settings.sheet, mistakes)
        else:
            sheets = [read_csv(name, content, partial(_holds, headers) if headers else None, mistakes)]
        sheets = _likeliest(sheets, headers)
        if not sheets:
            raise mistakes.add(Place(name), "sheet_empty")
        if len(sheets) > 1:
            raise mistakes.add(Place(name), "sheet_several", names=[quote(each.name) for each in sheets[:10]])
        sheet = sheets[0]
        reader = _Reader(sheet, settings, listing)
        if headers:
            reader.read_table(_header_row(sheet, settings.columns, mistakes))
        else:
            reader.read_column()
        listing.check_rows()
    except Abandon:
        listing.unread += [text for each in sheets for text in _likely_entries(each, settings)]
    return listing


def _likely_entries(sheet: Sheet, settings: ListSettings) -> Iterator[str]:
    """For a sheet whose layout is a mistake: what stands under the entries' header, or else first in each row."""
    header = header_form(settings.columns["entry"].header) if settings.columns else None
    column = None
    for number, (_, row) in enumerate(_filled(sheet)):
        if column is None and header and number < _HEADER_ROWS and header in (forms := _forms(row)):
            column = forms.index(header)
            continue
        texts = (cleaned(_seen(cell)) for cell in (row if column is None else row[column : column + 1]))
        yield from islice((text for text in texts if text and not _ROW_NUMBER.fullmatch(text)), 1)


def _forms(row: Sequence[Cell]) -> list[str]:
    return [header_form(_seen(cell)[:200]) for cell in row]


def _seen(cell: Cell) -> str:
    try:
        return shown(cell)
    except CellError:
        return cell.shown if isinstance(cell, Unusable) else ""


def _holds(headers: set[str], row: Sequence[Cell]) -> bool:
    return headers.issubset(_forms(row))


def _filled(sheet: Sheet) -> Iterator[tuple[int, list[Cell]]]:
    return ((index, row) for index, row in enumerate(sheet.rows) if not all(map(is_blank, row)))


def _likeliest(sheets: list[Sheet], headers: set[str]) -> list[Sheet]:
    """The sheets that could be the list."""
    sheets = [sheet for sheet in sheets if any(_filled(sheet))]
    if sheets and headers:
        scores = [
            max(len(headers.intersection(_forms(row))) for _, row in islice(_filled(sheet), _HEADER_ROWS))
            for sheet in sheets
        ]
        sheets = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
        del sheets[len(sheets) if max(scores) == len(headers) else 1 :]
    return sheets


def _header_row(sheet: Sheet, columns: dict[str, Column], mistakes: Mistakes) -> int:
    headers = {header_form(column.header): column.header for column in columns.values()}
    rows = {index: _forms(row) for index, row in islice(_filled(sheet), _HEADER_ROWS)}
    best = max(rows, key=lambda index: len(headers.keys() & rows[index]))
    if missing := [quote(header) for form, header in headers.items() if form not in rows[best]]:
        every = list(map(quote, headers.values()))
        raise mistakes.add(sheet.place(best, 0), "sheet_headers", missing=missing, headers=every)
    for column, form in enumerate(rows[best]):
        if form in headers and rows[best].index(form) < column:
            mistakes.add(sheet.place(best, column), "sheet_header_twice", header=quote(headers[form]))
    return best


class _Reader:
    def __init__(self, sheet: Sheet, settings: ListSettings, listing: Listing) -> None:
        self._sheet = sheet
        self._settings = settings
        self._listing = listing
        self._mistakes = listing.mistakes

    def read_column(self) -> None:
        """A sheet whose columns are not declared."""
        rows = list(_filled(self._sheet))
        rows = rows[self._titles([row for _, row in rows[:10]]) :]
        used = {}  # each column that holds anything, with its first row that does
        for index, row in reversed(rows):
            used.update({column: index for column, cell in enumerate(row) if not is_blank(cell)})
        if len(used) > 1:
            second, names = sorted(used)[1], [_seen(cell) for cell in rows[0][1] if not is_blank(cell)]
            lines = f"lists: {{{self._settings.name}: {{columns: {{entry: {quote(names[0])}}}}}}}"
            self._mistakes.add(self._sheet.place(used[second], second), "sheet_columns", lines=lines)
            self._listing.unread += _likely_entries(self._sheet, self._settings)
        for column in sorted(used)[:1]:
            self._read_rows(rows[0][0], {"entry": column})

    def _titles(self, rows: list[list[Cell]]) -> int:
        """How many rows at the top are no entries: the list's name or title, and one that cannot be an entry."""
        names = {header_form(title) for title in (self._settings.name, *self._settings.titles.values())}
        count, spare = 0, 1
        for row in rows:
            texts = [_seen(cell) for cell in row if not is_blank(cell)]
            if len(texts) > 1:
                break
            if header_form(texts[0]) not in names:
                if not (spare and self._cannot_be_entry(texts[0])):
                    break
                spare = 0
            count += 1
        return count

    def _cannot_be_entry(self, text: str) -> bool:
        """Whether no part of it fits the list's pattern. A mistyped code is an entry, and so gets its mistake."""
        text = narrow(text).strip()
        if self._settings.pattern is None or not 0 < len(text) <= 200 or is_code(text) or damage(text):
            return False
        # Parts start and end between words, or else `[A-Z]+` would find an entry in the header `Code`.
        cuts = sorted({end for part in re.finditer("[A-Za-z]+|[0-9]+|.", text) for end in part.span()})
        fits = whole_matcher(self._settings.pattern)
        return not any(fits(text[start:end]) for start, end in combinations(cuts, 2))

    def read_table(self, header: int) -> None:
        sheet, forms = self._sheet, _forms(self._sheet.rows[header])
        at = {
            name: forms.index(header_form(column.header)) for name, column in self._settings.columns.items()
        }
        skipped = self._read_rows(header + 1, at, sheet.rows[header])
        for index, row in enumerate(sheet.rows[header + 1 :] if sheet.delimiter else (), header + 1):
            if len(row) > len(forms) and not all(map(is_blank, row[len(forms) :])):
                self._mistakes.add(
                    sheet.place(index, len(forms)), "row_long", delimiter=quote(sheet.delimiter)
                )
        strays = [(index, at["entry"]) for index in range(header)]
        strays += [(index, column) for index in skipped for column in range(len(sheet.rows[index]))]
        for index, column in strays:
            row = sheet.rows[index]
            if column < len(row) and self._looks_like_entry(text := cleaned(_seen(row[column]))):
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

    def _read_rows(self, first: int, at: dict[str, int], header: Sequence[Cell] = ()) -> list[int]:
        """Read the columns at these positions. Return the rows that hold nothing in any of them."""
        sheet, listing = self._sheet, self._listing
        cells = {
            name: [row[column] if column < len(row) else "" for row in sheet.rows[first:]]
            for name, column in at.items()
        }
        heading = header[at["entry"]] if header else None  # it comes again where pages were pasted together
        totals = set(
            filter(_TOTAL.fullmatch, [cell for cell in cells["entry"] if header and type(cell) is str])
        )
        kept: list[int] = []
        skipped = []
        for offset, cell in enumerate(cells["entry"]):
            if not is_blank(cell):
                if cell != heading and not (cell in totals and self._is_total(cell, cells, offset, kept)):
                    kept.append(offset)
                continue
            others = [column[offset] for column in cells.values() if not is_blank(column[offset])]
            if all(_UNIT.fullmatch(_seen(other).strip()) for other in others) or _starts_with_total(
                sheet.rows[first + offset]
            ):
                skipped.append(first + offset)
            else:
                self._blank(first + offset, at["entry"], "entry")
                listing.unread += map(_seen, cells.get("aliases", [])[offset : offset + 1])
        lines = [first + offset for offset in kept]
        cells = {name: [column[offset] for offset in kept] for name, column in cells.items()}
        self._check_entry_cells(cells["entry"], lines, at["entry"])
        dates = [cell for name in ("from", "until") for cell in cells.get(name, ())]
        data = {
            name: self._data(
                name, cells[name], dates if name in ("from", "until") else cells[name], lines, at[name]
            )
            for name in self._settings.data_columns
        }
        entries = self._each(self._entry, cells["entry"], lines, at["entry"])
        aliases: list[Any] = [()] * len(lines)
        if "aliases" in at:
            aliases = self._each(_aliases, cells["aliases"], lines, at["aliases"])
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
        return skipped

    def _is_total(self, cell: Cell, cells: dict[str, list[Cell]], offset: int, above: list[int]) -> bool:
        """Whether a row sums up others. `Total` is also a firm's name, so there the pattern or the sum must show it."""
        if not (type(cell) is str and (word := _TOTAL.fullmatch(cell.strip()))):
            return False
        pattern = self._settings.pattern
        if word["chinese"] or (pattern and not whole_matcher(pattern)(cell.strip())):
            return True
        for name, column in self._settings.data_columns.items():
            if column.type == "number" and len(above) > 1:
                read = self._column_reader("number", cells[name]).read
                with suppress(CellError):
                    parts = [read(cells[name][each]) for each in above if not is_blank(cells[name][each])]
                    if len(parts) > 1 and read(cells[name][offset]) == sum(parts):
                        return True
        return False

    def _column_reader(self, type: str, cells: list[Cell]) -> ColumnReader:
        # Excel parts cells with commas only where the decimal mark is a point.
        return ColumnReader(type, cells, "." if self._sheet.delimiter == "," else None, self._sheet.day_zero)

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

    def _data(self, name: str, cells: list[Cell], peers: list[Cell], lines: list[int], at: int) -> list[Any]:
        column = self._settings.columns[name]
        reader = self._column_reader(column.type, peers)

        def read(cell: Cell) -> Any:
            if name in ("from", "until") and type(cell) is str and _NO_BOUND.fullmatch(cell.strip()):
                return None
            if not is_blank(cell):
                return reader.read(cell)
            if column.default is MISSING:
                raise CellError(Phrase("cell_blank", header=quote(column.header)))
            return column.default

        # Most cells repeat another. The type is part of the key, or TRUE would be taken for 1.
        return self._each(lru_cache(None, typed=True)(read), cells, lines, at)

    def _blank(self, line: int, column: int, name: str) -> None:
        if name in self._settings.columns:
            header = quote(self._settings.columns[name].header)
            self._mistakes.add(self._sheet.place(line, column), "cell_blank", header=header)

    def _entry(self, cell: Cell) -> str:
        if type(cell) is str and _ONE_NAME.fullmatch(cell):
            return cell
        text = _text(cell)
        if not _NOT_PLAIN.search(text):
            return text
        if quoted := re.fullmatch(
            '(=?)"([^"]+)"', text
        ):  # with `=`, it is how programs keep Excel off a number
            self._listing.quoted.update([] if quoted[1] else [quoted[2]])
            return quoted[2]
        if phrase := damage(text):
            raise CellError(phrase)
        if re.search("[\n\r\t]", text):
            self._listing.unread += text.splitlines()
            raise CellError(Phrase("cell_lines", value=quote(text)))
        return text[1:] if re.fullmatch("'[0-9]+", text) else text  # likewise

    def _check_entry_cells(self, cells: list[Cell], lines: list[int], column: int) -> None:
        """Damage that only shows beside the other entries."""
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
        if self._sheet.delimiter and all(map(_CUT_NUMBER.fullmatch, long.values())):
            for index, text in long.items():
                self._mistakes.add(self._sheet.place(lines[index], column), "cell_rounded", value=quote(text))


def _starts_with_total(row: Sequence[Cell]) -> bool:
    return bool(_TOTAL.fullmatch(next(_seen(cell) for cell in row if not is_blank(cell)).strip()))


def _text(cell: Cell) -> str:
    text = shown(cell)
    return cleaned(text if text.isascii() else unicodedata.normalize("NFC", text))


def _aliases(cell: Cell) -> Sequence[str]:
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
