"""Calling the host's lookups: with their time limits, their caches, and without blocking an event loop."""

import inspect
import json
import time
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from callvet.checking.decision import Ask, answer_key
from callvet.checking.failures import LookupFailure, log_failure, logger
from callvet.checking.threads import Busy, Workers
from callvet.data.plugins import Lookup
from callvet.expressions.values import MISSING

MOST_THREADS = 64  # for each lookup


class Unanswered(BaseException):
    """Stops a check that needs an answer, which the caller may await before it starts the check again.

    It is not an Exception, so that no rule takes it for its own failure.
    """

    def __init__(self, lookup: Lookup[..., Any], arguments: list[Any]) -> None:
        super().__init__(lookup.name)
        self.lookup = lookup
        self.arguments = arguments
        self.key = answer_key(lookup, arguments)


class AsyncLookupError(TypeError):
    def __init__(self, lookup: Lookup[..., Any]) -> None:
        super().__init__(f"the lookup {lookup.name!r} is async: use `await engine.acheck(...)`")


def defer(lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
    """Answer no lookup, but stop the check with Unanswered so that the caller can await the answer."""
    raise Unanswered(lookup, arguments)


def answering_from(answers: Mapping[tuple[str, str], Any]) -> Ask:
    """For deciding a call again without calling the host. A lookup that is not among `answers` fails."""

    def ask(lookup: "Lookup[..., Any]", arguments: list[Any]) -> Any:  # in quotes: a subscript is slow
        return answers.get(answer_key(lookup, arguments), LookupFailure("lookup_failed"))

    return ask


class Lookups:
    """Calls one engine's lookups, and holds their caches and threads. A `deadline` is a `time.monotonic` value."""

    def __init__(self) -> None:
        self._caches: dict[str, OrderedDict[str, tuple[float, Any]]] = {}
        # Each lookup has threads of its own, so that one which hangs does not hold up the others.
        self._workers: dict[str, Workers] = {}

    def ask(self, lookup: Lookup[..., Any], arguments: list[Any], deadline: float | None = None) -> Any:
        if lookup.is_async:
            raise Unanswered(lookup, arguments)
        if (answer := self._cached(lookup, arguments)) is not MISSING:
            return answer
        try:
            if (timeout := _timeout(lookup, deadline)) is None:
                answer = lookup.function(*arguments)
            else:
                workers = self._workers_of(lookup)
                if not workers.wait(future := workers.submit(lookup.function, *arguments), timeout):
                    raise TimeoutError
                answer = future.result()
        except Exception as error:
            raise _failure(lookup, arguments, error) from None
        if inspect.isawaitable(answer):  # an async function behind a plain one, such as a decorator
            if inspect.iscoroutine(answer):
                answer.close()
            raise Unanswered(lookup, arguments)
        return self._keep(lookup, arguments, answer)

    async def await_answer(
        self, lookup: Lookup[..., Any], arguments: list[Any], deadline: float | None = None
    ) -> Any:
        """The answer, or the LookupFailure that stands for it."""
        if (answer := self._cached(lookup, arguments)) is not MISSING:
            return answer
        import asyncio

        try:
            async with asyncio.timeout(_timeout(lookup, deadline)):
                if lookup.is_async:
                    return self._keep(lookup, arguments, await lookup.function(*arguments))
                answer = await self._workers_of(lookup).run(lookup.function, *arguments)
                return self._keep(lookup, arguments, await answer if inspect.isawaitable(answer) else answer)
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return _failure(lookup, arguments, RuntimeError().with_traceback(error.__traceback__))
        except Exception as error:
            return _failure(lookup, arguments, error)

    def _workers_of(self, lookup: Lookup[..., Any]) -> Workers:
        return self._workers.get(lookup.name) or self._workers.setdefault(lookup.name, Workers(MOST_THREADS))

    def _cached(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        if lookup.name in self._caches:
            expiry, answer = self._caches[lookup.name].get(json.dumps(arguments), (0, None))
            if time.monotonic() < expiry:
                return answer
        return MISSING

    def _keep(self, lookup: Lookup[..., Any], arguments: list[Any], answer: Any) -> Any:
        if lookup.cache_seconds:  # each step is atomic, so there is no lock for a fork to inherit
            cache, key = self._caches.setdefault(lookup.name, OrderedDict()), json.dumps(arguments)
            cache.pop(key, None)
            cache[key] = time.monotonic() + lookup.cache_seconds, answer
            if len(cache) > lookup.cache_size:
                cache.popitem(last=False)
        return answer


def _timeout(lookup: Lookup[..., Any], deadline: float | None) -> float | None:
    """The seconds that a lookup may take. Raises TimeoutError if there are none left."""
    if deadline is None:
        return lookup.timeout
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return min(left, lookup.timeout or left)


def _failure(lookup: Lookup[..., Any], arguments: list[Any], error: Exception) -> LookupFailure:
    if isinstance(error, TimeoutError | Busy):
        cause = (
            "timed out" if isinstance(error, TimeoutError) else "has no free thread: its earlier calls hang"
        )
        logger.error("the lookup %s %s", lookup.name, cause)
        return LookupFailure("lookup_timeout")
    log_failure(f"the lookup {lookup.name}", error, arguments)
    return LookupFailure("lookup_failed")
