"""Which entry of a list a value was meant as, and when it is not safe to say.

Finding is generous and correcting is strict: an entry that may not be corrected to can still be suggested,
and can still stop a correction to another.
"""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.reading.chinese import HAN_TEXT
from callvet.reading.fuzzy.names import ID, NUMERAL, Name, is_part_in_han, key_of, width
from callvet.reading.fuzzy.sieve import Sieve
from callvet.reading.fuzzy.typos import MOST_EDITS, SHORT_WORD, is_typo, rivals
from callvet.reading.text import narrow

Mode = Literal["typo", "prefix", "longer"]

_LONGEST_VALUE = 200
_CACHED_VALUES = 1024
_SUGGESTIONS = 3
_MOST_EXAMINED = 24  # near spellings that are looked at closely
_MOST_COMPLETIONS = 200
_SHORTEST_PART = 3  # of a prefix, or an entry that starts a value; a Han character counts as two
_LONGEST_REST = 30  # more than this after an entry is a sentence
_NO_VALUE = ("null", "none", "nil", "undefined")  # these are no slips for `full`, `done` or `Nile`


class Matcher:
    """Fuzzy matching against one list. Safe to share between threads."""

    def __init__(self, spellings: Mapping[str, str]) -> None:
        """`spellings` maps every entry and alias, as typed, to its entry."""
        # The index is a separate object so that the cache does not refer back to its owner.
        self._read = lru_cache(_CACHED_VALUES)(_Index(spellings).read)

    def correct(self, value: str, modes: frozenset[str]) -> tuple[str, str] | None:
        """The one entry that these modes lead to, with the first `Mode` that may correct to it."""
        if len(value) > _LONGEST_VALUE:
            return None
        claims = [claim for claim in self._read(value).claims if claim.mode in modes]
        if len({claim.entry for claim in claims}) != 1:
            return None
        return next(((claim.entry, claim.mode) for claim in claims if claim.safe), None)

    def suggest(self, value: str) -> tuple[str, ...]:
        """At most three near entries, nearest first. Never an ID, and never one with other numbers."""
        return self._read(value).suggestions if len(value) <= _LONGEST_VALUE else ()


class _Claim(NamedTuple):
    """An entry that a mode leads to. One that is not `safe` is never corrected to, but makes others ambiguous."""

    entry: str
    mode: str
    safe: bool


class _Reading(NamedTuple):
    claims: tuple[_Claim, ...] = ()
    suggestions: tuple[str, ...] = ()


