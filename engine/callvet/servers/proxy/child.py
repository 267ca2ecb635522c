"""A server that the proxy starts, and speaks to on its stdin and stdout."""

import asyncio
import os
import re
import shutil
import signal
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from callvet.checking.failures import logger
from callvet.data.quoting import quote
from callvet.servers.proxy import limits, wire
from callvet.servers.proxy.messages import INTERNAL_ERROR, Id, Json, RpcError, failure, is_id
from callvet.servers.proxy.peers import Listener
from callvet.wording import Phrase

# A tool that shows its environment would hand these to the model.
_OWN_SECRETS = ("CALLVET_TOKEN", "CALLVET_APPROVER_TOKEN", "CALLVET_SERVER_TOKEN", "CALLVET_STATE")
_EXIT_SECONDS = 1.5  # after its stdin is closed, and again after SIGTERM
# How long its stdout is still read after it has exited. A child of its own may hold that open for ever.
_LAST_WORDS_SECONDS = 0.2
_LIKE_A_REPLY = re.compile(rb'\s*\{.*?"(?:result|error)"\s*:', re.DOTALL)


class Child(asyncio.SubprocessProtocol):
    def __init__(self, command: Sequence[str], listener: Listener) -> None:
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._process: asyncio.SubprocessTransport | None = None
        self._unsent: list[bytes] = []  # until it has started
        self._lines = wire.Lines(limits.SERVER_MESSAGE_BYTES)
        self._inbox: deque[wire.Line | RpcError] = deque()
        self._is_pausing = False
        self._waiting: dict[Id, asyncio.Future[Json]] = {}
        self._gone: RpcError | None = None
        self._exited = asyncio.Event()
        self._starting = asyncio.create_task(self._start(command))

    async def request(self, message: Json, headers: Mapping[str, str]) -> Json:
        self._write(message)
        reply = self._waiting[message["id"]] = asyncio.Future[Json]()
        try:
            return await reply
        finally:
            self._waiting.pop(message["id"], None)

    async def send(self, message: Json, headers: Mapping[str, str]) -> None:
        self._write(message)

    async def close(self) -> None:
        """Ask it to exit, and then insist. Whatever it has started goes with it."""
        await self._starting
        if self._process is None:
            return
        self._stdin().close()
        for force in (False, True):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), _EXIT_SECONDS)
            self._signal(self._process, force)
        await self._exited.wait()
        self._process.close()

    async def _start(self, command: Sequence[str]) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in _OWN_SECRETS}
        program = shutil.which(command[0]) or command[0]  # on Windows, `npx` is npx.cmd
        try:
            self._process, _ = await self._loop.subprocess_exec(
                lambda: self, program, *command[1:], stderr=None, env=environment, start_new_session=True
            )
        except OSError as error:
            phrase = Phrase("proxy_cannot_start", command=quote(command[0]), detail=error.strerror)
            self._queue(RpcError((INTERNAL_ERROR, phrase), status=502, not_run=True))
        else:
            self._stdin().writelines(self._unsent)
        self._unsent = []

    @staticmethod
    def _signal(process: asyncio.SubprocessTransport, force: bool) -> None:
        with suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(process.get_pid(), signal.SIGKILL if force else signal.SIGTERM)
            else:
                process.kill()

    def _stdin(self) -> asyncio.WriteTransport:
        assert self._process is not None
        return cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))

    def _write(self, message: Json) -> None:
        if self._gone:
            raise RpcError(self._gone.error("en"), status=502, not_run=True)
        data = wire.write(message) + b"\n"
        if self._process is None:
            self._unsent.append(data)
        elif self._stdin().get_write_buffer_size() > limits.SERVER_MESSAGE_BYTES:
            raise RpcError((INTERNAL_ERROR, Phrase("proxy_not_reading")), status=503, not_run=True)
        else:
            self._stdin().write(data)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        for line in self._lines.feed(data):
            self._queue(line)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.pipe_data_received(fd, b"\n")
        self._loop.call_later(_LAST_WORDS_SECONDS, self._report_exit)

    def process_exited(self) -> None:
        self._exited.set()
        self._loop.call_later(_LAST_WORDS_SECONDS, self._report_exit)

    def _report_exit(self) -> None:
        code = self._process and self._process.get_returncode()
        key = "proxy_server_closed" if code is None else "proxy_server_exited"
        self._queue(failure(INTERNAL_ERROR, key, 502, exit_code=code))

    def _queue(self, item: wire.Line | RpcError) -> None:
        self._inbox.append(item)
        self._take_all()

    def _take_all(self) -> None:
        while self._inbox and not self._is_pausing:
            if isinstance(item := self._inbox.popleft(), RpcError):
                self._end(item)
            else:
                self._read(item)

    def _pause(self) -> None:
        """For one turn of the event loop, so that a reply reaches the client before whatever followed it."""

        def resume() -> None:
            self._is_pausing = False
            self._take_all()

        self._is_pausing = True
        self._loop.call_soon(resume)

    def _read(self, line: wire.Line) -> None:
        if isinstance(line, wire.TooLong):
            limit = limits.SERVER_MESSAGE_BYTES >> 20
            return self._unreadable(line, failure(INTERNAL_ERROR, "proxy_reply_too_big", limit=limit))
        try:
            messages = wire.read_server(line) if line.strip() else []
        except ValueError:
            return self._unreadable(line, failure(INTERNAL_ERROR, "proxy_bad_reply"))
        for message in messages:
            if "method" in message:
                self._listener.from_server(message, None)
            elif reply := self._waiter(message.get("id")):
                reply.set_result(message)
                self._pause()
            elif message.get("id") is None:  # as when it cannot parse a request, which then goes on waiting
                _log_unrelayed(line)
        return None

    def _unreadable(self, line: wire.Line, error: RpcError) -> None:
        """A server that logs to its stdout may write a request's id there too, and that is no reply."""
        may_be_reply = isinstance(line, wire.TooLong) or _LIKE_A_REPLY.match(line)
        if may_be_reply and (reply := self._waiter(wire.id_in(line))):
            reply.set_exception(error)
            self._pause()
        else:
            _log_unrelayed(line)

    def _waiter(self, id: object) -> asyncio.Future[Json] | None:
        reply = self._waiting.get(cast(Id, id)) if is_id(id) else None
        return None if reply is None or reply.done() else reply

    def _end(self, error: RpcError) -> None:
        if self._gone is None:
            self._gone = error
            for reply in filter(None, map(self._waiter, self._waiting)):
                reply.set_exception(error)
            self._listener.end(error)


def _log_unrelayed(line: wire.Line) -> None:
    start = (line.ends if isinstance(line, wire.TooLong) else line)[:200].decode(errors="replace")
    logger.warning("the server wrote something that is not relayed: %s", quote(start))
