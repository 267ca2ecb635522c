"""Counting conversations rather than calls, in bounded memory, and what such counts can support."""

from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from typing import NamedTuple

# With 59 conversations, whatever happens in one in twenty has been seen with 95% confidence: 0.95 ** 59 < 0.05.
ENOUGH_CONVERSATIONS = 59
TOLERANCE = 0.01  # the share of new conversations that one draft may be expected to flag
SEVERAL = 3  # conversations; what fewer have sent may be a slip, or one person's own

_REMEMBERED = 200_000
_MOST_KEYS = 200
_MOST_EXTREMES = 10


class Recent:
    """Remembers which keys have been counted. To bound its memory, it forgets those not seen for a long time."""

    def __init__(self) -> None:
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def is_new(self, *key: Hashable) -> bool:
        digest = hash(key)
        if digest in self._newer:
            return False
        is_new = digest not in self._older
        if len(self._newer) >= _REMEMBERED:
            self._newer, self._older = set(), self._newer
        self._newer.add(digest)
        return is_new


class Choices:
    """How many conversations sent each value, or each form of value. It gives up when there are many."""

    def __init__(self, recent: Recent) -> None:
        self._recent = recent
        self._counts: Counter[str | None] = Counter()
        self.too_many = False

    def add(self, conversation: Hashable, key: str | None) -> None:
        """Count the key once for this conversation. A key of None stands for any value that no rule could list."""
        if not self.too_many and self._recent.is_new(id(self), conversation, key):
            self._counts[key] += 1
            if len(self._counts) > _MOST_KEYS:
                self._counts, self.too_many = Counter(), True

    def closed_set(self, conversations: int, most: int) -> dict[str, int]:
        """The keys that several conversations sent, commonest first, if new conversations will keep to them.

        Each conversation is judged by the set that the others would have given. The share that fails estimates
        how often a new one will: this is Good and Turing's estimate of the unseen, for a set that omits rare keys.
        """
        counts = self._counts
        common = {key: count for key, count in counts.items() if key is not None and count >= SEVERAL}
        misses = counts.total() - sum(count for count in common.values() if count > SEVERAL)
        if misses > TOLERANCE * conversations or len(common) > most:
            return {}
        return dict(sorted(common.items(), key=lambda item: (-item[1], item[0])))


class Limit(NamedTuple):
    bound: Decimal
    seen: Decimal  # the furthest value that the bound rests on
    passed: int  # conversations that went past the bound


class Extremes:
    """The few conversations that sent the highest numbers, or the lowest, each with its most extreme one."""

    def __init__(self, sign: int) -> None:
        self._sign = sign  # 1 for the highest, and -1 for the lowest
        self._furthest: dict[Hashable, float] = {}

    def __bool__(self) -> bool:
        return bool(self._furthest)

    def add(self, conversation: Hashable, number: float) -> None:
        furthest, number = self._furthest, number * self._sign
        furthest[conversation] = max(number, furthest.get(conversation, number))
        if len(furthest) > _MOST_EXTREMES:
            del furthest[min(furthest, key=furthest.__getitem__)]

    def limit(self, conversations: int) -> Limit:
        """A round number that a new conversation will seldom pass.

        Whatever the distribution, a new conversation passes the r-th furthest of n with a chance of at most
        r / (n + 1), and each end may use half of the tolerance. Until several conversations have come near
        the bound, the tail is not known, so it goes one round number further.
        """
        ranked = sorted((Decimal(str(number)) for number in self._furthest.values()), reverse=True)
        rank = max(1, min(int(TOLERANCE / 2 * (conversations + 1)), len(ranked)))
        seen = ranked[rank - 1]
        bound = _round_up(seen)
        if sum(_round_up(number) >= bound for number in ranked) < SEVERAL:
            bound = _round_up(bound + abs(bound) / 10)
        return Limit(bound * self._sign + 0, seen * self._sign + 0, sum(number > bound for number in ranked))


def _round_up(number: Decimal) -> Decimal:
    """The least of 0, ±1, ±2, ±5, ±10 and so on, at any power of ten, that is not below the number."""
    steps = (Decimal(step).scaleb(number.adjusted()) for step in (-5, -2, -1, 0, 1, 2, 5, 10))
    return next(step for step in steps if step >= number)
