"""The steps that wait: checking a call, running its handler, releasing its budgets.

The loop is written once, as coroutines over a driver. Those of `Blocking` never suspend, so `finish` can take
the loop to its end without an event loop.
"""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent import futures
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from callvet.checking.lookups import AsyncLookupError, in_thread
from callvet.data.verdict import Verdict
from callvet.runtime.engine import Engine

T = TypeVar("T")


class Ending(NamedTuple):
    """How a handler ended. `value` is its result, or what it raised."""

    status: Literal["done", "failed", "timed_out"]
    value: Any = None


class Blocking:
    async def check(self, engine: Engine, *call: Any, **options: Any) -> Verdict:
        try:
            return engine.check(*call, **options)
        except AsyncLookupError:  # raising would leave the earlier calls run and not answered
            return _on_own_loop(engine.acheck(*call, **options))

    async def call(self, handler: "partial[Any]", timeout: float | None) -> Ending:
        if timeout is None:
            return _to_its_end(handler, None)
        future = in_thread(_to_its_end, handler, timeout)
        return future.result() if futures.wait([future], timeout).done else Ending("timed_out")

    async def release(self, verdict: Verdict) -> None:
        verdict.release()


class Awaiting:
    async def check(self, engine: Engine, *call: Any, **options: Any) -> Verdict:
        return await engine.acheck(*call, **options)

    async def call(self, handler: "partial[Any]", timeout: float | None) -> Ending:
        return await _within(_started(handler), timeout)

    async def release(self, verdict: Verdict) -> None:
        await asyncio.wrap_future(in_thread(verdict.release))


Driver = Blocking | Awaiting


def finish(steps: Coroutine[Any, Any, T]) -> T:
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking step suspended")


def _on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """In another thread, since this one may have a loop running."""
    return in_thread(lambda: asyncio.run(work)).result()


def _to_its_end(handler: Callable[[], Any], timeout: float | None) -> Ending:
    try:
        result = handler()
    except Exception as error:
        return Ending("failed", error)
    if inspect.isawaitable(result):
        return _on_own_loop(_within(_awaited(result), timeout))
    return Ending("done", result)


async def _started(handler: Callable[[], Any]) -> Any:
    if inspect.iscoroutinefunction(handler):
        return await handler()
    return await _awaited(await asyncio.wrap_future(in_thread(handler)))


async def _awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


async def _within(work: Coroutine[Any, Any, Any], timeout: float | None) -> Ending:
    """The deadline holds even for work that ignores its cancellation, and the work's own TimeoutError is not it."""
    task = asyncio.create_task(_ending(work))
    try:
        await asyncio.wait([task], timeout=timeout)
        if not task.done():
            return Ending("timed_out")
        return Ending("failed", asyncio.CancelledError()) if task.cancelled() else task.result()
    finally:
        task.cancel()


async def _ending(work: Coroutine[Any, Any, Any]) -> Ending:
    try:
        return Ending("done", await work)
    except Exception as error:
        return Ending("failed", error)
