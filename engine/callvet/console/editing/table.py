"""A list's file as a table."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from callvet.console.editing.merging import Merge
from callvet.console.editing.rows import NOTE, Cells, Column, Conflict, RowChange, TableRow, entry_of
from callvet.reading.names import code_shape
from callvet.wording import Phrase


@dataclass(frozen=True)
class FileTraits:
    """What the loader would make of new text depends on the file that it is typed into."""

    format: str = "xlsx"  # or csv, txt or yaml
    decimal_mark: str | None = None  # by which `5,000` is read, where the file suggests one
    currencies: Mapping[str, str] = field(default_factory=dict)  # by column
    quoted: frozenset[str] = frozenset()  # entries that YAML has in quotes
    misread: frozenset[str] = frozenset()  # entries that are mistakes in YAML for want of quotes
    unknown_keys: frozenset[str] = frozenset()  # columns that are mistakes in YAML
    takes_any_key: bool = False  # as a YAML list does whose columns are not declared


class Merged(NamedTuple):
    table: "Table"
    changes: list[RowChange]  # those that took effect, restated against the table that was merged into
    conflicts: list[Conflict]


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: Sequence[TableRow]
    locked: Phrase | None = None  # why rows cannot be written, so that only an upload can replace the file
    traits: FileTraits = field(default_factory=FileTraits)

    @cached_property
    def index(self) -> dict[str, list[int]]:
        """The positions of each entry's rows."""
        found: dict[str, list[int]] = {}
        for position, row in enumerate(self.rows):
            found.setdefault(entry_of(row.cells), []).append(position)
        return found

    @cached_property
    def sample_codes(self) -> list[str]:
        """One entry of each series of codes."""
        return [entry for shape, entry in {code_shape(entry): entry for entry in self.index}.items() if shape]

    @cached_property
    def long_numbers(self) -> list[str]:
        """The entries that have more digits than a spreadsheet keeps of a number."""
        return [entry for entry in self.index if len(entry) > 15 and entry.isdigit()]

    @cached_property
    def types(self) -> dict[str, str]:
        return {column.name: column.type for column in self.columns}

    def stores(self, name: str) -> bool:
        return name in self.types or (self.traits.takes_any_key and not name.startswith(NOTE))

    def merge(self, changes: Sequence[RowChange]) -> Merged:
        """Apply changes that may have been made to an older table. One that conflicts is left out whole."""
        merge = Merge(self.rows, self.index, self.stores)
        conflicts = merge.apply(changes)
        rows: list[TableRow | None] = list(self.rows)
        applied = []
        for position, cells in merge.edited.items():
            old = self.rows[position] if position < len(self.rows) else None
            if cells == (old.cells if old else None):
                continue
            applied.append(RowChange(old.cells if old else None, cells))
            row = TableRow(cells, old.line if old else 0) if cells else None
            if old:
                rows[position] = row
            else:
                rows.append(row)
        return Merged(replace(self, rows=list(filter(None, rows))) if applied else self, applied, conflicts)


# An entry's old and new rows are paired by the first of these on which they agree.
_PAIRINGS: tuple[Callable[[Cells], Hashable], ...] = (
    lambda cells: (entry_of(cells), cells.get("from"), cells.get("until")),
    lambda cells: (entry_of(cells), cells.get("from")),
    lambda cells: (entry_of(cells), cells.get("until")),
    entry_of,
)


def diff(before: Table, after: Table) -> list[RowChange]:
    """The changes that make one table of the other, whatever the order of their rows."""
    old, new = _not_in(before, after), _not_in(after, before)
    changed = []
    for key in _PAIRINGS:
        waiting: dict[Hashable, list[Cells]] = {}
        for cells in reversed(old):
            waiting.setdefault(key(cells), []).append(cells)
        unpaired = []
        for cells in new:
            if partners := waiting.get(key(cells)):
                changed.append(RowChange(partners.pop(), cells))
            else:
                unpaired.append(cells)
        old, new = [cells for rest in waiting.values() for cells in rest][::-1], unpaired
    return [*(RowChange(cells, None) for cells in old), *changed, *(RowChange(None, cells) for cells in new)]


def _not_in(table: Table, other: Table) -> list[Cells]:
    """A row that is there twice counts twice."""
    left = Counter(frozenset(row.cells.items()) for row in other.rows)
    found = []
    for row in table.rows:
        if left[content := frozenset(row.cells.items())]:
            left[content] -= 1
        else:
            found.append(row.cells)
    return found
