"""Middleware for LangChain agents, and the two nodes of a plain LangGraph loop. It needs the `langchain` extra.

LangGraph runs a paused node again from its start, under whatever rules then hold. So the questions for a person
are worked out when the model answers and kept on its message, and a node interrupts from that record alone.
Rules that read the conversation need the calls in order, and `langchain_order` keeps their record.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self, cast
from uuid import UUID

from callvet.data.limits import LimitError
from callvet.data.not_done import NotDone
from callvet.data.request import Request
from callvet.integrations.gate import Admission, Gate, HostContext, Question
from callvet.integrations.transcripts import Transcripts
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Ending, Signals
from callvet.schemas.python_types import marked
from callvet.toolbox.responses import call_key
from callvet.toolbox.stop_reasons import is_whole

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.language_models import BaseChatModel, LanguageModelInput
    from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall, ToolMessage, convert_to_messages
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool
    from langchain_core.tracers.context import register_configure_hook
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.errors import GraphInterrupt, ParentCommand
    from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
    from langgraph.runtime import Runtime, get_runtime
    from langgraph.types import Command, interrupt

    from callvet.integrations.langchain_order import Steps, Task
except ImportError as error:
    raise ImportError("this needs the `langchain` extra: pip install 'callvet[langchain]'") from error

__all__ = ["Guard", "definitions"]

AnyTool = BaseTool | Callable[..., Any]
Reply = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Reply]
AsyncHandler = Callable[[ToolCallRequest], Awaitable[Reply]]
# The approval token, if a person was asked about the call, and the text for the model, if they said no.
Answer = tuple[str | None, str | None]

_QUESTIONS = "callvet_questions"
_ANSWERS = "callvet_answers"
_TASK = "callvet_task"
_UNPARSED = "INVALID_JSON"
# Each provider's own words reach `response_metadata` as they are.
_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_SIGNALS: Signals = {GraphInterrupt: "paused", ParentCommand: "done"}

_listener: ContextVar[BaseCallbackHandler | None] = ContextVar("callvet_listener", default=None)
register_configure_hook(_listener, inheritable=True)


def definitions(tools: Iterable[AnyTool]) -> list[dict[str, Any]]:
    """The tools' schemas, without injected arguments, for `Engine(rules, tools=...)`."""
    found = []
    for tool in _as_tools(tools):
        found.append(convert_to_openai_tool(tool))
        function = found[-1]["function"]
        function["parameters"] = marked(function["parameters"], tool.tool_call_schema)
    return found


