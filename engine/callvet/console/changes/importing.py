"""The changes that bring pasted or uploaded rows into a list."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from callvet.console.changes.edits import row_key
from callvet.console.editing import Cells, RowChange, Table

_DATES = ("from", "until")


def imported(table: Table, rows: Sequence[Cells], chosen: Collection[str], replaces: bool) -> list[RowChange]:
    """A row whose entry is on the list changes the `chosen` columns of that entry, and keeps its others.

    Where an entry has several rows, their dates tell which is meant. With `replaces`, the rows that are left go.
    """
    present: dict[str, list[Cells]] = defaultdict(list)
    incoming: dict[str, list[Cells]] = defaultdict(list)
    for row in table.rows:
        present[row.cells.get("entry", "")].append(row.cells)
    for cells in {row_key(cells): cells for cells in rows}.values():
        incoming[cells.get("entry", "")].append(cells)
    dates = [name for name in _DATES if name in chosen]
    changes = []
    for entry, new_rows in incoming.items():
        old_rows = present.pop(entry, []) if entry else []
        pairs = _pairs(old_rows, new_rows, dates)
        for old, new in pairs:
            if new is not None:
                changes.append(
                    RowChange(old, {n: text for n, text in (old or {}).items() if n not in chosen} | new)
                )
            elif replaces:
                changes.append(RowChange(old, None))
    removed = [RowChange(cells, None) for left in present.values() for cells in left] if replaces else []
    return [*removed, *(each for each in changes if each.before != each.after)]


def _pairs(
    old: list[Cells], new: list[Cells], dates: Sequence[str]
) -> list[tuple[Cells | None, Cells | None]]:
    """The rows of one entry. Those with no new row come first, so that their days are free for the others."""
    if len(new) == 1 and old and (len(old) == 1 or not dates):
        return [(each, new[0]) for each in old]
    by_dates: dict[tuple[str | None, ...], list[Cells]] = defaultdict(list)
    for cells in reversed(old):
        by_dates[tuple(map(cells.get, dates))].append(cells)
    paired = [(same.pop() if (same := by_dates[tuple(map(each.get, dates))]) else None, each) for each in new]
    return [*((cells, None) for left in by_dates.values() for cells in left), *paired]
