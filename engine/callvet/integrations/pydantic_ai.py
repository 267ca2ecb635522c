"""A capability for Pydantic AI agents. It needs the `pydantic-ai` extra.

A call is checked twice. The check before validation supplies the arguments and spends nothing, since a validated
call may never run. The check before execution spends.
"""

import copy
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Self

from callvet.integrations.gate import Attempt, Gate, HostContext, Outcome
from callvet.runtime.engine import Engine
from callvet.toolbox.responses import CUT_OFF
from callvet.wording import say

try:
    from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
    from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn
except ImportError as error:
    raise ImportError("this needs the `pydantic-ai` extra: pip install 'callvet[pydantic-ai]'") from error

__all__ = ["Guard", "definitions"]

Arguments = dict[str, Any]

_TICKETS = "callvet_tickets"


def definitions(tools: Iterable[Tool[Any] | Callable[..., Any] | FunctionToolset[Any]]) -> list[Any]:
    """The schemas of these tools, functions and function toolsets, for `Engine(rules, tools=...)`."""
    found: list[Tool[Any]] = []
    for each in tools:
        toolset = each if isinstance(each, FunctionToolset) else FunctionToolset([each])
        found += toolset.tools.values()
    return [
        {"name": own.name, "description": own.description, "parameters": own.parameters_json_schema}
        for own in (tool.tool_def for tool in found)
    ]


class _Validated(NamedTuple):
    attempt: Attempt
    ticket: str | None
    outcome: Outcome


class Guard(AbstractCapability[Any]):
    """Checks every tool call of an agent. `context` is a mapping, or a function of the `RunContext`."""

    def __init__(self, engine: Engine, *, context: HostContext[RunContext[Any]] = None) -> None:
        self._gate = Gate(engine, context)
        self._calls: dict[str, _Validated] = {}

    @classmethod
    def get_serialization_name(cls) -> None:
        """An engine cannot be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        guard = copy.copy(self)
        guard._calls = {}
        return guard

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        live = self._gate.definitions("anthropic")
        return [
            replace(
                own,
                parameters_json_schema=found["input_schema"],
                description=found.get("description", own.description),
            )
            for own in tool_defs
            if (found := live.get(own.name))
        ]

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: str | Arguments
    ) -> str:
        response = _origin(ctx, call)
        truncated = response is not None and (
            response.finish_reason in CUT_OFF or response.state == "incomplete"  # a stream that broke off
        )
        attempt = Attempt(call.tool_name, args, ctx.conversation_id or ctx.run_id, truncated)
        ticket = _ticket(ctx, call, response) if ctx.tool_call_approved else None
        external = tool_def.kind == "external"  # the host runs it, so this is its only check
        outcome = await self._gate.acheck(attempt, ctx, ticket, dry_run=not external)
        if outcome.refusal and (external or ctx.tool_call_approved or not outcome.question):
            raise ToolFailed(outcome.refusal)  # a second ModelRetry would end the run
        if external:
            call.args = outcome.arguments
        self._calls[call.tool_call_id] = _Validated(attempt, ticket, outcome)
        # As text, because strict Pydantic types such as dates are read from JSON but not from a dict.
        return json.dumps(outcome.question["args"] if outcome.question else outcome.arguments)

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Arguments
    ) -> Arguments:
        if question := self._calls[call.tool_call_id].outcome.question:
            if response := _origin(ctx, call):  # the message history is what hosts store
                metadata = response.metadata or {}
                tickets = {**metadata.get(_TICKETS, {}), call.tool_call_id: question["ticket"]}
                response.metadata = {**metadata, _TICKETS: tickets}
            raise ApprovalRequired(dict(question))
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
        attempt, ticket, earlier = self._calls[call.tool_call_id]
        outcome = await self._gate.acheck(attempt, ctx, ticket)
        if outcome.refusal:
            raise ToolFailed(outcome.refusal)
        if attempt.tool != call.tool_name or outcome.arguments != earlier.verdict.arguments:
            await outcome.release()  # `args` came from the earlier check
            raise ToolFailed(self._unchecked(call))
        async with outcome.running(CallDeferred):
            result = await handler(args)
        return _noted(result, outcome.verdict.feedback())

    def _unchecked(self, call: ToolCallPart) -> str:
        return say(self._gate.engine.rules.language, "adapter_unchecked", tool=call.tool_name)


def _origin(ctx: RunContext[Any], call: ToolCallPart) -> ModelResponse | None:
    """The model's response that holds the call."""
    responses = (message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
    return next(
        (r for r in responses if any(own.tool_call_id == call.tool_call_id for own in r.tool_calls)), None
    )


def _ticket(ctx: RunContext[Any], call: ToolCallPart, response: ModelResponse | None) -> str | None:
    """From the history or, where that has lost it, from the metadata that the host passed back."""
    given = ctx.tool_call_metadata.get("ticket") if isinstance(ctx.tool_call_metadata, dict) else None
    kept = (response.metadata or {}).get(_TICKETS, {}).get(call.tool_call_id) if response else None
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