class _Index:
    def __init__(self, spellings: Mapping[str, str]) -> None:
        self.entries = dict(spellings)
        self.spellings: dict[str, str] = {}  # the first spelling that has each key
        # Further spellings of a key are kept apart, because a list for every key is slow to build.
        self.further: dict[str, list[str]] = {}
        for key, spelling in zip(map(key_of, spellings), spellings, strict=True):
            if self.spellings.setdefault(key, spelling) is not spelling:
                self.further.setdefault(key, []).append(spelling)
        self.keys = sorted(self.spellings)
        by_length = defaultdict(list)
        for key in self.spellings:
            by_length[len(key)].append(key)
        self.sieves = {length: Sieve(keys) for length, keys in by_length.items() if length <= _LONGEST_VALUE}

    def read(self, text: str) -> _Reading:
        value = Name(text)
        key = value.key
        if not 0 < len(key) <= _LONGEST_VALUE or value.is_id:
            return _Reading()
        if key in self.spellings:  # only punctuation differs, so nothing else comes close
            claims = tuple(
                _Claim(entry, "typo", len(key) > 1 and value.marks == name.marks and not name.is_id)
                for name, entry in self.named([key])
            )
            return _Reading(claims, self.suggestions(value, [key]))
        if key in _NO_VALUE:
            return _Reading()
        near = self.near(key)
        completions = self.completions(key) if width(key) >= _SHORTEST_PART else []
        starts = [key[:end] for end in value.boundaries() if key[:end] in self.spellings]
        starts = [start for start in starts if width(start) >= _SHORTEST_PART]
        distances = {other: abs(len(other) - len(key)) for other in completions + starts} | near
        return _Reading(
            (*self.typo(value, near), *self.prefix(value, completions), *self.longer(value, starts)),
            self.suggestions(value, sorted(distances, key=lambda other: (distances[other], other))),
        )

    def near(self, key: str) -> dict[str, int]:
        """The keys within an edit or two, with their distances. A key of two characters has none."""
        if len(key) < 3:
            return {}
        edits = 1 if len(key) <= SHORT_WORD else MOST_EDITS
        candidates = []
        for length in range(len(key) - edits, len(key) + edits + 1):
            if length in self.sieves:
                candidates += self.sieves[length].candidates(key, edits)
        matches = process.extract(key, candidates, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return {other: int(distance) for other, distance, _ in matches}

    def completions(self, key: str) -> list[str]:
        start = bisect_left(self.keys, key)
        end = bisect_left(self.keys, key + "\U0010ffff", start)
        return self.keys[start : min(end, start + _MOST_COMPLETIONS)]

    def typo(self, value: Name, near: dict[str, int]) -> Iterator[_Claim]:
        least = min(near.values(), default=0)
        nearest = sorted(key for key in near if near[key] == least)
        if len(nearest) > _MOST_EXAMINED:
            return
        for key in nearest:
            for name, entry in self.named([key]):
                if is_typo(value, name):
                    yield _Claim(entry, "typo", safe=True)
                    for rival in self.owners(rivals(value.key, key, near)):
                        yield _Claim(rival, "typo", safe=False)
                    return

    def prefix(self, value: Name, completions: list[str]) -> Iterator[_Claim]:
        owners = self.owners(completions)
        yield from (_Claim(entry, "prefix", safe=False) for entry in owners[:2])
        if len(owners) == 1 and len(completions) < _MOST_COMPLETIONS:
            for name, entry in self.named(completions):
                if 3 * len(value.key) >= len(name.key) and value.agrees(name):
                    yield _Claim(entry, "prefix", safe=True)
                    return

    def longer(self, value: Name, starts: list[str]) -> Iterator[_Claim]:
        for name, entry in self.named(starts):
            rest = value.key[len(name.key) :]
            safe = (
                0 < width(rest) <= _LONGEST_REST
                and not unicodedata.category(rest[0]).startswith("M")  # a vowel sign ends no word
                and value.agrees(name)
                and set(self.mentioned(value, after=len(name.key))) <= {entry}
                # Han has no word boundaries to go by: 印度尼西亚 is not in 印度.
                and (not HAN_TEXT.search(value.key) or is_part_in_han(rest) or bool(self.owners([rest])))
            )
            yield _Claim(entry, "longer", safe)

    def suggestions(self, value: Name, keys: list[str]) -> tuple[str, ...]:
        found: dict[str, None] = {}
        numerals = NUMERAL.findall(value.key)
        for name, entry in self.named(keys[:_MOST_EXAMINED]):
            same_numbers = not numerals or numerals == NUMERAL.findall(name.key)
            if same_numbers and not name.is_id and not ID.search(narrow(entry)):
                found[entry] = None
                if len(found) == _SUGGESTIONS:
                    break
        return tuple(found)

    def mentioned(self, value: Name, after: int) -> list[str]:
        """The entries that whole words of the value name, from a position in its key onwards."""
        cuts = [cut for cut in value.boundaries() if cut >= after]
        return self.owners(value.key[start:end] for start, end in combinations(cuts, 2))

    def owners(self, keys: Iterable[str]) -> list[str]:
        return sorted({self.entries[spelling] for spelling in self.spelt(keys)})

    def named(self, keys: Iterable[str]) -> Iterator[tuple[Name, str]]:
        return ((Name(spelling), self.entries[spelling]) for spelling in self.spelt(keys))

    def spelt(self, keys: Iterable[str]) -> Iterator[str]:
        for key in keys:
            if key in self.spellings:
                yield from sorted([self.spellings[key], *self.further.get(key, ())])
