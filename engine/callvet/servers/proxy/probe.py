"""Asking a server for its tools, as a client of the proxy's own."""

import asyncio
from contextlib import suppress
from importlib.metadata import version

from callvet.servers.proxy import messages
from callvet.servers.proxy.catalogue import Catalogue, fetch
from callvet.servers.proxy.messages import Id, Json, RpcError, failure, notification, request, result_of
from callvet.servers.proxy.peers import Connect

_SECONDS = 120  # a command such as npx may first have to fetch the server
# A server may offer some tools only to a client that has these.
_CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}


async def tools_of(connect: Connect) -> Catalogue:
    """Raises RpcError."""
    probe = _Probe(connect)
    try:
        return await asyncio.wait_for(probe.tools(), _SECONDS)
    except TimeoutError:
        raise failure(messages.INTERNAL_ERROR, "proxy_no_answer", seconds=_SECONDS) from None
    finally:
        await probe.server.close()


class _Probe:
    def __init__(self, connect: Connect) -> None:
        self.server = connect(self)
        self._answers: set[asyncio.Task[None]] = set()

    async def tools(self) -> Catalogue:
        """By the handshake, or else as a stateless client."""
        about = {"name": "callvet", "version": version("callvet")}
        hello = {"protocolVersion": messages.HANDSHAKE_VERSIONS[-1], "capabilities": _CAPABILITIES}
        try:
            result_of(await self.server.request(request(0, "initialize", hello | {"clientInfo": about}), {}))
        except RpcError:
            meta = {messages.VERSION: messages.STATELESS_VERSION, messages.CAPABILITIES: _CAPABILITIES}
            with suppress(RpcError):
                return await fetch(self.server, {"_meta": meta | {messages.CLIENT_INFO: about}}, {})
            raise
        await self.server.send(notification(messages.INITIALIZED), {})
        return await fetch(self.server, {}, {})

    def from_server(self, message: Json, during: Id | None) -> None:
        if "id" in message:
            self._answers.add(asyncio.create_task(self._answer(message)))

    def end(self, error: RpcError) -> None:
        """The request that is waiting gets the error."""

    async def _answer(self, asked: Json) -> None:
        reply = failure(messages.NO_SUCH_METHOD, "proxy_no_requests").reply(asked["id"], "en")
        if asked["method"] in ("ping", "roots/list"):
            reply = messages.response(asked["id"], {} if asked["method"] == "ping" else {"roots": []})
        with suppress(RpcError):
            await self.server.send(reply, {})
