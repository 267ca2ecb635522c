"""Calling the host's lookups: with their time limits, their caches, and without blocking an event loop."""

import asyncio
import contextvars
import inspect
import json
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from callvet.checking.failures import LookupFailure, log_failure, logger
from callvet.checking.run import answer_key
from callvet.data.plugins import Lookup
from callvet.expressions.values import MISSING

T = TypeVar("T")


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
    raise Unanswered(lookup, arguments)


def in_thread(function: Callable[..., T], *arguments: Any) -> "Future[T]":
    """Run a function in a thread of its own. In a pool, a few calls that hang would hold up all the rest."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except StopIteration as error:  # asyncio cannot carry this one
            future.set_exception(RuntimeError().with_traceback(error.__traceback__))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(
        target=contextvars.copy_context().run, args=[work], name="callvet-call", daemon=True
    ).start()
    return future


class Lookups:
    """One engine's way to its lookups."""

    def __init__(self) -> None:
        self._caches: dict[str, OrderedDict[str, tuple[float, Any]]] = {}

    def ask(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        if lookup.is_async:
            raise Unanswered(lookup, arguments)
        if (answer := self._cached(lookup, arguments)) is not MISSING:
            return answer
        try:
            if lookup.timeout is None:
                answer = lookup.function(*arguments)
            else:
                answer = in_thread(lookup.function, *arguments).result(lookup.timeout)
        except Exception as error:
            raise _failure(lookup, arguments, error) from None
        if inspect.isawaitable(answer):  # an async function behind a plain one, such as a decorator
            if inspect.iscoroutine(answer):
                answer.close()
            raise Unanswered(lookup, arguments)
        return self._keep(lookup, arguments, answer)

    async def await_answer(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        """The answer, or the LookupFailure that stands for it."""
        if (answer := self._cached(lookup, arguments)) is not MISSING:
            return answer
        try:
            async with asyncio.timeout(lookup.timeout):
                if lookup.is_async:
                    return self._keep(lookup, arguments, await lookup.function(*arguments))
                answer = await asyncio.wrap_future(in_thread(lookup.function, *arguments))
                return self._keep(lookup, arguments, await answer if inspect.isawaitable(answer) else answer)
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return _failure(lookup, arguments, RuntimeError().with_traceback(error.__traceback__))
        except Exception as error:
            return _failure(lookup, arguments, error)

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


def _failure(lookup: Lookup[..., Any], arguments: list[Any], error: Exception) -> LookupFailure:
    if isinstance(error, TimeoutError):
        logger.error("the lookup %s timed out", lookup.name)
        return LookupFailure("lookup_timeout")
    log_failure(f"the lookup {lookup.name}", error, arguments)
    return LookupFailure("lookup_failed")
