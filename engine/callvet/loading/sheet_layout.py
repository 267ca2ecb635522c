"""Where a list stands in a spreadsheet: which sheet, which row of headers, and which rows are entries."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, islice

from callvet.data.diagnostics import Place
from callvet.data.quoting import quote
from callvet.loading.cell_values import CellError, ColumnReader, damage, is_blank, shown
from callvet.loading.list_settings import Column, ListSettings, header_form
from callvet.loading.listing import cleaned
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.names import is_code
from callvet.reading.text import narrow
from callvet.schemas.patterns import whole_matcher
from callvet.sources.cells import Cell, Sheet, Unusable
from callvet.sources.csv_reader import read_csv
from callvet.sources.mistakes import Mistakes

HEADER_ROWS = 100  # the headers are looked for this far down
_ROW_NUMBER = lazy_pattern("[0-9]{1,3}")
TOTAL = re.compile(
    r" *(?:(?P<chinese>[合总總小共]\s*[计計])|(?:grand |sub-?)?totals?|sum|summe|gesamt)[\s:：]*", re.I
)
# What a row of units may hold. One that would scale the numbers, such as 万元, is not among them.
_UNIT = lazy_pattern(
    r"[(（\[]?(?:[-—/$¥￥€£]+|元|人民币|美元|CNY|RMB|USD|EUR|GBP|(?i:[ymd]{1,4}(?:[-/.][ymd]{1,4}){2}))[)）\]]?"
)


@dataclass
class Layout:
    """Where the headers, the columns and the entries are in one sheet. Rows and columns count from 0."""

    sheet: Sheet
    header: int | None
    at: dict[str, int]  # each column's position, by our name for it
    lines: list[int] = field(default_factory=list)  # the rows that hold an entry
    cells: dict[str, list[Cell]] = field(default_factory=dict)  # of those rows, by column
    lacking_entry: list[int] = field(default_factory=list)  # rows that hold data and no entry
    skipped: list[int] = field(default_factory=list)  # rows with neither: blank, or notes, units or totals
    totals: list[int] = field(default_factory=list)
    crowded: bool = False  # several columns hold something, and none is declared

    def reader(self, name: str, type: str) -> ColumnReader:
        """A reader for one column. Both date columns count as evidence of whether the day or month comes first."""
        names = ("from", "until") if name in ("from", "until") else (name,)
        return _column_reader(self.sheet, type, [cell for each in names for cell in self.cells.get(each, ())])


def likely_sheets(name: str, content: bytes, settings: ListSettings, mistakes: Mistakes) -> list[Sheet]:
    """The sheets that could be the list. Raises Abandon."""
    headers = {header_form(column.header) for column in settings.columns.values()}
    if settings.columns and "entry" not in settings.columns:
        raise mistakes.add(Place(name), "sheet_no_entry", name=settings.name)
    if name.lower().endswith(".xlsx"):
        from callvet.sources.xlsx_reader import read_xlsx

        sheets = read_xlsx(name, content, settings.sheet, mistakes)
    else:
        sheets = [read_csv(name, content, partial(_holds, headers) if headers else None, mistakes)]
    if not (sheets := _likeliest(sheets, headers)):
        raise mistakes.add(Place(name), "sheet_empty")
    return sheets


def find_layout(sheets: list[Sheet], settings: ListSettings, mistakes: Mistakes) -> Layout:
    """The layout of the one likely sheet. Raises Abandon if there are several, or if headers are missing."""
    sheet = sheets[0]
    if len(sheets) > 1:
        raise mistakes.add(
            Place(sheet.file), "sheet_several", names=[quote(each.name) for each in sheets[:10]]
        )
    if not settings.columns:
        return _one_column(sheet, settings, mistakes)
    header = _header_row(sheet, settings.columns, mistakes)
    forms = header_forms(sheet.rows[header])
    at = {name: forms.index(header_form(column.header)) for name, column in settings.columns.items()}
    return find_rows(Layout(sheet, header, at), header + 1, settings)


def likely_entries(sheet: Sheet, settings: ListSettings) -> Iterator[str]:
    """For a sheet whose layout is a mistake: what stands under the entries' header, or else first in each row."""
    header = header_form(settings.columns["entry"].header) if settings.columns else None
    column = None
    for number, (_, row) in enumerate(_filled(sheet)):
        if column is None and header and number < HEADER_ROWS and header in (forms := header_forms(row)):
            column = forms.index(header)
            continue
        texts = (cleaned(seen(cell)) for cell in (row if column is None else row[column : column + 1]))
        yield from islice((text for text in texts if text and not _ROW_NUMBER.fullmatch(text)), 1)


