"""Guarded function tools for the OpenAI Agents SDK. It needs the `openai-agents` extra."""

import copy
import inspect
import json
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import takewhile
from typing import Any

from callvet.data.not_done import NotDone
from callvet.data.request import Request
from callvet.history.events import Called, Gap, as_text, called
from callvet.history.history import restored_call, stored_call
from callvet.history.messages import parts_of
from callvet.integrations.call_order import CallOrder
from callvet.integrations.gate import Admission, Gate, HostContext, Offer, Question
from callvet.integrations.transcripts import Transcript
from callvet.reading.members import get
from callvet.runtime.engine import Engine
from callvet.runtime.execution import ending_of
from callvet.schemas.python_types import marked

try:
    from agents import (
        Agent,
        AgentBase,
        FunctionTool,
        ItemHelpers,
        ModelBehaviorError,
        RunContextWrapper,
        Tool,
        ToolApprovalItem,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
        ToolOutputText,
    )
    from agents import tool as sdk
    from agents.function_schema import function_schema
    from agents.tool_context import ToolContext
    from agents.util._approvals import evaluate_function_tool_approval
except ImportError as error:
    raise ImportError("this needs the `openai-agents` extra: pip install 'callvet[openai-agents]'") from error

__all__ = ["definitions", "guard", "question"]

_RECORDER = Agent[Any](name="callvet")
# How the SDK answers a call that failed or was denied. Its messages have no other mark of an error.
_SDK_ERRORS = ("An error occurred while running the tool", sdk.DEFAULT_APPROVAL_REJECTION_MESSAGE)


def definitions(tools: Iterable[FunctionTool]) -> list[dict[str, Any]]:
    """The tools' schemas, for `Engine(rules, tools=...)`."""
    found = []
    for tool in tools:
        schema = tool.params_json_schema
        if function := getattr(tool, "__wrapped__", None):  # a strict schema requires even what has a default
            loose = function_schema(
                function, name_override=tool.name, use_docstring_info=False, strict_json_schema=False
            )
            schema = marked(schema, loose.params_pydantic_model)
            schema["required"] = loose.params_json_schema.get("required", [])
            for name, field in loose.params_json_schema["properties"].items():
                if "default" in field and name in schema["properties"]:  # and it drops a default of None
                    schema["properties"][name]["default"] = field["default"]
        found.append({"name": tool.qualified_name, "description": tool.description, "parameters": schema})
    return found


def guard(
    engine: Engine, tools: Iterable[FunctionTool], *, context: HostContext[RunContextWrapper[Any]] = None
) -> list[Tool]:
    """Copies of the tools that check each call. `context` is a mapping, or a function of the run's context."""
    gate = Gate(engine, context)
    return [_Guarded(gate, tool).tool for tool in tools]


def question(run: RunContextWrapper[Any], call_id: str | None) -> Question | None:
    """What to show a person for an interruption, or None if it was not callvet that asked."""
    text = _recall(run, "question", call_id)
    return json.loads(text) if text else None


def _was_denied(run: RunContextWrapper[Any], call_id: str) -> bool:
    asked = question(run, call_id)
    return asked is not None and run.is_tool_approved(asked["name"], call_id) is False


def _conversation(run: RunContextWrapper[Any]) -> str | None:
    """The run's `group_id`. The SDK gives it to a tool but not to `needs_approval`, so it is kept once seen."""
    if isinstance(run, ToolContext) and run.run_config and run.run_config.group_id:
        _keep(run, "conversation", "", run.run_config.group_id)
    return _recall(run, "conversation", "")


def _recall(run: RunContextWrapper[Any], what: str, call_id: str | None) -> str | None:
    return run.get_rejection_message(_RECORDER.name, f"callvet:{what}:{call_id}")


def _keep(run: RunContextWrapper[Any], what: str, call_id: str, text: str) -> None:
    """Keep a text with the run, for `_recall`, so that it survives when the host stores the run.

    A stored RunState has no room for a library's own data, but it keeps the message of a rejection.
    So the text is the message on a call that does not exist, whose rejection allows and forbids nothing.
    It is a custom call because decisions on function calls are stored only for the run's own agents.
    """
    key = f"callvet:{what}:{call_id}"
    call = {"type": "custom_tool_call", "name": _RECORDER.name, "call_id": key, "input": ""}
    run.reject_tool(ToolApprovalItem(_RECORDER, call), rejection_message=text)


