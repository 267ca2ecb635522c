"""The engine: what a service holds."""

import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from time import perf_counter
from typing import Any, Self, get_args, overload

from callvet.checking.awaiting import decide_async
from callvet.checking.commit import commit, needs_store, without_store
from callvet.checking.decision import Ask, Decision
from callvet.checking.lookups import AsyncLookupError, Lookups, Unanswered
from callvet.checking.pipeline import decide
from callvet.checking.ruleset import Mode, RuleSet
from callvet.checking.threads import Busy
from callvet.checking.visibility import hidden_tools
from callvet.data.request import Request
from callvet.data.store import StoreError
from callvet.data.verdict import Verdict
from callvet.history.history import History
from callvet.loading.imports import host_tools
from callvet.loading.loader import Loader, RuleSource
from callvet.runtime.approvals import Approvals
from callvet.runtime.examples import ExampleReport, run_examples
from callvet.runtime.execution import Execution
from callvet.runtime.guard import Context, Conversation, Function, guarded
from callvet.runtime.listeners import Listeners
from callvet.runtime.live import EngineStatus, LiveRules
from callvet.runtime.state import EngineState, StrPath
from callvet.schemas.tool_names import Format
from callvet.traffic.counters import Observer
from callvet.traffic.logfile import LogFile

# `_new_tuple(Request, given + _NOT_EXECUTING)` builds a Request in a third of the time that `Request(...)` takes.
_new_tuple = tuple.__new__
_NOT_EXECUTING = Request(None, None)[Request._fields.index("executing") :]


