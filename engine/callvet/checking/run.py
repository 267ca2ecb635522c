"""The state of one check: the arguments as they stand, and what has been found and changed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Inexact
from itertools import islice
from typing import Any

from callvet.checking.defaults import with_defaults
from callvet.checking.failures import LookupFailure, log_failure, logger
from callvet.checking.ruleset import Rule, RuleSet, ToolRules
from callvet.data import limits
from callvet.data.feedback import FAILURES
from callvet.data.findings import Severity
from callvet.data.limits import LimitError
from callvet.data.paths import Path, exists
from callvet.data.plugins import Fail, Lookup
from callvet.data.quoting import listed
from callvet.expressions.values import MISSING, EvaluationError, Scope
from callvet.schemas.patterns import PatternError
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

Ask = Callable[[Lookup[..., Any], list[Any]], Any]


@dataclass(slots=True)
class Finding:
    """A problem before it is put into words. `value` is MISSING where there is none to quote."""

    path: Path
    fail: Fail
    value: Any = MISSING
    rule: Rule | None = None
    severity: Severity = "reject"
    source: str = ""
    name: str = "schema"  # of the stage, where there is no rule
    item: Any = None
    run: "Run | None" = None  # whose arguments the rule's own message speaks of
    instead: Any = MISSING  # what would have been put here, had corrections been allowed
    of_default: bool = False  # the value was not sent, but is the schema's default

    def without_suggestions(self) -> "Finding":
        return replace(self, fail=replace(self.fail, suggestions=()), instead=MISSING)


@dataclass(slots=True)
class Change:
    path: Path
    before: Any
    after: Any
    reason: str
    private: bool = False
    rule: Rule | None = None  # None: a repair to the JSON, a name or the schema


class Run(Scope):
    """`corrected` is the call's own copy of the arguments. Rules see `with_defaults`, which adds the defaults."""

    tool_rules: ToolRules  # set once the tool is known
    correct: bool
    # What most checks never change is not set in each.
    corrected: Any = None
    item = None
    depth = 0
    steps = limits.EXPRESSION_STEPS
    fired: tuple[Rule, ...] = ()  # the rules that corrected something, or had an item dropped
    frozen: frozenset[Path] = frozenset()  # where a value is blocked as it was sent, and so is not corrected
    logger = logger

    def __init__(
        self, rules: RuleSet, context: Mapping[str, Any] | None, now: datetime | None, asker: Ask
    ) -> None:
        self.rules = rules
        self.zone = zone = rules.timezone
        if now is None:
            self.now = datetime.now(zone or UTC)
        elif now.utcoffset() is None:
            raise ValueError("`now` must be an aware datetime: the host's time zone is never assumed")
        else:
            self.now = now.astimezone(zone or UTC)
        self.context = {} if context is None else context
        if rules.context:
            self.context = with_defaults(rules.context, self.context)
        self.asker = asker
        self.answers: dict[tuple[str, str], Any] = {}  # by a lookup's name and its arguments as JSON
        self.findings: list[Finding] = []
        self.changes: list[Change] = []
        self.digits = {}
        self.with_defaults = {}

    @property
    def arguments(self) -> dict[str, Any]:  # type: ignore[override]
        """What plugins read."""
        return self.with_defaults

    def begin(self, tool_rules: ToolRules) -> None:
        self.tool_rules = tool_rules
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
        """Known only where the rules set a time zone."""
        return self.now.date() if self.zone else None

    @property
    def rejected(self) -> bool:
        return any(finding.severity == "reject" for finding in self.findings)

    def add(self, finding: Finding) -> None:
        """Past the limit, a rejection ends the check, and of the rest only a rule's first is kept."""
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

    def add_rule_error(self, rule: Rule, path: Path, error: Exception) -> None:
        """A rule could not be worked out. That rejects the call, unless the rule only warns."""
        if self.rejected or (rule.severity == "warn" and self._has_broken(rule)):
            return
        if isinstance(error, LookupFailure):
            fail = Fail(Phrase(error.code), code=error.code)
        elif isinstance(error, Inexact):
            fail = past_limit(LimitError("digits", limits.RESULT_DIGITS))
        elif isinstance(error, LimitError):
            fail = past_limit(error)
        else:
            fail = Fail(Phrase("rule_error"), code="rule_error")
            if isinstance(error, EvaluationError) and rule.arguments and not rule.uses_lookups:
                names = dict.fromkeys(path.partition(".*")[0] for path in rule.arguments)
                fail = Fail(Phrase("rule_error_on", names=listed(names)), code="rule_error")
            if isinstance(error, EvaluationError | PatternError):
                self.logger.error("%s: the rule %s failed: %s", rule.source, rule.name, error)
            else:
                log_failure(f"{rule.source}: the rule {rule.name}", error, self.corrected, self.logger)
        self.add(Finding(path, fail, rule=rule, severity="warn" if rule.severity == "warn" else "reject"))

    def _has_broken(self, rule: Rule) -> bool:
        full = len(self.findings) >= limits.PROBLEMS  # so that no more warnings are kept
        return full or any(other.rule is rule and other.fail.code in FAILURES for other in self.findings)

    def ask(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        key = answer_key(lookup, arguments)
        if key not in self.answers:
            if len(self.answers) >= limits.LOOKUPS:
                raise LimitError("lookups", limits.LOOKUPS)
            try:
                self.answers[key] = self.asker(lookup, arguments)
            except LookupFailure as failure:
                self.answers[key] = failure
        if isinstance(answer := self.answers[key], LookupFailure):
            raise LookupFailure(answer.code)
        return answer


def answer_key(lookup: Lookup[..., Any], arguments: list[Any]) -> tuple[str, str]:
    return lookup.name, json.dumps(arguments, ensure_ascii=False, sort_keys=True)


def past_limit(error: LimitError) -> Fail:
    return Fail(
        Phrase("past_limit", what=Phrase(f"limit_{error.what}", limit=f"{error.limit:,}")), code="too_big"
    )
