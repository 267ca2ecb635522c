"""Changes so large that they may be a slip, and that a person must therefore confirm."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.console.changes.differences import Difference
from callvet.console.editing import entry_of
from callvet.loading.files import list_name
from callvet.reading.entries import Entries

FACTOR = 5
_NO_ENTRIES = Entries((), {}, public=False)


class Shrunk(NamedTuple):
    """A list that loses half of its entries or more."""

    list_name: str
    lost: int
    had: int


class Jump(NamedTuple):
    """A value, or a number in a list's row, that moves fivefold or more."""

    list_name: str | None
    path: tuple[str, ...]  # of the value; in a list, the entry and the column's header
    before: str
    after: str


def shrunk_lists(old: Mapping[str, Entries], new: Mapping[str, Entries], today: date) -> Iterator[Shrunk]:
    """An entry is lost if it is removed, or if its dates no longer take in today."""
    for name, before in old.items():
        after = new.get(name, _NO_ENTRIES)
        for had, has in (before, after), (before.on(today), after.on(today)):
            lost = len(had.names.keys() - has.names.keys())
            if lost and 2 * lost >= len(had):
                yield Shrunk(name, lost, len(had))
                break


def jumps(differences: Sequence[Difference], old: RuleSet, new: RuleSet) -> Iterator[Jump]:
    for each in differences:
        for path, before, after in each.values:
            was, now = (before or "").split("; "), (after or "").split("; ")  # a value may be a list
            if before and after and len(was) == len(now) and any(map(_is_jump, was, now)):
                yield Jump(None, path, before, after)
        if each.rows and (name := list_name(each.file)) in old.lists and name in new.lists:
            yield from _row_jumps(name, each, old.lists[name], new)


def _row_jumps(name: str, difference: Difference, old: Entries, rules: RuleSet) -> Iterator[Jump]:
    """A blank cell counts as its column's default. An entry's new row is compared with the last one that it had."""
    declared = rules.staff_lists[name].settings.columns
    for column in (column for column, kind in (rules.lists[name].columns or {}).items() if kind == "number"):
        default = declared[column].default if column in declared else None
        for before, after in difference.rows:
            if after is None:
                continue
            was = (
                before.get(column, default) if before else (old.names.get(entry_of(after)) or {}).get(column)
            )
            if _is_jump(str(was), now := str(after.get(column, default))):
                yield Jump(name, (entry_of(after), difference.headers.get(column) or column), str(was), now)


def _is_jump(before: str, after: str) -> bool:
    """To or from zero, and from one sign to the other, count too. Text that is not a number never does."""
    try:
        was, now = Decimal(before), Decimal(after)
        return was != now and (was * now <= 0 or max(was / now, now / was) >= FACTOR)
    except ArithmeticError:
        return False
