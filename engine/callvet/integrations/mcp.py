"""Middleware for an MCP server, in both eras of the protocol. It needs the `mcp` extra."""

import json
import weakref
from collections.abc import Awaitable, Callable
from typing import Any

from callvet.checking.threads import on_own_loop
from callvet.data import not_done
from callvet.data.not_done import NotDone
from callvet.data.request import Request
from callvet.data.store import new_id
from callvet.history.events import as_text
from callvet.history.history import History
from callvet.integrations.gate import Gate, HostContext, Question
from callvet.integrations.mcp_calls import NO_FIELDS, Conversations, decoded, failure_of, in_turn, remember
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Signals
from callvet.schemas.python_types import marked
from callvet.wording import say

try:
    from mcp import UrlElicitationRequiredError, types
    from mcp.server import MethodMiddleware, ServerRequestContext
    from mcp.server.mcpserver import MCPServer
    from mcp_types.version import MODERN_PROTOCOL_VERSIONS
except ImportError as error:
    raise ImportError("this needs the `mcp` extra: pip install 'callvet[mcp]'") from error

__all__ = ["Guard", "definitions"]

Context = ServerRequestContext[Any]

_KEY = "callvet"
_SIGNALS: Signals = {UrlElicitationRequiredError: "not_done"}
# The request state is a prefix, a ticket and, after approval, the tool's own state as JSON.
_ASKED, _APPROVED = "callvet-asked", "callvet-approved"


def definitions(server: MCPServer[Any]) -> list[types.Tool]:
    """The server's tools so far, for `Engine(rules, tools=...)`. It works inside an event loop or outside one."""
    tools: list[types.Tool] = on_own_loop(server.list_tools)
    for tool in tools:
        own = server._tool_manager.get_tool(tool.name)
        tool.input_schema = marked(tool.input_schema, own.fn_metadata.arg_model if own else None)
    return tools


