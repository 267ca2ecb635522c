"""Undos that could not be delivered to Redis yet."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from callvet.stores.common import log
from callvet.stores.redis_connection import RedisFailure

GIVE_UP_SECONDS = 24 * 3600
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0

Undo = Callable[[], object]


class UndoQueue:
    """Each undo must be safe to repeat. So any thread may send it, and none waits for another's timeout."""

    def __init__(self) -> None:
        self._waiting: dict[Undo, float] = {}  # oldest first, each with the time at which to give it up
        self._start_afresh()

    def add(self, undo: Undo) -> None:
        with self._lock:
            self._waiting[undo] = time.time() + GIVE_UP_SECONDS
        if self._closed.is_set():
            self._give_up(undo, "the store is closed")
        else:
            self._keep_trying()

    def flush(self) -> None:
        """Deliver every undo that is waiting, or raise the first failure."""
        for undo, expires in self._waiting.copy().items():
            if time.time() >= expires:
                self._give_up(undo, "Redis has been out of reach for too long")
            elif undo in self._waiting:
                self._deliver(undo)

    def close(self) -> None:
        self._closed.set()
        try:
            self.flush()
        except RedisFailure as failure:
            for undo in self._waiting.copy():
                self._give_up(undo, str(failure))

    def after_fork(self) -> None:
        """The child keeps the undos, since its parent may exit, but it has no thread for them yet."""
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._running = False

    def _deliver(self, undo: Undo) -> None:
        try:
            undo()
        except RedisFailure as failure:
            if not failure.permanent:
                self._keep_trying()
                raise
            self._give_up(undo, str(failure))
        self._waiting.pop(undo, None)

    def _give_up(self, undo: Undo, cause: str) -> None:
        if self._waiting.pop(undo, None) is not None:
            log.warning("a change to the state store could not be taken back, and may still count: %s", cause)

    def _keep_trying(self) -> None:
        # If no thread can be started, the store's next operation still delivers the undos.
        with self._lock, suppress(RuntimeError):
            if not self._running and not self._closed.is_set():
                threading.Thread(target=self._retry, name="callvet-undo", daemon=True).start()
                self._running = True

    def _retry(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while not self._closed.wait(pause):
            with suppress(RedisFailure):
                self.flush()
            with self._lock:
                if not self._waiting:
                    self._running = False
                    return
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
