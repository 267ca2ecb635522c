"""The life of a call that may run, from its verdict to the way that it ends."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Literal

from callvet.checking.callers import digests
from callvet.checking.decision import Decision
from callvet.checking.threads import Busy
from callvet.data.not_done import NotDone
from callvet.data.verdict import Verdict
from callvet.runtime.state import EngineState

# done:      the tool returned.
# not_done:  it did nothing, so its budgets come back.
# paused:    it did nothing yet and will be called again, so its approval comes back too.
# failed:    it raised or reported an error. That counts as `unknown`, or with `on_error: release` as `not_done`.
# unknown:   it may have taken effect, or may still. Its budgets stay spent, and a risky call is not simply repeated.
Ending = Literal["done", "not_done", "paused", "failed", "unknown"]
Signals = Mapping[type[BaseException], Ending]  # a framework's exceptions that are no failures


class Execution:
    """Made by `Engine.begin`. If the verdict is ok, report how the tool ended. Only the first report counts."""

    def __init__(self, decision: Decision, verdict: Verdict, state: EngineState) -> None:
        self.decision = decision
        self.verdict = verdict
        self._state = state
        is_risky = (
            verdict.ok and not decision.observing and decision.known_tool and decision.known_tool.risk.high
        )
        # The digest is taken now, since the tool may change its arguments.
        self._risky_call = digests(decision).call if is_risky else None
        self._unfinished = [True] if verdict.ok and not decision.request.dry_run else []

    def finish(self, ending: Ending) -> None:
        if work := self._work_for(ending):
            work()

    async def afinish(self, ending: Ending) -> None:
        """As `finish`, off the event loop. The work is done even if the waiting is cancelled."""
        if work := self._work_for(ending):
            try:
                future = self._state.workers.submit(work)
            except Busy:
                work()
            else:
                import asyncio

                await asyncio.shield(asyncio.wrap_future(future))

    @contextmanager
    def running(self, signals: Signals | None = None) -> Iterator[None]:
        """Run the tool inside this. An exception is reported, and goes on; any other ending is yours to report."""
        try:
            yield
        except BaseException as error:
            self.finish(ending_of(error, signals))
            raise

    @asynccontextmanager
    async def arunning(self, signals: Signals | None = None) -> AsyncIterator[None]:
        try:
            yield
        except BaseException as error:
            await self.afinish(ending_of(error, signals))
            raise

    def gives_back(self, ending: Ending) -> bool:
        """Whether this ending means that nothing happened."""
        tool = self.decision.known_tool
        return ending in ("not_done", "paused") or (
            ending == "failed" and bool(tool and tool.releases_on_error)
        )

    def _work_for(self, ending: Ending) -> Callable[[], None] | None:
        """What the store must be told, if anything."""
        try:
            self._unfinished.pop()  # which is atomic, so only one of two threads reports the ending
        except IndexError:
            return None
        if self.gives_back(ending):
            return partial(self.verdict.give_back, approval=ending == "paused")
        if ending == "done" or self._risky_call is None:
            return None
        self._state.remember_failure(self.verdict.tool, self._risky_call)
        return partial(self._state.store_failure, self._risky_call)


def ending_of(error: BaseException, signals: Signals | None = None) -> Ending:
    for kind, ending in (signals or {}).items():
        if isinstance(error, kind):
            return ending
    return (
        "not_done" if isinstance(error, NotDone) else "failed" if isinstance(error, Exception) else "unknown"
    )
