"""A list of entries and their aliases, indexed for each way of matching a value."""

from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from functools import cached_property

from callvet.data import limits
from callvet.data.diagnostics import Place
from callvet.reading.fuzzy import Matcher
from callvet.reading.numbers import exact
from callvet.reading.spellings import Spellings
from callvet.reading.text import narrow


class Entries:
    """An immutable list. It outlives reloads that leave its file alone, and so do its indexes."""

    def __init__(
        self,
        names: Iterable[str],
        aliases: Mapping[str, str],
        *,
        public: bool,
        places: Mapping[str, Place] | None = None,
    ) -> None:
        self.places = places or {}
        self.public = public
        self.names = dict.fromkeys(names)
        self.aliases = aliases
        self._index = Spellings(self.spellings())

    def __len__(self) -> int:
        return len(self.names)

    def spellings(self) -> dict[str, str]:
        """Every entry and alias, with the entry that it stands for."""
        return {name: name for name in self.names} | dict(self.aliases)

    def respelled(self, value: str) -> str | None:
        """The one entry that differs from the value only in letter case, width or separators."""
        return self._index.respelled(value)

    def covers(self, value: str | int | float | Decimal) -> bool:
        """Whether the value is any spelling of any entry, ignoring invisible characters and how digits are grouped."""
        if not isinstance(value, str):
            return exact(value) in self.numbers
        return value in self.names or bool(self._index.blocking(value))

    @cached_property
    def numbers(self) -> dict[Decimal, str]:
        """The entries and aliases that are numbers, with the entry that each stands for."""
        found = ((as_number(spelling), entry) for spelling, entry in self.spellings().items())
        return {number: entry for number, entry in found if number is not None}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.spellings())


def as_number(entry: str) -> Decimal | None:
    try:
        number = Decimal(narrow(entry))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < limits.NUMBER_DIGITS else None
