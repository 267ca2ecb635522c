"""Clients on Streamable HTTP, in the handshake revisions and the stateless one. It needs the `proxy` extra."""

import asyncio
import hashlib
import hmac
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from callvet.data.store import new_id
from callvet.servers import web
from callvet.servers.proxy import envelope, headers, limits, messages, wire
from callvet.servers.proxy.messages import INVALID_REQUEST, Json, RpcError, failure, is_request, meta_of, part
from callvet.servers.proxy.outbox import Outbox
from callvet.servers.proxy.peers import Client
from callvet.servers.proxy.pool import Entry, Pool
from callvet.servers.proxy.renaming import Renamed
from callvet.servers.proxy.rules import Rules
from callvet.wording import Phrase

PATH = "/mcp"
_CONVERSATION = "callvet-conversation"
_JSON, _EVENTS = "application/json", "text/event-stream"
_NO_BUFFERING = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}
_JSON_SECONDS = 5  # a reply that takes longer, or that other messages come before, is sent as a stream
_SWEEP_SECONDS = 0.2
_FIRST_WITH_PRIMING = "2025-11-25"
# The HTTP status that the stateless revision gives to these errors, which a server on stdio cannot say.
_STATUS = {messages.NO_SUCH_METHOD: 404} | dict.fromkeys(
    (messages.HEADER_MISMATCH, messages.MISSING_CAPABILITY, messages.UNSUPPORTED_VERSION), 400
)


class Endpoint:
    """With a `token`, clients must show it. Without, their `Authorization` is the server's to judge if `relays`."""

    def __init__(self, rules: Rules, pool: Pool, token: str | None, relays: bool) -> None:
        self._rules = rules
        self._pool = pool
        self._token = token
        self._relays = relays and token is None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, id = Request(scope, receive), None
        try:
            self._authorise(request)
            if request.method == "POST":
                body = await _body(request)
                id = wire.id_in(body)
                data = envelope.parse(body)
                id = envelope.id_of(data)
                await self._post(request, data, send)
            else:
                await self._get_or_delete(request, send)
        except RpcError as error:
            reply = error.reply(id, self._rules.language)
            await _json(reply, error.status or 400, error.headers)(scope, receive, send)
        except ClientDisconnect:
            await Response(status_code=400)(scope, receive, send)

    def _authorise(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        ):
            error = INVALID_REQUEST, Phrase("proxy_needs_token")
            raise RpcError(error, status=401, headers={"www-authenticate": "Bearer"})

    def _client(self, request: Request, send: Callable[[Any], None]) -> Client:
        """A header that is repeated is joined, so that it agrees with no body."""
        given = {name: ", ".join(request.headers.getlist(name)) for name in request.headers}
        return Client(send, given, given.get("authorization") if self._relays else None)

    def _session_of(self, request: Request) -> Entry:
        if headers.SESSION not in request.headers:
            raise failure(INVALID_REQUEST, "proxy_needs_session", 400)
        if (entry := self._pool.find(request.headers[headers.SESSION])) is None:
            raise failure(INVALID_REQUEST, "proxy_no_session", 404)
        version = request.headers.get(headers.PROTOCOL_VERSION)
        if version not in (None, entry.session.version, *messages.HANDSHAKE_VERSIONS):
            raise failure(INVALID_REQUEST, "proxy_header_mismatch", 400, name=headers.PROTOCOL_VERSION)
        return entry

    async def _get_or_delete(self, request: Request, send: Send) -> None:
        if request.method == "HEAD" or headers.SESSION not in request.headers:
            return await Response(status_code=405, headers={"allow": "POST"})(
                request.scope, request.receive, send
            )
        entry = self._session_of(request)
        if request.method == "DELETE":
            self._pool.end(request.headers[headers.SESSION])
            return await Response()(request.scope, request.receive, send)
        _require_accept(request, _EVENTS)
        outbox, after = entry.stream, None
        if last := request.headers.get("last-event-id"):
            named = re.fullmatch(r"(\w+)\.([0-9]{1,15})", last)
            outbox, after = (entry.outboxes.get(named[1]), int(named[2])) if named else (None, None)
        if outbox is None:
            raise failure(INVALID_REQUEST, "proxy_no_stream", 400)
        with entry.connected():
            return await _stream(entry, outbox, {}, after)(request.scope, request.receive, send)

    async def _post(self, request: Request, data: Any, send: Send) -> None:
        if not isinstance(data, list):
            envelope.check(data)
        if any(map(is_request, data if isinstance(data, list) else [data])):
            _require_accept(request, _JSON, _EVENTS)
        if is_request(data) and data["method"] == "initialize":
            return await self._initialize(request, data, send)
        version = request.headers.get(headers.PROTOCOL_VERSION)
        says_stateless = version not in (None, *messages.HANDSHAKE_VERSIONS) or messages.VERSION in meta_of(
            data
        )
        if says_stateless and headers.SESSION not in request.headers:
            return await self._stateless(request, data, send)
        entry = self._session_of(request)
        with entry.connected():  # a connection that drops cancels nothing: the client may resume it
            outbox = entry.new_outbox()
            client = self._client(request, outbox.put)
            entry.session.receive(data, client).add_done_callback(lambda _: outbox.close())
            await _first_message(outbox)
            return await self._response(entry, outbox, client, data)(request.scope, request.receive, send)

    async def _initialize(self, request: Request, data: Json, send: Send) -> None:
        key = secrets.token_urlsafe(32)
        entry = await self._pool.open(key, new_id(), has_stream=True)  # the log shows a conversation's id

        def finish(_: object) -> None:
            outbox.close()
            if entry.session.version is None:
                self._pool.end(key)

        with entry.connected():
            outbox = entry.new_outbox()
            client = self._client(request, outbox.put)
            entry.session.receive(data, client).add_done_callback(finish)
            await _first_message(outbox)
            opened = {} if "error" in part(outbox.first) else {headers.SESSION: key}
            await self._response(entry, outbox, client, data, opened)(request.scope, request.receive, send)

    async def _stateless(self, request: Request, data: Any, send: Send) -> None:
        """Requests share a server if they have the same credential, and name the same conversation or none."""
        if isinstance(data, list) or "method" not in data:
            raise failure(
                INVALID_REQUEST, "proxy_no_batches" if isinstance(data, list) else "proxy_needs_session"
            )
        outbox = Outbox(is_resumable=False)
        client = self._client(request, outbox.put)
        if is_request(data):
            if not isinstance(meta_of(data).get(messages.VERSION), str):
                raise failure(messages.INVALID_PARAMS, "proxy_needs_version", key=messages.VERSION)
            headers.check_routing(data, client.headers)
            renamed = Renamed(data)
            client.send = lambda message: outbox.put(renamed.restored(message))
        elif data["method"] == messages.CANCELLED:  # here, a client cancels by closing its stream
            return await Response(status_code=202)(request.scope, request.receive, send)
        named = client.headers.get(_CONVERSATION)
        digest = hashlib.sha256(wire.write([client.credential, named])).hexdigest()[:32]
        entry = await self._pool.open(("stateless", digest), digest if named else None, has_stream=False)
        with entry.connected():
            work = entry.session.receive(renamed.request if is_request(data) else data, client)
            work.add_done_callback(lambda _: outbox.close())
            try:
                await _first_message(outbox, request.receive)
                return await self._response(entry, outbox, client, data)(request.scope, request.receive, send)
            finally:
                if is_request(data) and not work.done():
                    cancel = messages.notification(messages.CANCELLED, {"requestId": renamed.id})
                    entry.session.receive(cancel, client)

    def _response(
        self, entry: Entry, outbox: Outbox, client: Client, data: Any, more: Mapping[str, str] = {}
    ) -> Response:
        first, error = outbox.first, client.error
        if first is None and not any(map(is_request, data if isinstance(data, list) else [data])):
            if error:
                raise error
            return Response(status_code=202)
        if first is None or "method" in first:
            return _stream(entry, outbox, more)
        entry.outboxes.pop(outbox.id, None)
        status, code = error and error.status, part(first, "error").get("code")
        if entry.stream is None and type(code) is int:
            status = status or _STATUS.get(code)
        return _json(first, status or 200, {**more, **(error.headers if error else {})})