class Guard(AgentMiddleware[Any, Any, Any]):
    """Checks every tool call of an agent. `context` is a mapping, or a function of LangGraph's `Runtime`."""

    def __init__(self, engine: Engine, *, context: HostContext[Runtime[Any]] = None) -> None:
        self._gate = Gate(engine, context)
        self._steps, self._transcripts = Steps(), Transcripts()

    def bind_tools(
        self, model: BaseChatModel, tools: Iterable[AnyTool], **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """In a plain graph, use this in place of `model.bind_tools`."""
        own = _as_tools(tools)

        def bound() -> Runnable[LanguageModelInput, AIMessage]:
            shown = self._shown(own)
            return model.bind_tools(shown, **options) if shown else model

        def call(messages: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            with _Sent(own) as sent:
                message = bound().invoke(messages, config)
            return self._review(message, sent)

        async def acall(messages: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            with _Sent(own) as sent:
                message = await bound().ainvoke(messages, config)
            return await self._areview(message, sent)

        return RunnableLambda(call, acall, name="callvet")

    def tool_node(self, tools: Sequence[AnyTool], **options: Any) -> ToolNode:
        """In a plain graph, use this in place of `ToolNode`. Approval needs `bind_tools` too."""
        return _GuardedNode(self, tools, **options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with _Sent(request.tools) as sent:
            response = handler(request.override(tools=self._shown(request.tools)))
        result = [self._review(m, sent) if isinstance(m, AIMessage) else m for m in response.result]
        return replace(response, result=result)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        with _Sent(request.tools) as sent:
            response = await handler(request.override(tools=self._shown(request.tools)))
        result = [await self._areview(m, sent) if isinstance(m, AIMessage) else m for m in response.result]
        return replace(response, result=result)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Reply:
        message = _origin(request.tool_call, request.state)
        if self._goes_in_order(message):
            return self._in_order(request, handler, Task(_calls(request.tool_call, message), self._steps))
        answer = self._ask(request.tool_call, _kept(request.tool_call, message))
        return self._run(request, handler, message, answer, self._said(request.state))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> Reply:
        message = _origin(request.tool_call, request.state)
        if self._goes_in_order(message):
            return await self._ain_order(
                request, handler, Task(_calls(request.tool_call, message), self._steps)
            )
        answer = self._ask(request.tool_call, _kept(request.tool_call, message))
        return await self._arun(request, handler, message, answer, self._said(request.state))

    def _shown(self, tools: Iterable[BaseTool | dict[str, Any]]) -> list[BaseTool | dict[str, Any]]:
        """The tools as this caller's model sees them. A dict is a provider's own tool, and is left as it is."""
        offer = self._gate.offer("anthropic", get_runtime)
        shown: list[BaseTool | dict[str, Any]] = []
        for tool in tools:
            if not (isinstance(tool, dict) or offer.shows(tool.name)):
                continue
            if isinstance(tool, dict) or (found := offer.definitions.get(tool.name)) is None:
                shown.append(tool)
            else:
                text = found.get("description", tool.description)
                shown.append(
                    tool.model_copy(update={"args_schema": found["input_schema"], "description": text})
                )
        return shown

    def _review(self, message: AIMessage, sent: "_Sent") -> AIMessage:
        message = sent.with_unparsed(message)
        message.tool_calls = _without_repeats(message.tool_calls)
        for call in self._doubtful(message):
            admission = self._gate.check(_request(call, message, dry_run=True), get_runtime())
            _keep(message, call, admission.question)
        return message

    async def _areview(self, message: AIMessage, sent: "_Sent") -> AIMessage:
        message = sent.with_unparsed(message)
        message.tool_calls = _without_repeats(message.tool_calls)
        for call in self._doubtful(message):
            admission = await self._gate.acheck(_request(call, message, dry_run=True), get_runtime())
            _keep(message, call, admission.question)
        return message

    def _doubtful(self, message: AIMessage) -> Iterator[ToolCall]:
        """The calls that may need approval. If rules read the history, each is asked about in its turn instead."""
        calls = () if self._gate.uses_history else message.tool_calls
        return (call for call in calls if call["id"] and self._gate.may_ask(call["name"]))

    def _goes_in_order(self, message: AIMessage | None) -> bool:
        was_asked_ahead = message is not None and _QUESTIONS in message.response_metadata
        return Task.has_notes() or (self._gate.uses_history and not was_asked_ahead and Task.is_possible())

    def _in_order(
        self, request: ToolCallRequest, handler: Handler, task: Task, key: str = "messages"
    ) -> Reply:
        call, position = request.tool_call, task.position_of(request.tool_call)
        if (reply := task.earlier_reply(position)) is not None:
            return cast(Reply, reply)
        with task.turn(position):
            message, said = _origin(call, request.state, key), self._said(request.state, key, task)
            if position not in task.questions and self._gate.may_ask(call["name"]):
                with self._history(said) as history:
                    trial = _request(call, message, dry_run=True, history=history)
                    task.questions[position] = self._gate.check(trial, get_runtime()).question
            answer = self._ask(call, task.questions.setdefault(position, None))
            task.ended(position, reply := self._run(request, handler, message, answer, said))
        return reply

    async def _ain_order(
        self, request: ToolCallRequest, handler: AsyncHandler, task: Task, key: str = "messages"
    ) -> Reply:
        call, position = request.tool_call, task.position_of(request.tool_call)
        if (reply := task.earlier_reply(position)) is not None:
            return cast(Reply, reply)
        async with task.aturn(position):
            message, said = _origin(call, request.state, key), self._said(request.state, key, task)
            if position not in task.questions and self._gate.may_ask(call["name"]):
                with self._history(said) as history:
                    trial = _request(call, message, dry_run=True, history=history)
                    task.questions[position] = (await self._gate.acheck(trial, get_runtime())).question
            answer = self._ask(call, task.questions.setdefault(position, None))
            task.ended(position, reply := await self._arun(request, handler, message, answer, said))
        return reply

    def _said(self, state: Any, key: str = "messages", task: Task | None = None) -> list[Any] | None:
        """The conversation's messages, with the replies that this step has had so far. None if no rule needs them."""
        if not (self._gate.uses_history and (messages := _messages_in(state, key))):
            return None
        replies = list(task.step.replies.values()) if task else []
        return [*convert_to_messages(messages), *_tool_messages(replies)]

    def _history(self, said: list[Any] | None) -> AbstractContextManager[Any]:
        return nullcontext() if said is None else self._transcripts.history_of((_thread(), said[0].id), said)

    def _ask(self, call: ToolCall, question: Question | None) -> Answer:
        """Interrupt for approval, in the format of LangChain's own. Any answer but `approve` is a denial."""
        if question is None:
            return None, None
        shown = {key: value for key, value in question.items() if key != "ticket"}
        answer = interrupt({"type": "tool_approval", "tool_call_id": call["id"], **shown})
        answer = answer if isinstance(answer, Mapping) else {}
        if answer.get("type") == "approve":
            return question["ticket"], None
        return question["ticket"], self._gate.denial(call["name"], answer.get("message"))

    def _run(
        self,
        request: ToolCallRequest,
        handler: Handler,
        message: AIMessage | None,
        answer: Answer,
        said: list[Any] | None,
    ) -> Reply:
        call, (ticket, denial) = request.tool_call, answer
        if ticket and denial:
            self._gate.deny(ticket)
            return _refused(call, denial)
        with self._history(said) as history:
            admission = self._gate.check(
                _request(call, message, approved=ticket, history=history), get_runtime()
            )
        if admission.refusal:
            return _refused(call, admission.refusal)
        try:
            with admission.execution.running(_SIGNALS), _ToolError() as seen:
                reply = handler(request.override(tool_call={**call, "args": admission.arguments}))
        except NotDone as error:
            return _refused(call, self._gate.not_done(call["name"], error))
        reply, ending = self._ended(admission, reply, call, seen)
        admission.execution.finish(ending)
        return reply

    async def _arun(
        self,
        request: ToolCallRequest,
        handler: AsyncHandler,
        message: AIMessage | None,
        answer: Answer,
        said: list[Any] | None,
    ) -> Reply:
        call, (ticket, denial) = request.tool_call, answer
        if ticket and denial:
            await self._gate.adeny(ticket)
            return _refused(call, denial)
        with self._history(said) as history:
            admission = await self._gate.acheck(
                _request(call, message, approved=ticket, history=history), get_runtime()
            )
        if admission.refusal:
            return _refused(call, admission.refusal)
        try:
            async with admission.execution.arunning(_SIGNALS):
                with _ToolError() as seen:
                    reply = await handler(request.override(tool_call={**call, "args": admission.arguments}))
        except NotDone as error:
            return _refused(call, self._gate.not_done(call["name"], error))
        reply, ending = self._ended(admission, reply, call, seen)
        await admission.execution.afinish(ending)
        return reply

    def _ended(
        self, admission: Admission, reply: Reply, call: ToolCall, seen: "_ToolError"
    ) -> tuple[Reply, Ending]:
        """The reply for the model, and how the tool ended. With `handle_tool_errors`, an exception is a reply."""
        if not _is_error(reply, call):
            return _noted(reply, call, admission.note), "done"
        verdict, decision = admission.execution.verdict, admission.execution.decision
        if (
            verdict.observed is not None
            and decision.rules.conditional
            and not (decision.known_tool or seen.started)
        ):
            # LangChain's own reply to an unknown tool lists every tool, even those hidden from this caller.
            return _refused(call, verdict.observed.feedback()), "not_done"
        if isinstance(seen.error, NotDone):
            return _refused(call, self._gate.not_done(call["name"], seen.error)), "not_done"
        return _noted(reply, call, admission.note), "not_done" if seen.never_started else "failed"


class _GuardedNode(ToolNode):
    """Asks every question, in order, before any call runs.

    A ToolNode's calls share one task. Interrupting from among them would run the others a second time on resume,
    and hand out the answers in whatever order the threads came. Where the rules read the conversation, the calls
    go one at a time instead, and a `Task` remembers those that have run.
    """

    def __init__(self, guard: Guard, tools: Sequence[AnyTool], **options: Any) -> None:
        def known(request: ToolCallRequest) -> tuple[AIMessage | None, Answer, list[Any] | None]:
            answers = request.runtime.config["configurable"][_ANSWERS]
            message, answer = answers[request.tool_call["id"]]
            return message, answer, guard._said(request.state, self._messages_key)

        def run(request: ToolCallRequest, handler: Handler) -> Reply:
            if task := request.runtime.config["configurable"][_TASK]:
                return guard._in_order(request, handler, task, self._messages_key)
            return guard._run(request, handler, *known(request))

        async def arun(request: ToolCallRequest, handler: AsyncHandler) -> Reply:
            if task := request.runtime.config["configurable"][_TASK]:
                return await guard._ain_order(request, handler, task, self._messages_key)
            return await guard._arun(request, handler, *known(request))

        super().__init__(tools, wrap_tool_call=run, awrap_tool_call=arun, **options)
        self._guard = guard

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime) -> Any:
        denied: list[str] = []
        try:
            config = self._with_answers(input, config, denied)
        finally:  # a later question may pause the node
            for ticket in denied:
                self._guard._gate.deny(ticket)
        return super()._func(input, config, runtime)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Runtime) -> Any:
        denied: list[str] = []
        try:
            config = self._with_answers(input, config, denied)
        finally:
            for ticket in denied:
                await self._guard._gate.adeny(ticket)
        return await super()._afunc(input, config, runtime)

    def _parse_input(self, input: Any) -> Any:
        calls, kind = super()._parse_input(input)
        return _without_repeats(calls), kind

    def _with_answers(self, input: Any, config: RunnableConfig, denied: list[str]) -> RunnableConfig:
        state = self._extract_state(input, config)
        answers: dict[str | None, tuple[AIMessage | None, Answer]] = {}
        calls = self._parse_input(input)[0]
        in_order = bool(calls) and self._guard._goes_in_order(_origin(calls[0], state, self._messages_key))
        for call in () if in_order else calls:
            message = _origin(call, state, self._messages_key)
            ticket, denial = self._guard._ask(call, _kept(call, message))
            denied += [ticket] if ticket and denial else []
            if denial or call["id"] not in answers:  # where a model repeats an id, one denial stops them all
                answers[call["id"]] = message, (ticket, denial)
        own = {_ANSWERS: answers, _TASK: Task(calls, None) if in_order else None}
        return {**config, "configurable": {**config.get("configurable", {}), **own}}


class _Listener(BaseCallbackHandler):
    """Hears LangChain's callbacks inside a `with` block."""

    run_inline = True

    def __enter__(self) -> Self:
        self._token = _listener.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _listener.reset(self._token)


class _ToolError(_Listener):
    """Hears what a tool raises, before its node turns that into text. Tools that it calls in turn do not count."""

    error: BaseException | None = None
    never_started = False  # the error came from LangChain's own reading of the arguments
    _run_id: UUID | None = None

    @property
    def started(self) -> bool:
        return self._run_id is not None

    def on_tool_start(self, *_: Any, run_id: UUID, **options: Any) -> None:
        self._run_id = self._run_id or run_id

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **options: Any) -> None:
        if run_id == self._run_id:
            below = error.__traceback__ and error.__traceback__.tb_next
            self.error = error
            self.never_started = bool(below and below.tb_frame.f_code.co_name == "_to_args_and_kwargs")


class _Sent(_Listener):
    """Hears what the model streams. LangChain closes text that is cut off, so that `{"n": 10` looks whole."""

    def __init__(self, tools: Iterable[object]) -> None:
        self._names = {tool.name for tool in tools if isinstance(tool, BaseTool)}
        self._streams: dict[UUID, list[AIMessageChunk]] = {}

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **options: Any) -> None:
        if (
            isinstance(message := getattr(chunk, "message", None), AIMessageChunk)
            and message.tool_call_chunks
        ):
            self._streams.setdefault(run_id, []).append(message)

    def with_unparsed(self, message: AIMessage) -> AIMessage:
        """Calls that do not parse reach no hook, and end the run. Carry their text in calls that do."""
        streamed = (
            call for first, *rest in self._streams.values() for call in (first + rest).tool_call_chunks
        )
        # No text means no arguments only if the stream reached its end.
        empty = "{}" if any(message.response_metadata.get(key) for key in _STOP_KEYS) else "{"
        broken = {call["id"]: text for call in streamed if not _parses(text := call["args"] or empty)}
        calls, invalid = [], []
        for call in message.tool_calls:
            was_closed = call["id"] in broken and call["name"] in self._names
            calls.append({**call, "args": {_UNPARSED: broken[call["id"]]}} if was_closed else call)
        for bad in message.invalid_tool_calls:
            if bad["id"] and (name := bad["name"]) and name in self._names:
                calls.append(
                    ToolCall(name=name, args={_UNPARSED: bad["args"]}, id=bad["id"], type="tool_call")
                )
            else:
                invalid.append(bad)
        return message.model_copy(update={"tool_calls": calls, "invalid_tool_calls": invalid})


