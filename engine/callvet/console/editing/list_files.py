"""Reading a list's file of any format as a table, and writing changes to it."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from callvet.console.editing.rows import (
    Cells,
    Column,
    EditError,
    RowChange,
    RowEdits,
    content_of,
    differing,
    entry_of,
)
from callvet.console.editing.sheet_lists import SheetList
from callvet.console.editing.table import FileTraits, Table
from callvet.console.editing.text_files import ENTRY, TextList
from callvet.console.editing.typed_rows import tidy_cells, unwritable
from callvet.console.editing.yaml_lists import YamlList
from callvet.data import limits
from callvet.data.quoting import quote
from callvet.expressions.values import MISSING
from callvet.loading import files
from callvet.loading.list_settings import ListSettings
from callvet.wording import Phrase

_FORMATS = {"xlsx": "xlsx", "csv": "csv", "tsv": "csv", "txt": "txt", "yaml": "yaml", "yml": "yaml"}


class _ListFile(Protocol):
    table: Table

    def write(self, edits: RowEdits) -> Iterator[bytes]:
        """The new content, in each encoding that is worth trying."""


def _format(name: str) -> str:
    return _FORMATS.get(name.lower().rpartition(".")[2], "")


def _open(name: str, content: bytes, settings: ListSettings) -> _ListFile:
    if len(content) > limits.FILE_BYTES:
        raise EditError(Phrase("file_large"))
    if name.lower().endswith(files.SHEETS):
        return SheetList(name, content, settings)
    if _format(name) == "txt":
        return TextList(name, content)
    if _format(name) == "yaml":
        return YamlList(name, content, settings)
    raise EditError(Phrase("list_ending"))


def read_table(name: str, content: bytes, settings: ListSettings) -> Table:
    """Rows with mistakes are kept as they were typed. A file that cannot be read gives a locked table of no rows."""
    try:
        return _open(name, content, settings).table
    except EditError as error:
        columns = {"entry": ENTRY} | {
            key: Column(key, column.header, column.type, key == "entry" or column.default is MISSING)
            for key, column in settings.columns.items()
        }
        return Table(tuple(columns.values()), [], error.phrase, FileTraits(_format(name) or "xlsx"))


def write_changes(name: str, content: bytes, settings: ListSettings, changes: Sequence[RowChange]) -> bytes:
    """The changes are as in `Merged.changes`. Raises EditError, also if the result would be read as anything else."""
    file = _open(name, content, settings)
    if file.table.locked:
        raise EditError(file.table.locked)
    edits = _by_position(file.table, changes)
    if not any(edits):
        return content
    kept = (position for position in range(len(file.table.rows)) if position not in edits.removed)
    meant = [*(edits.changed.get(at) or file.table.rows[at].cells for at in kept), *edits.added]
    problem = Phrase("edit_unsafe")
    for saved in file.write(edits):
        try:
            return _verified(name, saved, settings, meant)
        except EditError as error:
            problem = error.phrase
    raise EditError(problem)


def _by_position(table: Table, changes: Sequence[RowChange]) -> RowEdits:
    edits = RowEdits({}, set(), [])
    positions: dict[frozenset[tuple[str, str]], list[int]] = {}
    for entry in {entry_of(before) for before, _ in changes if before}:
        for position in table.index.get(entry, ()):
            positions.setdefault(frozenset(table.rows[position].cells.items()), []).append(position)
    for before, after in changes:
        after = {name: text for name, text in (after or {}).items() if text}
        for name in differing(before or {}, after):
            if name in after and not table.stores(name):
                raise EditError(Phrase("edit_no_column", name=quote(name.removeprefix("note:") or name)))
            if phrase := unwritable(after.get(name, "")):
                raise EditError(phrase)
        if not before:
            edits.added.extend([after] if after else [])
        elif not (same := positions.get(frozenset(before.items()))):
            raise EditError(Phrase("edit_stale", entry=quote(entry_of(before))))
        elif after:
            edits.changed[same.pop()] = after
        else:
            edits.removed.add(same.pop())
    return edits


def _verified(
    name: str, saved: bytes, settings: ListSettings, meant: list[Cells], mend: bool = True
) -> bytes:
    """Taking out the one `30/6/2027` leaves `3/4/2027` with two readings. Such cells are written again, clearly."""
    try:
        file = _open(name, saved, settings)
    except EditError as error:
        is_large = error.phrase.key in ("file_large", "file_values", "workbook_large", "sheet_large")
        raise EditError(error.phrase if is_large else Phrase("edit_unsafe")) from None
    table = file.table
    wrong = {
        position: cells
        for position, (row, cells) in enumerate(zip(table.rows, meant, strict=False))
        if row.cells != cells and content_of(row.cells) != content_of(_as_read(table, row.cells, cells))
    }
    if table.locked or len(table.rows) != len(meant):
        first = next(iter(wrong.values()), None) or next(iter(meant[len(table.rows) :]), None)
        raise EditError(
            Phrase("edit_misread", entry=quote(entry_of(first))) if first else Phrase("edit_unsafe")
        )
    if not wrong:
        return saved
    if mend and all(table.stores(name) for cells in wrong.values() for name in cells):
        return _verified(name, next(file.write(RowEdits(wrong, set(), []))), settings, meant, mend=False)
    raise EditError(Phrase("edit_misread", entry=quote(entry_of(next(iter(wrong.values()))))))


def _as_read(table: Table, found: Cells, cells: Cells) -> Cells:
    """The row as it was meant, with those cells tidied that were found otherwise."""
    names = differing(found, cells)
    tidied = tidy_cells(table, {name: cells[name] for name in names if name in cells})
    return {name: text for name, text in cells.items() if name not in names} | tidied
