"""An engine's state store: where it is, when it is opened, and the threads that wait on it."""

import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from callvet.checking.approvals import REPEAT_SECONDS, failure_key
from callvet.checking.failures import logger
from callvet.checking.ruleset import RuleSet
from callvet.checking.threads import Busy, Workers
from callvet.data.diagnostics import LoadError, Place
from callvet.data.store import Store, StoreError, Write, new_id
from callvet.runtime import receipts
from callvet.sources.mistakes import Mistake
from callvet.stores import check_state, open_store
from callvet.wording import Phrase

StrPath = str | os.PathLike[str]

T = TypeVar("T")

MOST_THREADS = 16
_MEMORY = ":memory:"
_OPTION = Place("<state>")


def default_state(root: Path) -> Path:
    return root.parent / ".callvet" / f"{root.name}.sqlite3"


class EngineState:
    def __init__(self, where: StrPath | None, root: Path | None, inbox: bool) -> None:
        """Raises LoadError for a `where` that cannot be meant, and ValueError for an inbox with nowhere to be."""
        if inbox and where is None and root is None:
            raise ValueError(
                "an inbox needs `state`, or rule files to keep it beside, so that others can reach it"
            )
        try:
            if where is not None:
                check_state(where)
        except StoreError as error:
            raise _unusable(_OPTION, error, "en") from None
        self._default = default_state(root) if root and where is None else None
        self._where = where or self._default or _MEMORY
        # Threads add to this with the atomic `setdefault`. A lock could be inherited, held, by a forked child.
        self._opened: dict[StrPath, Store] = {}
        self._closed = False
        self._unannounced = False  # whether the default store is new, and no rule has needed it yet
        self.is_default = self._default is not None
        self.inbox = inbox
        self.tools_with_records: set[str] = set()
        self.failures: dict[str, float] = {}
        self.workers = Workers(MOST_THREADS)

    def prepare(self, rules: RuleSet) -> None:
        """Open the store if these rules need it. Raises LoadError."""
        tools = rules.tools.values()
        needing = [rule.source for tool in tools for rule in tool.budgets]
        needing += [tool.source for tool in tools if tool.may_confirm]
        try:
            if needing or self.inbox:
                self._open()
                self._announce()
        except StoreError as error:
            raise _unusable(Place.parse(needing[0]) if needing else _OPTION, error, rules.language) from None
        if self.inbox:  # no tool is ever removed, so a denial holds even after an edit drops its rule
            self.tools_with_records.update(tool.name for tool in tools if tool.may_confirm)

    def store(self) -> Store:
        """The store, which is opened if need be. Raises StoreError.

        Rules that need no store may be on a read-only disk, where the default one cannot be made. Their few
        records are then kept in memory.
        """
        try:
            store = self._open()
        except StoreError:
            if self._default is None or self._closed:
                raise
            store = self._opened.get(_MEMORY) or self._opened.setdefault(_MEMORY, open_store(_MEMORY))
        return receipts.writing_if_wanted(store)

    def store_in_use(self) -> Store | None:
        """As `store`, but it gives None where it would have to create the default store's file."""
        if self._default is None or self._where in self._opened or os.path.exists(self._default):
            return self.store()
        return self._opened.get(_MEMORY)

    def _open(self) -> Store:
        if store := self._opened.get(self._where):
            return store
        if self._closed:
            raise StoreError("the engine is closed")
        is_new = self._default is not None and not os.path.exists(self._default)
        store = open_store(self._where)
        self._unannounced |= is_new
        if (first := self._opened.setdefault(self._where, store)) is not store:
            store.close()
        return first

    def _announce(self) -> None:
        if self._unannounced:
            self._unannounced = False
            logger.warning(
                "a new state store was made at %s: budgets and approvals start from nothing", self._where
            )

    async def off_loop(self, work: Callable[[], T]) -> T:
        """The result of work that waits on the store, without blocking the event loop. Raises StoreError."""
        try:
            return await self.workers.run(work)
        except Busy:
            raise StoreError("every thread for the state store is waiting on it already") from None

    def counting_since(self) -> datetime | None:
        store = self._opened.get(self._where)
        return store.counting_since() if store else None

    def claim(self, key: str, seconds: int) -> bool:
        """True for the first to claim the key, in any process. Raises StoreError."""
        return self.store().commit(new_id(), (), [Write(f"claim:{key}", None, "", seconds)]).applied

    def release(self, receipt: str) -> bool:
        """Give back what a receipt records. True for the first to do so, in any process. Raises StoreError."""
        store = self.store_in_use()
        return store is not None and receipts.redeem(store, receipt)

    def remember_failure(self, tool: str, call: str) -> None:
        """Note in memory that a risky call failed, so that this process knows even if `store_failure` fails."""
        now = time.time()
        for old in [old for old, until in self.failures.copy().items() if until < now]:
            self.failures.pop(old, None)
        self.failures[call] = now + REPEAT_SECONDS
        self.tools_with_records.add(tool)

    def store_failure(self, call: str) -> None:
        """Tell other processes that the call with this digest failed, so that repeating it needs approval."""
        key, until = failure_key(call), str(time.time() + REPEAT_SECONDS)
        try:
            store = self.store()
            (before,) = store.read(keys=[key]).records
            # If this is not applied, another process has just stored the same failure.
            store.commit(new_id(), (), [Write(key, before, until, REPEAT_SECONDS)])
        except StoreError as error:
            logger.error("a tool's failure could not be stored, so only this process knows of it: %s", error)

    def close(self) -> None:
        self._closed = True
        for store in list(self._opened.values()):
            store.close()


def _unusable(place: Place, error: StoreError, language: str) -> LoadError:
    return LoadError([Mistake(place, Phrase("state_unusable", detail=str(error))).diagnostic(language)])