def header_forms(row: Sequence[Cell]) -> list[str]:
    return [header_form(seen(cell)[:200]) for cell in row]


def seen(cell: Cell) -> str:
    try:
        return shown(cell)
    except CellError:
        return cell.shown if isinstance(cell, Unusable) else ""


def _holds(headers: set[str], row: Sequence[Cell]) -> bool:
    return headers.issubset(header_forms(row))


def _filled(sheet: Sheet) -> Iterator[tuple[int, list[Cell]]]:
    return ((index, row) for index, row in enumerate(sheet.rows) if not all(map(is_blank, row)))


def _likeliest(sheets: list[Sheet], headers: set[str]) -> list[Sheet]:
    """The sheets that are not empty and have all the headers. If none has all, the first that has the most."""
    sheets = [sheet for sheet in sheets if any(_filled(sheet))]
    if sheets and headers:
        scores = [
            max(
                len(headers.intersection(header_forms(row))) for _, row in islice(_filled(sheet), HEADER_ROWS)
            )
            for sheet in sheets
        ]
        sheets = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
        del sheets[len(sheets) if max(scores) == len(headers) else 1 :]
    return sheets


def _header_row(sheet: Sheet, columns: dict[str, Column], mistakes: Mistakes) -> int:
    headers = {header_form(column.header): column.header for column in columns.values()}
    rows = {index: header_forms(row) for index, row in islice(_filled(sheet), HEADER_ROWS)}
    best = max(rows, key=lambda index: len(headers.keys() & rows[index]))
    if missing := [quote(header) for form, header in headers.items() if form not in rows[best]]:
        every = list(map(quote, headers.values()))
        raise mistakes.add(sheet.place(best, 0), "sheet_headers", missing=missing, headers=every)
    for column, form in enumerate(rows[best]):
        if form in headers and rows[best].index(form) < column:
            mistakes.add(sheet.place(best, column), "sheet_header_twice", header=quote(headers[form]))
    return best


def _one_column(sheet: Sheet, settings: ListSettings, mistakes: Mistakes) -> Layout:
    """The layout of a sheet whose columns are not declared. A second column that holds anything is a mistake."""
    rows = list(_filled(sheet))
    top = next(column for column, cell in enumerate(rows[0][1]) if not is_blank(cell))
    rows = rows[title_rows([row for _, row in rows[:10]], settings) :]
    if not rows:
        return Layout(sheet, None, {"entry": top}, cells={"entry": []})
    used = {}  # each column that holds anything, with its first row that does
    for index, row in reversed(rows):
        used.update({column: index for column, cell in enumerate(row) if not is_blank(cell)})
    if len(used) > 1:
        second, names = sorted(used)[1], [seen(cell) for cell in rows[0][1] if not is_blank(cell)]
        lines = f"lists: {{{settings.name}: {{columns: {{entry: {quote(names[0])}}}}}}}"
        mistakes.add(sheet.place(used[second], second), "sheet_columns", lines=lines)
    return find_rows(Layout(sheet, None, {"entry": min(used)}, crowded=len(used) > 1), rows[0][0], settings)


