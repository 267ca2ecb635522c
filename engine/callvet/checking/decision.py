"""What the rest of callvet may know about a check."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from callvet.checking.masking import Mask
from callvet.checking.ruleset import Rule, RuleSet, ToolRules
from callvet.data.findings import Severity
from callvet.data.paths import Path
from callvet.data.plugins import Fail, Lookup
from callvet.data.request import Request
from callvet.data.store import Spend
from callvet.expressions.values import MISSING
from callvet.reading.numbers import EXACT

if TYPE_CHECKING:
    from callvet.checking.run import Run

_as_key = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode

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
    name: str = "schema"  # what stands for the rule's name where `rule` is None
    item: Any = None
    # The check that the rule's message is filled from. Inside a `tool_call`, that is the inner call's.
    run: "Run | None" = None
    instead: Any = MISSING  # the correction that the risk level did not allow
    of_default: bool = False  # the value was not sent, but is the schema's default

    @property
    def rule_name(self) -> str:
        return self.rule.name if self.rule else self.name

    def without_suggestions(self) -> "Finding":
        return replace(self, fail=replace(self.fail, suggestions=()), instead=MISSING)


@dataclass(slots=True)
class Change:
    """One correction to a call, before its secrets are masked."""

    path: Path
    before: Any
    after: Any
    reason: str
    private: bool = False
    rule: Rule | None = None  # None: a repair to the JSON, a name or the schema


class Demand(NamedTuple):
    """What a call would add to one budget."""

    rule: Rule
    spend: Spend

    def left(self, total: Decimal) -> Decimal:
        assert self.spend.cap is not None
        return EXACT.subtract(self.spend.cap, total)

    def exceeds(self, total: Decimal) -> bool:
        return self.spend.amount > self.left(total)


class Decision(Protocol):
    """A read-only view of one check. `decide` makes it, and `commit` fills in the last three members."""

    @property
    def request(self) -> Request: ...
    @property
    def rules(self) -> RuleSet: ...
    @property
    def now(self) -> datetime: ...
    @property
    def known_tool(self) -> ToolRules | None:
        """The rules of the tool that was called, if there is such a tool."""

    @property
    def corrected(self) -> Any:
        """The arguments after corrections, even those of a rejected call; None if they could not be read."""

    @property
    def digits(self) -> Mapping[float, Decimal]: ...
    @property
    def mask(self) -> Mask: ...
    @property
    def findings(self) -> Sequence[Finding]: ...
    @property
    def rejected(self) -> bool: ...
    @property
    def observing(self) -> bool:
        """Whether the call is in observe mode."""

    @property
    def changes(self) -> Sequence[Change]: ...
    @property
    def fired(self) -> Sequence[Rule]:
        """The rules that corrected something, or had an item dropped."""

    @property
    def answers(self) -> Mapping[tuple[str, str], Any]:
        """What each lookup gave, or its LookupFailure, by `answer_key`."""

    @property
    def read_host_data(self) -> bool:
        """Whether a rule may have read the context or a lookup's answer."""

    @property
    def demands(self) -> Sequence[Demand]: ...
    @property
    def totals(self) -> Sequence[Decimal]:
        """For each demand, its total as it stood; empty if the store was not asked."""

    @property
    def answered(self) -> Sequence[Finding]:
        """The findings that asked for approval, and that an approval answered."""

    @property
    def needs_approval_for(self) -> Sequence[str]:
        """A digest of each rule, or else the name of each cause, that still asks for approval."""


def answer_key(lookup: Lookup[..., Any], arguments: list[Any]) -> tuple[str, str]:
    return key_of(lookup.name, arguments)


def key_of(name: str, arguments: list[Any]) -> tuple[str, str]:
    return name, _as_key(arguments)
