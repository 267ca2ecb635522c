"""An engine's last good content and acceptances: in memory, and in its state store as far as that can be reached."""

import time
from collections.abc import Callable, Collection
from typing import TypeVar

from callvet.checking.failures import logger
from callvet.data.store import Store, StoreError
from callvet.loading.files import Snapshot
from callvet.loading.loader import Loader
from callvet.runtime.holdback import Holdback, LossError, Outcome
from callvet.runtime.last_good import Archive, LastGood, accepted_among, set_accepted
from callvet.runtime.state import EngineState

RETRY_SECONDS = 30.0  # after a save has failed

T = TypeVar("T")


def archive_of(loader: Loader, in_default_store: bool) -> Archive:
    """Where the folder's last good files are kept. In the default store the key has no path, so both can move."""
    return Archive(repr(("" if in_default_store else str(loader.root), loader.locations.labels)))


class LastGoodKeeper:
    """Only an engine that watches, or has met a loss, uses the store for this. It is not for two threads at once."""

    def __init__(self, loader: Loader, state: EngineState, watch: bool) -> None:
        self._loader = loader
        self._state = state
        self._archive = archive_of(loader, state.is_default)
        self._saves = watch and loader.root is not None
        self.good = LastGood()
        self._acceptances: frozenset[str] = frozenset()  # those that stand for the content in force
        self._spent: set[str] = set()  # those for content that has been replaced since
        self._given: set[str] = set()  # by `accept`, and not yet stored
        self._waiting: Collection[str] = ()
        self._save_at: float | None = None
        self._failing = False

    def recall(self, snapshot: Snapshot) -> None:
        """Read the last good files from the state store, if it has any."""
        known = [content for content in snapshot.values() if isinstance(content, bytes)]
        if self._saves and (good := self._ask(lambda store: self._archive.read(store, known), create=False)):
            self.good = good

    def load(self, snapshot: Snapshot, accept: bool = False) -> Outcome:
        """Load the files, holding back any faulty staff file. Raises LoadError. Call `keep` if the result goes live."""

        def is_accepted(key: str) -> bool:
            self._saves = True
            if accept:
                self._given.add(key)
            return key in self._given or bool(self._ask(lambda store: accepted_among(store, [key])))

        self._waiting = ()
        try:
            outcome = Holdback(self._loader, self.good, is_accepted).load(snapshot)
        except LossError as error:
            self._waiting = error.waiting
            raise
        self._waiting = outcome.waiting
        return outcome

    def keep(self, outcome: Outcome) -> None:
        """Content is not known to be good until a server that supplies the definitions has listed them."""
        if self._loader.server and not self._loader.server.has_listed:
            return
        self._spent = {*self._spent, *self._acceptances} - outcome.acceptances if self._saves else set()
        self._given &= outcome.acceptances
        self.good, self._acceptances = outcome.good, outcome.acceptances
        self._save_at = 0.0 if self._saves else None
        self.save_if_due()

    def save_if_due(self) -> None:
        if self._save_at is not None and self._save_at <= time.monotonic():
            self._save_at = None if self._ask(self._save) else time.monotonic() + RETRY_SECONDS

    def newly_accepted(self) -> bool:
        """Whether someone has accepted a loss that is being held back."""
        return bool(self._waiting and self._ask(lambda store: accepted_among(store, self._waiting)))

    def _save(self, store: Store) -> bool:
        set_accepted(store, self._given, True)
        set_accepted(store, self._spent, False)  # so that the same loss is held back again another day
        self._archive.save(store, self.good)
        self._given, self._spent = set(), set()
        return True

    def _ask(self, work: Callable[[Store], T], create: bool = True) -> T | None:
        """Run `work` on the store. None if the store cannot be used, which is logged once until it can again."""
        try:
            store = self._state.store() if create else self._state.store_in_use()
            result = None if store is None else work(store)
        except StoreError as error:
            if not self._failing:
                logger.warning("the last good rules are kept in memory only: %s", error)
            self._failing = True
            return None
        self._failing = False
        return result
