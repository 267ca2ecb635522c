"""One call, from its check to what is said about it."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from callvet.checking import intake
from callvet.checking.failures import log_failure, logger
from callvet.data import feedback
from callvet.data.findings import Problem, Status
from callvet.data.verdict import Verdict
from callvet.runtime.engine import Engine
from callvet.schemas.tool_names import Format
from callvet.toolbox import cards, results, retries, views
from callvet.toolbox.drivers import Driver
from callvet.toolbox.tickets import Card, Ledger, Next, Pending, Ticket
from callvet.toolbox.turn import Outcome, OutcomeStatus
from callvet.wording import Phrase, say

UNKNOWN = ""  # what failures are counted under when they belong to no tool


@dataclass(frozen=True, slots=True, repr=False)
class Setup:
    """What all the sessions of one toolbox share."""

    engine: Engine
    handlers: Mapping[str, Callable[..., Any]]
    timeout: float | None
    expire_after: float
    ledger: Ledger


@dataclass(slots=True, repr=False, eq=False)
class Step:
    outcome: Outcome
    for_model: str
    for_user: str = ""  # said only if the model is not to try again
    next: Next = "continue"  # while there are retries left
    last_resort: Next = "stop"  # when there are none
    blamed: str | None = None  # the tool that this failure counts against
    pending: Pending | None = None
    sent: Any = None  # a rejected call's arguments


@dataclass(slots=True, repr=False, eq=False)
class Steps:
    """The things that one turn can do with a call."""

    setup: Setup
    driver: Driver
    format: Format
    session: str
    context: Mapping[str, Any] | None
    denied: set[str]  # the session's own set, of digests
    language: str = field(init=False)

    def __post_init__(self) -> None:
        self.language = self.setup.engine.rules.language

    async def take(self, name: Any, arguments: Any, cut: bool = False, ticket: Ticket | None = None) -> Step:
        """Check a call, and run it if it may run. `ticket` is the approved call or the card that it comes from."""
        engine, pending = self.setup.engine, ticket if isinstance(ticket, Pending) else None
        tool_rules = intake.find_tool(engine.rules, name)
        if tool_rules and tool_rules.name not in self.setup.handlers:
            return self.plain(tool_rules.name, "rejected", "toolbox_no_handler", blamed=UNKNOWN)
        options = {"context": self.context, "conversation": self.session, "truncated": cut}
        verdict = await self.driver.check(
            engine, name, arguments, approved=pending and pending._approval, **options
        )
        final = verdict.arguments if verdict.ok else verdict.proposed
        if final is None:
            return self._rejected(verdict, arguments)
        if verdict.tool not in self.setup.handlers:  # a reload has just added it
            held = self.plain(verdict.tool, "rejected", "toolbox_no_handler", blamed=UNKNOWN)
        elif isinstance(ticket, Card) and (why_not := self.setup.ledger.claim(ticket)):
            held = self.plain(verdict.tool, why_not, f"toolbox_{why_not}")
        elif not verdict.ok:
            held = self._held(verdict, final, verdict.problems)
        elif doubt := self._doubt(verdict, pending):
            said, for_user = (Phrase(doubt).render(self.language, form) for form in ("text", "user"))
            problem = Problem("", "toolbox", "needs_approval", "confirm", said, user_message=for_user)
            held = self._held(verdict, final, (problem,))
        else:
            return await self._run(verdict, final)
        if verdict.ok:
            await self.driver.release(verdict)
        return held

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
        verdict = step.outcome.verdict
        if verdict is None or verdict.status is not Status.REJECT or not cards.is_mendable(verdict):
            return None
        arguments = views.understood(self.setup.engine.rules, verdict.tool, step.sent, self.context)
        if not isinstance(arguments, dict):
            return None
        shown = views.for_model(verdict, arguments)
        fields = cards.fields_at_fault(verdict, shown)
        card = Card(**self._ticket(verdict, arguments), arguments=shown, message=step.for_user, fields=fields)
        return self.setup.ledger.seal(card)

    def _doubt(self, verdict: Verdict, approved: Pending | None) -> str | None:
        """Why a call that the rules accept needs a person all the same."""
        if approved is None and not self.denied:
            return None
        digest = self.setup.ledger.digest(verdict.tool, verdict.arguments)
        if approved is not None:
            return None if digest == approved._digest else "toolbox_reads_differently"
        return "toolbox_denied_before" if digest in self.denied else None

    async def _run(self, verdict: Verdict, arguments: dict[str, Any]) -> Step:
        tool = verdict.tool
        handler = partial(self.setup.handlers[tool], **arguments)
        status, value = await self.driver.call(handler, self.setup.timeout)
        if status == "done":
            step = Step(Outcome(tool, status, value, verdict), results.as_text(value, tool, self.language))
        else:
            step = self.plain(tool, status, f"toolbox_{status}", verdict, blamed=tool)
        if status == "failed":
            log_failure(f"the handler of {tool}", value, arguments)
            await self.driver.release(verdict)
        elif status == "timed_out":
            logger.error("the handler of %s timed out", tool)
        if notes := verdict.feedback():
            step.for_model += f"\n\n{notes}"
        return step

    def _rejected(self, verdict: Verdict, sent: Any) -> Step:
        by_tool = self.setup.engine.rules.tools
        if tool_rules := by_tool.get(verdict.tool):
            blamed, for_user = tool_rules.name, self._about(tool_rules.name, verdict.user_message())
        else:  # so that calling the tool that was meant counts as the fix
            meant = (name for p in verdict.problems for name in p.suggestions if p.code == "unknown_tool")
            blamed, for_user = next(meant, UNKNOWN), verdict.user_message()
        next_ = retries.after_rejection(verdict, tool_rules.on_reject if tool_rules else None)
        last_resort: Next = "ask_user" if tool_rules and next_ != "stop" else "stop"
        outcome = Outcome(verdict.tool, "rejected", verdict=verdict)
        return Step(outcome, verdict.feedback(), for_user, next_, last_resort, blamed, sent=sent)

    def _held(self, verdict: Verdict, arguments: dict[str, Any], problems: tuple[Problem, ...]) -> Step:
        """The person sees what will run, even a private list's entry: an alias may not mean what they think."""
        tool, shown = verdict.tool, verdict._mask.for_approver(arguments)
        pending = Pending(
            **self._ticket(verdict, arguments),
            arguments=shown,
            message=self._about(tool, feedback.for_user(Status.CONFIRM, problems, shown, self.language)),
            _approval=verdict.approval,
            _for_model=views.for_model(verdict, arguments),
            _digest=self.setup.ledger.digest(tool, arguments),
        )
        for_model = feedback.for_model(Status.CONFIRM, tool, problems, (), self.language)
        return Step(Outcome(tool, "pending", verdict=verdict), for_model, pending.message, pending=pending)

    def _ticket(self, verdict: Verdict, arguments: dict[str, Any]) -> dict[str, Any]:
        return {
            "id": uuid.uuid4().hex,
            "session": self.session,
            "tool": verdict.tool,
            "expires": int(time.time() + self.setup.expire_after),
            "_real": json.dumps(views.kept(verdict, arguments)),
            "_format": self.format,
        }

    def _about(self, tool: str, message: str) -> str:
        return say(self.language, "toolbox_about", tool=_label(tool), message=message)


def _label(tool: str) -> str:
    return tool.replace("_", " ")
