"""Receipts: records of what a check spent, by which any process can give it back, once."""

import json
from collections.abc import Sequence
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, cast

from callvet.data.request import DAY_SECONDS
from callvet.data.store import Committed, Spend, Store, StoreError, Write, new_id

KEEP_SECONDS = DAY_SECONDS

# Set this to a list around a check. If the check spends, the id of its receipt is added to that list.
wanted: ContextVar[list[str] | None] = ContextVar("receipts", default=None)


def writing_if_wanted(store: Store) -> Store:
    ids = wanted.get()
    return store if ids is None else cast(Store, _WritingReceipts(store, ids))


class _WritingReceipts:
    """A store that writes a receipt in the same commit as the spends, so that neither exists without the other."""

    def __init__(self, store: Store, ids: list[str]) -> None:
        self._store = store
        self._ids = ids

    def commit(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> Committed:
        if not spends:
            return self._store.commit(id, spends, writes)
        text = json.dumps([[spend.key, str(spend.amount)] for spend in spends])
        committed = self._store.commit(id, spends, [*writes, Write(_key(id), None, text, KEEP_SECONDS)])
        if committed.applied:
            self._ids.append(id)
        return committed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)


def redeem(store: Store, id: str) -> bool:
    """Give back what the receipt records, and remove it. False if there is none. Raises StoreError."""
    (text,) = store.read(keys=[_key(id)]).records
    if text is None:
        return False
    try:
        spends = [Spend(key, Decimal(amount), None, 0) for key, amount in json.loads(text)]
    except (ValueError, TypeError, ArithmeticError):
        raise StoreError("a receipt in the state store is damaged") from None
    return store.refund(new_id(), spends, Write(_key(id), text, None, 0))


def _key(id: str) -> str:
    return f"receipt:{id}"