class _RunHistory:
    """One run's conversation. The SDK shows a tool the run's input, but not what its calls have given since."""

    def __init__(self, run: RunContextWrapper[Any]) -> None:
        self._order, self._transcript = CallOrder(), Transcript()
        self._ran: list[tuple[str, Called | Gap]] = []
        while stored := _recall(run, "ran", str(len(self._ran))):  # from before the run was stored
            id, call = json.loads(stored)
            self._ran.append((id, restored_call(call) or Gap()))

    @classmethod
    def of(cls, run: RunContextWrapper[Any]) -> "_RunHistory":
        """The run's history. Each call has its own context, so the run is known by the approvals they share."""
        if (key := id(run._approvals)) not in _histories:
            _histories[key] = run._approvals, cls(run)  # held, so that its id stays taken
            weakref.finalize(run.usage, _histories.pop, key, None)
        return _histories[key][1]

    def turn(
        self, run: RunContextWrapper[Any], call_id: str, ends: bool = True
    ) -> AbstractAsyncContextManager[None]:
        """Wait for the calls that the model made before this one, which the SDK lists in that order."""
        calls = run._tool_invocations
        earlier = takewhile(lambda id: id != call_id, calls)
        open_calls = [
            id for id in earlier if calls[id].invocation_type == "function_call" and not calls[id].completed
        ]
        return self._order.aturn(call_id, [id for id in open_calls if not _was_denied(run, id)], ends)

    def end(self, call_id: str) -> None:
        self._order.ended.add(call_id)

    def history(self, run: RunContextWrapper[Any]) -> Any:
        given = [
            item for item in run.turn_input if not str(get(item, "output"))[:100].startswith(_SDK_ERRORS)
        ]
        answered = {get(item, "call_id") for item in given if get(item, "output") is not None}
        newest = dict(self._ran)  # an agent used as a tool returns once for each of its own pauses
        return self._transcript.history_of(
            [*given, *(call for id, call in newest.items() if id not in answered)]
        )

    def add(self, run: RunContextWrapper[Any], call_id: str, call: Called | Gap) -> None:
        stored = stored_call(call) if isinstance(call, Called) else None
        _keep(run, "ran", str(len(self._ran)), json.dumps([call_id, stored]))
        self._ran.append((call_id, call))

    def add_gap(self, run: RunContextWrapper[Any]) -> None:
        """Note that a call ran and was not recorded, in case a reload adds a rule that reads the history."""
        if not (self._ran and isinstance(self._ran[-1][1], Gap)):
            self.add(run, f"gap {len(self._ran)}", Gap())


_histories: dict[int, tuple[object, _RunHistory]] = {}


