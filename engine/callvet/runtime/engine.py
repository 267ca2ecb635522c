"""The engine: what a service holds."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from callvet.checking import lookups, pipeline
from callvet.checking.budgets import Demand
from callvet.checking.chain import RuleSet
from callvet.checking.failures import log_failure
from callvet.checking.lookups import AsyncLookupError, Lookups, Unanswered
from callvet.checking.run import Run
from callvet.data.budgets import Store, StoreError
from callvet.data.diagnostics import LoadError, Place
from callvet.data.verdict import Verdict
from callvet.export import formats
from callvet.loading.loader import Loader
from callvet.loading.mistakes import Mistake
from callvet.loading.sources import host_tools
from callvet.runtime.live import EngineStatus, LiveRules
from callvet.schemas.tool_names import Format
from callvet.stores import open_store
from callvet.wording import Phrase

StrPath = str | os.PathLike[str]


class Engine:
    """Checks tool calls against a rule folder, or one rule file, or the host's definitions alone.

    Raises LoadError if the rules have mistakes. One engine is safe to share between threads.
    """

    def __init__(
        self,
        rules: StrPath | None = None,
        *,
        tools: Any = None,
        plugins: Iterable[object] = (),
        watch: bool = False,
        state: StrPath | None = None,
        on_reload: Callable[[EngineStatus], object] | None = None,
        on_verdict: Callable[[Verdict], object] | None = None,
    ) -> None:
        if rules is None and tools is None:
            raise TypeError("Engine needs a rule folder, or tools=, or both")
        # Links are left unresolved, so that a repointed one is followed.
        root = None if rules is None else Path(os.path.abspath(rules))
        self._state = state or (root and root.parent / ".callvet" / f"{root.name}.sqlite3")
        self._store: Store | None = None
        self._lookups = Lookups()
        self._on_reload = on_reload
        self._on_verdict = on_verdict
        self._live = LiveRules(
            Loader(root, host_tools(tools or []), plugins), self._open_store, self._reloaded
        )
        if watch:
            self._live.watch()

    @property
    def status(self) -> EngineStatus:
        return self._live.status

    @property
    def rules(self) -> RuleSet:
        """The rule set in force, for callvet's own use. Its parts may change in any release."""
        return self._live.rules

    def check(
        self,
        tool: str,
        arguments: Any = None,
        *,
        context: Mapping[str, Any] | None = None,
        now: datetime | None = None,
        truncated: bool = False,
        dry_run: bool = False,
        approved: str | None = None,
        conversation: str | None = None,
    ) -> Verdict:
        """Check one call, whose arguments are JSON text or a dict. No output of a model makes this raise."""
        run = Run(self._live.rules, context, now, self._lookups.ask)
        try:
            wanted = pipeline.judge(run, tool, arguments, truncated)
        except Unanswered as need:
            raise AsyncLookupError(need.lookup) from None
        return self._observed(pipeline.conclude(run, wanted, self._store, dry_run, approved))

    async def acheck(
        self,
        tool: str,
        arguments: Any = None,
        *,
        context: Mapping[str, Any] | None = None,
        now: datetime | None = None,
        truncated: bool = False,
        dry_run: bool = False,
        approved: str | None = None,
        conversation: str | None = None,
    ) -> Verdict:
        """As `check`, but the event loop never waits on a lookup or on the budget store."""
        rules = self._live.rules
        answers: dict[tuple[str, str], Any] = {}
        while True:
            # Judging has no side effects, so it stops at each new lookup and starts again with the answer.
            run = Run(rules, context, now, lookups.defer)
            run.answers, now = answers, run.now
            try:
                wanted = pipeline.judge(run, tool, arguments, truncated)
                break
            except Unanswered as need:
                key, pending = need.key, self._lookups.await_answer(need.lookup, need.arguments)
            answers[key] = await pending
        if wanted:
            return self._observed(await self._conclude_in_thread(run, wanted, dry_run, approved))
        return self._observed(pipeline.conclude(run, wanted, self._store, dry_run, approved))

    def tools(self, format: Format, *, strict: bool = False) -> list[Any]:
        """The definitions to send to the model, from the rules in force, as that provider's `tools` list."""
        return formats.definitions(self._live.rules, format, strict)

    def date_line(self, now: datetime | None = None) -> str:
        """Today's date and time zone, for the system prompt. The definitions hold no date, so caches hold."""
        return formats.date_line(self._live.rules, now)

    def reload(self) -> bool:
        """Load the files as they stand. False if they were refused: see `status.diagnostics`."""
        return self._live.reload()

    def close(self) -> None:
        """Stop watching and let go of the budget store."""
        self._live.close()
        if self._store is not None:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def _conclude_in_thread(
        self, run: Run, wanted: list[Demand], dry_run: bool, approved: str | None
    ) -> Verdict:
        future = lookups.in_thread(pipeline.conclude, run, wanted, self._store, dry_run, approved)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:  # nobody will get the verdict, so nobody else can release it
            lookups.in_thread(lambda: future.result().release())
            raise

    def _observed(self, verdict: Verdict) -> Verdict:
        if self._on_verdict is not None:
            try:
                self._on_verdict(verdict)
            except Exception as error:
                log_failure("on_verdict", error, verdict.arguments or verdict.proposed)
        return verdict

    def _reloaded(self, status: EngineStatus) -> None:
        if self._on_reload is not None:
            try:
                self._on_reload(status)
            except Exception as error:
                log_failure("on_reload", error, None)

    def _open_store(self, rules: RuleSet) -> None:
        """The store is opened when a rule first needs it."""
        budget = next((rule for chain in rules.chains.values() for rule in chain.budgets), None)
        if budget is not None and self._store is None and self._state:
            try:
                self._store = open_store(self._state)
            except StoreError as error:
                file, _, line = budget.source.rpartition(":")
                mistake = Mistake(Place(file, int(line)), Phrase("store_unusable", detail=str(error)))
                raise LoadError([mistake.diagnostic(rules.language)]) from None
