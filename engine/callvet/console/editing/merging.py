"""Applying changes that were made to an older copy of a table, cell by cell."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from callvet.console.editing.rows import (
    NOTE,
    Cells,
    Conflict,
    RowChange,
    TableRow,
    content_of,
    differing,
    entry_of,
)

_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MOST_COMPARED = 200  # of one entry's rows. It keeps the work linear, and the loader still checks them all


def _days(cells: Cells) -> tuple[str, str]:
    """The first and the last, as text that sorts. One that cannot be read is no bound."""
    first, last = cells.get("from", ""), cells.get("until", "")
    return first if _DAY.fullmatch(first) else "0", last if _DAY.fullmatch(last) else "z"


def overlap(one: Cells, other: Cells) -> bool:
    (first, last), (other_first, other_last) = _days(one), _days(other)
    return (first, last) == (other_first, other_last) or (first <= other_last and other_first <= last)


class Merge:
    """Rows go by their position in the table, and new ones follow on. Only the entries that change are looked at."""

    def __init__(
        self, rows: Sequence[TableRow], index: Mapping[str, list[int]], stores: Callable[[str], bool]
    ) -> None:
        self._rows = rows
        self._index = index
        self._stores = stores
        self._next = len(rows)
        self._by_entry: dict[str, dict[int, Cells]] = {}
        self._by_content: dict[frozenset[tuple[str, str]], list[int]] = {}
        self.edited: dict[int, Cells | None] = {}  # None once it is removed

    def apply(self, changes: Iterable[RowChange]) -> list[Conflict]:
        """A later change may make room for an earlier one, as by ending an old contract, so those get a second try."""
        waiting = [change for change in map(RowChange._make, changes) if self._apply(change)]
        return list(filter(None, map(self._apply, waiting)))

    def _apply(self, change: RowChange) -> Conflict | None:
        before, after = (cells and {name: text for name, text in cells.items() if text} for cells in change)
        if not before:
            return self._add(change, after) if after else None
        if (position := self._exactly(before)) is None:
            if after and self._exactly(after) is not None:
                return None
            if not (likely := self._likeliest(before)):
                return Conflict(change, None) if after else None
            position = likely[0]
            if len(likely) > 1 or not after:
                return Conflict(change, self._of(before)[position])
        found = self._of(before)[position]
        if after:
            return self._change(change, position, found, before, after)
        self._put(position, found, None)
        return None

    def _add(self, change: RowChange, cells: Cells) -> Conflict | None:
        if self._exactly(cells) is not None:
            return None
        if not all(map(self._stores, cells)):
            return Conflict(change, None)
        if rival := self._rival(cells):
            names = set(differing(cells, rival)) - {"entry"}
            only_lacks = all(n not in cells and (n == "aliases" or n.startswith(NOTE)) for n in names)
            return None if only_lacks else Conflict(change, rival)
        self._put(self._next, None, cells)
        self._next += 1
        return None

    def _change(
        self, change: RowChange, position: int, found: Cells, before: Cells, after: Cells
    ) -> Conflict | None:
        cells = dict(found)
        for name in differing(before, after):
            if found.get(name) == after.get(name):
                continue
            if (name != "entry" and found.get(name) != before.get(name)) or not self._stores(name):
                return Conflict(change, found)
            if name in after:
                cells[name] = after[name]
            else:
                del cells[name]
        if entry_of(cells) != entry_of(found) and (rival := self._rival(cells)):
            return Conflict(change, rival)
        self._put(position, found, cells or None)
        return None

    def _of(self, cells: Cells) -> dict[int, Cells]:
        """The rows that have the same entry, as they now are."""
        entry = entry_of(cells)
        if entry not in self._by_entry:
            self._by_entry[entry] = {at: self._rows[at].cells for at in self._index.get(entry, ())}
            for position, row in self._by_entry[entry].items():
                self._by_content.setdefault(content_of(row), []).append(position)
        return self._by_entry[entry]

    def _exactly(self, cells: Cells) -> int | None:
        positions = self._of(cells) and self._by_content.get(content_of(cells))
        return positions[-1] if positions else None

    def _overlapping(self, cells: Cells) -> dict[int, Cells]:
        rows = islice(reversed(self._of(cells).items()), _MOST_COMPARED)
        return {position: row for position, row in rows if overlap(row, cells)}

    def _likeliest(self, cells: Cells) -> list[int]:
        """The rows that this one may have become: of those for the same days, the ones that differ least."""
        distances = {at: len(differing(row, cells)) for at, row in self._overlapping(cells).items()}
        least = min(distances.values(), default=0)
        return [position for position, distance in distances.items() if distance == least]

    def _rival(self, cells: Cells) -> Cells | None:
        return next(iter(self._overlapping(cells).values()), None) if "entry" in cells else None

    def _put(self, position: int, old: Cells | None, new: Cells | None) -> None:
        if old:
            del self._of(old)[position]
            same = self._by_content[content_of(old)]
            same.pop(-1 if same[-1] == position else same.index(position))
        if new:
            self._of(new)[position] = new
            self._by_content.setdefault(content_of(new), []).append(position)
        self.edited[position] = new
