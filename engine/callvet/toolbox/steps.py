"""One call, from its check to what is said about it."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from callvet.checking import intake
from callvet.checking.callers import digests
from callvet.checking.failures import log_failure, logger
from callvet.checking.ruleset import ToolRules
from callvet.checking.threads import Busy, Workers
from callvet.checking.visibility import hidden_tools
from callvet.data.findings import Status
from callvet.data.not_done import NotDone
from callvet.data.quoting import clip
from callvet.data.request import Request
from callvet.data.store import StoreError, new_id
from callvet.data.verdict import Verdict
from callvet.history.events import as_text
from callvet.history.history import History
from callvet.runtime.conversion import ConversionError, Converter
from callvet.runtime.engine import Engine
from callvet.runtime.execution import Ending, Execution, ending_of
from callvet.runtime.handlers import other_defaults, takes
from callvet.schemas.tool_names import Format
from callvet.toolbox import cards, migration, results, retries, views
from callvet.toolbox.drivers import Driver, Result
from callvet.toolbox.tickets import Card, Next, Pending, Sealer
from callvet.toolbox.turn import Outcome, OutcomeStatus
from callvet.wording import Phrase, say

_NOT_ACTED_ON: dict[str, OutcomeStatus] = {"approval_used": "used", "approval_expired": "expired"}
UNKNOWN = ""  # what failures are counted under when they belong to no tool


@dataclass(frozen=True, slots=True, repr=False)
class Setup:
    """What all the sessions of one toolbox share."""

    engine: Engine
    handlers: Mapping[str, Callable[..., Any]]
    converters: Mapping[str, Converter]
    workers: Mapping[str, Workers]
    timeout: float | None
    expire_after: float
    sealer: Sealer


@dataclass(slots=True, repr=False, eq=False)
class Step:
    outcome: Outcome
    for_model: str
    for_user: str = ""  # said only if the model is not to try again
    next: Next = "continue"  # while there are retries left
    last_resort: Next = "stop"  # when there are none
    blamed: str | None = None  # the tool that this failure counts against
    pending: Pending | None = None
    rejected: Execution | None = None


@dataclass(slots=True, repr=False, eq=False)
class Steps:
    """The things that one turn can do with a call."""

    setup: Setup
    driver: Driver
    format: Format
    session: str
    context: Mapping[str, Any] | None
    denied: set[str]  # digests of the calls that were denied; the session shares this set with its turns
    history: History
    language: str = field(init=False)

    def __post_init__(self) -> None:
        self.language = self.setup.engine.rules.language

    async def take(self, name: Any, arguments: Any, cut: bool = False) -> Step:
        """Check one of the model's calls, and run it if it may run."""
        return await self._take(self._request(name, arguments)._replace(truncated=cut))

    async def approve(self, pending: Pending) -> Step:
        if pending.expires <= time.time():
            return self.plain(pending.tool, "expired", "toolbox_expired")
        request = self._request(pending.tool, json.loads(pending._real))
        return await self._take(request._replace(approved=pending._approval))

    async def deny(self, pending: Pending) -> Step:
        """Raises StoreError, since a denial that is not stored would not hold."""
        engine, id = self.setup.engine, pending.id
        was_waiting = await self.driver.with_store(
            engine, partial(engine.approvals.deny, id, by=self.session)
        )
        if not was_waiting and await self.driver.with_store(engine, lambda: bool(engine.approvals.get(id))):
            return self.plain(pending.tool, "used", "toolbox_used")
        self.denied.add(pending._digest)
        return self.plain(pending.tool, "denied", "toolbox_denied")

    async def current(self, pending: Pending) -> Pending:
        """The pending call, with a record in the state store if an earlier release left it none. Raises StoreError."""
        if not migration.is_format_1(pending):
            return pending
        engine, request = self.setup.engine, self._request(pending.tool, json.loads(pending._real))
        decision = (await self.driver.begin(engine, request._replace(dry_run=True))).decision
        return await self.driver.with_store(
            engine, lambda: migration.migrated(pending, decision, self.setup.sealer, engine.state.store())
        )

    async def submit(self, card: Card, arguments: dict[str, Any]) -> tuple[Step, dict[str, Any]]:
        """The step for a card's mended call, and its arguments as the model may be told them."""
        if card.expires <= time.time():
            return self.plain(card.tool, "expired", "toolbox_expired"), card.arguments
        execution = await self.driver.begin(self.setup.engine, self._request(card.tool, arguments))
        if execution.verdict.status is Status.REJECT:
            return self._rejected(execution), card.arguments
        shown, engine = views.for_model(execution.decision), self.setup.engine
        claim = partial(engine.state.claim, card.id, math.ceil(card.expires - time.time()) + 60)
        try:
            if await self.driver.with_store(engine, claim):
                return await self._act_on(execution), shown
            step = self.plain(card.tool, "used", "toolbox_used")
        except StoreError as error:
            logger.error("the state store failed: %s", error)
            step = self.plain(card.tool, "rejected", "toolbox_store_failed", blamed=UNKNOWN)
        await self.driver.finish(execution, "paused")
        return step, shown

    def plain(
        self,
        tool: str,
        status: OutcomeStatus,
        key: str,
        verdict: Verdict | None = None,
        blamed: str | None = None,
    ) -> Step:
        """A step that one catalogue entry describes."""
        for_user = Phrase(key, tool=_label(tool)).render(self.language, "user")
        outcome = Outcome(tool, status, verdict=verdict)
        return Step(outcome, say(self.language, key, tool=tool), for_user, blamed=blamed)

    def card(self, step: Step) -> Card | None:
        execution = step.rejected
        if not (
            execution
            and isinstance(execution.decision.corrected, dict)
            and cards.is_mendable(execution.verdict)
        ):
            return None
        shown = views.for_model(execution.decision)
        fields = cards.fields_at_fault(execution.verdict, shown)
        return Card(
            **self._ticket(execution, new_id()), arguments=shown, message=step.for_user, fields=fields
        )

    def _request(self, name: Any, arguments: Any) -> Request:
        return Request(
            name,
            arguments,
            self.context,
            conversation=self.session,
            history=self.history,
            lookup_seconds=self.setup.timeout,
            approval_seconds=math.ceil(self.setup.expire_after),
            declined=self.denied,
        )

    async def _take(self, request: Request) -> Step:
        rules = self.setup.engine.rules
        tool = intake.find_tool(rules, request.tool)
        unhandled = tool and tool.name not in self.setup.handlers
        if tool and unhandled and tool.name not in hidden_tools(rules, self.context):
            return self.plain(tool.name, "rejected", "toolbox_no_handler", blamed=UNKNOWN)
        return await self._act_on(await self.driver.begin(self.setup.engine, request))

    async def _act_on(self, execution: Execution) -> Step:
        verdict, decision = execution.verdict, execution.decision
        if verdict.status is Status.REJECT:
            return self._rejected(execution)
        tool, arguments = verdict.tool, (verdict.arguments if verdict.ok else verdict.proposed) or {}
        if not self._can_run(tool, None if decision.observing else decision.known_tool, arguments):
            await self.driver.finish(execution, "not_done")
            if verdict.observed is not None and decision.known_tool is None:  # as for a hidden tool
                execution.verdict = verdict.observed
                return self._rejected(execution)
            return self.plain(clip(tool), "rejected", "toolbox_no_handler", blamed=UNKNOWN)
        try:  # for a call that needs approval too, so that nobody approves what could not run
            keywords = self.setup.converters[tool](arguments, decision.observing, decision)
        except ConversionError as error:
            await self.driver.finish(execution, "not_done")
            execution.verdict = error.rejection(verdict)
            return self._rejected(execution)
        return await self._run(execution, keywords) if verdict.ok else self._held(execution)

    def _can_run(self, name: str, tool: ToolRules | None, arguments: dict[str, Any]) -> bool:
        """Whether the tool has a handler that agrees with its schema on the defaults of the omitted arguments.

        A reload may have added the tool, or changed a default in its schema, since the toolbox was made.
        """
        if (handler := self.setup.handlers.get(name)) is None or tool is None:
            return handler is not None
        if differing := [key for key in other_defaults(tool, handler) if key not in arguments]:
            logger.error(
                "%s was not run: its handler and its schema differ on the default of %s", tool.name, differing
            )
        return not differing

    async def _run(self, execution: Execution, keywords: dict[str, Any]) -> Step:
        verdict = execution.verdict
        tool, notes = verdict.tool, verdict.feedback()
        handler = partial(self.setup.handlers[tool], **keywords)
        sent = as_text(verdict.arguments)  # now, since the handler may change them
        try:
            result = await self.driver.call(handler, self.setup.workers[tool], self.setup.timeout)
        except BaseException:  # cancelled or interrupted
            await self.driver.finish(execution, "unknown")
            raise
        step, ending = self._ended(execution, result, keywords)
        if ending == "done":  # the text is made already, but only the value itself keeps a Decimal a number
            self.history.call(
                tool, sent, result.value if execution.decision.rules.uses_history else step.for_model
            )
        await self.driver.finish(execution, ending)
        if notes:
            step.for_model += f"\n\n{notes}"
        return step

    def _ended(self, execution: Execution, result: Result, keywords: dict[str, Any]) -> tuple[Step, Ending]:
        verdict, (status, value) = execution.verdict, result
        tool = verdict.tool
        if status == "done":
            return Step(
                Outcome(tool, status, value, verdict), results.as_text(value, tool, self.language)
            ), "done"
        if status == "timed_out":
            logger.error("the handler of %s timed out", tool)
            return self.plain(tool, status, "toolbox_timed_out", verdict, blamed=tool), "unknown"
        never_started = isinstance(value, Busy) or (
            isinstance(value, TypeError) and not takes(self.setup.handlers[tool], keywords)
        )
        ending: Ending = "not_done" if never_started else ending_of(value)
        step = self.plain(
            tool,
            status,
            "toolbox_not_done" if execution.gives_back(ending) else "toolbox_failed",
            verdict,
            blamed=tool,
        )
        if isinstance(value, NotDone):
            step.for_model = results.not_done_text(value, tool, self.language)
        else:
            log_failure(f"the handler of {tool}", value, verdict.arguments)
        return step, ending

    def _rejected(self, execution: Execution) -> Step:
        verdict, tool = execution.verdict, execution.decision.known_tool
        if status := _NOT_ACTED_ON.get(verdict.problems[0].code):
            return self.plain(verdict.tool, status, f"toolbox_{status}")
        if tool:
            blamed, for_user = tool.name, self._about(tool.name, verdict.user_message())
        else:  # so that calling the tool that was meant counts as the fix
            meant = (name for p in verdict.problems for name in p.suggestions if p.code == "unknown_tool")
            blamed, for_user = next(meant, UNKNOWN), verdict.user_message()
        next_ = retries.after_rejection(verdict, tool.on_reject if tool else None)
        last_resort: Next = "ask_user" if tool and next_ != "stop" else "stop"
        outcome = Outcome(verdict.tool, "rejected", verdict=verdict)
        return Step(outcome, verdict.feedback(), for_user, next_, last_resort, blamed, rejected=execution)

    def _held(self, execution: Execution) -> Step:
        """The step for a call that waits for approval.

        The approver sees what will run, even a private list's entry, because an alias may not mean what they think.
        """
        verdict, decision = execution.verdict, execution.decision
        assert verdict.approval is not None
        pending = Pending(
            **self._ticket(execution, verdict.approval),
            arguments=verdict._to_approve or {},
            message=self._about(verdict.tool, verdict.user_message()),
            _approval=verdict.approval,
            _for_model=views.for_model(decision),
            _digest=digests(decision).call,
        )
        outcome = Outcome(verdict.tool, "pending", verdict=verdict)
        return Step(outcome, verdict.feedback(), pending.message, pending=pending)

    def _ticket(self, execution: Execution, id: str) -> dict[str, Any]:
        return {
            "id": id,
            "session": self.session,
            "tool": execution.verdict.tool,
            "expires": int(time.time() + self.setup.expire_after),
            "_real": json.dumps(views.kept(execution.decision)),
            "_format": self.format,
        }

    def _about(self, tool: str, message: str) -> str:
        return say(self.language, "toolbox_about", tool=_label(tool), message=message)


def _label(tool: str) -> str:
    return tool.replace("_", " ")
