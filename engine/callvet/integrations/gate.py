"""What the framework adapters share: whether a call may run, what a person is asked, what the model is shown."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Generic, NamedTuple, TypeAlias, TypedDict, TypeVar

from callvet.checking.failures import logger
from callvet.checking.ruleset import RuleSet
from callvet.checking.visibility import hidden_tools
from callvet.data.findings import Status
from callvet.data.not_done import NotDone
from callvet.data.quoting import clip, quote
from callvet.data.request import Request
from callvet.data.store import StoreError
from callvet.export import formats
from callvet.loading.imports import HOST
from callvet.loading.server_tools import SERVER
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Execution
from callvet.schemas.tool_names import Format
from callvet.toolbox.results import not_done_text
from callvet.wording import say

RunT = TypeVar("RunT")
HostContext: TypeAlias = Mapping[str, Any] | Callable[[RunT], Mapping[str, Any] | None] | None


class Question(TypedDict):
    """What a person is asked. `args` holds real values, and `description` is masked.

    `ticket` is the id of the stored request for approval. The adapter keeps it with the paused run.
    """

    name: str
    args: dict[str, Any]
    description: str
    ticket: str


class Admission(NamedTuple):
    """The call may run unless there is a `refusal`. With a `question`, an adapter that can ask does so instead."""

    execution: Execution
    refusal: str | None = None
    question: Question | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        """What to give the tool. Where the schema is not the tool's own, the defaults that were judged are added."""
        decision = self.execution.decision
        if decision.observing:
            return self.execution.verdict.arguments or {}
        tool = decision.known_tool
        assert tool is not None
        arguments: dict[str, Any] = decision.corrected
        if not tool.has_defaults or tool.locate(()).startswith((HOST, SERVER)):
            return arguments
        defaults = tool.shape.defaults.items()
        return arguments | {
            key: value for key, value in defaults if key not in arguments and value is not None
        }

    @property
    def may_change(self) -> bool:
        """Whether it is refused only by rules, which may say otherwise once earlier calls have given their results."""
        decision = self.execution.decision
        tool, findings = decision.known_tool, decision.findings
        on_history = tool is not None and any(rule.uses_history for rule in tool.rules)
        only_rules = all(each.rule or each.severity != "reject" for each in findings)
        return on_history and only_rules and not self.execution.verdict.ok

    @property
    def note(self) -> str:
        """The corrections and warnings that follow the tool's result."""
        return self.execution.verdict.feedback()


class Offer(NamedTuple):
    """What the model is to be shown of a framework's tools."""

    rules: RuleSet
    hidden: frozenset[str]
    definitions: dict[str, dict[str, Any]]  # of the enforced tools, by each name that a framework may have

    def hides(self, tool: str) -> bool:
        return self.rules.real_names.get(tool, tool) in self.hidden

    def shows(self, tool: str) -> bool:
        """A tool that is shown but has no definition here is observed, and so keeps its own."""
        return not self.hides(tool) and (tool in self.definitions or self.rules.observes(tool))


class Gate(Generic[RunT]):
    """An engine and the host's context. `run` is always the framework's own run context."""

    def __init__(self, engine: Engine, context: HostContext[RunT]) -> None:
        self.engine = engine
        self._context = context

    def check(self, request: Request, run: RunT) -> Admission:
        """Check a call. Its `approved` is the ticket of the question that a person said yes to."""
        execution = self.engine.begin(request := self._with_context(request, run))
        if self._must_file(execution):
            execution = self.engine.begin(request._replace(dry_run=False))
            execution.finish("paused")  # in case it has been approved meanwhile
        if (admission := self._admit(execution)).refusal:
            execution.finish("not_done")
        return admission

    async def acheck(self, request: Request, run: RunT) -> Admission:
        execution = await self.engine.abegin(request := self._with_context(request, run))
        if self._must_file(execution):
            execution = await self.engine.abegin(request._replace(dry_run=False))
            await execution.afinish("paused")
        if (admission := self._admit(execution)).refusal:
            await execution.afinish("not_done")
        return admission

    def deny(self, ticket: str) -> None:
        """Store a person's no, so that the same request cannot be approved somewhere else."""
        try:
            self.engine.approvals.deny(ticket, by="the person asked")
        except StoreError as error:
            logger.error("a denial could not be stored: %s", error)

    async def adeny(self, ticket: str) -> None:
        with suppress(StoreError):
            await self.engine.state.off_loop(partial(self.deny, ticket))

    @property
    def uses_history(self) -> bool:
        """Whether a rule reads the conversation. Only then is one kept, and are calls taken in order."""
        return self.engine.rules.uses_history

    def may_ask(self, tool: str) -> bool:
        """Whether a call to this tool could need approval, if only as a repeat, so that it is checked ahead."""
        rules = self.engine.rules
        found = rules.tools.get(rules.real_names.get(tool, tool))
        return found is not None and (found.may_confirm or found.risk.high) and not rules.observes(tool)

    def offer(self, format: Format, run: Callable[[], RunT] | None, *, strict: bool = False) -> Offer:
        """For a flat format. The run, and the host's context, are asked for only if some tool has a `when`."""
        rules = self.engine.rules
        hidden = hidden_tools(rules, self._context_of(run()) if run and rules.conditional else None)
        listed = formats.definitions(rules, format, strict)
        tools = {each["name"]: each for each in listed if "name" in each and not rules.observes(each["name"])}
        names = rules.real_names
        tools |= {names[name]: tool for name, tool in tools.items() if name in names}
        tools |= {alias: tools[name] for alias, name in names.items() if name in tools}
        return Offer(rules, hidden, tools)

    def denial(self, tool: str, reason: object = None) -> str:
        key = "adapter_denied_because" if reason else "toolbox_denied"
        return say(self.engine.rules.language, key, tool=clip(tool), reason=str(reason))

    def not_done(self, tool: str, error: NotDone) -> str:
        return not_done_text(error, clip(tool), self.engine.rules.language)

    def _with_context(self, request: Request, run: RunT) -> Request:
        return request._replace(context=self._context_of(run))

    def _context_of(self, run: RunT) -> Mapping[str, Any] | None:
        return self._context(run) if callable(self._context) else self._context

    def _must_file(self, execution: Execution) -> bool:
        """A dry run files nothing in the inbox, and a call that it refuses gets no other check."""
        is_held = execution.verdict.status is Status.CONFIRM and not execution.verdict.approval
        return is_held and self.engine.state.inbox

    def _admit(self, execution: Execution) -> Admission:
        verdict, request = execution.verdict, execution.decision.request
        language, tool = verdict.language, verdict.tool
        if verdict.status is Status.REJECT:
            return Admission(execution, verdict.feedback())
        if any(change.reason == "tool_name" and not change.path for change in verdict.corrections):
            # The framework goes by the name as sent, and may have another tool of that name, with no rules.
            return Admission(
                execution, say(language, "adapter_misnamed", sent=quote(request.tool), tool=tool)
            )
        if verdict.proposed is None:
            return Admission(execution)
        if self.engine.state.inbox or verdict.approval is None:
            return Admission(execution, verdict.feedback())
        if request.approved:
            return Admission(execution, say(language, "adapter_stale", tool=tool))
        question = Question(
            name=request.tool,
            args=verdict.proposed,
            description=verdict.user_message(),
            ticket=verdict.approval,
        )
        return Admission(execution, say(language, "adapter_cannot_ask", tool=tool), question)
