"""The messages that wait to go out on one HTTP response, and on any that resumes it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

from callvet.data.store import new_id
from callvet.servers.proxy import limits, wire
from callvet.servers.proxy.messages import Json

_KEEP_ALIVE_SECONDS = 15
_REPLAY_BYTES = 2**18  # of messages that were sent, in case the connection lost them
_EVENT_BYTES = 200  # that each costs besides its text


class Outbox:
    """Events are numbered from 1. Past twice the largest message, the oldest that are unread are dropped."""

    def __init__(self, is_resumable: bool) -> None:
        self.id = new_id()
        self._is_resumable = is_resumable
        self._events: deque[tuple[int, bytes]] = deque()
        self._size = self._count = self._sent = 0
        self._changed = asyncio.Event()
        self._reader: object = None
        self.first: Json | list[Json] | None = None  # until it is streamed
        self.started = asyncio.Event()  # by a message, or by the end
        self.is_closed = False

    def put(self, message: Json | list[Json]) -> None:
        if not self._count:
            self.first = message
        self._count += 1
        self._events.append((self._count, data := wire.write(message)))
        self._size += len(data) + _EVENT_BYTES
        self._trim()
        self.started.set()
        self._changed.set()

    def close(self) -> None:
        self.is_closed = True
        self.started.set()
        self._changed.set()

    async def events(self, after: int | None = None, primed: bool = False) -> AsyncIterator[bytes]:
        """From after that number, or else those not yet sent. A new reader ends the one before it.

        `primed` starts with an event that has only an id, from which the client can resume.
        """
        self._reader = reader = object()
        self.first, self._sent = None, self._sent if after is None else after
        self._changed.set()
        self._changed = changed = asyncio.Event()
        yield b"id: %b.%d\nretry: 1000\ndata:\n\n" % (self.id.encode(), self._sent) if primed else b":\n\n"
        while self._reader is reader:
            changed.clear()
            if self._events and self._sent < self._count:
                self._sent, data = self._events[max(self._sent + 1 - self._events[0][0], 0)]
                label = b"id: %b.%d\n" % (self.id.encode(), self._sent) if self._is_resumable else b""
                yield b"%bevent: message\ndata: %b\n\n" % (label, data)
                self._trim()
            elif self.is_closed:
                return
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _KEEP_ALIVE_SECONDS)
                    continue
                yield b":\n\n"

    def _trim(self) -> None:
        while self._events:
            was_sent = self._events[0][0] <= self._sent
            if self._size <= (_REPLAY_BYTES if was_sent else 2 * limits.SERVER_MESSAGE_BYTES):
                return
            self._size -= len(self._events.popleft()[1]) + _EVENT_BYTES
