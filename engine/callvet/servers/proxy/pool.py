"""The sessions of the clients on HTTP. There are only so many, since each may have a process of its own."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from callvet.checking.failures import logger
from callvet.servers.proxy.messages import INTERNAL_ERROR, failure
from callvet.servers.proxy.outbox import Outbox
from callvet.servers.proxy.peers import Client, Connect
from callvet.servers.proxy.rules import Rules
from callvet.servers.proxy.session import Session

_RESUMABLE_STREAMS = 32  # that have ended, in one session


class Entry:
    """`stream` is the one that a client opens with GET. Stateless clients have none."""

    def __init__(self, session: Session, stream: Outbox | None) -> None:
        self.session = session
        self.stream = stream
        self.outboxes = {stream.id: stream} if stream else {}
        self._connections = 0
        self._last_used = time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0 if self._connections else time.monotonic() - self._last_used

    @contextmanager
    def connected(self) -> Iterator[None]:
        self._connections += 1
        try:
            yield
        finally:
            self._connections -= 1
            self._last_used = time.monotonic()

    def new_outbox(self) -> Outbox:
        outbox = Outbox(is_resumable=self.stream is not None)
        if self.stream:
            for id in [id for id, each in self.outboxes.items() if each.is_closed][:-_RESUMABLE_STREAMS]:
                del self.outboxes[id]
            self.outboxes[outbox.id] = outbox
        return outbox


class Pool:
    def __init__(self, rules: Rules, connect: Connect, most: int, idle_seconds: float) -> None:
        self._rules = rules
        self._connect = connect
        self._most = most
        self._idle_seconds = idle_seconds
        self._entries: dict[object, Entry] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def find(self, key: object) -> Entry | None:
        entry = self._entries.get(key)
        return None if entry is None or entry.session.ended.done() else entry

    async def open(self, key: object, conversation: str | None, has_stream: bool) -> Entry:
        """The session under this key, which is started if need be. Raises RpcError if there is no room."""
        while (entry := self.find(key)) is None:
            if key in self._entries:
                self.end(key)
            if len(self._entries) + len(self._closing) < self._most:
                return self._start(key, conversation, has_stream)
            if not self._closing:
                self.end(self._longest_idle())
            await asyncio.wait(self._closing, return_when=asyncio.FIRST_COMPLETED)
        return entry

    def end(self, key: object) -> None:
        if entry := self._entries.pop(key, None):
            if entry.session.ended.done():
                logger.error("%s", entry.session.ended.result().text(self._rules.language))
            if entry.stream:
                entry.stream.close()
            closing = asyncio.create_task(entry.session.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    def sweep(self) -> None:
        """End the sessions that are idle, or whose server is gone."""
        for key, entry in list(self._entries.items()):
            if entry.session.ended.done() or entry.idle_seconds > self._idle_seconds:
                self.end(key)

    async def close(self) -> None:
        for key in list(self._entries):
            self.end(key)
        if self._closing:
            await asyncio.wait(self._closing)

    def _start(self, key: object, conversation: str | None, has_stream: bool) -> Entry:
        stream = Outbox(is_resumable=True) if has_stream else None
        session = Session(self._rules, self._connect, conversation, Client(stream.put) if stream else None)
        entry = self._entries[key] = Entry(session, stream)
        return entry

    def _longest_idle(self) -> object:
        """Many clients leave without a word, so one that has nothing open gives way to a new one."""
        idle = [
            key for key, each in self._entries.items() if each.idle_seconds and not each.session.busy_with
        ]
        if not idle:
            raise failure(INTERNAL_ERROR, "proxy_too_many_sessions", 503, limit=self._most)
        return max(idle, key=lambda key: self._entries[key].idle_seconds)
