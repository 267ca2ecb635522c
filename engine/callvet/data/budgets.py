"""What the engine asks of a budget store."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Spend:
    """An amount to add to one running total."""

    key: str  # a digest of the budget's id, the period and the `by` values
    amount: Decimal  # never negative
    cap: Decimal | None  # None: counted, but never refused
    keep_seconds: int  # how long from now the total must be kept


class StoreError(Exception):
    """The store cannot be opened, reached or written."""


class Store(Protocol):
    def spend(self, spends: Sequence[Spend], *, commit: bool) -> list[Decimal]:
        """Return each total as it stood. If `commit` and no cap would be passed, add them all, atomically."""

    def release(self, spends: Sequence[Spend]) -> None:
        """Take back spends that were committed. A total never goes below zero."""

    def close(self) -> None: ...
