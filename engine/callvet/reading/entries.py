"""A list of entries and their aliases, indexed for each way of matching a value."""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, NamedTuple

from callvet.data import limits
from callvet.data.diagnostics import Place
from callvet.reading.fuzzy import Matcher
from callvet.reading.numbers import exact
from callvet.reading.spellings import Spellings
from callvet.reading.text import narrow

_KEPT_PERIODS = 4


class Row(NamedTuple):
    """One line of a list. An entry may have several, such as one for each contract."""

    entry: str
    aliases: Sequence[str]
    data: Mapping[str, Any]  # by column; `from` and `until` are the row's first and last day in force
    place: Place

    @property
    def first_day(self) -> date:
        return self.data.get("from") or date.min

    @property
    def last_day(self) -> date:
        return self.data.get("until") or date.max

    def overlaps(self, other: "Row") -> bool:
        return self.first_day <= other.last_day and other.first_day <= self.last_day


class Entries:
    """An immutable list. It outlives reloads that leave its file alone, and so do its indexes.

    A `dated` list holds its entries of all times, and `on(day)` gives those in force, which rule kinds are given.
    """

    def __init__(
        self,
        names: Iterable[str],
        aliases: Mapping[str, str],
        *,
        public: bool,
        places: Mapping[str, Place] | None = None,
        rows: Sequence[Row] = (),
        columns: Mapping[str, str] | None = None,
    ) -> None:
        """`columns` gives the type of each key of the rows' data, and is None if the keys are not known."""
        self.places = places or {}
        self.public = public
        # Each entry, with its row's data if the list has columns.
        self.names: dict[str, Any] = (
            {row.entry: row.data for row in rows} if columns else dict.fromkeys(names)
        )
        self.aliases = aliases
        self._is_allowlist = False
        self.rows = rows
        self.columns = columns
        self._starts, self._ends = (
            sorted({row.data.get(key) for row in rows} - {None}) if key in (columns or ()) else []  # type: ignore[type-var]
            for key in ("from", "until")
        )
        self.dated = bool(self._starts or self._ends)
        self._periods: dict[int, Entries] = {}
        self._last: tuple[date, Entries | None] = date.min, None  # the day last asked for, and its entries
        self._whole: Entries | None = None  # the list that this is one day's part of
        self._index = Spellings(self._indexed())

    def __len__(self) -> int:
        return len(self.names)

    def on(self, day: date) -> "Entries":
        """The entries in force on a day. Days with the same entries give the same object, and all share the indexes."""
        if not self.dated:
            return self
        last_day, last = self._last
        if last is not None and day == last_day:
            return last
        period = bisect_right(self._starts, day) + bisect_left(self._ends, day)  # type: ignore[type-var]
        if (part := self._periods.get(period)) is None:
            part = copy.copy(self)
            part.rows = [
                row
                for row in self.rows
                if (row.data.get("from") or day) <= day <= (row.data.get("until") or day)
            ]
            part.names = {row.entry: row.data for row in part.rows}
            part.aliases = {
                alias: row.entry for row in part.rows for alias in row.aliases if alias != row.entry
            }
            part.dated, part._whole, part._periods, part._last = False, self, {}, (day, None)
            for cached in "hidden", "as_allowlist", "numbers", "matcher", "_aliases_by_entry":
                vars(part).pop(cached, None)
            self._periods = dict([*self._periods.items(), (period, part)][-_KEPT_PERIODS:])
        self._last = day, part
        return part

    def aliases_of(self, entry: str) -> Sequence[str]:
        return self._aliases_by_entry.get(entry, ())

    @cached_property
    def _aliases_by_entry(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for alias, entry in self.aliases.items():
            found.setdefault(entry, []).append(alias)
        return found

    def spellings(self) -> dict[str, str]:
        """Every entry and alias, with the entry that it stands for."""
        return {name: name for name in self.names} | dict(self.aliases)

    def _indexed(self) -> dict[str, str]:
        """The spellings to index, each with its entry.

        An alias that belongs to different entries on different days maps to itself, and `_owner` resolves it later.
        """
        found = self.spellings()
        for row in self.rows if self.dated else ():
            for alias in row.aliases:
                if found[alias] != row.entry or alias in self.names:
                    found[alias] = alias
        return found

    def _owner(self, found: str | None) -> str | None:
        """The entry in force for what an index found."""
        return found if found is None or found in self.names else self.aliases.get(found)

    def respelled(self, value: str) -> str | None:
        """The one entry that differs from the value only in letter case, width or separators."""
        return self._owner(self._index.respelled(value))

    def covers(self, value: str | int | float | Decimal) -> bool:
        """Whether the value is any spelling of any entry, as a blocklist takes it."""
        if not isinstance(value, str):
            return exact(value) in self.numbers
        if value in self.names:
            return True
        found = self._index.blocking(value, loosely=not self._is_allowlist)
        return any(self._owner(each) is not None for each in found) if found else False

    def prepare_blocking(self) -> None:
        """Build the index that `covers` needs now, so that no check has to."""
        self._index.prepare_blocking()

    def record(self, key: str | int | Decimal) -> Mapping[str, Any] | None:
        """The data of the entry that `one_of` would take the key for, without fuzzy matching."""
        if not isinstance(key, str):
            return self.names.get(self.numbers.get(exact(key), ""))
        return self.names.get(key) or self.names.get(self.aliases.get(key) or self.respelled(key) or "")

    @cached_property
    def hidden(self) -> "Entries":
        """The same list, but private."""
        return self._with(public=False)

    @cached_property
    def as_allowlist(self) -> "Entries":
        """The same list, but `covers` tells punctuation, accents and the Chinese scripts apart.

        Only the code that `expressions/compiler.py` generates reads this.
        """
        return self._with(_is_allowlist=True)

    def _with(self, **changes: Any) -> "Entries":
        same = copy.copy(self)
        vars(same).update(changes, _periods={}, _last=(date.min, None))
        return same

    @cached_property
    def numbers(self) -> dict[Decimal, str]:
        """The entries and aliases that are numbers, with the entry that each stands for."""
        found = ((as_number(spelling), entry) for spelling, entry in self.spellings().items())
        return {number: entry for number, entry in found if number is not None}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self._indexed()) if self._whole is None else _InForce(self._whole.matcher, self._owner)


class _InForce(Matcher):
    """Matches against the entries of all times, so that an expired name is not taken for a typo of a current one."""

    def __init__(self, whole: Matcher, owner: Callable[[str], str | None]) -> None:
        self._whole = whole
        self._owner = owner

    def correct(self, value: str, modes: frozenset[str]) -> tuple[str, str] | None:
        match = self._whole.correct(value, modes)
        return (entry, match[1]) if match and (entry := self._owner(match[0])) else None

    def suggest(self, value: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(self._owner, self._whole.suggest(value)))))


def as_number(entry: str) -> Decimal | None:
    try:
        number = Decimal(narrow(entry))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < limits.NUMBER_DIGITS else None
