"""Which entries of a list a text is a spelling of."""

import re
from collections.abc import Mapping

from callvet.reading.text import fold, narrow, visible

_MINUS = re.compile(r"-\d")
_PADDING = re.compile(r"[\s_＿－-]+")
_LONGEST_GROUPED = 8  # 1-23 is not 12-3, but a card's number is the same in any groups


def blocklist_form(text: str) -> str:
    """One form for all the spellings that a blocklist takes for the same text.

    Budget totals are stored under it, so a change here changes the stores' format.
    """
    folded = fold(visible(text))
    bare = folded.replace(" ", "")
    return bare if len(bare) > _LONGEST_GROUPED else folded


class Spellings:
    def __init__(self, spellings: Mapping[str, str]) -> None:
        """`spellings` maps every entry and alias, as typed, to its entry."""
        self._folded: dict[str, tuple[str, ...]] = {}
        for spelling, entry in spellings.items():
            found = self._folded.get(folded := fold(visible(spelling)), ())
            self._folded[folded] = found if entry in found else (*found, entry)
        self._longest = 4 * max(map(len, self._folded), default=0) + 64  # no longer text folds to an entry
        self._ungrouped = {key.replace(" ", ""): found for key, found in self._folded.items() if " " in key}
        self._signed = {folded.partition("+")[0] for folded in self._folded if "+" in folded}

    def respelled(self, value: str) -> str | None:
        """The one entry that differs from the value only in letter case, width or separators."""
        found = self._folded.get(folded := fold(value), ()) if len(value) <= self._longest else ()
        if len(found) != 1:
            return None
        # Where `UTC+8` is listed, the `-` of `UTC-8` is a sign and no separator.
        signed = self._signed and folded.rstrip("0123456789:.") in self._signed
        return None if signed and _MINUS.findall(narrow(value)) != _MINUS.findall(found[0]) else found[0]

    def blocking(self, value: str) -> tuple[str, ...]:
        """Every entry that would block the value, ignoring invisible characters and how digits are grouped too."""
        value = visible(value)
        if len(value) > self._longest and len(_PADDING.sub("", value)) > self._longest:
            return ()
        bare = (folded := fold(value)).replace(" ", "")
        regrouped = self._ungrouped.get(bare, ()) if bare == folded or len(bare) > _LONGEST_GROUPED else ()
        return self._folded.get(folded, ()) + self._folded.get(bare, ()) + regrouped
