"""A row that someone typed: tidying it, and finding its mistakes by the loader's own checks."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

from callvet.console.editing.cell_text import (
    as_typed,
    column_text,
    entry_text,
    needs_quotes,
    trimmed,
    wide_mistake,
)
from callvet.console.editing.rows import NOTE, Cells, Column, entry_of
from callvet.console.editing.table import Table
from callvet.data.quoting import quote
from callvet.loading import blocklists, lists
from callvet.loading.cell_values import CellError, ColumnReader
from callvet.loading.list_settings import ListSettings
from callvet.loading.listing import cleaned
from callvet.loading.sheets import CUT_NUMBER, read_aliases, read_entry
from callvet.schemas.patterns import whole_matcher
from callvet.sources.cells import Sheet
from callvet.wording import Phrase

LONGEST_CELL = 32_767  # in a spreadsheet
_UNWRITABLE = re.compile("[\ud800-\udfff\ufffe\uffff]")


def _reader(table: Table, name: str, evidence: Sequence[str] = ()) -> ColumnReader:
    day_zero = Sheet("", "", []).day_zero if evidence else None
    reader = ColumnReader(table.types.get(name, "text"), evidence, table.traits.decimal_mark, day_zero)
    reader.currency = table.traits.currencies.get(name)
    return reader


def tidier(table: Table, name: str, evidence: Sequence[str] = ()) -> Callable[[str], str]:
    """For one column. `evidence` is the cells that were pasted together, which may show how to read `3/4/2027`."""
    if name == "entry":
        return partial(_tidy_entry, table)
    if name == NOTE and table.traits.format == "yaml":
        return lambda text: re.sub(r"\s*[^\S ]\s*", " ", as_typed(text))
    return column_text(name, _reader(table, name, evidence))


def _tidy_entry(table: Table, text: str) -> str:
    text = as_typed(text)
    if table.traits.format in ("csv", "xlsx") or text.startswith('="'):
        return entry_text(text)
    if (entry := entry_of({"entry": text})) == text:
        return cleaned(text)
    return text if needs_quotes(entry) or entry in table.traits.misread else entry


def tidy_cells(table: Table, cells: Cells) -> Cells:
    """As `read_table` would give them back. What cannot be read stays as it was typed."""
    return {name: tidy for name, text in cells.items() if (tidy := tidier(table, name)(text))}


def check_cells(
    table: Table, settings: ListSettings, cells: Cells, *, blocks: bool, allows: bool
) -> dict[str, Phrase]:
    """One row's mistakes, by column. What only shows between rows, such as a shared alias, is left to a load."""
    found = {name: phrase for name, text in cells.items() if (phrase := unwritable(text))}
    cells = tidy_cells(table, {name: text for name, text in cells.items() if name not in found})
    for column in table.columns:
        if column.name not in found and (phrase := _cell_mistake(table, column, cells.get(column.name))):
            found[column.name] = phrase
    if "entry" not in found and (phrase := _entry_mistake(table, settings, cells, blocks, allows)):
        found["entry"] = phrase
    if {"from", "until"} <= cells.keys() - found.keys() and cells["from"] > cells["until"]:
        found["until"] = Phrase("row_backward", first=cells["from"], last=cells["until"])
    return found


def unwritable(text: str) -> Phrase | None:
    if len(text) > LONGEST_CELL:
        return Phrase("edit_too_long")
    return Phrase("edit_character") if _UNWRITABLE.search(text) else None


def _cell_mistake(table: Table, column: Column, text: str | None) -> Phrase | None:
    if not text:
        return Phrase("edit_blank") if column.required else None
    if column.name in table.traits.unknown_keys:
        return Phrase("edit_unknown_key", name=quote(column.name))
    try:
        if column.name == "aliases":
            read_aliases(text)
        elif column.name != "entry" and not column.name.startswith(NOTE):
            _reader(table, column.name).read(text)
    except CellError as error:
        return typed_mistake(error.phrase)
    return None


def typed_mistake(phrase: Phrase) -> Phrase:
    """The loader's advice on these is about a file, and this is a box on a page."""
    if phrase.key in ("cell_rounded", "cell_garbled"):
        return Phrase(phrase.key.replace("cell", "edit"), **phrase.parameters)
    return phrase


def _entry_mistake(
    table: Table, settings: ListSettings, cells: Cells, blocks: bool, allows: bool
) -> Phrase | None:
    text, entry, traits = cells["entry"], entry_of(cells), table.traits
    if traits.format == "txt" and not _fits_a_line(text):
        return Phrase("edit_not_in_txt", entry=quote(text))
    if settings.pattern is not None and not whole_matcher(settings.pattern)(entry):
        return _damage(table, text) or Phrase("entry_pattern", entry=quote(entry), pattern=settings.pattern)
    if text != entry or entry in traits.quoted:
        return None
    if phrase := _damage(table, text):
        return phrase
    if (allows or not blocks) and (phrase := wide_mistake(entry)):
        return phrase
    return blocklists.slips(_Beside(entry, table), ()).get(entry) if blocks else None


def _fits_a_line(text: str) -> bool:
    with suppress(ValueError):
        (row,) = lists.from_text("", text, ListSettings("")).rows
        return row.entry == trimmed(text)
    return False


def _damage(table: Table, text: str) -> Phrase | None:
    """A YAML or text file may hold such an entry already, but a new one was surely pasted from a damaged sheet."""
    if table.traits.format in ("yaml", "txt") and text in table.index and text not in table.traits.misread:
        return None
    try:
        read_entry(text)
    except CellError as error:
        return typed_mistake(error.phrase)
    if table.traits.format == "csv" and CUT_NUMBER.fullmatch(text):
        is_cut = all(map(CUT_NUMBER.fullmatch, table.long_numbers))
        return Phrase("edit_zeros", value=quote(text)) if is_cut else None
    return None


class _Beside(Collection[str]):
    """For the blocklist check: it holds every entry, but only goes through the new one and one code of each series."""

    def __init__(self, entry: str, table: Table) -> None:
        self._entries = [entry, *table.sample_codes]
        self._table = table

    def __contains__(self, entry: object) -> bool:
        return entry == self._entries[0] or entry in self._table.index

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
