"""A list of entries and their aliases, indexed for each way of matching a value."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from functools import cached_property

from callvet.data import limits
from callvet.data.diagnostics import Place
from callvet.reading.fuzzy import Matcher
from callvet.reading.numbers import exact
from callvet.reading.text import fold, narrow, visible

_MINUS = re.compile(r"-\d")
_PADDING = re.compile(r"[\s_＿－-]+")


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
        self._folded: dict[str, str | None] = {}  # None where a spelling fits several entries
        for spelling, entry in self.spellings().items():
            folded = fold(visible(spelling))
            self._folded[folded] = entry if self._folded.get(folded, entry) == entry else None
        self._longest = 4 * max(map(len, self._folded), default=0) + 64  # no longer text folds to an entry
        self._ungrouped = {folded.replace(" ", "") for folded in self._folded if " " in folded}
        self._signed = {folded.partition("+")[0] for folded in self._folded if "+" in folded}

    def __len__(self) -> int:
        return len(self.names)

    def spellings(self) -> dict[str, str]:
        """Every entry and alias, with the entry that it stands for."""
        return {name: name for name in self.names} | dict(self.aliases)

    def respelled(self, value: str) -> str | None:
        """The one entry that differs from the value only in letter case, width or separators."""
        if len(value) > self._longest:
            return None
        entry = self._folded.get(folded := fold(value))
        # Where `UTC+8` is listed, the `-` of `UTC-8` is a sign and no separator.
        signed = self._signed and folded.rstrip("0123456789:.") in self._signed
        if entry and signed and _MINUS.findall(narrow(value)) != _MINUS.findall(entry):
            return None
        return entry

    def covers(self, value: str | int | float | Decimal) -> bool:
        """Whether the value is any spelling of any entry, ignoring invisible characters and how digits are grouped."""
        if not isinstance(value, str):
            return exact(value) in self.numbers
        if value in self.names:
            return True
        value = visible(value)
        if len(value) > self._longest and len(_PADDING.sub("", value)) > self._longest:
            return False
        bare = (folded := fold(value)).replace(" ", "")
        # 1-23 is not 12-3, but a card's number is the same in any groups.
        regrouped = bare == folded or len(bare) > 8
        return folded in self._folded or bare in self._folded or (regrouped and bare in self._ungrouped)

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
