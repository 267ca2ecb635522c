"""Counting by any number of distinct keys, in bounded memory."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
Counts = defaultdict[str, int]  # a Counter takes three times as long to make


class Tally(Generic[K]):
    """Named counts for each key. When it is full the rarer half goes, so later counts of those start again."""

    def __init__(self, most: int = 10_000) -> None:
        self.counts: dict[K, Counts] = {}
        self.exact = True
        self._most = most

    def add(self, key: K, *names: str) -> None:
        counts = self.counts.get(key)
        if counts is None:
            if len(self.counts) >= self._most:
                kept = sorted(self.counts.items(), key=lambda item: -sum(item[1].values()))[: self._most // 2]
                self.counts, self.exact = dict(kept), False
            counts = self.counts[key] = defaultdict(int)
        for name in names:
            counts[name] += 1

    def ranked(self, *names: str) -> list[tuple[K, Counts]]:
        """Most first, by the first of these counts, then by the next."""
        return sorted(self.counts.items(), key=lambda item: [-item[1][name] for name in names])
