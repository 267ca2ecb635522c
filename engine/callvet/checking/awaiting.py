"""Deciding without ever making an event loop wait on a lookup."""

from concurrent import futures
from concurrent.futures import Future
from typing import Any

from callvet.checking import verdicts
from callvet.checking.decision import Ask, Decision, Finding
from callvet.checking.failures import LookupFailure, logger
from callvet.checking.lookups import Lookups, Unanswered, defer
from callvet.checking.pipeline import judge
from callvet.checking.ruleset import RuleSet
from callvet.checking.run import Run
from callvet.checking.threads import Busy, Workers
from callvet.data.plugins import Fail, Lookup
from callvet.data.request import Request
from callvet.wording import Phrase

_MOST_RESTARTS = 8
_workers = Workers(32)


async def decide_async(
    rules: RuleSet, request: Request, lookups: Lookups, deadline: float | None
) -> Decision:
    """As `decide`, but lookups are awaited.

    Judging has no side effects, so it stops at a lookup, awaits the answer, and starts again. Starting again for each
    of many lookups would take quadratic time, so such a check is finished in a thread.
    """
    run = Run(rules, request, defer)
    for _ in range(_MOST_RESTARTS):
        try:
            return _judge_and_word(run)
        except Unanswered as need:
            key, lookup, arguments = need.key, need.lookup, need.arguments
        run.answers[key] = await lookups.await_answer(lookup, arguments, deadline)
        run = _restarted(run, defer)
    return await _in_thread(run, lookups, deadline)


def _judge_and_word(run: Run) -> Run:
    judge(run)
    if run.findings and any(f.rule and f.rule.message and f.rule.uses_lookups for f in run.findings):
        verdicts.build(run)  # a rule's message may call lookups too, so fill it in now
    run.asker = no_answer
    return run


def no_answer(lookup: object, arguments: list[Any]) -> Any:
    """Fail every lookup. A message that needs one after the call is judged then falls back on the built-in text."""
    raise LookupFailure("lookup_failed")


def _restarted(run: Run, ask: Ask) -> Run:
    fresh = Run(run.rules, run.request, ask)
    fresh.answers, fresh.now = run.answers, run.now
    return fresh


async def _in_thread(run: Run, lookups: Lookups, deadline: float | None) -> Run:
    """Judge the call in a worker thread, which hands each lookup back to the event loop and waits for it."""
    import asyncio

    loop, abandoned = asyncio.get_running_loop(), Future[None]()

    def ask(lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        if not abandoned.done():
            answer = asyncio.run_coroutine_threadsafe(lookups.await_answer(lookup, arguments, deadline), loop)
            either: list[Future[Any]] = [answer, abandoned]
            futures.wait(either, return_when=futures.FIRST_COMPLETED)
            if not answer.cancel():
                return answer.result()
        raise Unanswered(lookup, arguments)  # nobody awaits this check any more, so end it

    try:
        return await _workers.run(_judge_and_word, _restarted(run, ask))
    except Busy:
        logger.error("a check with many lookups found no free thread")
        run = _restarted(run, no_answer)
        judge(run).abandon(Finding((), Fail(Phrase("lookup_timeout"), code="lookup_timeout"), name="engine"))
        return run
    finally:
        abandoned.set_result(None)
