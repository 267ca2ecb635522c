"""A capability for Pydantic AI agents. It needs the `pydantic-ai` extra.

A call is checked twice. The check before validation supplies the arguments and spends nothing, since a validated
call may never run. The check before execution spends. Every call of a response is validated before any runs, so
what the rules say of the conversation is left to the second check.
"""

import copy
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

from callvet.data.not_done import NotDone
from callvet.data.request import Request
from callvet.history.events import Called, as_text, called
from callvet.integrations.gate import Admission, Gate, HostContext
from callvet.integrations.transcripts import Transcript
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Signals
from callvet.schemas.python_types import marked
from callvet.toolbox.responses import call_key
from callvet.toolbox.stop_reasons import is_whole
from callvet.wording import say

try:
    from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition, ToolDenied
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
    from pydantic_ai.messages import (
        ModelResponse,
        TextContent,
        ToolCallPart,
        ToolReturn,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
except ImportError as error:
    raise ImportError("this needs the `pydantic-ai` extra: pip install 'callvet[pydantic-ai]'") from error

__all__ = ["Guard", "definitions"]

Arguments = dict[str, Any]

_TICKETS = "callvet_tickets"
# An external call's arguments are corrected in place for the host, and may then hold a private list's entry.
# The originals are kept under this key, and put back before the model sees the call again.
_SENT = "callvet_sent"
_SIGNALS: Signals = {ApprovalRequired: "paused", CallDeferred: "done"}


def definitions(tools: Iterable[Tool[Any] | Callable[..., Any] | FunctionToolset[Any]]) -> list[Any]:
    """The schemas of these tools, functions and function toolsets, for `Engine(rules, tools=...)`."""
    found: list[Tool[Any]] = []
    for each in tools:
        toolset = each if isinstance(each, FunctionToolset) else FunctionToolset([each])
        found += toolset.tools.values()
    return [
        {
            "name": own.name,
            "description": own.description,
            "parameters": marked(own.parameters_json_schema, function),
        }
        for own, function in ((tool.tool_def, tool.function) for tool in found)
    ]


class _Validated(NamedTuple):
    request: Request
    admission: Admission
    is_postponed: bool = False  # the calls before it have yet to run, and may change its verdict


class Guard(AbstractCapability[Any]):
    """Checks every tool call of an agent. `context` is a mapping, or a function of the `RunContext`."""

    def __init__(self, engine: Engine, *, context: HostContext[RunContext[Any]] = None) -> None:
        self._gate = Gate(engine, context)
        self._calls: dict[str, _Validated] = {}
        self._transcript = Transcript()
        # The calls that have run in this step, by id. Their results are in no message yet.
        self._ran: dict[str, Called] = {}

    @classmethod
    def get_serialization_name(cls) -> None:
        """An engine cannot be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        guard = copy.copy(self)
        guard._calls, guard._transcript, guard._ran = {}, Transcript(), {}
        return guard

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        offer = self._gate.offer("anthropic", lambda: ctx)
        if self._gate.uses_history:
            tool_defs = [replace(own, sequential=True) for own in tool_defs]
        return [
            replace(
                own,
                parameters_json_schema=found["input_schema"],
                description=found.get("description", own.description),
            )
            if (found := offer.definitions.get(own.name))
            else own
            for own in tool_defs
            if offer.shows(own.name)
        ]

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """Store the denials that a run is resumed with, before any other call can end it."""
        for id, answer in (getattr(node, "tool_call_results", None) or {}).items():
            if isinstance(answer, ToolDenied) and (ticket := _ticket(ctx, id)):
                await self._gate.adeny(ticket)
        return node

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Store the denials that were given within the run, and show the model its calls as it sent them."""
        self._ran = {}
        for response in (each for each in request_context.messages if isinstance(each, ModelResponse)):
            sent = (response.metadata or {}).pop(_SENT, {})
            for call in response.tool_calls if sent else ():
                call.args = sent.get(call.tool_call_id, call.args)
        for part in request_context.messages[-1].parts if request_context.messages else ():
            denied = isinstance(part, ToolReturnPart) and part.outcome == "denied" and part.tool_call_id
            if denied and (ticket := _ticket(ctx, denied)):
                await self._gate.adeny(ticket)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Drop repeated calls, since some gateways send the same call twice under one id."""
        first = {call_key(c.tool_call_id, c.tool_name, c.args): c for c in reversed(response.tool_calls)}
        if len(first) == len(response.tool_calls):
            return response
        kept = {id(call) for call in first.values()}
        parts = {id(p): p for p in response.parts if not isinstance(p, ToolCallPart) or id(p) in kept}
        return replace(response, parts=list(parts.values()))

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: str | Arguments
    ) -> str:
        external = tool_def.kind == "external"  # the host runs it, so this is its only check
        response = _origin(ctx, call.tool_call_id)
        request = Request(
            call.tool_name,
            args,
            truncated=_broke_off(response),
            approved=_ticket(ctx, call.tool_call_id) if ctx.tool_call_approved else None,
            conversation=ctx.conversation_id or ctx.run_id,
        )
        admission = await self._gate.acheck(
            request._replace(dry_run=not external, history=self._history(ctx)), ctx
        )
        has_others = response is not None and len(response.tool_calls) > 1
        is_postponed = has_others and admission.may_change and not external
        if (
            admission.refusal
            and not is_postponed
            and (external or ctx.tool_call_approved or not admission.question)
        ):
            raise ToolFailed(admission.refusal)  # a second ModelRetry would end the run
        if external:
            if any(change.private for change in admission.execution.verdict.corrections):
                _keep(response, _SENT, call.tool_call_id, call.args)
            call.args = admission.arguments
        self._calls[call.tool_call_id] = _Validated(request, admission, is_postponed)
        # As text, because strict Pydantic types such as dates are read from JSON but not from a dict.
        return json.dumps(admission.arguments)

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Arguments
    ) -> Arguments:
        validated = self._calls[call.tool_call_id]
        if not validated.is_postponed:
            _ask_if_needed(ctx, call, validated.admission)
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Arguments,
        handler: Callable[[Arguments], Awaitable[Any]],
    ) -> Any:
        if call.tool_call_id not in self._calls:  # another capability skipped validation
            raise ToolFailed(self._unchecked(call))
        request, earlier, _ = self._calls[call.tool_call_id]
        admission = await self._gate.acheck(request._replace(history=self._history(ctx)), ctx)
        if self._gate.uses_history and not ctx.tool_call_approved:
            _ask_if_needed(ctx, call, admission)
        if admission.refusal:
            raise ToolFailed(admission.refusal)
        if request.tool != call.tool_name or admission.arguments != earlier.arguments:
            await admission.execution.afinish("not_done")  # `args` came from the earlier check
            raise ToolFailed(self._unchecked(call))
        sent = as_text(admission.arguments) if self._gate.uses_history else None
        try:
            async with admission.execution.arunning(_SIGNALS):
                result = await handler(args)
        except NotDone as error:
            raise ToolFailed(self._gate.not_done(call.tool_name, error)) from error
        if sent is not None:
            value = result.return_value if isinstance(result, ToolReturn) else result
            self._ran[call.tool_call_id] = called(call.tool_name, sent, [value])
        await admission.execution.afinish("done")
        return _noted(result, admission.note)

    def _history(self, ctx: RunContext[Any]) -> Any:
        if not self._gate.uses_history:
            return None
        return self._transcript.history_of(
            [*_events(ctx, self._gate.engine.rules.taken_names), *self._ran.values()]
        )

    def _unchecked(self, call: ToolCallPart) -> str:
        return say(self._gate.engine.rules.language, "adapter_unchecked", tool=call.tool_name)


def _ask_if_needed(ctx: RunContext[Any], call: ToolCallPart, admission: Admission) -> None:
    if question := admission.question:
        _keep(_origin(ctx, call.tool_call_id), _TICKETS, call.tool_call_id, question["ticket"])
        raise ApprovalRequired(dict(question))


def _events(ctx: RunContext[Any], tools: list[str]) -> Iterator[dict[str, Any]]:
    """The run's messages, as a History reads them."""
    arguments: dict[str, Any] = {}
    for message in ctx.messages:
        returns = [part for part in message.parts if isinstance(part, ToolReturnPart)]
        # A tool's `ToolReturn.content` follows its result as a user's prompt, and nothing tells the two apart.
        may_be_tools = any(part.tool_name in tools for part in returns)
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                arguments[part.tool_call_id] = part.args
            elif (
                isinstance(part, ToolReturnPart)
                and part.outcome == "success"
                and part.tool_call_id in arguments
            ):
                sent = arguments[part.tool_call_id]
                yield {"tool": part.tool_name, "arguments": sent, "result": part.content, "error": False}
            elif isinstance(part, UserPromptPart) and (not may_be_tools or part.content == ctx.prompt):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (item.content if isinstance(item, TextContent) else item for item in items)
                yield from ({"user": text} for text in texts if isinstance(text, str))


def _keep(response: ModelResponse | None, key: str, id: str, value: Any) -> None:
    """Keep something about a call in the message history, which is what hosts store."""
    if response:
        metadata = response.metadata or {}
        response.metadata = {**metadata, key: {**metadata.get(key, {}), id: value}}


def _broke_off(response: ModelResponse | None) -> bool:
    """Whether the response was cut off. A reason that Pydantic AI does not know is in the provider's details."""
    if response is None:
        return False
    reason = response.finish_reason or (response.provider_details or {}).get("finish_reason")
    return response.state == "incomplete" or not is_whole(reason or "stop")


def _origin(ctx: RunContext[Any], id: str) -> ModelResponse | None:
    """The model's response that holds the call."""
    responses = (message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
    return next((r for r in responses if any(own.tool_call_id == id for own in r.tool_calls)), None)


def _ticket(ctx: RunContext[Any], id: str) -> str | None:
    """The call's approval token, from the history or else from the metadata that the host passed back."""
    given = ctx.tool_call_metadata.get("ticket") if isinstance(ctx.tool_call_metadata, dict) else None
    response = _origin(ctx, id)
    kept = (response.metadata or {}).get(_TICKETS, {}).get(id) if response else None
    ticket = kept or given
    return ticket if isinstance(ticket, str) else None


def _noted(result: Any, note: str) -> Any:
    """Text gains the note. Any other value is left whole, and the note follows it."""
    if not note:
        return result
    if isinstance(result, str):
        return f"{result}\n\n{note}"
    if not isinstance(result, ToolReturn):
        return ToolReturn(result, content=note)
    content = [result.content] if isinstance(result.content, str) else result.content or []
    return replace(result, content=[*content, note])
