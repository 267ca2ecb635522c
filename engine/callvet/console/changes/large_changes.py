"""Changes so large that they may be a slip, and that a person must therefore confirm."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.console.changes.differences import Difference
from callvet.loading.files import list_name

FACTOR = 5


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


def shrunk_lists(old: RuleSet, new: RuleSet) -> Iterator[Shrunk]:
    for name, entries in old.lists.items():
        lost = len(entries.names.keys() - (new.lists[name].names.keys() if name in new.lists else ()))
        if lost and 2 * lost >= len(entries):
            yield Shrunk(name, lost, len(entries))


def jumps(differences: Sequence[Difference], rules: RuleSet) -> Iterator[Jump]:
    for each in differences:
        for path, before, after in each.values:
            if before and after and _is_jump(before, after):
                yield Jump(None, path, before, after)
        name = list_name(each.file)
        types = (rules.lists[name].columns or {}) if each.rows and name in rules.lists else {}
        numbers = [column for column, kind in types.items() if kind == "number"]
        for was, now in ((was, now) for was, now in each.rows if was and now):
            for column in numbers:
                if _is_jump(was.get(column, ""), now.get(column, "")):
                    place = now.get("entry", ""), each.headers.get(column) or column
                    yield Jump(name, place, was[column], now[column])


def _is_jump(before: str, after: str) -> bool:
    """To or from zero, and from one sign to the other, count too."""
    try:
        was, now = Decimal(before), Decimal(after)
        return was != now and (was * now <= 0 or max(was / now, now / was) >= FACTOR)
    except ArithmeticError:
        return False
