"""Asking the client's user to approve a call."""

import asyncio

from callvet.data.store import new_id
from callvet.integrations.gate import Question
from callvet.integrations.mcp_calls import NO_FIELDS
from callvet.servers.proxy.messages import CANCELLED, Json, notification, part, request
from callvet.servers.proxy.peers import Exchange

KEY = "callvet"  # among the `inputRequests` of a stateless call
_FIRST_WITH_ELICITATION = "2025-06-18"


def can_ask(exchange: Exchange) -> bool:
    """An empty capability means forms. One that names only `url` does not."""
    modes = exchange.capabilities.get("elicitation")
    has_forms = isinstance(modes, dict) and ("form" in modes or "url" not in modes)
    return has_forms and exchange.version >= _FIRST_WITH_ELICITATION


def input_required(question: Question, state: str) -> Json:
    """The result with which a stateless call is asked. The client calls again, with the answer and the state."""
    asked = {"method": "elicitation/create", "params": {"mode": "form"} | _form(question)}
    return {"resultType": "input_required", "inputRequests": {KEY: asked}, "requestState": state}


class Questions:
    """The requests of the proxy's own that wait for a client's answer, in the handshake revisions."""

    def __init__(self) -> None:
        self._prefix = f"callvet-{new_id()}-"  # which no id of the server's can have
        self._waiting: dict[str, asyncio.Future[Json]] = {}

    async def ask(self, exchange: Exchange, question: Question) -> Json:
        """The client's result, which is empty if it answers with an error."""
        id = self._prefix + new_id()
        answer = self._waiting[id] = asyncio.Future[Json]()
        try:
            exchange.client.send(request(id, "elicitation/create", _form(question)))
            return await answer
        except asyncio.CancelledError:
            exchange.client.send(notification(CANCELLED, {"requestId": id}))
            raise
        finally:
            del self._waiting[id]

    def take(self, response: Json) -> bool:
        """Whether this answers a question of the proxy's, however late, and so is not for the server."""
        id = response.get("id")
        if not (isinstance(id, str) and id.startswith(self._prefix)):
            return False
        if (answer := self._waiting.get(id)) and not answer.done():
            answer.set_result(part(response, "result"))
        return True


def _form(question: Question) -> Json:
    return {"message": question["description"], "requestedSchema": NO_FIELDS}
