"""The steps that wait: checking a call, running its handler, and asking the state store.

The loop is written once, as coroutines over a driver. Those of `Blocking` never suspend, so `finish` can take
the loop to its end without an event loop.
"""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from callvet.checking.lookups import AsyncLookupError
from callvet.checking.threads import Busy, Workers, on_own_loop
from callvet.data.request import Request
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Ending, Execution

T = TypeVar("T")


class Result(NamedTuple):
    """How a handler ended. `value` is what it returned, or what it raised: Busy, if it never started."""

    status: Literal["done", "failed", "timed_out"]
    value: Any = None


class Blocking:
    async def begin(self, engine: Engine, request: Request) -> Execution:
        try:
            return engine.begin(request)
        except AsyncLookupError:  # raising would leave the earlier calls run and not answered
            execution: Execution = on_own_loop(partial(engine.abegin, request))
            return execution

    async def call(self, handler: "partial[Any]", workers: Workers, timeout: float | None) -> Result:
        if timeout is None:
            return _run_blocking(handler, None)
        try:
            future = workers.submit(_run_blocking, handler, timeout)
            return future.result() if workers.wait(future, timeout) else Result("timed_out")
        except Busy as error:
            return Result("failed", error)

    async def finish(self, execution: Execution, ending: Ending) -> None:
        execution.finish(ending)

    async def with_store(self, engine: Engine, work: Callable[[], T]) -> T:
        return work()


class Awaiting:
    async def begin(self, engine: Engine, request: Request) -> Execution:
        return await engine.abegin(request)

    async def call(self, handler: "partial[Any]", workers: Workers, timeout: float | None) -> Result:
        return await _within(_started(handler, workers), timeout)

    async def finish(self, execution: Execution, ending: Ending) -> None:
        await execution.afinish(ending)

    async def with_store(self, engine: Engine, work: Callable[[], T]) -> T:
        return await engine.state.off_loop(work)


Driver = Blocking | Awaiting


def finish(steps: Coroutine[Any, Any, T]) -> T:
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking step suspended")


def _run_blocking(handler: Callable[[], Any], timeout: float | None) -> Result:
    try:
        value = handler()
    except Exception as error:
        return Result("failed", error)
    if inspect.isawaitable(value):
        result: Result = on_own_loop(lambda: _within(_awaited(value), timeout))
        return result
    return Result("done", value)


async def _started(handler: Callable[[], Any], workers: Workers) -> Any:
    if inspect.iscoroutinefunction(handler):
        return await handler()
    return await _awaited(await workers.run(handler))


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _within(work: Coroutine[Any, Any, Any], timeout: float | None) -> Result:
    """Await the work until the timeout, even if it ignores being cancelled.

    A TimeoutError that the work itself raises counts as "failed", not as "timed_out".
    """
    task = asyncio.create_task(_result(work))
    try:
        await asyncio.wait([task], timeout=timeout)
        if not task.done():
            return Result("timed_out")
        return Result("failed", asyncio.CancelledError()) if task.cancelled() else task.result()
    finally:
        task.cancel()


async def _result(work: Coroutine[Any, Any, Any]) -> Result:
    try:
        return Result("done", await work)
    except Exception as error:
        return Result("failed", error)
