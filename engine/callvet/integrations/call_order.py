"""Taking in order the calls that a framework starts all at once, so that each is checked on the last one's result."""

import asyncio
import threading
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from concurrent import futures
from contextlib import asynccontextmanager, contextmanager

# A call may never come: other middleware may answer it, or the framework may run only so many at a time.
_SECONDS_FOR_THE_ABSENT = 0.5


class CallOrder:
    """Lets one call run at a time, each once the earlier ones have ended. Threads and tasks may share it."""

    def __init__(self) -> None:
        self.ended: set[Hashable] = set()
        self.present: dict[Hashable, None] = {}  # those that wait or run, as they came
        self._lock = threading.Lock()
        self._is_taken = False
        self._changed: futures.Future[None] = futures.Future()

    @contextmanager
    def turn(self, call: Hashable, earlier: Sequence[Hashable], ends: bool = True) -> Iterator[None]:
        """Without `ends`, the call is expected to come for another turn before the later ones have theirs."""
        is_mine, gave_up = False, False
        self._arrive(call)
        try:
            while changed := self._take(earlier, gave_up):
                gave_up = not futures.wait([changed], _SECONDS_FOR_THE_ABSENT).done
            is_mine = True
            yield
        finally:
            self._leave(call, is_mine, ends)

    @asynccontextmanager
    async def aturn(
        self, call: Hashable, earlier: Sequence[Hashable], ends: bool = True
    ) -> AsyncIterator[None]:
        is_mine, gave_up = False, False
        self._arrive(call)
        try:
            while changed := self._take(earlier, gave_up):
                done, _ = await asyncio.wait([asyncio.wrap_future(changed)], timeout=_SECONDS_FOR_THE_ABSENT)
                gave_up = not done
            is_mine = True
            yield
        finally:
            self._leave(call, is_mine, ends)

    def _arrive(self, call: Hashable) -> None:
        with self._lock:
            self.ended.discard(call)
            self.present[call] = None

    def _take(self, earlier: Sequence[Hashable], gave_up: bool) -> futures.Future[None] | None:
        """None if the turn is taken. Otherwise, what to wait for before trying again."""
        with self._lock:
            awaited = [call for call in earlier if call not in self.ended]
            if self._is_taken or (awaited and not gave_up) or any(call in self.present for call in awaited):
                return self._changed
            self.ended.update(awaited)
            self._is_taken = True
            return None

    def _leave(self, call: Hashable, is_mine: bool, ends: bool) -> None:
        with self._lock:
            self.present.pop(call, None)
            self._is_taken &= not is_mine
            if ends:
                self.ended.add(call)
            changed, self._changed = self._changed, futures.Future()
        changed.set_result(None)
