"""The engine: what a service holds."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from callvet.checking import lookups, pipeline, verdicts
from callvet.checking.budgets import Demand
from callvet.checking.failures import LookupFailure
from callvet.checking.lookups import AsyncLookupError, Lookups, Unanswered
from callvet.checking.ruleset import RuleSet
from callvet.checking.run import Run
from callvet.data.diagnostics import LoadError, Place
from callvet.data.store import Store, StoreError
from callvet.data.verdict import Verdict
from callvet.export import formats
from callvet.loading.imports import host_tools
from callvet.loading.loader import Loader
from callvet.loading.mistakes import Mistake
from callvet.runtime.listeners import Listeners
from callvet.runtime.live import EngineStatus, LiveRules
from callvet.schemas.tool_names import Format
from callvet.stores import open_store
from callvet.traffic.counters import Observer
from callvet.traffic.logfile import LogFile
from callvet.traffic.recording import Given, Recording
from callvet.wording import Phrase

StrPath = str | os.PathLike[str]


def _too_late(lookup: object, arguments: list[Any]) -> Any:
    """For a budget's message, after the spending: the check cannot start again, so built-in words serve."""
    raise LookupFailure("lookup_failed")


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
        log: StrPath | None = None,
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
        self._log = None if log is None else LogFile(log)
        self._listeners = Listeners(self._log, on_reload, on_verdict)
        self._live = LiveRules(
            Loader(root, host_tools(tools or []), plugins), self._open_store, self._listeners.reloaded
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
        started, recording = perf_counter(), None
        if self._log is None:
            run = Run(self._live.rules, context, now, self._lookups.ask)
        else:
            recording = Recording(context, Given(tool, arguments, truncated, dry_run, conversation))
            run = recording.start(self._live.rules, now, self._lookups.ask)
        try:
            wanted = pipeline.judge(run, tool, arguments, truncated)
            store = recording.before_concluding(run, wanted, self._store) if recording else self._store
            verdict = pipeline.conclude(run, wanted, store, dry_run, approved)
        except Unanswered as need:
            raise AsyncLookupError(need.lookup) from None
        if self._listeners.only_counting and not run.findings:
            self._listeners.counters.add("call", verdict.tool, verdict.status)
        else:
            self._listeners.checked(run, verdict, started, recording)
        return verdict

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
        started, rules = perf_counter(), self._live.rules
        given = Given(tool, arguments, truncated, dry_run, conversation)
        recording = None if self._log is None else Recording(context, given)
        answers: dict[tuple[str, str], Any] = {}
        while True:
            # Judging has no side effects, so it stops at each new lookup and starts again with the answer.
            run = (
                recording.start(rules, now, lookups.defer)
                if recording
                else Run(rules, context, now, lookups.defer)
            )
            run.answers, now = answers, run.now
            try:
                wanted = pipeline.judge(run, tool, arguments, truncated)
                if any(f.rule and f.rule.message and f.rule.uses_lookups for f in run.findings):
                    verdicts.build(run, None)  # a message's holes may need answers too
                break
            except Unanswered as need:
                key, pending = need.key, self._lookups.await_answer(need.lookup, need.arguments)
            answers[key] = recording.reads.wrap(await pending) if recording else await pending
        run.asker = _too_late
        store = recording.before_concluding(run, wanted, self._store) if recording else self._store
        if wanted:
            verdict = await self._conclude_in_thread(run, wanted, store, dry_run, approved)
        else:
            verdict = pipeline.conclude(run, wanted, store, dry_run, approved)
        self._listeners.checked(run, verdict, started, recording)
        return verdict

    def stats(self) -> dict[str, Any]:
        """This engine's counts so far, as JSON data: calls by status, tool and rule, reloads and lost log lines."""
        return self._listeners.counters.snapshot()

    def observe(self, observer: Observer) -> None:
        """Tell the observer of all that `stats` counts, from now on. For callvet's own integrations."""
        self._listeners.add(observer)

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
        self, run: Run, wanted: list[Demand], store: Store | None, dry_run: bool, approved: str | None
    ) -> Verdict:
        future = lookups.in_thread(pipeline.conclude, run, wanted, store, dry_run, approved)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:  # nobody will get the verdict, so nobody else can release it
            lookups.in_thread(lambda: future.result().release())
            raise

    def _open_store(self, rules: RuleSet) -> None:
        """The store is opened when a rule first needs it."""
        budget = next((rule for tool_rules in rules.tools.values() for rule in tool_rules.budgets), None)
        if budget is not None and self._store is None and self._state:
            try:
                self._store = open_store(self._state)
            except StoreError as error:
                mistake = Mistake(Place.parse(budget.source), Phrase("store_unusable", detail=str(error)))
                raise LoadError([mistake.diagnostic(rules.language)]) from None
