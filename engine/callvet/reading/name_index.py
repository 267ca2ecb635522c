"""Finding the name that another resembles, without comparing it with them all."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.reading.fuzzy.sieve import Sieve
from callvet.reading.text import LONGEST_NAME, most_slips, resembling, squash, words

_CACHED_NAMES = 256  # the items of an array tend to share their unknown keys


class NameIndex:
    """Finds the name that `resembling` would rank first. The index only narrows down the candidates for it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._words = {name: frozenset(words(name)) for name in names}
        self._spelling = {name: squash(name) for name in self._words}
        self._by_spelling: defaultdict[str, list[str]] = defaultdict(list)
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        for name, own in self._words.items():
            self._by_spelling[self._spelling[name]].append(name)
            for word in own:
                self._by_word[word].append(name)
        self._by_rarest_word: defaultdict[str, list[str]] = defaultdict(list)
        for name, own in self._words.items():
            self._by_rarest_word[self._rarest(own)].append(name)
        self._spellings = sorted(self._by_spelling)
        by_length = defaultdict(list)
        for spelling in self._spellings:
            by_length[len(spelling)].append(spelling)
        self._sieves = {length: Sieve(spellings) for length, spellings in by_length.items()}
        self._shortlist = lru_cache(_CACHED_NAMES)(self._ranked)

    def nearest(self, name: str, taken: Container[str]) -> str | None:
        """The nearest name that this one resembles, of those that are not taken."""
        others = self._shortlist(name) if len(name) <= LONGEST_NAME else ()
        return next((other for other in others if other not in taken and resembling(name, [other])), None)

    def _ranked(self, name: str) -> list[str]:
        short, own = squash(name), frozenset(words(name))
        found = {other for near in self._spelt_like(short) for other in self._by_spelling.get(near, ())}
        found.update(other for other in self._by_word.get(self._rarest(own), ()) if own <= self._words[other])
        for word in own:
            found.update(other for other in self._by_rarest_word.get(word, ()) if self._words[other] <= own)
        spellings = {other: self._spelling[other] for other in sorted(found)}
        return [other for _, _, other in process.extract(short, spellings, scorer=OSA.distance, limit=None)]

    def _spelt_like(self, short: str) -> Iterator[str]:
        """The spellings that start this one, that it starts, or that are a slip away."""
        yield from (short[:end] for end in range(len(short) + 1))
        if len(short) >= 3:
            start = bisect_left(self._spellings, short)
            yield from self._spellings[start : bisect_left(self._spellings, short + "\U0010ffff", start)]
        for length in range(len(short) - 2, len(short) + 3):
            slips = most_slips(max(length, len(short)))
            if length in self._sieves and slips >= max(abs(length - len(short)), 1):
                near = self._sieves[length].candidates(short, slips)
                matches = process.extract(short, near, scorer=OSA.distance, score_cutoff=slips, limit=None)
                yield from (spelling for spelling, _, _ in matches)

    def _rarest(self, own: frozenset[str]) -> str:
        return min(own, key=lambda word: len(self._by_word.get(word, ())), default="")