def _parses(text: str) -> bool:
    try:
        return not jsontext.parse(text, {})[1]
    except (NotJSONError, LimitError):
        return False


def _as_tools(tools: Iterable[AnyTool]) -> list[BaseTool]:
    return list(ToolNode(list(tools)).tools_by_name.values())


def _keep(message: AIMessage, call: ToolCall, question: Question | None) -> None:
    if question:
        questions = {**message.response_metadata.get(_QUESTIONS, {}), call["id"]: question}
        message.response_metadata = {**message.response_metadata, _QUESTIONS: questions}


def _kept(call: ToolCall, message: AIMessage | None) -> Question | None:
    question: Question | None = (
        message.response_metadata.get(_QUESTIONS, {}).get(call["id"]) if message else None
    )
    return question


def _calls(call: ToolCall, message: AIMessage | None) -> list[ToolCall]:
    return message.tool_calls if message else [call]


def _messages_in(state: Any, key: str) -> list[Any]:
    if not isinstance(state, list):
        state = state.get(key, []) if isinstance(state, Mapping) else getattr(state, key, [])
    return list(state)


def _thread() -> str | None:
    thread = get_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _origin(call: ToolCall, state: Any, key: str = "messages") -> AIMessage | None:
    """The model's message that holds the call."""
    replies = (message for message in reversed(_messages_in(state, key)) if isinstance(message, AIMessage))
    return next((m for m in replies if any(own["id"] == call["id"] for own in m.tool_calls)), None)


