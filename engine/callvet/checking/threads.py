"""Running blocking work in a bounded number of threads."""

import contextvars
import os
import threading
import time
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

MOST_WAITING = 10_000
STUCK_SECONDS = 5.0  # work that waits for a thread is given up once no other work has ended for this long


class Busy(Exception):
    """The work was never started, because no thread came free."""


class Workers:
    """Threads start as they are needed and end when there is no work. One that hangs does not stop the exit."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._waiting: dict[Future[Any], Callable[[], Any]] = {}
        self._threads = 0
        self._last_ended = 0.0

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Start the work, or queue it, with the caller's context variables. Raises Busy."""
        if self._process != os.getpid():  # a forked child inherits no threads
            self._reset()
        future: Future[T] = Future()
        with self._lock:
            if len(self._waiting) >= MOST_WAITING:
                raise Busy
            if self._threads < self._most:
                try:
                    threading.Thread(target=self._work, name="callvet-worker", daemon=True).start()
                    self._threads += 1
                except RuntimeError:  # the system has no more threads to give
                    if not self._threads:
                        raise Busy from None
            self._waiting[future] = partial(contextvars.copy_context().run, function, *arguments)
        return future

    def wait(self, future: Future[Any], timeout: float | None = None) -> bool:
        """Whether the work ended in time. Raises Busy if it had not even started."""
        started = time.monotonic()
        while (pause := self._pause(future, started, timeout)) is not None:
            if futures.wait([future], pause).done:
                return True
        return False

    async def await_end(self, future: Future[Any], timeout: float | None = None) -> bool:
        """As `wait`. If the waiting is cancelled, work that has not started never does."""
        import asyncio

        started, ended = time.monotonic(), asyncio.wrap_future(future)
        # Retrieve any exception, or asyncio would log that nobody did.
        ended.add_done_callback(lambda _: ended.cancelled() or ended.exception())
        try:
            while (pause := self._pause(future, started, timeout)) is not None:
                if (await asyncio.wait([ended], timeout=pause))[0]:
                    return True
            return False
        finally:
            self._withdraw(future)

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """The result of the work. Raises Busy, or what the work raises."""
        future = self.submit(function, *arguments)
        await self.await_end(future)
        return future.result()

    def _pause(self, future: Future[Any], started: float, timeout: float | None) -> float | None:
        """How long to wait before looking again; None if the time is up."""
        now = time.monotonic()
        left = STUCK_SECONDS if timeout is None else started + timeout - now
        if (left <= 0 or now - max(started, self._last_ended) >= STUCK_SECONDS) and self._withdraw(future):
            raise Busy
        return min(left, STUCK_SECONDS) if left > 0 else None

    def _withdraw(self, future: Future[Any]) -> bool:
        with self._lock:
            return self._waiting.pop(future, None) is not None and future.cancel()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._threads -= 1
                    return
                future = next(iter(self._waiting))
                work = self._waiting.pop(future)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except StopIteration as error:  # an asyncio future cannot hold a StopIteration
                    future.set_exception(RuntimeError().with_traceback(error.__traceback__))
                except BaseException as error:
                    future.set_exception(error)
            self._last_ended = time.monotonic()


def on_own_loop(work: Callable[[], Any]) -> Any:
    """The result of an async function, from code that may or may not be inside an event loop."""
    import asyncio

    return Workers(1).submit(lambda: asyncio.run(work())).result()
