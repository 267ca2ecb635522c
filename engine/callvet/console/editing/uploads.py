"""Rows that come from outside the list's own file: uploaded or pasted."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from callvet.console.editing.cell_text import as_typed
from callvet.console.editing.rows import NOTE, Cells, EditError, placed
from callvet.console.editing.table import Table
from callvet.console.editing.text_files import TextFile
from callvet.console.editing.typed_rows import tidier
from callvet.data import limits
from callvet.loading import files, list_settings
from callvet.loading.cell_values import CellError, ColumnReader, is_blank, shown
from callvet.loading.list_settings import OWN_COLUMNS, ListSettings, header_form
from callvet.loading.sheet_layout import HEADER_ROWS, Layout, find_rows, header_forms, title_rows
from callvet.sources.cells import Cell, Sheet
from callvet.sources.csv_reader import read_csv
from callvet.sources.mistakes import Abandon, Mistake, Mistakes
from callvet.sources.xlsx_reader import read_xlsx
from callvet.wording import LANGUAGES, Phrase, say

Grid = list[list[str]]

# A spreadsheet puts quotes around a cell that holds a line break or a tab. Any others belong to the text.
_PASTED_CELL = re.compile(r'(?:"(?=[^"]*(?:[\t\n]|""))((?:[^"]|"")*+)"|([^\t\n]*))([\t\n])')


def read_upload(filename: str, content: bytes) -> dict[str, Grid]:
    """The rows of each sheet that has any, by its name; "" for a file of text. Raises EditError."""
    name, mistakes = filename.lower(), Mistakes()
    if len(content) > limits.FILE_BYTES:
        raise EditError(Phrase("file_large"))
    if not name.endswith((*files.SHEETS, ".txt")):
        raise EditError(Phrase("edit_upload_kind"))
    grids = {}
    if name.endswith(".txt"):
        grids[""] = read_pasted(TextFile.of(name, content).text)
    else:
        with suppress(Abandon):
            is_workbook = name.endswith(".xlsx")
            sheets = (
                read_xlsx(name, content, None, mistakes)
                if is_workbook
                else [read_csv(name, content, None, mistakes)]
            )
            grids = {sheet.name: _grid(sheet) for sheet in sheets}
    if mistakes:
        raise EditError(placed(mistakes[0]))
    if not (grids := {title: grid for title, grid in grids.items() if any(map(_filled, grid))}):
        raise EditError(Phrase("edit_upload_empty"))
    return grids


def _grid(sheet: Sheet) -> Grid:
    def text(cell: Cell, row: int, column: int) -> str:
        try:
            return shown(cell).strip()
        except CellError as error:
            if error.phrase.key in (
                "cell_error",
                "cell_format",
            ):  # `#N/A` is refused later, if its column is used
                return as_typed(cell)
            raise EditError(placed(Mistake(sheet.place(row, column), error.phrase))) from None

    return [[text(cell, y, x) for x, cell in enumerate(row)] for y, row in enumerate(sheet.rows)]


def read_pasted(text: str) -> Grid:
    """What a spreadsheet puts on the clipboard, or one entry a line."""
    text = re.sub("\r\n?", "\n", text).removeprefix("\ufeff").rstrip("\n")
    grid: Grid = [[]]
    for quoted, plain, end in _PASTED_CELL.findall(f"{text}\n" if text else ""):
        grid[-1].append((quoted.replace('""', '"') or plain).strip())
        if end == "\n":
            grid.append([])
    return grid[:-1]


def _filled(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if not is_blank(cell)]


def guess_columns(table: Table, settings: ListSettings, grid: Grid) -> tuple[int, list[str | None]]:
    """How many rows at the top are titles and headers, and our name for each of the grid's columns."""
    width = max(map(len, grid), default=0)
    top = list(islice(((line, row) for line, row in enumerate(grid) if _filled(row)), HEADER_ROWS))
    titles = title_rows([row for _, row in top[:10]], settings)
    known, names, skip = _known_headers(table, settings), dict[int, str](), 0
    widest = 0  # of the rows above, but for titles
    for number, (line, row) in enumerate(top):
        found = {
            known[form]: at for at, form in reversed(list(enumerate(header_forms(row)))) if form in known
        }
        # One word that is a header proves little, where it stands among rows like its own.
        if len(found) > len(names) and (len(found) > 1 or len(_filled(row)) > widest):
            names, skip = {at: name for name, at in found.items()}, line + 1
        widest = max(widest, len(_filled(row)) if number >= titles else 0)
    body = [row for line, row in top if line >= skip]
    if names and "entry" not in names.values():
        free = [at for at in _used(body) if at not in names]
        names |= dict.fromkeys(free[:1], "entry")
    elif not names:
        skip, body = top[titles - 1][0] + 1 if titles else 0, body[titles:]
        used = _used(body)
        order = ["entry"] if len(used) == 1 else list(table.types)
        start = used[0] if used and order[0] == "entry" else 0
        names = dict(zip(range(start, width), order, strict=False))
        if len(body) > 1 and _is_unknown_header(table, names, *body[:2]):
            skip = top[titles][0] + 1
    return skip, [names.get(position) for position in range(width)]