def _without_repeats(calls: list[ToolCall]) -> list[ToolCall]:
    """Drop repeated calls, since some gateways send the same call twice under one id."""
    keys = (call_key(call["id"] or index, call["name"], call["args"]) for index, call in enumerate(calls))
    return list(dict(zip(keys, calls, strict=True)).values())


def _request(call: ToolCall, message: AIMessage | None, **options: Any) -> Request:
    arguments = call["args"][_UNPARSED] if call["args"].keys() == {_UNPARSED} else call["args"]
    metadata = message.response_metadata if message else {}
    reasons = [metadata[key] for key in _STOP_KEYS if key in metadata]
    truncated = bool(reasons) and not is_whole(next(filter(None, reasons), None))
    return Request(call["name"], arguments, truncated=truncated, conversation=_thread(), **options)


def _refused(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def _tool_messages(reply: object) -> Iterator[ToolMessage]:
    """The tool messages in a reply, including those nested in a `Command`."""
    if isinstance(reply, ToolMessage):
        yield reply
    elif isinstance(reply, Command):
        yield from _tool_messages(reply.update)
    elif isinstance(reply, list | dict):
        for part in reply.values() if isinstance(reply, dict) else reply:
            yield from _tool_messages(part)


def _messages(reply: Reply, call: ToolCall) -> Iterator[ToolMessage]:
    """The messages that answer the call."""
    return (message for message in _tool_messages(reply) if message.tool_call_id == call["id"])


def _is_error(reply: Reply, call: ToolCall) -> bool:
    return any(message.status == "error" for message in _messages(reply, call))


def _noted(reply: Reply, call: ToolCall, note: str) -> Reply:
    if note:
        for message in _messages(reply, call):
            if isinstance(message.content, str):
                message.content = f"{message.content}\n\n{note}"
            else:
                message.content = [*message.content, {"type": "text", "text": note}]
    return reply
