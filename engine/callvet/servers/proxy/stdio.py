"""A client on the proxy's own stdin and stdout. The process is one conversation."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from callvet.checking.failures import logger
from callvet.data.store import new_id
from callvet.servers.proxy import envelope, limits, wire
from callvet.servers.proxy.messages import Json, RpcError, is_request
from callvet.servers.proxy.peers import Client, Connect
from callvet.servers.proxy.rules import BrokenRules, Rules
from callvet.servers.proxy.session import Session

_LAST_REPLIES_SECONDS = 5  # after the end of stdin, for the requests that came before it
_TELLING_SECONDS = 3  # for the client to send a request, so that it can be told why the proxy stops
_CHUNKS_AHEAD = 1024  # of 64 KiB at most, so that a client may write much before it reads


class Streams:
    """Takes over stdout: from now on, whatever else is printed, as by a plugin, goes to stderr."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self.input_ended = asyncio.Event()
        self.must_stop = asyncio.Event()  # on a signal, or when nobody reads the replies

    def send(self, message: Json | list[Json]) -> None:
        """It blocks while the client does not read, and so holds the server back too."""
        try:
            self._out.write(wire.write(message) + b"\n")
            self._out.flush()
        except OSError:
            self.must_stop.set()

    def start(self, receive: Callable[[Any], object], language: Callable[[], str]) -> None:
        """Give each message to `receive`, in the event loop."""
        loop, room = asyncio.get_running_loop(), threading.Semaphore(_CHUNKS_AHEAD)
        lines = wire.Lines(limits.CLIENT_MESSAGE_BYTES)

        def take(chunk: bytes) -> None:
            room.release()
            for line in lines.feed(chunk or b"\n"):
                if isinstance(line, wire.TooLong) or line.strip():
                    try:
                        receive(envelope.parse(line))
                    except RpcError as error:
                        self.send(error.reply(wire.id_in(line), language()))
            if not chunk:
                self.input_ended.set()

        def read() -> None:
            """In a thread, since an event loop can wait neither on a file nor on Windows' stdin."""
            with suppress(RuntimeError):  # the loop has ended
                with suppress(OSError):
                    while room.acquire() and (chunk := os.read(0, 2**16)):
                        loop.call_soon_threadsafe(take, chunk)
                loop.call_soon_threadsafe(take, b"")

        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):
                loop.add_signal_handler(number, self.must_stop.set)
                signal.signal(number, self._stop_writing)  # the event loop still hears of it
        threading.Thread(target=read, name="callvet-stdin", daemon=True).start()

    def _stop_writing(self, *_: object) -> None:
        """The event loop may be stuck in `send`, to a client that no longer reads. This lets that write end."""
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._out.fileno())


def _is_telling(message: Any) -> bool:
    """Whether a client will show the error that answers this. After a failed probe, it just tries the handshake."""
    return is_request(message) and message["method"] != "server/discover"


async def _first_of(*events: asyncio.Event | asyncio.Future[Any], seconds: float | None = None) -> None:
    waits = [
        asyncio.create_task(e.wait()) if isinstance(e, asyncio.Event) else asyncio.shield(e) for e in events
    ]
    await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    for wait in waits:
        wait.cancel()


async def serve(streams: Streams, rules: Rules, connect: Connect) -> int:
    """The exit status: 0 if the client left, 1 if the server did, and 2 for a mistake in the rules."""
    session = Session(rules, connect, new_id(), Client(streams.send), is_only_one=True)
    told, has_asked = asyncio.Event(), False

    def receive(message: Any) -> None:
        nonlocal has_asked
        work = session.receive(message, Client(streams.send))
        if _is_telling(message):
            has_asked = True
            work.add_done_callback(lambda _: told.set() if session.ended.done() else None)

    streams.start(receive, lambda: rules.language)
    await _first_of(streams.input_ended, streams.must_stop, session.ended)
    if busy := session.busy_with:
        replies = asyncio.create_task(asyncio.wait(busy))
        await _first_of(replies, streams.must_stop, seconds=_LAST_REPLIES_SECONDS)
    cause = session.ended.result() if session.ended.done() else None
    if cause and not isinstance(cause, BrokenRules):
        logger.error("%s", cause.text(rules.language))
    await session.close()
    if cause and (isinstance(cause, BrokenRules) or not has_asked) and not os.isatty(0):
        await _first_of(told, streams.input_ended, streams.must_stop, seconds=_TELLING_SECONDS)
    return 0 if cause is None else 2 if isinstance(cause, BrokenRules) else 1


async def refuse(streams: Streams, error: RpcError) -> None:
    """Answer the client's first request with the reason why the proxy cannot start."""
    told = asyncio.Event()

    def receive(message: Any) -> None:
        if is_request(message):
            streams.send(error.reply(envelope.id_of(message), "en"))
        if _is_telling(message):
            told.set()

    if not os.isatty(0):
        streams.start(receive, lambda: "en")
        await _first_of(told, streams.input_ended, streams.must_stop, seconds=_TELLING_SECONDS)
