"""A list in a CSV file or a workbook as a table, and edits to it as edits to cells."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import Any

from callvet.console.editing.cell_text import as_typed, column_text, value_text
from callvet.console.editing.csv_writer import as_text, write_csv
from callvet.console.editing.notation import Notation, read_typed
from callvet.console.editing.rows import NOTE, Cells, Column, EditError, RowEdits, TableRow, differing, placed
from callvet.console.editing.sheet_edits import SheetEdits, Written, fits_a_number_cell
from callvet.console.editing.table import FileTraits, Table
from callvet.console.editing.xlsx_writer import Workbook
from callvet.expressions.values import MISSING
from callvet.loading.cell_values import CellError, is_blank
from callvet.loading.list_settings import ListSettings, header_form
from callvet.loading.sheet_layout import TOTAL, find_layout, likely_sheets, seen, surely_total
from callvet.reading.numbers import EXACT
from callvet.sources.cells import Cell
from callvet.sources.mistakes import Abandon, Mistakes

_MOST_NOTE_COLUMNS = 200  # any further ones are kept, but not shown


class SheetList:
    def __init__(self, name: str, content: bytes, settings: ListSettings) -> None:
        self._content, self._settings, mistakes = content, settings, Mistakes()
        try:
            self._layout = layout = find_layout(
                likely_sheets(name, content, settings, mistakes), settings, mistakes
            )
        except Abandon:
            raise EditError(placed(mistakes[-1])) from None
        self._sheet = sheet = layout.sheet
        self._lines = sorted([*layout.lines, *layout.lacking_entry])
        columns = self._columns()
        self._at = {column.name: position for position, column in columns.items()}
        self._readers = {column.name: layout.reader(column.name, column.type) for column in columns.values()}
        self._notations: dict[str, Notation | None] = {}
        rows = [TableRow({}, line + 1) for line in self._lines]
        for key, reader in self._readers.items():
            for row, text in zip(rows, map(column_text(key, reader), self._cells(key)), strict=True):
                if text:
                    row.cells[key] = text
        numbers = {c.name: self._readers[c.name] for c in columns.values() if c.type == "number"}
        self._marks = {mark for reader in numbers.values() for mark in reader.marks[0]}
        traits = FileTraits(
            "csv" if sheet.delimiter else "xlsx",
            "." if sheet.delimiter == "," and "," not in self._marks else None,
            {key: reader.currency for key, reader in numbers.items() if reader.currency},
        )
        self._workbook = None if sheet.delimiter else Workbook(content, sheet)
        locked = next((placed(each) for each in mistakes if each.phrase.key == "sheet_quote"), None)
        if self._workbook:
            locked = self._workbook.locked(self._lines)
        self.table = Table(tuple(columns.values()), rows, locked, traits)

    def _columns(self) -> dict[int, Column]:
        """By position, in the file's order."""
        layout, declared, rows = self._layout, self._settings.columns, self._sheet.rows
        headers = [] if layout.header is None else list(map(as_typed, rows[layout.header]))
        columns = {}
        for name, position in layout.at.items():
            column = declared.get(name)
            required = name == "entry" or (column is not None and column.default is MISSING)
            columns[position] = Column(
                name, headers[position] if headers else "", column.type if column else "text", required
            )
        notes = {position for position, header in enumerate(headers) if header}
        known = notes | columns.keys()
        first_unknown = next(position for position in range(len(known) + 1) if position not in known)
        for row in (rows[line] for line in self._lines if len(rows[line]) > first_unknown):
            notes.update(
                at for at in range(first_unknown, len(row)) if at not in known and not is_blank(row[at])
            )
        names = set()
        for position in sorted(notes - columns.keys())[:_MOST_NOTE_COLUMNS]:
            header = headers[position] if position < len(headers) else ""
            name = NOTE + header if header and header not in names else f"{NOTE}{header}#{position + 1}"
            names.add(header)
            columns[position] = Column(name, header, "text", False)
        return dict(sorted(columns.items()))

    def _cell(self, line: int, name: str) -> Cell:
        row, at = self._sheet.rows[line], self._at[name]
        return row[at] if at < len(row) else ""

    def _cells(self, name: str) -> list[Cell]:
        if name in self._layout.cells and not self._layout.lacking_entry:
            return self._layout.cells[name]
        return [self._cell(line, name) for line in self._lines]

    def write(self, edits: RowEdits) -> Iterator[bytes]:
        rows, lines = self.table.rows, self._lines
        changed = {
            lines[position]: self._written(cells, differing(rows[position].cells, cells))
            for position, cells in edits.changed.items()
        }
        added = [self._written(cells, list(cells)) for cells in edits.added]
        sheet_edits = SheetEdits(changed, {lines[at] for at in edits.removed}, added, self._last_row(), lines)
        self._update_totals(edits, sheet_edits)
        is_emptied = lines and len(edits.removed) == len(lines) and not added
        if is_emptied and all(is_blank(cell) for row in self._sheet.rows[: lines[0]] for cell in row):
            added.append({self._at["entry"]: self._text(self._settings.name)})  # an empty file would not load
        if self._workbook:
            return iter([self._workbook.write(sheet_edits)])
        return write_csv(self._content, self._sheet, self._layout.header, sheet_edits)

    def _last_row(self) -> int:
        """The row that new ones follow: the last entry, or else the headers and their units, or else the titles."""
        if self._lines:
            return self._lines[-1]
        rows, header = self._sheet.rows, self._layout.header
        if header is None:
            return max(line for line, row in enumerate(rows) if not all(map(is_blank, row)))
        below = header + 1
        has_units = below in self._layout.skipped[:1] and below not in self._layout.totals
        return (
            below
            if has_units and any(not is_blank(self._cell(below, n)) for n in self._layout.at)
            else header
        )

    def _written(self, cells: Cells, names: list[str]) -> dict[int, Written]:
        return {self._at[name]: self._spell(name, cells[name]) if name in cells else "" for name in names}

    def _spell(self, name: str, text: str) -> Written:
        type = self.table.types[name]
        if name == "entry":
            return self._entry(text)
        if type == "text" or (value := read_typed(type, text)) is None:
            return self._text(text)
        if name not in self._notations:
            self._notations[name] = self._notation(name, type)
        if notation := self._notations[name]:
            return notation.write(value)
        written: Written = value
        return text if type == "number" and not fits_a_number_cell(value) else written

    def _text(self, text: str) -> str:
        return text if self._workbook else as_text(text)

    def _entry(self, text: str) -> str:
        """In quotes, if it would be taken for a total, a title or the header."""
        header, settings = self._layout.header, self._settings
        if header is None:
            taken = header_form(text) in map(header_form, (settings.name, *settings.titles.values()))
        else:
            taken = bool(TOTAL.fullmatch(text)) or text == self._cell(header, "entry")
        if taken and '"' not in text:
            return f'"{text}"'
        if text.isdigit() and self._lines and seen(self._cell(self._lines[-1], "entry")).startswith('="'):
            return f'="{text}"'
        return self._text(text)

    def _notation(self, name: str, type: str) -> Notation | None:
        """None for a column of a workbook that holds real numbers, dates or booleans, and not text."""
        names = [n for n in ("from", "until") if n in self._at] if name in ("from", "until") else [name]
        cells = [cell for each in names for cell in reversed(self._cells(each)) if not is_blank(cell)]
        texts = [cell for cell in cells if isinstance(cell, str)]
        if self._workbook and (
            len(texts) < len(cells) or not any(map(column_text(name, self._readers[name]), texts))
        ):
            return None
        has_comma = self._marks == {","} or (self._sheet.delimiter == ";" and not self._marks)
        return Notation(type, texts, self._readers[name], "," if has_comma else ".")

    def _update_totals(self, edits: RowEdits, sheet_edits: SheetEdits) -> None:
        """A total that was the sum of the rows above it, or of those since the total before it, stays so."""
        if not (totals := set(self._layout.totals)):
            return
        old = {row.line - 1: [row.cells] for row in self.table.rows}
        new = old | {self._lines[at]: [cells] for at, cells in edits.changed.items()}
        new |= {self._lines[at]: [] for at in edits.removed}
        new[sheet_edits.after] = [*new.get(sheet_edits.after, ()), *edits.added]
        provable = set()
        for name in (column.name for column in self.table.columns if column.type == "number"):
            sums = zip(_sums(old, totals, name), _sums(new, totals, name), strict=True)
            for (line, _, before), (_, count, after) in sums:
                with suppress(CellError, ValueError):
                    stated = self._readers[name].read(self._cell(line, name))
                    if (total := after[before.index(stated)]) != stated:
                        cell = self._spell(name, value_text(total))
                        sheet_edits.changed.setdefault(line, {})[self._at[name]] = cell
                    provable.update([line] if count > 1 else [])
        for line in totals - provable:  # only its sum tells a row named Total from an entry
            if (word := seen(self._cell(line, "entry"))).strip() and not surely_total(word, self._settings):
                sheet_edits.removed.add(line)


def _sums(rows: dict[int, list[Cells]], totals: set[int], name: str) -> Iterator[tuple[int, int, list[Any]]]:
    """At each row of totals: how many numbers stand above it, their sum, and the sum since the last such row."""
    count, whole, part = 0, Decimal(0), Decimal(0)
    for line in sorted(rows.keys() | totals):
        if line in totals:
            yield line, count, [whole, part]
            part = Decimal(0)
        read = (read_typed("number", cells[name]) for cells in rows.get(line, ()) if name in cells)
        numbers = [number for number in read if number is not None]
        count, whole, part = (
            count + len(numbers),
            reduce(EXACT.add, numbers, whole),
            reduce(EXACT.add, numbers, part),
        )
