"""Telling a stateless client that the tools have changed: only on a `subscriptions/listen` that asked for it."""

import asyncio

from callvet.servers.proxy.messages import (
    NO_SUCH_METHOD,
    SUBSCRIPTION,
    TOOLS_CHANGED,
    Id,
    Json,
    RpcError,
    notification,
    part,
    with_part,
)
from callvet.servers.proxy.peers import Exchange, Server

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_TOOLS = {"toolsListChanged": True}


class Subscriptions:
    def __init__(self) -> None:
        self._acknowledged: dict[Id, Exchange] = {}

    async def listen(self, exchange: Exchange, server: Server) -> Json:
        """If the server has no subscriptions, the proxy still has its own changes to tell of."""
        try:
            try:
                reply = await server.request(exchange.request, exchange.client.for_server)
            except RpcError as error:  # as it comes over HTTP
                if not _is_ours_to_serve(exchange, error.error("en")):
                    raise
            else:
                if not _is_ours_to_serve(exchange, part(reply, "error")):
                    return reply
            own = notification(ACKNOWLEDGED, {"_meta": {SUBSCRIPTION: exchange.id}})
            exchange.client.send(self.acknowledged(exchange, own))
            return await asyncio.Future[Json]()  # until it is cancelled
        finally:
            self._acknowledged.pop(exchange.id, None)

    def acknowledged(self, exchange: Exchange, message: Json) -> Json:
        """The acknowledgement for the client. It comes first on its stream, so only now may others follow."""
        if not _asks_for_tools(exchange):
            return message
        self._acknowledged[exchange.id] = exchange
        return with_part(message, "params", "notifications", changes=_TOOLS)

    def tools_changed(self) -> None:
        for id, exchange in self._acknowledged.items():
            exchange.client.send(notification(TOOLS_CHANGED, {"_meta": {SUBSCRIPTION: id}}))


def _asks_for_tools(exchange: Exchange) -> bool:
    return part(exchange.params, "notifications").get("toolsListChanged") is True


def _is_ours_to_serve(exchange: Exchange, error: Json) -> bool:
    return exchange.is_stateless and error.get("code") == NO_SUCH_METHOD and _asks_for_tools(exchange)
