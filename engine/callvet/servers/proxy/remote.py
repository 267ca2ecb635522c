"""A server that the proxy reaches by Streamable HTTP. It needs the `proxy` extra."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from functools import cache

import httpx

from callvet.checking.failures import logger
from callvet.servers.proxy import limits, wire
from callvet.servers.proxy.headers import PROTOCOL_VERSION, SESSION, routing
from callvet.servers.proxy.messages import (
    CANCELLED,
    INITIALIZED,
    INTERNAL_ERROR,
    TOOLS_CHANGED,
    Id,
    Json,
    RpcError,
    failure,
    notification,
    part,
    result_of,
)
from callvet.servers.proxy.peers import Listener
from callvet.servers.proxy.sse import EventReader
from callvet.wording import Phrase

_EVENTS = "text/event-stream"
_POST = {"accept": f"application/json, {_EVENTS}", "content-type": "application/json"}
_TIMEOUT = {"timeout": httpx.Timeout(None, connect=10).as_dict()}  # a tool may take any time
# Servers close an idle connection after 5 seconds, and a request sent on it just then would be lost.
_POOL = httpx.Limits(max_connections=None, keepalive_expiry=2)
_TURNED_AWAY = frozenset({400, 401, 403, 404, 405, 406, 413, 415, 429})  # before any tool could run
_RELAYED = ("www-authenticate", "retry-after")
_MOST_RESUMPTIONS = 5  # in a row that bring nothing
_DRAIN_SECONDS = 0.02  # for a stream to end after its reply, so that its connection can be used again

_ssl_context = cache(httpx.create_ssl_context)


def is_usable(url: str) -> bool:
    with suppress(httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL(url)
        return parsed.scheme in ("http", "https") and bool(parsed.host) and (parsed.port or 0) < 2**16
    return False


class Remote:
    """`own_headers` go with every request, in place of any of the client's by the same name."""

    def __init__(self, url: str, own_headers: Mapping[str, str], listener: Listener) -> None:
        self._url = url
        self._own_headers = own_headers
        self._listener = listener
        self._http = httpx.AsyncClient(verify=_ssl_context(), limits=_POOL)
        self._handshake = asyncio.Lock()  # each message is a request of its own, and could overtake this
        self._initialize: Json | None = None
        self._session: dict[str, str] = {}  # the headers that the handshake settled
        self._credential: dict[str, str] = {}  # the latest, for requests that are not the client's
        self._listening: asyncio.Task[None] | None = None

    async def request(self, message: Json, headers: Mapping[str, str]) -> Json:
        self._credential = {name: value for name, value in headers.items() if name == "authorization"}
        async with self._handshake:
            if message["method"] == "initialize":
                return await self._open_session(message)
            session = self._session
        try:
            return await self._reply_to(message, await self._post(message, headers), headers)
        except RpcError as error:
            if not (error.status == 404 and error.not_run and SESSION in session):
                raise
        await self._start_again(session)
        return await self._reply_to(message, await self._post(message, headers), headers)

    async def send(self, message: Json, headers: Mapping[str, str]) -> None:
        method = message.get("method")
        if method is None:  # the handshake itself may be waiting for this response
            return await self._notify(message, headers)
        async with self._handshake:
            if method == INITIALIZED:
                return await self._finish_handshake(message)
        if self._initialize or method != CANCELLED:  # with no session, closing a stream has cancelled it
            await self._notify(message, headers)
        return None

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        if SESSION in self._session:
            with suppress(RpcError, TimeoutError):
                answer = await asyncio.wait_for(self._call("DELETE", self._credential), 2)
                await answer.aclose()
        await self._http.aclose()

    async def _open_session(self, initialize: Json) -> Json:
        self._session = {}
        answer = await self._post(initialize, self._credential)
        if SESSION in answer.headers:
            self._session = {SESSION: answer.headers[SESSION]}
        reply = await self._reply_to(initialize, answer, self._credential)
        version = part(reply, "result").get("protocolVersion")
        if isinstance(version, str) and version.isascii():
            self._initialize, self._session = initialize, self._session | {PROTOCOL_VERSION: version}
        else:
            self._session = {}
        return reply

    async def _finish_handshake(self, initialized: Json) -> None:
        if self._listening:
            self._listening.cancel()
        self._listening = asyncio.create_task(self._listen())
        await self._notify(initialized, self._credential)

    async def _start_again(self, expired: dict[str, str]) -> None:
        """The server has forgotten the session, so it gets the client's handshake once more."""
        async with self._handshake:
            if self._session is expired and self._initialize:
                logger.warning("the server ended its session, so a new one is started")
                try:
                    result_of(await self._open_session(self._initialize))
                    await self._finish_handshake(notification(INITIALIZED))
                except BaseException:
                    self._session = expired  # so that the next request tries again
                    raise
                self._listener.from_server(notification(TOOLS_CHANGED), None)

    async def _notify(self, message: Json, headers: Mapping[str, str]) -> None:
        await (await self._post(message, headers)).aclose()

    async def _post(self, message: Json, headers: Mapping[str, str]) -> httpx.Response:
        routed = routing(message) if "method" in message else {}
        return await self._call("POST", {**_POST, **headers, **routed}, wire.write(message))

    async def _call(
        self, method: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> httpx.Response:
        """The open response, if it is a success. Cookies are never sent, and redirects never followed."""
        every = {**self._session, **headers, **self._own_headers}
        raw = [(name.encode(), value.encode("latin-1", "replace")) for name, value in every.items()]
        sent = httpx.Request(method, self._url, headers=raw, content=body, extensions=_TIMEOUT)
        try:
            answer = await self._http.send(sent, stream=True)
        except (httpx.ConnectError, httpx.ConnectTimeout) as cause:
            phrase = Phrase("proxy_unreachable", detail=str(cause) or type(cause).__name__)
            error = RpcError((INTERNAL_ERROR, phrase), status=502, not_run=True)
            if method == "POST":
                self._listener.end(error)
            raise error from None
        except httpx.HTTPError:
            raise failure(INTERNAL_ERROR, "proxy_connection_broke", 502) from None
        if not answer.is_success:
            raise await _refusal(answer)
        return answer

    async def _reply_to(self, message: Json, answer: httpx.Response, headers: Mapping[str, str]) -> Json:
        """Only the handshake revisions can resume a stream."""
        events, fruitless = EventReader(), 0
        while True:
            before = events.last_id
            if reply := await self._read(answer, events, message["id"]):
                return reply
            fruitless = fruitless + 1 if events.last_id == before else 0
            if events.last_id is None or routing(message) or fruitless >= _MOST_RESUMPTIONS:
                raise failure(INTERNAL_ERROR, "proxy_connection_broke", 502)
            await asyncio.sleep(events.retry_seconds)
            try:
                answer = await self._get(events, headers)
            except RpcError:  # whatever it says, the request itself did reach the server
                raise failure(INTERNAL_ERROR, "proxy_connection_broke", 502) from None

    async def _get(self, events: EventReader, headers: Mapping[str, str]) -> httpx.Response:
        resuming = {"last-event-id": events.last_id} if events.last_id else {}
        return await self._call("GET", {**headers, "accept": _EVENTS, **resuming})

    async def _listen(self) -> None:
        """For what the server sends of its own accord. It need not offer such a stream."""
        events = EventReader()
        while True:
            try:
                answer = await self._get(events, self._credential)
                is_stream = _is_stream(answer)
                await self._read(answer, events, None)
                if not is_stream:
                    return
            except RpcError as error:
                if error.status in _TURNED_AWAY - {401, 429}:
                    return
            await asyncio.sleep(max(events.retry_seconds, 0.1))

    async def _read(self, answer: httpx.Response, events: EventReader, id: Id | None) -> Json | None:
        """Pass on the messages in a response, up to the reply to `id`. None if it ends without one."""
        async with aclosing(answer), aclosing(_contents(answer, events)) as contents:
            async for data in contents:
                for message in _messages(data, id):
                    if "method" in message:
                        self._listener.from_server(message, id)
                    elif id is not None and message.get("id") in (id, None):
                        with suppress(TimeoutError):
                            async with asyncio.timeout(_DRAIN_SECONDS):
                                await anext(contents, None)
                        return message if message.get("id") == id else {**message, "id": id}
        return None


def _is_stream(answer: httpx.Response) -> bool:
    kind: str = answer.headers.get("content-type", "")
    return kind.lower().startswith(_EVENTS)


async def _contents(answer: httpx.Response, events: EventReader) -> AsyncGenerator[wire.Line, None]:
    """The data of each event, or else the one body. A connection that breaks just ends it."""
    body, is_stream = wire.Buffer(limits.SERVER_MESSAGE_BYTES), _is_stream(answer)
    events.restart()
    with suppress(httpx.HTTPError):
        async for chunk in answer.aiter_bytes():
            if is_stream:
                for data in events.feed(chunk):
                    yield data
            else:
                body.add(chunk)
                if body.size > limits.SERVER_MESSAGE_BYTES:
                    break
        if body.size:
            yield body.take()


def _messages(data: wire.Line, id: Id | None) -> list[Json]:
    """Raises RpcError if they cannot be read, and may hold the reply to `id`."""
    if isinstance(data, wire.TooLong):
        error = failure(INTERNAL_ERROR, "proxy_reply_too_big", limit=limits.SERVER_MESSAGE_BYTES >> 20)
    else:
        with suppress(ValueError):
            return wire.read_server(data)
        error = failure(INTERNAL_ERROR, "proxy_bad_reply")
    if id is not None:
        raise error
    logger.warning("%s", error.text())
    return []


async def _refusal(answer: httpx.Response) -> RpcError:
    """With the server's own JSON-RPC error, if it gives one."""
    status, error = answer.status_code, Json()
    async with aclosing(answer), aclosing(_contents(answer, EventReader())) as contents:
        with suppress(RpcError, IndexError):
            error = part(_messages(await anext(contents, b""), 0)[0], "error")
    return RpcError(
        error or (INTERNAL_ERROR, Phrase("proxy_http_status", status=status)),
        status=status if status >= 400 else 502,
        headers={name: answer.headers[name] for name in _RELAYED if name in answer.headers},
        not_run=status in _TURNED_AWAY,
    )
