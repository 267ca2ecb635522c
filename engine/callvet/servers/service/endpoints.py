"""What each request does. A method takes the body and the path's parameters, and gives the answer's bytes."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from callvet.data.approvals import Approval
from callvet.data.store import new_id
from callvet.history.history import History
from callvet.runtime import receipts
from callvet.runtime.engine import Engine
from callvet.servers.service import answers, metrics
from callvet.servers.service.bodies import OPENAPI, BodySchema
from callvet.servers.service.errors import RequestError
from callvet.servers.service.exact_numbers import floats_suffice
from callvet.servers.service.parsing import members

_LONG_BODY = 2**16  # from this many bytes it is read in a thread, so that other requests do not wait for it

_CHECK = BodySchema("CheckRequest")
_RELEASE = BodySchema("ReleaseRequest")
_TOOLS = BodySchema("ToolsRequest")
_DECISION = BodySchema("DecisionRequest")


class Endpoints:
    """Any method may raise RequestError or StoreError. `counts` gives those of every worker, and may block."""

    def __init__(self, engine: Engine, counts: Callable[[], metrics.Counts]) -> None:
        self._engine = engine
        self._counts = counts

    async def check(self, body: bytes) -> bytes:
        ordinary = floats_suffice(body)
        call = (
            _call(body, ordinary)
            if len(body) < _LONG_BODY
            else await asyncio.to_thread(_call, body, ordinary)
        )
        spent: list[str] = []
        before = receipts.wanted.set(spent)
        try:
            verdict = await self._engine.acheck(**call)
        finally:
            receipts.wanted.reset(before)
        sent = None if ordinary else call.get("arguments", "").encode("utf-8", "replace")
        return answers.verdict_json(verdict, spent[-1] if spent and verdict.ok else new_id(), sent)

    async def release(self, body: bytes) -> bytes:
        state, id = self._engine.state, _read(_RELEASE, body)["id"]
        return answers.encode({"released": await state.off_loop(partial(state.release, id))})

    async def tools(self, body: bytes) -> bytes:
        return answers.encode(await asyncio.to_thread(self._engine.tools, **_read(_TOOLS, body)))

    async def approvals(self, body: bytes) -> bytes:
        waiting = await self._engine.state.off_loop(self._engine.approvals.waiting)
        return answers.encode([each.to_dict() for each in waiting])

    async def decide(self, body: bytes, id: str) -> bytes:
        decided = await self._engine.state.off_loop(partial(self._decide, id, **_read(_DECISION, body)))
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


def _read(schema: BodySchema, body: bytes) -> dict[str, Any]:
    return schema.read(members(body, floats_suffice=False))


def _call(body: bytes, floats_suffice: bool) -> dict[str, Any]:
    """The parameters of `Engine.check`."""
    call = _CHECK.read(members(body, floats_suffice))
    if "now" in call:
        call["now"] = _time(call["now"])
    if "history" in call:
        call["history"] = _history(call["history"])
    return call


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise _CHECK.wrong("now") from None


def _history(messages: list[Any]) -> History:
    try:
        return History.from_messages(messages)
    except ValueError as error:
        raise RequestError(400, "bad_history", detail=str(error)) from None
    except RecursionError:
        raise RequestError(400, "too_deep") from None