class Engine:
    """Checks tool calls against a rule folder, or one rule file, or the host's definitions alone.

    Raises LoadError if the rules have mistakes. One engine is safe to share between threads.
    """

    def __init__(
        self,
        rules: RuleSource | None = None,
        *,
        tools: Any = None,
        plugins: Iterable[object] = (),
        mode: Mode = "enforce",
        watch: bool = False,
        state: StrPath | None = None,
        inbox: bool = False,
        log: StrPath | None = None,
        on_reload: Callable[[EngineStatus], object] | None = None,
        on_verdict: Callable[[Verdict], object] | None = None,
    ) -> None:
        if rules is None and tools is None:
            raise TypeError("Engine needs a rule folder, or tools=, or both")
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be 'enforce' or 'observe', not {mode!r}")
        loader = Loader(rules, host_tools(tools or []), plugins)
        self.state = EngineState(state, loader.root, inbox)  # for callvet's own use
        self.approvals = Approvals(self.state.store_in_use)
        self._lookups = Lookups()
        self._ask = self._lookups.ask
        self._listeners = Listeners(None if log is None else LogFile(log), on_reload, on_verdict)
        # Nothing that the watcher holds leads back here, so an engine that is dropped can be collected.
        report = partial(_report, self._listeners, self.state)
        self.live = LiveRules(loader, self.state, report, watch)  # for callvet's own use
        self._source: LiveRules | _Observing = _Observing(self.live) if mode == "observe" else self.live
        if watch:
            weakref.finalize(self, self.live.abandon)

    @property
    def status(self) -> EngineStatus:
        return replace(self.live.status, counting_since=self.state.counting_since())

    @property
    def rules(self) -> RuleSet:
        """The rule set in force, for callvet's own use. Its parts may change in any release."""
        return self._source.rules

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
        history: History | Sequence[Any] | None = None,
    ) -> Verdict:
        """Check one call, whose arguments are JSON text or a dict. No output of a model makes this raise."""
        given = (tool, arguments, context, now, truncated, dry_run, approved, conversation, history)
        request, listeners = _new_tuple(Request, given + _NOT_EXECUTING), self._listeners
        if not listeners.only_counting:
            return self._judge(request, self._ask)[1]
        # With no log or callback, this does what `_judge` does, but does not time the check.
        try:
            decision = decide(self._source.rules, request, self._ask)
            verdict = commit(decision, self.state)
        except Unanswered as need:
            raise AsyncLookupError(need.lookup) from None
        if decision.findings or decision.changes or decision.observing:
            listeners.checked(decision, verdict, 0.0)
        else:
            next(listeners.counters.passes[verdict.tool])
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
        history: History | Sequence[Any] | None = None,
    ) -> Verdict:
        """As `check`, but the event loop never waits on a lookup or on the state store."""
        given = (tool, arguments, context, now, truncated, dry_run, approved, conversation, history)
        return (await self._ajudge(_new_tuple(Request, given + _NOT_EXECUTING)))[1]

    @overload
    def guard(
        self,
        function: Function,
        /,
        *,
        name: str | None = None,
        context: Context = None,
        conversation: Conversation = None,
    ) -> Function: ...

    @overload
    def guard(
        self, /, *, name: str | None = None, context: Context = None, conversation: Conversation = None
    ) -> Callable[[Function], Function]: ...

    def guard(self, function: Any = None, /, **options: Any) -> Any:
        """Decorate a function, so that it runs on the checked arguments of each call, or else raises Refused."""
        decorate: Callable[[Any], Any] = partial(guarded, self, **options)
        return decorate if function is None else decorate(function)

    def begin(self, request: Request) -> Execution:
        """Check a call, and then be told how its tool ends. For callvet's own toolbox and adapters."""
        ask = partial(self._lookups.ask, deadline=_deadline(request))
        return Execution(*self._judge(request._replace(executing=True), ask), self.state)

    async def abegin(self, request: Request) -> Execution:
        return Execution(*await self._ajudge(request._replace(executing=True)), self.state)

    def expect_no_user_words(self) -> None:
        """Say that no history will hold the user's words, as in a proxy.

        Raises LoadError if a rule can pass on nothing else. From now on, an edit that adds one is refused.
        """
        self.live.expect_no_user_words()

    def stats(self) -> dict[str, Any]:
        """This engine's counts so far, as JSON data: calls by status, tool and rule, reloads and lost log lines."""
        return self._listeners.counters.snapshot()

    def observe(self, observer: Observer) -> None:
        """Tell the observer of all that `stats` counts, from now on. For callvet's own integrations."""
        self._listeners.add(observer)

    def tools(
        self, format: Format, *, strict: bool = False, context: Mapping[str, Any] | None = None
    ) -> list[Any]:
        """The definitions to send to the model for this caller, as that provider's `tools` list."""
        from callvet.export import formats

        rules = self.rules
        return formats.definitions(rules, format, strict, hidden_tools(rules, context))

    def test(self, *, strict: bool = False) -> ExampleReport:
        """Run the examples in the rules. With `strict`, a rule that none triggers is a failure too."""
        return run_examples(self.rules, strict)

    def date_line(self, now: datetime | None = None) -> str:
        """Today's date and time zone, for the system prompt. The definitions hold no date, so caches hold."""
        from callvet.export import formats

        return formats.date_line(self.live.rules, now)

    def reload(self, *, accept: bool = False) -> bool:
        """Load the files as they stand. False if any was refused: see `status.diagnostics`.

        `accept` says that the loss of most of a blocklist, or of a rule file, was meant.
        """
        return self.live.reload(accept)

    def close(self) -> None:
        """Stop watching and let go of the state store."""
        self.live.close()
        self.state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _judge(self, request: Request, ask: Ask) -> tuple[Decision, Verdict]:
        started = perf_counter()
        try:
            decision = decide(self._source.rules, request, ask)
            verdict = commit(decision, self.state)
        except Unanswered as need:
            raise AsyncLookupError(need.lookup) from None
        self._listeners.checked(decision, verdict, started)
        return decision, verdict

    async def _ajudge(self, request: Request) -> tuple[Decision, Verdict]:
        started, state = perf_counter(), self.state
        decision = await decide_async(self._source.rules, request, self._lookups, _deadline(request))
        verdict = (
            await self._commit_in_thread(decision)
            if needs_store(decision, state)
            else commit(decision, state)
        )
        self._listeners.checked(decision, verdict, started)
        return decision, verdict

    async def _commit_in_thread(self, decision: Decision) -> Verdict:
        state, future = self.state, None
        try:
            await state.workers.await_end(future := state.workers.submit(commit, decision, state))
        except Busy:
            return without_store(decision, state, StoreError("every thread for it is waiting on it already"))
        except BaseException:
            # The task was cancelled. No caller will get the verdict, so what it spends is given back here.
            if future is not None:
                future.add_done_callback(partial(_give_back, state))
            raise
        return future.result()


class _Observing:
    """The rules in force, as an engine in observe mode applies them."""

    def __init__(self, live: LiveRules) -> None:
        self._live = live

    @property
    def rules(self) -> RuleSet:
        return self._live.rules.observing()


def _give_back(state: EngineState, future: Future[Verdict]) -> None:
    if not future.cancelled():
        with suppress(Busy):
            state.workers.submit(lambda: future.result().give_back(approval=True))


def _deadline(request: Request) -> float | None:
    return None if request.lookup_seconds is None else time.monotonic() + request.lookup_seconds


def _report(listeners: Listeners, state: EngineState, status: EngineStatus) -> None:
    listeners.reloaded(replace(status, counting_since=state.counting_since()))
