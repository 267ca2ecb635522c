"""Middleware for an MCP server, in both eras of the protocol. It needs the `mcp` extra."""

import json
import re
import weakref
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import Any

from callvet.checking.ruleset import ToolRules
from callvet.checking.threads import on_own_loop
from callvet.data import not_done
from callvet.data.not_done import NotDone
from callvet.data.request import Request
from callvet.data.store import new_id
from callvet.history.events import Gap, as_text, called
from callvet.history.history import History
from callvet.history.messages import mcp_parts
from callvet.integrations.call_order import CallOrder
from callvet.integrations.gate import Gate, HostContext, Question
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Ending, Signals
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
_KEPT_CONVERSATIONS = 1000
_REMEMBERED_IDS = 100_000  # of conversations whose history was let go
_SIGNALS: Signals = {UrlElicitationRequiredError: "not_done"}
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
# The request state is a prefix, a ticket and, after approval, the tool's own state as JSON.
_ASKED, _APPROVED = "callvet-asked", "callvet-approved"


def definitions(server: MCPServer[Any]) -> list[types.Tool]:
    """The server's tools so far, for `Engine(rules, tools=...)`. It works inside an event loop or outside one."""
    tools: list[types.Tool] = on_own_loop(server.list_tools)
    for tool in tools:
        own = server._tool_manager.get_tool(tool.name)
        tool.input_schema = marked(tool.input_schema, own.fn_metadata.arg_model if own else None)
    return tools


class _Conversations:
    """The history of each conversation that was used lately, and the order of its calls."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[History, CallOrder]] = OrderedDict()
        self._dropped: OrderedDict[int, None] = OrderedDict()
        self._streams: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()

    def id_of_stream(self, ctx: Context) -> str:
        """Where there is no HTTP, as on stdio, one connection is one conversation."""
        return self._streams.setdefault(ctx.session._connection.outbound, new_id())

    def find(self, id: str) -> tuple[History, CallOrder]:
        if (found := self._kept.pop(id, None)) is None:
            found = History(), CallOrder()
            found[0].add([Gap()] if hash(id) in self._dropped else [])
        self._kept[id] = found
        if len(self._kept) > _KEPT_CONVERSATIONS:
            self._dropped[hash(self._kept.popitem(last=False)[0])] = None
        if len(self._dropped) > _REMEMBERED_IDS:
            self._dropped.popitem(last=False)
        return found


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
        self._conversations = _Conversations()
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
        own_id = conversation or (self._conversations.id_of_stream(ctx) if ctx.request is None else None)
        history, order = self._conversations.find(own_id) if own_id else (None, None)
        if (
            self._gate.engine.rules.counts_by_conversation
        ):  # otherwise a stream's id would only keep approvals from a new connection
            conversation = own_id
        call = object()
        try:
            async with (
                order.aturn(call, list(order.present)) if order and self._gate.uses_history else nullcontext()
            ):
                return await self._call(ctx, params, call_next, conversation, history)
        finally:
            if order and not order.present:
                order.ended.clear()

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
        arguments = _decoded(
            rules.tools.get(rules.real_names.get(params.name, params.name)), params.arguments or {}
        )
        request = Request(params.name, arguments, approved=ticket, conversation=conversation, history=history)
        admission = await self._gate.acheck(request, ctx)
        if (question := admission.question) and _can_ask(ctx):
            if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return _input_required(question)
            answer = await ctx.session.elicit_form(question["description"], _NO_FIELDS, ctx.request_id)
            if not _accepts(answer):
                return await self._denied(params.name, question["ticket"], answer)
            admission = await self._gate.acheck(request._replace(approved=question["ticket"]), ctx)
        if admission.refusal:
            return _refused(admission.refusal)
        execution, decision = admission.execution, admission.execution.decision
        params.arguments = admission.arguments
        # A repair may have moved JSON text to where the SDK would decode it.
        if not decision.observing and _decoded(decision.known_tool, params.arguments) != params.arguments:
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
                tool = execution.verdict.tool
                history.add([Gap(tool) if sent is None else called(tool, sent, mcp_parts(result))])
            failure: Ending = "not_done" if _never_started(result, params.name) else "failed"
            await execution.afinish(failure if result.is_error else "done")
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


def _never_started(result: types.CallToolResult, tool: str) -> bool:
    """Whether the server's own reading of the arguments refused them."""
    text = next((part.text for part in result.content if isinstance(part, types.TextContent)), "")
    return bool(
        re.match(rf"Error executing tool {re.escape(tool)}: \d+ validation errors? for \w+Arguments\n", text)
    )


def _decoded(tool: ToolRules | None, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the SDK will read them: where text or a container will do, it takes JSON text for JSON."""
    decoded = dict(arguments)
    for key, value in arguments.items():
        allowed = tool.shape.child(key).types if tool and key in tool.shape.names else frozenset()
        if isinstance(value, str) and "string" in allowed and allowed & {"array", "object"}:
            with suppress(ValueError, RecursionError):
                if isinstance(parsed := json.loads(value), list | dict | None):
                    decoded[key] = parsed
    return decoded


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
