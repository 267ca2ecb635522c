"""The rules in force: loading them, swapping them by one assignment, and saying how that went."""

import os
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from callvet.checking.failures import logger
from callvet.data.diagnostics import Diagnostic, LoadError
from callvet.data.quoting import printable
from callvet.loading.files import Snapshot
from callvet.loading.loader import UNFIT_WITH_WHEN, Loader
from callvet.loading.server_tools import Unfit, unfit_tools
from callvet.loading.sources import Imported
from callvet.runtime.holdback import Outcome, compiled_again
from callvet.runtime.keeper import LastGoodKeeper
from callvet.runtime.last_good import LastGood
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
    held_back: tuple[str, ...] = ()  # the files that were refused alone, while the others went live


def _status_of(outcome: Outcome) -> EngineStatus:
    rules = outcome.rules
    return EngineStatus(
        rules.revision, datetime.now(UTC), outcome.diagnostics, None, rules.unused, outcome.held_back
    )


class LiveRules:
    """The rules in force, and their reloading. `report` is called after each swap and each refused edit."""

    def __init__(
        self, loader: Loader, state: EngineState, report: Callable[[EngineStatus], None], watch: bool
    ) -> None:
        self.loader = loader
        self._state = state
        self._report = report
        self._lock = threading.RLock()  # between loads only: checks never take it
        self._watcher: Watcher | None = None
        self._snapshot = loader.scan()
        self._keeper = LastGoodKeeper(loader, state, watch)
        self._keeper.recall(self._snapshot)
        outcome = self._keeper.load(self._snapshot)
        state.prepare(outcome.rules)
        self._listed: frozenset[str] = frozenset()  # the tools that a server offers to the present caller
        self._enforce(outcome)
        self.status = _status_of(outcome)
        self._keeper.keep(outcome)
        if outcome.diagnostics:
            self._announce(self.status)
        _instances.add(self)
        if watch:
            self.watch()

    @property
    def snapshot(self) -> Snapshot:
        """The files as they were at the last load, good or bad."""
        return self._snapshot

    @property
    def good(self) -> LastGood:
        """The files that are in force."""
        return self._keeper.good

    def watch(self) -> None:
        from callvet.runtime.watcher import Watcher  # watchdog is imported only by those who watch

        if self.loader.root is not None:
            self._watcher = Watcher(
                self.loader.locations, self.loader.scan, lambda: self._snapshot, self._offer, self._idle
            )

    def expect_no_user_words(self) -> None:
        with self._lock:
            if self.rules.needing_user:
                raise LoadError(self.rules.needing_user)
            self.loader.has_user_words = False

    @property
    def unfit(self) -> Mapping[str, Unfit]:
        """The tools whose rules do not fit the server's definitions."""
        return unfit_tools(self._outcome.rules)

    def is_told_unfit(self, tool: str) -> bool:
        """Whether the caller may learn that this tool's rules no longer fit. If not, the tool is unknown to it.

        An unfit tool's `when` cannot be worked out, and so hides it from everyone.
        """
        has_when = tool in self._outcome.rules.derived.get(UNFIT_WITH_WHEN, ())
        return tool in self.unfit and tool in self._listed and not has_when

    def is_barred(self, tool: str) -> bool:
        """Whether even observe mode must stop this tool, which is unfit or unlisted and so is not in `rules`."""
        if unfit := self.unfit.get(tool):
            return unfit.is_guarded_in_observe_mode
        unlisted = None if tool in self._listed else self._outcome.rules.tools.get(tool)
        return unlisted is not None and (unlisted.mode == "enforce" or unlisted.when is not None)

    def use_server_tools(self, listed: list[Imported]) -> None:
        """Enforce the rules on these tools, and know of no others. The engine must have been given `ServerTools`.

        Raises LoadError, and changes nothing, if the rules do not fit the first tools that the server lists.
        """
        with self._lock:
            before, outcome = self.loader.server, self._outcome
            assert before is not None
            self.loader.server = before.updated(listed, outcome.rules)
            if self.loader.server is not before:
                try:
                    outcome = (
                        compiled_again(self.loader, outcome) if before.has_listed else self._load_first()
                    )
                    self._state.prepare(outcome.rules)
                except BaseException:
                    self.loader.server = before
                    raise
            self._listed = frozenset(tool.definition.name for tool in listed)
            self._enforce(outcome, quiet=before.has_listed)
            if not before.has_listed:
                self._keeper.keep(outcome)
                self.status = _status_of(outcome)
                self._log(self.status)
            elif self.loader.server is not before:
                self.status = replace(self.status, revision=outcome.rules.revision)
                self._offer(self._snapshot)  # an edit that was refused may fit the new definitions

    def _load_first(self) -> Outcome:
        snapshot = self.loader.scan()
        outcome = self._keeper.load(snapshot)
        self._snapshot = snapshot
        return outcome

    def _enforce(self, outcome: Outcome, quiet: bool = True) -> None:
        """Behind a server, the rules are narrowed to the tools that it lists."""
        rules, server = outcome.rules, self.loader.server
        if server is not None:
            unfit = unfit_tools(rules)
            for name, about in unfit.items() if server.has_listed else ():
                if not (quiet and about == self.unfit.get(name)):
                    found = "\n".join(map(str, about.diagnostics))
                    logger.error("the rules of %s do not fit the server's tool:\n%s", printable(name), found)
            server.excused = frozenset(unfit)  # an edit must not break any other tool
            known = {*rules.tools, *(each.name for each in rules.imported)}
            rules = rules.without(frozenset(known - self._listed))
        self._outcome, self.rules = outcome, rules

    def close(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.close()

    def abandon(self) -> None:
        """As `close`, from the garbage collector, which may run in any thread and so must not wait or lock."""
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.abandoned = True

    def reload(self, accept: bool = False) -> bool:
        """Whether the files are now in force as they stand. `accept` says that any loss in them was meant."""
        with self._lock:
            for _ in range(10):
                if self._offer(self.loader.scan(), accept):
                    return not self.status.diagnostics
            return False

    def _idle(self) -> None:
        with self._lock:
            self._keeper.save_if_due()
            if self._keeper.newly_accepted():
                self._offer(self._snapshot)

    def _offer(self, snapshot: Snapshot, accept: bool = False) -> bool:
        """Load the snapshot. False if the files moved on meanwhile, so that nothing came of it."""
        with self._lock:
            if snapshot == self._snapshot and not self.status.diagnostics:
                return True
            outcome = None
            try:
                loaded = self._keeper.load(snapshot, accept)
                self._state.prepare(loaded.rules)
                outcome, status = loaded, _status_of(loaded)
            except LoadError as error:
                status = replace(self.status, diagnostics=error.diagnostics, held_back=())
            if self.loader.scan() != snapshot:
                return False
            if status.revision == self.rules.revision:
                status = replace(status, loaded_at=self.status.loaded_at)
            elif outcome:
                self._enforce(outcome)
            repeated = snapshot == self._snapshot and status == self.status
            self._snapshot, self.status = snapshot, status
            if outcome:
                self._keeper.keep(outcome)
            if not repeated:
                self._announce(status)
            return True

    def _announce(self, status: EngineStatus) -> None:
        self._log(status)
        self._report(status)

    def _log(self, status: EngineStatus) -> None:
        found = "\n".join(map(str, status.diagnostics))
        if status.held_back:
            logger.error(
                "an edit to %s was refused, and revision %s is in force without it:\n%s",
                printable(", ".join(status.held_back)),
                status.revision,
                found,
            )
        elif status.diagnostics:
            logger.error(
                "an edit to the rules was refused, and revision %s stays in force:\n%s",
                status.revision,
                found,
            )
        else:
            logger.info("revision %s of the rules is in force", status.revision)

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
