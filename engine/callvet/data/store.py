"""What the engine asks of a state store, which keeps budget totals and small text records such as approvals."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, Protocol


@dataclass(frozen=True, slots=True)
class Spend:
    """An amount to add to one running total."""

    key: str  # a digest of the budget's id, the period and the `by` values
    amount: Decimal  # never negative
    cap: Decimal | None  # None: counted, but never refused
    keep_seconds: int  # how long from now the total must be kept
    extra_key: str | None = None  # another total that counts as part of this one, and is never written


class Write(NamedTuple):
    """A change to one record, made only if the record is still `before`. None stands for no record."""

    key: str
    before: str | None
    after: str | None
    keep_seconds: int | None  # None: for ever
    listed: bool = False  # whether `Store.listed` gives it

    def reversed(self) -> "Write":
        return self._replace(before=self.after, after=self.before)


class Reading(NamedTuple):
    totals: list[Decimal]  # one for each spend
    records: list[str | None]  # one for each key


class Committed(NamedTuple):
    applied: bool
    totals: list[Decimal]  # as they stood before


def new_id() -> str:
    """A name for a commit or an approval, which nobody can guess."""
    return secrets.token_hex(16)


class StoreError(Exception):
    """The store cannot be opened, reached or written."""


class Store(Protocol):
    """Each method is atomic across threads, processes and hosts, and raises StoreError if it cannot be done."""

    def read(self, spends: Sequence[Spend] = (), keys: Sequence[str] = ()) -> Reading: ...

    def commit(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> Committed:
        """Make every spend and write, or none if a cap would be passed or a record is not as expected.

        `id` is new for each commit. After a StoreError the commit has no lasting effect: if it may have reached
        the store, the store undoes it by its id as soon as it can.
        """

    def undo(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> None:
        """Take back these parts of a commit that was applied. Call it at most once for an id.

        A total never goes below zero, and a record that has changed again is left as it is.
        """

    def refund(self, id: str, spends: Sequence[Spend], receipt: Write) -> bool:
        """Take back the spends and change their receipt, or do neither if it is not as expected.

        `id` is new for each attempt. After a StoreError it may have been done, and it is safe to try again.
        """

    def listed(self) -> list[str]:
        """Every record that was written with `listed` and has not expired, in any order."""

    def counting_since(self) -> datetime | None:
        """When the store was first used, or None if it has not been reached yet. It never raises."""

    def close(self) -> None: ...