def title_rows(rows: Sequence[Sequence[Cell]], settings: ListSettings) -> int:
    """How many rows at the top are no entries: the list's name or title, and one that cannot be an entry."""
    names = {header_form(title) for title in (settings.name, *settings.titles.values())}
    count, spare = 0, 1
    for row in rows:
        texts = [seen(cell) for cell in row if not is_blank(cell)]
        if len(texts) > 1:
            break
        if header_form(texts[0]) not in names:
            if not (spare and _cannot_be_entry(texts[0], settings)):
                break
            spare = 0
        count += 1
    return count


def _cannot_be_entry(text: str, settings: ListSettings) -> bool:
    """Whether no part of the text fits the list's pattern. A mistyped code counts as an entry, to be reported."""
    text = narrow(text).strip()
    if settings.pattern is None or not 0 < len(text) <= 200 or is_code(text) or damage(text):
        return False
    # Parts start and end between words, or else `[A-Z]+` would find an entry in the header `Code`.
    cuts = sorted({end for part in re.finditer("[A-Za-z]+|[0-9]+|.", text) for end in part.span()})
    fits = whole_matcher(settings.pattern)
    return not any(fits(text[start:end]) for start, end in combinations(cuts, 2))


def find_rows(layout: Layout, first: int, settings: ListSettings) -> Layout:
    """Sort the rows from `first` on into the layout."""
    rows, at = layout.sheet.rows, layout.at
    cells = {
        name: [row[column] if column < len(row) else "" for row in rows[first:]]
        for name, column in at.items()
    }
    heading, totals = None, set()
    if layout.header is not None:
        heading = rows[layout.header][at["entry"]]  # it comes again where pages were pasted together
        totals = set(filter(TOTAL.fullmatch, [cell for cell in cells["entry"] if type(cell) is str]))
    kept: list[int] = []
    for offset, cell in enumerate(cells["entry"]):
        if not is_blank(cell):
            if cell == heading:
                continue
            if cell in totals and _is_total(layout.sheet, settings, cells, offset, kept):
                layout.totals.append(first + offset)
            else:
                kept.append(offset)
            continue
        others = [column[offset] for column in cells.values() if not is_blank(column[offset])]
        if all(_UNIT.fullmatch(seen(other).strip()) for other in others):
            layout.skipped.append(first + offset)
        elif _starts_with_total(rows[first + offset]):
            layout.skipped.append(first + offset)
            layout.totals.append(first + offset)
        else:
            layout.lacking_entry.append(first + offset)
    layout.lines = [first + offset for offset in kept]
    layout.cells = {name: [column[offset] for offset in kept] for name, column in cells.items()}
    return layout


def surely_total(text: str, settings: ListSettings) -> bool:
    """Whether the text can only label a total. `Total` is also a firm, unless the list's pattern rules that out."""
    word, pattern = TOTAL.fullmatch(text.strip()), settings.pattern
    return bool(word and (word["chinese"] or (pattern and not whole_matcher(pattern)(text.strip()))))


def _is_total(
    sheet: Sheet, settings: ListSettings, cells: dict[str, list[Cell]], offset: int, above: list[int]
) -> bool:
    """Whether a row that is named like a total is one. Where the name leaves a doubt, the sum must show it."""
    if surely_total(seen(cells["entry"][offset]), settings):
        return True
    for name, column in settings.data_columns.items():
        if column.type == "number" and len(above) > 1:
            read = _column_reader(sheet, "number", cells[name]).read
            with suppress(CellError):
                parts = [read(cells[name][each]) for each in above if not is_blank(cells[name][each])]
                if len(parts) > 1 and read(cells[name][offset]) == sum(parts):
                    return True
    return False


def _column_reader(sheet: Sheet, type: str, cells: list[Cell]) -> ColumnReader:
    # Excel parts cells with commas only where the decimal mark is a point.
    return ColumnReader(type, cells, "." if sheet.delimiter == "," else None, sheet.day_zero)


def _starts_with_total(row: Sequence[Cell]) -> bool:
    return bool(TOTAL.fullmatch(next(seen(cell) for cell in row if not is_blank(cell)).strip()))