class _Guarded:
    def __init__(self, gate: Gate[RunContextWrapper[Any]], own: FunctionTool) -> None:
        if not isinstance(own, FunctionTool):
            raise TypeError(f"only function tools can be guarded, not a {type(own).__name__}")
        self._gate, self._own, self._name = gate, own, own.qualified_name
        self.tool = copy.copy(own)
        self.tool.on_invoke_tool = self._invoke
        self.tool.is_enabled = self._is_enabled
        if own.output_json_schema is not None:  # such a tool may not answer in words, but a guardrail may
            screen = ToolInputGuardrail[Any](self._screen, "callvet")
            self.tool.tool_input_guardrails = [*(own.tool_input_guardrails or []), screen]
        self._refresh(None)

    async def _is_enabled(self, run: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
        """The SDK asks this before each request to the model, which makes it the time to follow the rules."""
        offer = self._refresh(lambda: run)
        await self._store_denials(run)
        if offer.hides(self._name):
            return False
        enabled = self._own.is_enabled(run, agent) if callable(self._own.is_enabled) else self._own.is_enabled
        return bool(await enabled if inspect.isawaitable(enabled) else enabled)

    def _unanswered(self, run: RunContextWrapper[Any]) -> list[str]:
        ids: list[str] = json.loads(_recall(run, "unanswered", self._name) or "[]")
        return ids

    async def _store_denials(self, run: RunContextWrapper[Any]) -> None:
        """Tell the store of denied calls. The SDK answers those itself, so they never reach the tool."""
        if ids := self._unanswered(run):
            answers = {id: run.is_tool_approved(self._name, id) for id in ids}
            for id, answer in answers.items():
                if answer is False and (asked := question(run, id)):
                    await self._gate.adeny(asked["ticket"])
            _keep(run, "unanswered", self._name, json.dumps([id for id in ids if answers[id] is None]))

    def _refresh(self, run: Callable[[], RunContextWrapper[Any]] | None) -> Offer:
        own, tool = self._own, self.tool
        offer = self._gate.offer("openai-responses", run, strict=own.strict_json_schema)
        if live := offer.definitions.get(self._name):
            tool.params_json_schema, tool.strict_json_schema = live["parameters"], live["strict"]
            tool.description = live.get("description", own.description)
        else:
            tool.params_json_schema, tool.strict_json_schema = own.params_json_schema, own.strict_json_schema
            tool.description = own.description
        # Given a function here, the SDK asks a person about any call that is not strict JSON.
        asks = own.needs_approval or self._gate.may_ask(self._name)
        tool.needs_approval = self._needs_approval if asks else False
        return offer

    async def _needs_approval(self, run: RunContextWrapper[Any], arguments: Any, call_id: str) -> bool:
        async with self._turn(run, call_id, ends=False):
            if (pauses := await self._must_pause(run, arguments, call_id)) and self._gate.uses_history:
                _RunHistory.of(run).end(call_id)
        return pauses

    def _turn(
        self, run: RunContextWrapper[Any], call_id: str, ends: bool = True
    ) -> AbstractAsyncContextManager[None]:
        return _RunHistory.of(run).turn(run, call_id, ends) if self._gate.uses_history else nullcontext()

    def _request(self, run: RunContextWrapper[Any], arguments: Any, **options: Any) -> Request:
        history = _RunHistory.of(run).history(run) if self._gate.uses_history else None
        return Request(self._name, arguments, conversation=_conversation(run), history=history, **options)

    async def _must_pause(self, run: RunContextWrapper[Any], arguments: Any, call_id: str) -> bool:
        admission = await self._gate.acheck(self._request(run, arguments, dry_run=True), run)
        if admission.question:
            _keep(run, "question", call_id, json.dumps(admission.question))
            _keep(run, "unanswered", self._name, json.dumps([*self._unanswered(run), call_id]))
            return True
        if admission.refusal:
            if self._own.needs_approval:  # which is being skipped, so the call must not pass a moment later
                _keep(run, "refusal", call_id, admission.refusal)
            return False
        own = await evaluate_function_tool_approval(self._own, run, json.dumps(admission.arguments), call_id)
        return own.outcome != "invoke"

    async def _check(self, run: ToolContext[Any], text: str, *, dry_run: bool = False) -> Admission:
        truncated = run.tool_call is not None and run.tool_call.status == "incomplete"
        asked = question(run, run.tool_call_id)  # the SDK invokes such a call only once it is approved
        request = self._request(run, text, truncated=truncated, dry_run=dry_run)
        return await self._gate.acheck(request._replace(approved=asked["ticket"] if asked else None), run)

    async def _screen(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        run = data.context
        async with self._turn(run, run.tool_call_id, ends=False):
            if refusal := (await self._check(run, run.tool_arguments, dry_run=True)).refusal:
                return ToolGuardrailFunctionOutput.reject_content(refusal)
        return ToolGuardrailFunctionOutput.allow()

    async def _invoke(self, run: ToolContext[Any], text: str) -> Any:
        async with self._turn(run, run.tool_call_id):
            return await self._run(run, text)

    def _remember(self, run: ToolContext[Any], sent: str, result: Any) -> None:
        history = _RunHistory.of(run)
        if not self._gate.uses_history:
            history.add_gap(run)
        elif isinstance(output := ItemHelpers._convert_tool_output(result), str):
            value = output if as_text(result) is None else result
            history.add(run, run.tool_call_id, called(self._name, sent, [value]))
        else:
            history.add(run, run.tool_call_id, called(self._name, sent, parts_of(output)))

    async def _run(self, run: ToolContext[Any], text: str) -> Any:
        if refusal := _recall(run, "refusal", run.tool_call_id):
            return refusal
        if started := _recall(run, "started", run.tool_call_id):  # it has been checked, and has spent
            run.tool_arguments, note = json.loads(started)
            result = await self._own.on_invoke_tool(run, run.tool_arguments)
            self._remember(run, run.tool_arguments, result)
            return _noted(result, note)
        admission = await self._check(run, text)
        if admission.refusal:
            return admission.refusal
        errors = []

        async def on_error(context: RunContextWrapper[Any], error: Exception) -> Any:
            """A decorated tool turns its own exceptions into text, so this is the only sign that it failed."""
            errors.append(error)
            unread = str(error).startswith(f"Invalid JSON input for tool {self._own.name}")
            never_started = isinstance(error, ModelBehaviorError) and unread
            await admission.execution.afinish("not_done" if never_started else ending_of(error))
            if isinstance(error, NotDone) and self._own.output_json_schema is None:
                return self._gate.not_done(self._name, error)
            return await sdk.maybe_invoke_function_tool_failure_error_function(
                function_tool=self._own, context=context, error=error
            )

        inner = sdk.set_function_tool_failure_error_function(copy.copy(self._own), on_error)
        run.tool_arguments = json.dumps(admission.arguments, ensure_ascii=False)
        note = admission.note if self._own.output_json_schema is None else ""
        if self._own._is_agent_tool:  # which is invoked again after each approval inside it
            _keep(run, "started", run.tool_call_id, json.dumps([run.tool_arguments, note]))
        try:
            async with admission.execution.arunning():
                result = await inner.on_invoke_tool(run, run.tool_arguments)
        except NotDone as error:
            return self._gate.not_done(self._name, error)
        if not errors:
            self._remember(run, run.tool_arguments, result)
        await admission.execution.afinish("done")
        return _noted(result, note)


def _noted(result: Any, note: str) -> Any:
    if not note:
        return result
    if isinstance(ItemHelpers._convert_tool_output(result), str):
        return f"{result}\n\n{note}"
    return [*(result if isinstance(result, list | tuple) else [result]), ToolOutputText(text=note)]