def _known_headers(table: Table, settings: ListSettings) -> dict[str, str]:
    """Our name for each. A later one wins: a header in the file counts for more than a usual word."""
    known: dict[str, str] = {}
    notes = [name for name in table.types if name.startswith(NOTE)]
    usual = {name: name for name in OWN_COLUMNS if name in table.types} | dict.fromkeys(notes[:1], "note")
    for name, key in usual.items():
        known |= {
            word: name for language in LANGUAGES for word in say(language, f"edit_headers_{key}").split("|")
        }
    known |= {name: name for name in table.types}
    known |= {column.header: name for name, column in settings.columns.items() if name in table.types}
    known |= {column.header: column.name for column in reversed(table.columns) if column.header}
    return {header_form(header): name for header, name in known.items()}


def _used(rows: Grid) -> list[int]:
    """The columns that hold anything, but for one at the left that numbers the rows."""
    used = sorted({position for row in rows for position in _filled(row)})
    numbers = [row[used[0]] if used[0] < len(row) else "" for row in rows] if len(used) > 1 else []
    return used[1:] if len(rows) > 1 and numbers == [str(n + 1) for n in range(len(rows))] else used


def _is_unknown_header(table: Table, names: dict[int, str], row: list[str], below: list[str]) -> bool:
    """Whether it has only words, also where the row below has a number, a date or a boolean."""

    def is_value(cells: list[str], at: int) -> bool:
        with suppress(CellError, IndexError):
            ColumnReader(table.types[names[at]], (), ".").read(cells[at])
            return True
        return False

    typed = [at for at, name in names.items() if table.types[name] != "text" and is_value(below, at)]
    has_words = all(at in _filled(row) and not is_value(row, at) for at in typed)
    return bool(typed) and has_words and not re.search("[0-9]", "".join(row))


def rows_from(table: Table, grid: Grid, skip: int, names: list[str | None]) -> list[Cells]:
    """Tidied, and without blank rows, totals, units and repeated headers."""
    at = {name: names.index(name) for name in names if name}
    if not at:
        return []
    # An empty row stands for the headers, so that totals are looked for whether or not headers came along.
    heading = grid[skip - 1] if 0 < skip <= len(grid) else []
    rows: list[list[Cell]] = [[*heading, *[""] * len(names)], *map(list[Cell], grid[skip:])]
    lines = list(range(1, len(rows)))
    if "entry" in at:
        read = {name: position for name, position in at.items() if not name.startswith(NOTE)}
        columns = {name: list_settings.Column(name, table.types.get(name, "text")) for name in read}
        layout = find_rows(Layout(Sheet("", "", rows), 0, read), 1, ListSettings("", columns=columns))
        lines = sorted([*layout.lines, *layout.lacking_entry])
    texts = {name: [str(rows[n][x]) if x < len(rows[n]) else "" for n in lines] for name, x in at.items()}
    days = [*texts.get("from", ()), *texts.get("until", ())]
    found: list[Cells] = [{} for _ in lines]
    for name, column in texts.items():
        tidy = tidier(table, name, days if name in ("from", "until") else column)
        for cells, text in zip(found, map(tidy, column), strict=True):
            if text:
                cells[name] = text
    return list(filter(None, found))
