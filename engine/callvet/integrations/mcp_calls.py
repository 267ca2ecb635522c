"""What the MCP middleware and the MCP proxy share. It needs no SDK: a result may be an SDK's object, or JSON data."""

import json
import re
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from callvet.checking.ruleset import ToolRules
from callvet.history.events import Gap, called
from callvet.history.history import History
from callvet.history.messages import mcp_parts, parts_of
from callvet.integrations.call_order import CallOrder
from callvet.reading.members import get
from callvet.runtime.execution import Ending

NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}  # the form that asks for an approval
_KEPT_CONVERSATIONS = 1000
_REMEMBERED_IDS = 100_000  # of conversations whose history was let go


class Conversations:
    """The history of each conversation that was used lately, and the order of its calls."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[History, CallOrder]] = OrderedDict()
        self._dropped: OrderedDict[int, None] = OrderedDict()

    def find(self, id: str) -> tuple[History, CallOrder]:
        if (found := self._kept.pop(id, None)) is None:
            found = History(), CallOrder()
            found[0].add([Gap()] if hash(id) in self._dropped else [])
        self._kept[id] = found
        if len(self._kept) > _KEPT_CONVERSATIONS:
            self.drop(next(iter(self._kept)))
        return found

    def drop(self, id: str) -> None:
        """Let a history go. If its conversation goes on, the rules will know that calls are missing."""
        if self._kept.pop(id, None):
            self._dropped[hash(id)] = None
        if len(self._dropped) > _REMEMBERED_IDS:
            self._dropped.popitem(last=False)


@asynccontextmanager
async def in_turn(order: CallOrder | None) -> AsyncIterator[None]:
    """Wait for the calls that came earlier to end. With no order, do not wait."""
    if order is None:
        yield
        return
    try:
        async with order.aturn(object(), list(order.present)):
            yield
    finally:
        if not order.present:
            order.ended.clear()


def remember(history: History, tool: str, sent: str | None, result: Any) -> None:
    """Add a call that worked. Without its arguments as text, only note that it is missing."""
    history.add([Gap(tool) if sent is None else called(tool, sent, mcp_parts(result))])


def failure_of(result: Any, tool: str) -> Ending:
    """How a tool ended whose result is an error. It never started if the Python SDK refused its arguments."""
    text = next((part for part in parts_of(get(result, "content")) if isinstance(part, str)), "")
    refusal = rf"Error executing tool {re.escape(tool)}: \d+ validation errors? for \w+Arguments\n"
    return "not_done" if re.match(refusal, text) else "failed"


def decoded(tool: ToolRules | None, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the Python SDK reads them: where text or a container will do, it takes JSON text for JSON."""
    read = dict(arguments)
    for key, value in arguments.items():
        allowed = tool.shape.child(key).types if tool and key in tool.shape.names else frozenset()
        if isinstance(value, str) and "string" in allowed and allowed & {"array", "object"}:
            with suppress(ValueError, RecursionError):
                if isinstance(parsed := json.loads(value), list | dict | None):
                    read[key] = parsed
    return read
