"""Middleware for an MCP server, in both eras of the protocol. It needs the `mcp` extra."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from callvet.checking.lookups import in_thread
from callvet.integrations.gate import Attempt, Gate, HostContext, Question
from callvet.runtime.engine import Engine

try:
    from mcp import types
    from mcp.server import MethodMiddleware, ServerRequestContext
    from mcp.server.mcpserver import MCPServer
    from mcp_types.version import MODERN_PROTOCOL_VERSIONS
except ImportError as error:
    raise ImportError("this needs the `mcp` extra: pip install 'callvet[mcp]'") from error

__all__ = ["Guard", "definitions"]

Context = ServerRequestContext[Any]

_KEY = "callvet"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
# The request state is a prefix, a ticket and, after approval, the tool's own state as JSON.
_ASKED, _APPROVED = "callvet-asked", "callvet-approved"


def definitions(server: MCPServer[Any]) -> list[types.Tool]:
    """The server's tools so far, for `Engine(rules, tools=...)`. It works inside an event loop or outside one."""
    return in_thread(lambda: asyncio.run(server.list_tools())).result()


class Guard(MethodMiddleware):
    """Checks every `tools/call`. `context` is a mapping, or a function of the `ServerRequestContext`."""

    def __init__(self, engine: Engine, *, context: HostContext[Context] = None) -> None:
        self._gate = Gate(engine, context)

    async def on_list_tools(
        self,
        ctx: Context,
        params: types.PaginatedRequestParams,
        call_next: Callable[[Context, types.PaginatedRequestParams], Awaitable[types.ListToolsResult]],
    ) -> types.ListToolsResult:
        result = await call_next(ctx, params)
        live = self._gate.definitions("mcp")
        result.tools = [tool for tool in result.tools if tool.name in live]
        for tool in result.tools:
            tool.input_schema = live[tool.name]["inputSchema"]
            tool.description = live[tool.name].get("description", tool.description)
        return result

    async def on_call_tool(
        self,
        ctx: Context,
        params: types.CallToolRequestParams,
        call_next: Callable[[Context, types.CallToolRequestParams], Awaitable[types.Result]],
    ) -> types.Result:
        stage, ticket, own_state = _read_state(params.request_state)
        if stage == _ASKED:
            if not _accepts((params.input_responses or {}).get(_KEY)):
                return _refused(self._gate.denial(params.name))
            params.input_responses = None
        params.request_state = own_state
        headers = getattr(ctx.request, "headers", None) or {}
        attempt = Attempt(params.name, params.arguments or {}, headers.get("mcp-session-id"))
        outcome = await self._gate.acheck(attempt, ctx, ticket)
        if (question := outcome.question) and _can_ask(ctx):
            if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return _input_required(question)
            if not _accepts(
                await ctx.session.elicit_form(question["description"], _NO_FIELDS, ctx.request_id)
            ):
                return _refused(self._gate.denial(params.name))
            outcome = await self._gate.acheck(attempt, ctx, question["ticket"])
        if outcome.refusal:
            return _refused(outcome.refusal)
        params.arguments = outcome.arguments
        async with outcome.running():
            result = await call_next(ctx, params)
        if isinstance(result, types.InputRequiredResult):  # the tool's own question: the call will come again
            await outcome.release()
            if ticket:
                result.request_state = f"{_APPROVED} {ticket} {json.dumps(result.request_state)}"
        elif isinstance(result, types.CallToolResult):
            if result.is_error:
                await outcome.release()
            if note := outcome.verdict.feedback():
                result.content.append(types.TextContent(text=note))
        return result


def _read_state(state: str | None) -> tuple[str | None, str | None, str | None]:
    """The stage of our own exchange, its ticket, and the state that belongs to the tool."""
    match (state or "").split(" ", 2):
        case [stage, ticket] if stage == _ASKED:
            return stage, ticket, None
        case [stage, ticket, own] if stage == _APPROVED:
            return stage, ticket, json.loads(own)
    return None, None, state


def _can_ask(ctx: Context) -> bool:
    modes = (ctx.session.client_capabilities or types.ClientCapabilities()).elicitation
    reachable = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS or ctx.session.can_send_request
    return reachable and modes is not None and (modes.form is not None or modes.url is None)


def _input_required(question: Question) -> types.InputRequiredResult:
    form = types.ElicitRequestFormParams(message=question["description"], requested_schema=_NO_FIELDS)
    return types.InputRequiredResult(
        input_requests={_KEY: types.ElicitRequest(params=form)},
        request_state=f"{_ASKED} {question['ticket']}",
    )


def _accepts(answer: object) -> bool:
    return isinstance(answer, types.ElicitResult) and answer.action == "accept"


def _refused(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
