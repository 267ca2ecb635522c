"""What differs between two contents of one file, as the review and the history tell it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from callvet.console.changes.edits import ValueChange, texts_of
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import digest_or_none
from callvet.console.editing import RowChange, diff


class Difference(NamedTuple):
    file: str
    kind: Literal["list", "values", "rules"]
    before: str | None  # each content's digest, or None for no file
    after: str | None
    rows: Sequence[RowChange] = ()
    values: Sequence[ValueChange] = ()
    headers: Mapping[str, str] = {}  # by the name of each column, in the file's order
    added: int = 0  # rows or values
    removed: int = 0
    changed: int = 0
    is_readable: bool = True  # whether both contents could be read well enough to compare them

    @property
    def total(self) -> int:
        return self.added + self.removed + self.changed

    @property
    def has_dates(self) -> bool:
        """Whether any of its rows has, or had, a first or a last day."""
        return any("from" in cells or "until" in cells for row in self.rows for cells in row if cells)

    def first(self, count: int) -> Self:
        return self._replace(rows=self.rows[:count], values=self.values[:count])

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        rows, values = (
            [RowChange(*row) for row in data["rows"]],
            list(map(ValueChange.from_json, data["values"])),
        )
        return cls(**data)._replace(rows=rows, values=values)


def difference(files: StaffFiles, file: str, before: bytes | None, after: bytes | None) -> Difference:
    """Of a staff file."""
    found = Difference(file, "list", digest_or_none(before), digest_or_none(after))
    changes: Sequence[RowChange | ValueChange]
    if files.is_list(file):
        old, new = files.table(file, before), files.table(file, after)
        if any(
            each is not None and table.locked and not table.rows
            for each, table in ((before, old), (after, new))
        ):
            return found._replace(is_readable=False)
        headers = {column.name: column.header for column in (*old.columns, *new.columns)}
        found = found._replace(rows=(changes := diff(old, new)), headers=headers)
    else:
        was, now = texts_of(files.values(file, before)), texts_of(files.values(file, after))
        if (before and not was) or (after and not now):
            return found._replace(kind="values", is_readable=False)
        changes = [
            ValueChange(path, was.get(path), now.get(path))
            for path in was | now
            if was.get(path) != now.get(path)
        ]
        found = found._replace(kind="values", values=changes)
    added, removed = sum(each.before is None for each in changes), sum(each.after is None for each in changes)
    return found._replace(added=added, removed=removed, changed=len(changes) - added - removed)