class Guard(MethodMiddleware):
    """Checks every `tools/call`. `context` is a mapping, or a function of the `ServerRequestContext`.

    `conversation` is such a function too, for a transport that has no sessions.
    Raises LoadError if a rule needs the user's own words.
    """

    def __init__(
        self,
        engine: Engine,
        *,
        context: HostContext[Context] = None,
        conversation: Callable[[Context], str | None] | None = None,
    ) -> None:
        engine.expect_no_user_words()
        self._gate = Gate(engine, context)
        self._conversations = Conversations()
        self._streams: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()
        self._conversation = conversation or _session_id

    async def on_list_tools(
        self,
        ctx: Context,
        params: types.PaginatedRequestParams,
        call_next: Callable[[Context, types.PaginatedRequestParams], Awaitable[types.ListToolsResult]],
    ) -> types.ListToolsResult:
        result = await call_next(ctx, params)
        offer = self._gate.offer("mcp", lambda: ctx)
        result.tools = [tool for tool in result.tools if offer.shows(tool.name)]
        for tool in result.tools:
            if live := offer.definitions.get(tool.name):
                tool.input_schema = live["inputSchema"]
                tool.description = live.get("description", tool.description)
        return result

    async def on_call_tool(
        self,
        ctx: Context,
        params: types.CallToolRequestParams,
        call_next: Callable[[Context, types.CallToolRequestParams], Awaitable[types.Result]],
    ) -> types.Result:
        conversation = self._conversation(ctx)
        own_id = conversation or (self._id_of_stream(ctx) if ctx.request is None else None)
        history, order = self._conversations.find(own_id) if own_id else (None, None)
        # Unless a budget needs it, a stream's id would only stop an approval from outlasting its connection.
        if self._gate.engine.rules.counts_by_conversation:
            conversation = own_id
        async with in_turn(order if self._gate.uses_history else None):
            return await self._call(ctx, params, call_next, conversation, history)

    def _id_of_stream(self, ctx: Context) -> str:
        """Where there is no HTTP, as on stdio, one connection is one conversation."""
        return self._streams.setdefault(ctx.session._connection.outbound, new_id())

    async def _call(
        self,
        ctx: Context,
        params: types.CallToolRequestParams,
        call_next: Callable[[Context, types.CallToolRequestParams], Awaitable[types.Result]],
        conversation: str | None,
        history: History | None,
    ) -> types.Result:
        stage, ticket, own_state = _read_state(params.request_state)
        if stage == _ASKED and ticket:
            if not _accepts(answer := (params.input_responses or {}).get(_KEY)):
                return await self._denied(params.name, ticket, answer)
            params.input_responses = None
        params.request_state = own_state
        rules = self._gate.engine.rules
        arguments = decoded(
            rules.tools.get(rules.real_names.get(params.name, params.name)), params.arguments or {}
        )
        request = Request(params.name, arguments, approved=ticket, conversation=conversation, history=history)
        admission = await self._gate.acheck(request, ctx)
        if (question := admission.question) and _can_ask(ctx):
            if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return _input_required(question)
            answer = await ctx.session.elicit_form(question["description"], NO_FIELDS, ctx.request_id)
            if not _accepts(answer):
                return await self._denied(params.name, question["ticket"], answer)
            admission = await self._gate.acheck(request._replace(approved=question["ticket"]), ctx)
        if admission.refusal:
            return _refused(admission.refusal)
        execution, decision = admission.execution, admission.execution.decision
        params.arguments = admission.arguments
        # A repair may have moved JSON text to where the SDK would decode it.
        if not decision.observing and decoded(decision.known_tool, params.arguments) != params.arguments:
            await execution.afinish("not_done")
            return _refused(say(rules.language, "adapter_json_text", tool=execution.verdict.tool))
        sent = as_text(params.arguments) if rules.uses_history else None
        try:
            async with execution.arunning(_SIGNALS):
                with not_done.collecting() as made:
                    result = await call_next(ctx, params)
        except NotDone as error:
            return _refused(self._gate.not_done(params.name, error))
        if isinstance(result, types.InputRequiredResult):  # the tool's own question: the call will come again
            await execution.afinish("paused")
            if ticket:
                result.request_state = f"{_APPROVED} {ticket} {json.dumps(result.request_state)}"
        elif isinstance(result, types.CallToolResult):
            if result.is_error and (cause := _that_ended_the_tool(made, params)):
                await execution.afinish("not_done")
                return _refused(self._gate.not_done(params.name, cause))
            if history and not result.is_error:
                remember(history, execution.verdict.tool, sent, result)
            await execution.afinish(failure_of(result, params.name) if result.is_error else "done")
            if admission.note:
                result.content.append(types.TextContent(text=admission.note))
        return result

    async def _denied(self, tool: str, ticket: str, answer: object) -> types.CallToolResult:
        if isinstance(answer, types.ElicitResult):  # a request with no answer in it decides nothing
            await self._gate.adeny(ticket)
        return _refused(self._gate.denial(tool))


def _session_id(ctx: Context) -> str | None:
    header: str | None = (getattr(ctx.request, "headers", None) or {}).get("mcp-session-id")
    return header


def _that_ended_the_tool(made: list[NotDone], params: types.CallToolRequestParams) -> NotDone | None:
    """The server turns exceptions into text. One's traceback starts where it was caught, which must be in this call."""
    for error in made:
        frame = error.__traceback__ and error.__traceback__.tb_frame
        if frame and frame.f_globals.get("__name__", "").startswith("mcp."):
            name, arguments = (
                getattr(frame.f_locals.get("self"), "name", None),
                frame.f_locals.get("arguments"),
            )
            if (name, arguments) == (params.name, params.arguments):
                return error
    return None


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
    form = types.ElicitRequestFormParams(message=question["description"], requested_schema=NO_FIELDS)
    return types.InputRequiredResult(
        input_requests={_KEY: types.ElicitRequest(params=form)},
        request_state=f"{_ASKED} {question['ticket']}",
    )


def _accepts(answer: object) -> bool:
    return isinstance(answer, types.ElicitResult) and answer.action == "accept"


def _refused(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
