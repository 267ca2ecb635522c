"""One client's conversation with one server: which messages pass as they are, and which the proxy answers."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from callvet.checking.failures import log_failure, logger
from callvet.servers.proxy import envelope, limits
from callvet.servers.proxy.messages import (
    CANCELLED,
    CAPABILITIES,
    INITIALIZED,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    NO_SUCH_METHOD,
    SUBSCRIPTION,
    TOOLS_CHANGED,
    VERSION,
    Id,
    Json,
    RpcError,
    failure,
    is_id,
    meta_of,
    notification,
    part,
    with_part,
)
from callvet.servers.proxy.peers import Client, Connect, Exchange
from callvet.servers.proxy.rules import BrokenRules, Rules
from callvet.servers.proxy.subscriptions import ACKNOWLEDGED, Subscriptions
from callvet.servers.proxy.tools import Tools

_WITH_BATCHES = "2025-03-26"
_LOG = "notifications/message"
_TASK_STATUS = ("notifications/tasks/status", "notifications/tasks")

Work = asyncio.Future[Any]


class Session:
    """`client` gets what the server sends of its own accord. Clients that share a session have none.

    `is_only_one` is for the single session on stdio: the rules are tried on the server's tools straight after the
    handshake, and a mistake ends the session.
    """

    def __init__(
        self,
        rules: Rules,
        connect: Connect,
        conversation: str | None,
        client: Client | None,
        is_only_one: bool = False,
    ) -> None:
        self._rules = rules
        self._conversation = conversation
        self._client = client
        self._is_only_one = is_only_one
        self._server = connect(self)
        self._tools = Tools(rules, self._server, conversation)
        self._subscriptions = Subscriptions()
        self._open: dict[Id, tuple[Exchange, Work]] = {}
        # The server may still answer a cancelled request, and that must not pass for the reply to a later one.
        self._cancelled: dict[int, None] = {}  # by the id's hash, since an id may be long
        self._work: set[Work] = set()
        self._capabilities: Json = {}
        self._has_tools = False
        self.version: str | None = None  # that the handshake agreed on
        self.ended: asyncio.Future[RpcError] = asyncio.get_running_loop().create_future()
        rules.on_edit.add(self._tools_changed)

    @property
    def busy_with(self) -> set[Work]:
        """All that will end by itself, which a subscription does not."""
        listening = (
            work for each, work in self._open.values() if each.request["method"] == "subscriptions/listen"
        )
        return self._work.difference(listening)

    def receive(self, data: Any, client: Client) -> Work:
        """Start on a message or a batch. The work ends once any reply has gone to the client."""
        return self._batch(data, client) if isinstance(data, list) else self._receive(data, client)

    def from_server(self, message: Json, during: Id | None) -> None:
        method = message["method"]
        if method == TOOLS_CHANGED:
            self._tools.catalogues.expire()
        exchange = self._related(message, during)
        if method == ACKNOWLEDGED and exchange:
            message = self._subscriptions.acknowledged(exchange, message)
        client = exchange.client if exchange else self._client
        if "id" in message and self._client is None:  # a stateless client on HTTP cannot answer a request
            refusal = failure(NO_SUCH_METHOD, "proxy_no_requests").reply(message["id"], "en")
            self._start(self._pass_on(refusal, Client(lambda _: None)))
        elif client and method in _TASK_STATUS:
            self._start(self._task_status(message, client))
        elif client:
            client.send(message)

    def end(self, error: RpcError) -> None:
        """Each request that waits gets this error, and so does any that comes later."""
        if not self.ended.done():
            self.ended.set_result(error)
            # On the next turn, so that a request which has failed by itself can say whether it was sent.
            asyncio.get_running_loop().call_soon(self._cancel_all)

    async def close(self) -> None:
        self.end(failure(INTERNAL_ERROR, "proxy_session_ended", 503))
        self._rules.on_edit.discard(self._tools_changed)
        await asyncio.sleep(0)
        while self._work:
            await asyncio.wait(self._work)
        await self._tools.tasks.close()
        if self._conversation:
            self._rules.conversations.drop(self._conversation)
        await self._server.close()

    def _start(self, work: Coroutine[Any, Any, None]) -> Work:
        task = asyncio.create_task(work)
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        return task

    def _cancel_all(self) -> None:
        for work in self._work:
            work.cancel()

    def _receive(self, message: Any, client: Client) -> Work:
        try:
            envelope.check(message)
            if "method" in message and "id" in message:
                return self._begin(message, client)
        except RpcError as error:
            return self._refuse_at_once(envelope.id_of(message), client, error)
        if message.get("method") == CANCELLED and (
            found := self._find(part(message, "params").get("requestId"))
        ):
            found[1].cancel()
        return self._start(self._pass_on(message, client))

    def _batch(self, messages: list[Any], client: Client) -> Work:
        """Each message is taken alone, and the replies go back together."""
        if self.version != _WITH_BATCHES or not 0 < len(messages) <= limits.OPEN_REQUESTS:
            return self._refuse_at_once(None, client, failure(INVALID_REQUEST, "proxy_no_batches", 400))
        replies: list[Any] = []
        gathering = replace(
            client, send=lambda each: client.send(each) if "method" in each else replies.append(each)
        )
        each_work = [self._receive(message, replace(gathering)) for message in messages]
        work = asyncio.gather(*each_work, return_exceptions=True)
        work.add_done_callback(lambda _: client.send(replies) if replies else None)
        return work

    async def _pass_on(self, message: Json, client: Client) -> None:
        """A notification or a response."""
        if "method" not in message and self._tools.questions.take(message):
            return
        try:
            await self._server.send(message, client.for_server)
        except RpcError as error:
            client.error = error
            if not self.ended.done():
                logger.warning("a message did not reach the server: %s", error.text())
            return
        if message.get("method") == INITIALIZED and self._is_only_one and self._has_tools:
            with suppress(RpcError):
                await self._result_of(self._exchange({"id": 0, "method": "tools/list"}, client))

    def _begin(self, request: Json, client: Client) -> Work:
        if self.ended.done():
            raise self.ended.result()
        if (id := request["id"]) in self._open or hash(repr(id)) in self._cancelled:
            raise failure(INVALID_REQUEST, "proxy_id_in_use", 400)
        if len(self._open) >= limits.OPEN_REQUESTS:
            raise failure(INTERNAL_ERROR, "proxy_too_many_requests", 429, limit=limits.OPEN_REQUESTS)
        exchange = self._exchange(request, client)
        work = self._start(self._answer(exchange))
        self._open[id] = exchange, work
        work.add_done_callback(lambda _: self._forget(exchange))
        return work

    def _forget(self, exchange: Exchange) -> None:
        """A request that the client has cancelled gets no reply. One cut short by the session's end gets why."""
        found = self._open.get(exchange.id)
        if found and found[0] is exchange:
            del self._open[exchange.id]
            self._cancelled[hash(repr(exchange.id))] = None
            if len(self._cancelled) > limits.CANCELLED_IDS:
                del self._cancelled[next(iter(self._cancelled))]
            if self.ended.done():
                self._refuse(exchange.id, exchange.client, self.ended.result())

    def _exchange(self, request: Json, client: Client) -> Exchange:
        meta = meta_of(request)
        if self.version is None and VERSION in meta and request["method"] != "initialize":
            return Exchange(request, client, str(meta[VERSION]), part(meta, CAPABILITIES), True)
        return Exchange(request, client, self.version or "", self._capabilities, False)

    async def _answer(self, exchange: Exchange) -> None:
        try:
            exchange.client.send(await self._result_of(exchange))
        except RpcError as error:
            self._refuse(exchange.id, exchange.client, error)
        except RecursionError:
            self._refuse(exchange.id, exchange.client, failure(INVALID_REQUEST, "proxy_too_deep"))
        except Exception as error:
            log_failure("the proxy", error, None)
            self._refuse(exchange.id, exchange.client, failure(INTERNAL_ERROR, "proxy_failed"))
        del self._open[exchange.id]

    async def _result_of(self, exchange: Exchange) -> Json:
        method, tasks = exchange.request["method"], self._tools.tasks
        if method in ("tools/call", "tools/list"):
            try:
                return await (self._tools.call if method == "tools/call" else self._tools.list)(exchange)
            except BrokenRules as error:
                if self._is_only_one and not self._rules.have_fitted:
                    self.end(error)
                raise
        if method == "subscriptions/listen":
            return await self._subscriptions.listen(exchange, self._server)
        if method.startswith("tasks/") and (own := tasks.own_reply(exchange)):
            return own
        reply = await self._server.request(exchange.request, exchange.client.for_server)
        if method in ("initialize", "server/discover"):
            return self._introduced(exchange, reply)
        return await tasks.answered(exchange, reply) if method.startswith("tasks/") else reply

    def _introduced(self, exchange: Exchange, reply: Json) -> Json:
        """The list of tools changes with the rules, even if the server's never does."""
        result = part(reply, "result")
        if result and exchange.request["method"] == "initialize":
            self.version = str(result.get("protocolVersion"))
            self._capabilities = part(exchange.params, "capabilities")
        if "tools" not in part(result, "capabilities"):
            return reply
        self._has_tools = True
        return with_part(reply, "result", "capabilities", "tools", changes={"listChanged": True})

    def _refuse(self, id: Id | None, client: Client, error: RpcError) -> None:
        client.error = error
        client.send(error.reply(id, self._rules.language))

    def _refuse_at_once(self, id: Id | None, client: Client, error: RpcError) -> Work:
        self._refuse(id, client, error)
        return self._start(asyncio.sleep(0))

    def _find(self, id: Any) -> tuple[Exchange, Work] | None:
        return self._open.get(id) if is_id(id) else None

    def _related(self, message: Json, during: Id | None) -> Exchange | None:
        """The request that a message of the server's belongs to.

        On stdio a question or a log line does not say. It goes with the newest request, unless clients share those.
        """
        if found := self._find(during) or self._find(meta_of(message).get(SUBSCRIPTION)):
            return found[0]
        newest_first = (exchange for exchange, _ in reversed(self._open.values()))
        if (token := part(message, "params").get("progressToken")) is not None:
            return next(
                (each for each in newest_first if meta_of(each.request).get("progressToken") == token), None
            )
        if self._client is not None and ("id" in message or message["method"] == _LOG):
            return next(newest_first, None)
        return None

    async def _task_status(self, message: Json, client: Client) -> None:
        task = part(message, "params")
        seen = await self._tools.tasks.status_seen(task)
        client.send(message if seen is task else {**message, "params": seen})

    def _tools_changed(self) -> None:
        if self.version and self._client and self._has_tools:
            self._client.send(notification(TOOLS_CHANGED))
        self._subscriptions.tools_changed()
