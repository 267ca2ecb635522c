"""What a draft holds for one file. It names rows and values, not lines, so that it still fits a file that changes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from callvet.console.editing import Cells, Merged, RowChange, Value


class Replacement(NamedTuple):
    """A whole file in place of another. Each is the digest of a stored content, or None for no file."""

    before: str | None
    after: str | None


class ValueChange(NamedTuple):
    path: tuple[str, ...]
    before: str | None  # None where there is no such value
    after: str | None

    @classmethod
    def from_json(cls, data: list[Any]) -> Self:
        return cls(tuple(data[0]), *data[1:])


class Edit(NamedTuple):
    """The rows or values are changed in the replacement, if there is one, and else in the file as it is by then."""

    replacement: Replacement | None = None
    rows: Sequence[RowChange] = ()
    values: Sequence[ValueChange] = ()

    @property
    def size(self) -> int:
        return (self.replacement is not None) + len(self.rows) + len(self.values)

    @classmethod
    def from_json(cls, data: list[Any]) -> Self:
        replacement, rows, values = data
        return cls(
            replacement and Replacement(*replacement),
            [RowChange(*row) for row in rows],
            [ValueChange.from_json(value) for value in values],
        )

    def with_rows(self, mine: Merged, more: Merged) -> Self:
        """`mine` is this edit merged into the file, and `more` the new changes merged into that."""
        conflicts = [each.change for each in (*mine.conflicts, *more.conflicts)]
        return self._replace(rows=[*_one_after_another(mine.changes, more.changes), *conflicts])

    def with_values(self, more: Iterable[ValueChange], texts: Mapping[tuple[str, ...], str]) -> Self:
        """`texts` are the values as the file has them. An earlier change that the file has overtaken is replaced."""
        changes = {change.path: change for change in self.values}
        for change in more:
            earlier = changes.get(change.path)
            follows = earlier is not None and earlier.before == texts.get(change.path)
            changes[change.path] = change._replace(before=texts.get(change.path)) if follows else change
        return self._replace(values=[each for each in changes.values() if each.before != each.after])


def row_key(cells: Cells) -> frozenset[tuple[str, str]]:
    return frozenset(cells.items())


def _one_after_another(first: Sequence[RowChange], second: Sequence[RowChange]) -> list[RowChange]:
    """One change for each row. A row that is changed back, or removed and added again, has none."""
    changes = list(first)
    made = {row_key(each.after): index for index, each in enumerate(first) if each.after}
    removed = {
        row_key(each.before): index for index, each in enumerate(first) if each.before and not each.after
    }
    for change in second:
        earlier = made if change.before else removed
        index = earlier.pop(row_key(change.before or change.after or {}), None)
        if index is None:
            changes.append(change)
        else:
            changes[index] = RowChange(changes[index].before, change.after)
    return [each for each in changes if each.before != each.after]


def texts_of(values: Iterable[Value]) -> dict[tuple[str, ...], str]:
    return {value.path: value.text for value in values}


def is_conflict(change: ValueChange, texts: Mapping[tuple[str, ...], str]) -> bool:
    """Whether someone else has since removed the value, or set it to a third thing."""
    return texts.get(change.path) not in (change.before, change.after)