async def _body(request: Request) -> wire.Line:
    if not request.headers.get("content-type", "").lower().startswith(_JSON):
        raise failure(INVALID_REQUEST, "proxy_content_type", 415)
    body = wire.Buffer(limits.CLIENT_MESSAGE_BYTES)
    async for chunk in request.stream():
        body.add(chunk)
        if body.size > limits.CLIENT_MESSAGE_BYTES:
            return wire.TooLong(b"")
    return body.take()


def _require_accept(request: Request, *kinds: str) -> None:
    accepted = request.headers.get("accept", "*/*").lower()
    if "*/*" not in accepted and not all(kind in accepted for kind in kinds):
        raise failure(INVALID_REQUEST, "proxy_accept", 406, kinds=list(kinds))


async def _first_message(outbox: Outbox, receive: Receive | None = None) -> None:
    """Wait a while for it. With `receive`, raise ClientDisconnect if the client leaves meanwhile."""
    waits: list[asyncio.Future[Any]] = [asyncio.ensure_future(outbox.started.wait())]
    waits += [asyncio.ensure_future(receive())] if receive else []
    try:
        done, _ = await asyncio.wait(waits, timeout=_JSON_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
    if done.intersection(waits[1:]):
        raise ClientDisconnect


def _json(message: Json | list[Json], status: int, more: Mapping[str, str]) -> Response:
    return Response(wire.write(message), status, more, _JSON)


def _stream(entry: Entry, outbox: Outbox, more: Mapping[str, str], after: int | None = None) -> Response:
    primed = after is None and (entry.session.version or "") >= _FIRST_WITH_PRIMING
    return StreamingResponse(outbox.events(after, primed), 200, {**_NO_BUFFERING, **more}, _EVENTS)


async def serve(endpoint: Endpoint, pool: Pool, listener: socket.socket, names: Collection[str]) -> None:
    """Until SIGINT or SIGTERM."""

    async def sweep() -> None:
        while not server.should_exit:
            pool.sweep()
            await asyncio.sleep(_SWEEP_SECONDS)
        await pool.close()  # which ends the open streams, for which the web server would wait

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(sweep())
        yield
        await sweeping
        await pool.close()

    routes = [Route(path, endpoint, methods=["GET", "POST", "DELETE"]) for path in (PATH, f"{PATH}/", "/")]
    server = web.server(web.HostCheck(Starlette(routes=routes, lifespan=lifespan), names))
    await server.serve([listener])
