"""The state of one check: the arguments as they stand, and what has been found and changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal, Inexact
from itertools import islice
from typing import Any

from callvet.checking import conversation
from callvet.checking.decision import Ask, Change, Demand, Finding, answer_key
from callvet.checking.defaults import with_defaults
from callvet.checking.failures import LookupFailure, log_failure, logger
from callvet.checking.masking import Mask
from callvet.checking.ruleset import Rule, RuleSet, ToolRules
from callvet.data import limits
from callvet.data.feedback import FAILURES
from callvet.data.limits import LimitError
from callvet.data.paths import Path, Pattern, exists, first_path
from callvet.data.plugins import Fail, Lookup
from callvet.data.quoting import listed
from callvet.data.request import Request
from callvet.expressions.values import MISSING, EvaluationError, Scope
from callvet.history.history import History
from callvet.history.questions import is_question
from callvet.schemas.patterns import PatternError
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

__all__ = ["Change", "Finding", "Run", "complete_context", "past_limit"]

_now = datetime.now


class Run(Scope):
    """The working state of one check. Only this folder changes it; the others read it as a `Decision`.

    `corrected` is the check's own copy of the arguments. Rules see `with_defaults`, which adds the defaults.
    """

    tool_rules: ToolRules  # set once the tool is known
    known_tool: ToolRules | None  # the same, for code that may run before then
    correct: bool
    # These are class attributes so that `__init__` need not set them: most checks never change them.
    item = None
    depth = 0
    frozen: frozenset[Path] = frozenset()  # where a value is blocked as it was sent, and so is not corrected
    totals: Sequence[Decimal] = ()
    answered: Sequence[Finding] = ()
    history: History | None = None  # read from the request when a rule first needs it
    logger = logger
    context_with_defaults: Mapping[str, Any] | None = None  # worked out when a rule first reads the context

    def __init__(self, rules: RuleSet, request: Request, asker: Ask) -> None:
        self.rules = rules
        self.request = request
        self.zone = zone = rules.timezone
        if (now := request.now) is None:
            self.now = _now(zone or UTC)
        elif now.utcoffset() is None:
            raise ValueError("`now` must be an aware datetime: the host's time zone is never assumed")
        else:
            self.now = now.astimezone(zone or UTC)
        if rules.dated:
            self.rules = rules.on(self.now.date())
        self.asker = asker
        self.answers: dict[tuple[str, str], Any] = {}
        self.findings: list[Finding] = []
        self.changes: list[Change] = []
        self.digits = {}
        self.known_tool = None
        self.corrected: Any = None
        self.steps = limits.EXPRESSION_STEPS
        self.fired: tuple[Rule, ...] = ()
        self.demands: Sequence[Demand] = ()
        self.observing = False  # whether the call goes ahead whatever is found

    @property
    def arguments(self) -> dict[str, Any]:  # type: ignore[override]
        """The arguments with their defaults, under the name that plugins use."""
        return self.with_defaults

    @property
    def context(self) -> Mapping[str, Any]:  # type: ignore[override]
        if self.context_with_defaults is None:
            self.context_with_defaults = complete_context(self.rules, self.request.context)
        return self.context_with_defaults

    @property
    def mask(self) -> Mask:
        return tool.mask.within(self.corrected) if (tool := self.known_tool) else self.rules.unknown_mask

    @property
    def read_host_data(self) -> bool:
        if self.context_with_defaults is not None or self.answers:
            return True
        # A call inside this one is checked on a copy of the run, which leaves no sign here.
        return (tool := self.known_tool) is not None and bool(tool.mask.calls)

    @property
    def needs_approval_for(self) -> list[str]:
        if not self.findings:
            return []
        asking = (finding for finding in self.findings if finding.severity == "confirm")
        return sorted({finding.rule.fingerprint if finding.rule else finding.name for finding in asking})

    def begin(self, tool_rules: ToolRules) -> None:
        self.tool_rules = self.known_tool = tool_rules
        self.tool = tool_rules.name
        self.correct = tool_rules.risk.correct

    def set_arguments(self, arguments: Any) -> None:
        self.corrected = arguments
        self.with_defaults = (
            with_defaults(self.tool_rules.shape, arguments, limits.ARGUMENT_VALUES)
            if self.tool_rules.has_defaults
            else arguments
        )
        self.memo = {}

    def shape_at(self, path: Path) -> Shape:
        shape = self.tool_rules.shape
        for step in path:
            shape = shape.child(step)
        return shape

    @property
    def has_uuids(self) -> bool:  # type: ignore[override]
        return self.tool_rules.has_uuids

    @property
    def today(self) -> date | None:
        """Today's date, or None if the rules set no time zone."""
        return self.now.date() if self.zone else None

    @property
    def rejected(self) -> bool:
        return bool(self.findings) and any(finding.severity == "reject" for finding in self.findings)

    def add(self, finding: Finding) -> None:
        """Add a finding. Raises LimitError when there are too many rejections.

        Once there are `limits.PROBLEMS` findings, warnings are dropped, and a rule that does not reject keeps only
        one.
        """
        if len(self.findings) >= limits.PROBLEMS:
            if finding.severity == "reject":
                self.findings.sort(key=lambda other: other.severity != "reject")
                if self.findings[limits.PROBLEMS - 1].severity == "reject":
                    raise LimitError("problems", limits.PROBLEMS)
            elif finding.severity == "warn" or any(other.rule is finding.rule for other in self.findings):
                return
        self.findings.append(finding)

    def fail(self, rule: Rule, path: Path, fail: Fail, value: Any = MISSING, instead: Any = MISSING) -> None:
        finding = Finding(path, fail, value, rule, rule.severity, item=self.item, run=self, instead=instead)
        finding.of_default = (
            value is not MISSING
            and self.with_defaults is not self.corrected
            and not exists(self.corrected, path)
        )
        self.add(finding)

    def change(self, change: Change) -> None:
        if len(self.changes) >= limits.CORRECTIONS:
            raise LimitError("corrections", limits.CORRECTIONS)
        self.changes.append(change)

    def abandon(self, cause: Finding) -> None:
        """End a check that cannot go on. Its arguments may be too large to search for secrets, so none is quoted."""
        plain = (f for f in self.findings if isinstance(f.fail.message, Phrase) and f.fail.code != "not_met")
        self.findings = [cause, *(replace(f, value="…", instead=MISSING, run=None) for f in islice(plain, 4))]
        self.changes, self.corrected, self.with_defaults = [], None, {}

    def give_up(self, error: Exception) -> None:
        """End a check in which callvet itself, or the host's context, has raised."""
        log_failure("a check", error, self.corrected, self.logger)
        self.abandon(Finding((), Fail(Phrase("rule_error"), code="rule_error"), name="engine"))

    def add_rule_error(self, rule: Rule, path: Path, error: Exception) -> None:
        """Record that a rule raised. That rejects the call, unless the rule only warns or logs."""
        if self.rejected or (not rule.can_stop and self._has_broken(rule)):
            return
        if isinstance(error, LookupFailure) and error.code in conversation.HISTORY_FAILURES:
            fail = Fail(Phrase(error.code), code="rule_error")
            if self.request.history is None:
                self.logger.error("%s: the rule %s needs `history=` with each check", rule.source, rule.name)
        elif isinstance(error, LookupFailure):
            fail = Fail(Phrase(error.code), code=error.code)
        elif isinstance(error, Inexact):
            fail = past_limit(LimitError("digits", limits.RESULT_DIGITS))
        elif isinstance(error, LimitError):
            fail = past_limit(error)
        else:
            fail = Fail(Phrase("rule_error"), code="rule_error")
            if (
                isinstance(error, EvaluationError)
                and rule.arguments
                and not (rule.uses_lookups or rule.uses_history)
            ):
                names = dict.fromkeys(path.partition(".*")[0] for path in rule.arguments)
                fail = Fail(Phrase("rule_error_on", names=listed(names)), code="rule_error")
            if isinstance(error, EvaluationError | PatternError):
                self.logger.error("%s: the rule %s failed: %s", rule.source, rule.name, error)
            else:
                log_failure(f"{rule.source}: the rule {rule.name}", error, self.corrected, self.logger)
        self.could_not_judge(rule, path, fail)

    def could_not_judge(self, rule: Rule, path: Path, fail: Fail) -> None:
        """Reject the call with `fail`. If the rule cannot stop a call, only say that the rule went unchecked."""
        if rule.can_stop:
            self.add(Finding(path, fail, rule=rule))
        else:
            unchecked = Fail(Phrase("warning_unchecked"), code=fail.code)
            self.add(Finding(path, unchecked, rule=rule, severity=rule.severity))

    def _has_broken(self, rule: Rule) -> bool:
        full = len(self.findings) >= limits.PROBLEMS  # so that no more warnings are kept
        return full or any(other.rule is rule and other.fail.code in FAILURES for other in self.findings)

    def ask(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        key = answer_key(lookup, arguments)
        if key not in self.answers:
            if (
                len(self.answers) >= limits.LOOKUPS
                and sum(not is_question(name) for name, _ in self.answers) >= limits.LOOKUPS
            ):
                raise LimitError("lookups", limits.LOOKUPS)
            try:
                self.answers[key] = self.asker(lookup, arguments)
            except LookupFailure as failure:
                self.answers[key] = failure
        if isinstance(answer := self.answers[key], LookupFailure):
            raise LookupFailure(answer.code)
        return answer

    def ask_history(self, question: Lookup[..., Any], arguments: list[Any]) -> Any:
        """Answer a question about the conversation. Answers are kept with the lookups', so replay needs no history."""
        key = answer_key(question, arguments)
        if key not in self.answers:
            if len(self.answers) >= limits.HISTORY_QUESTIONS:
                raise LimitError("questions", limits.HISTORY_QUESTIONS)
            try:
                if self.request.history is conversation.ALREADY_ANSWERED:
                    self.answers[key] = self.asker(question, arguments)
                else:
                    self.history = self.history or conversation.as_history(self.request.history)
                    self.answers[key] = conversation.answer(question, self.history, self.rules, arguments)
            except LookupFailure as failure:
                self.answers[key] = failure
        if isinstance(answer := self.answers[key], LookupFailure):
            raise LookupFailure(answer.code)
        return answer

    def other_spellings(self, field: Pattern, value: Any) -> list[Any]:
        return conversation.other_spellings(self.rules.tools[self.tool], self.changes, field, value)

    def is_masked(self, field: Pattern, value: Any) -> bool:
        return bool(self.mask(value, first_path(field)) != value)


def complete_context(rules: RuleSet, context: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """The host's context, with the defaults of `settings.context`."""
    context = {} if context is None else context
    return with_defaults(rules.context, context) if rules.context else context


def past_limit(error: LimitError) -> Fail:
    return Fail(
        Phrase("past_limit", what=Phrase(f"limit_{error.what}", limit=f"{error.limit:,}")), code="too_big"
    )
