"""The rules in force: loading them, swapping them by one assignment, and saying how that went."""

import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from callvet.checking.failures import logger
from callvet.data.diagnostics import Diagnostic, LoadError
from callvet.loading.files import Snapshot
from callvet.loading.loader import Loader
from callvet.runtime.state import EngineState

if TYPE_CHECKING:
    from callvet.runtime.watcher import Watcher


@dataclass(frozen=True)
class EngineStatus:
    """The revision in force. `diagnostics` are those of a refused edit, until it is mended."""

    revision: str
    loaded_at: datetime
    diagnostics: tuple[Diagnostic, ...] = ()
    counting_since: datetime | None = None  # when the state store was first used, if it is open
    unused: tuple[Diagnostic, ...] = ()  # the lists and values of this revision that no rule reads


class LiveRules:
    """`report` hears of each swap and each refusal."""

    def __init__(
        self, loader: Loader, state: EngineState, report: Callable[[EngineStatus], None], watch: bool
    ) -> None:
        self.loader = loader
        self._state = state
        self._report = report
        self._lock = threading.RLock()  # between loads only: checks never take it
        self._watcher: Watcher | None = None
        self._snapshot = loader.scan()
        self.rules = loader.load(self._snapshot)
        state.prepare(self.rules)
        self.status = EngineStatus(self.rules.revision, datetime.now(UTC), unused=self.rules.unused)
        _instances.add(self)
        if watch:
            self.watch()

    def watch(self) -> None:
        from callvet.runtime.watcher import Watcher  # watchdog is imported only by those who watch

        if self.loader.root is not None:
            self._watcher = Watcher(self.loader.root, self.loader.scan, lambda: self._snapshot, self._offer)

    def close(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.close()

    def abandon(self) -> None:
        """As `close`, from the garbage collector, which may run in any thread and so must not wait or lock."""
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.abandoned = True

    def reload(self) -> bool:
        with self._lock:
            for _ in range(10):
                if self._offer(self.loader.scan()):
                    return not self.status.diagnostics
            return False

    def _offer(self, snapshot: Snapshot) -> bool:
        """Load the snapshot. False if the files moved on meanwhile, so that nothing came of it."""
        with self._lock:
            if snapshot == self._snapshot and not self.status.diagnostics:
                return True
            rules = self.rules
            diagnostics: tuple[Diagnostic, ...] = ()
            try:
                rules = self.loader.load(snapshot)
                self._state.prepare(rules)
            except LoadError as error:
                diagnostics = error.diagnostics
            if self.loader.scan() != snapshot:
                return False
            repeated = snapshot == self._snapshot and diagnostics == self.status.diagnostics
            self._snapshot = snapshot
            if diagnostics or rules.revision == self.rules.revision:
                self.status = replace(self.status, diagnostics=diagnostics)
            else:
                self.rules = rules
                self.status = EngineStatus(rules.revision, datetime.now(UTC), unused=rules.unused)
            if not repeated:
                self._announce(self.status)
            return True

    def _announce(self, status: EngineStatus) -> None:
        if status.diagnostics:
            found = "\n".join(map(str, status.diagnostics))
            logger.error(
                "an edit to the rules was refused, and revision %s stays in force:\n%s",
                status.revision,
                found,
            )
        else:
            logger.info("revision %s of the rules is in force", status.revision)
        self._report(status)

    def _after_fork(self) -> None:
        """The parent's threads are gone. Its watcher must not be stopped from here: that would deafen the parent."""
        self._lock = threading.RLock()
        if self._watcher is not None:
            self.watch()


_instances: weakref.WeakSet[LiveRules] = weakref.WeakSet()


def _after_fork() -> None:
    for live in list(_instances):
        live._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
