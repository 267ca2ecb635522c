"""What each request but a check does. A method takes the body and the path's parameters, and gives the answer."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from callvet.data.approvals import Approval
from callvet.runtime.engine import Engine
from callvet.servers.service import answers, metrics
from callvet.servers.service.bodies import LONG_BODY, OPENAPI, BodySchema
from callvet.servers.service.errors import RequestError

_RELEASE = BodySchema("ReleaseRequest")
_TOOLS = BodySchema("ToolsRequest")
_DECISION = BodySchema("DecisionRequest")


class Endpoints:
    """Any method may raise RequestError or StoreError. `counts` sums all workers' metrics, and may block."""

    def __init__(self, engine: Engine, counts: Callable[[], metrics.Counts]) -> None:
        self._engine = engine
        self._counts = counts

    async def release(self, body: bytes) -> bytes:
        state, id = self._engine.state, (await _read(_RELEASE, body))["id"]
        return answers.encode({"released": await state.off_loop(partial(state.release, id))})

    async def tools(self, body: bytes) -> bytes:
        return answers.encode(await asyncio.to_thread(self._engine.tools, **await _read(_TOOLS, body)))

    async def approvals(self, body: bytes) -> bytes:
        waiting = await self._engine.state.off_loop(self._engine.approvals.waiting)
        return answers.encode([each.to_dict() for each in waiting])

    async def decide(self, body: bytes, id: str) -> bytes:
        options = await _read(_DECISION, body)
        decided = await self._engine.state.off_loop(partial(self._decide, id, **options))
        return answers.encode(decided.to_dict())

    def _decide(self, id: str, decision: str, by: str, reason: str = "") -> Approval:
        inbox = self._engine.approvals
        try:
            done = inbox.deny(id, by=by, reason=reason) if decision == "deny" else inbox.approve(id, by=by)
        except ValueError:
            raise RequestError(403, "own_call") from None
        if (found := inbox.get(id)) is None:
            raise RequestError(404, "no_such_approval")
        if not done:
            raise RequestError(409, "decided", state=found.state)
        return found

    async def status(self, body: bytes) -> bytes:
        return answers.status_json(await asyncio.to_thread(lambda: self._engine.status))

    async def health(self, body: bytes) -> bytes:
        return b'{"ok":true}'

    async def metrics(self, body: bytes) -> bytes:
        return metrics.exposition(await asyncio.to_thread(self._counts), self._engine.live.status)

    async def openapi(self, body: bytes) -> bytes:
        return answers.encode(OPENAPI)


async def _read(schema: BodySchema, body: bytes) -> dict[str, Any]:
    return schema.read(body) if len(body) < LONG_BODY else await asyncio.to_thread(schema.read, body)
