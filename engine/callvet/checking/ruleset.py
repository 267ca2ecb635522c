"""What a rule folder compiles into: one frozen rule set, with the rules of each tool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal

from callvet.checking.masking import Mask
from callvet.data.findings import Severity
from callvet.data.paths import EVERY, Path, Pattern
from callvet.data.plugins import Call, Check
from callvet.expressions.environment import Origin
from callvet.expressions.program import Evaluate
from callvet.expressions.templates import Template
from callvet.kinds import BUILT_IN
from callvet.reading.entries import Entries
from callvet.reading.plain import JSON_TYPE
from callvet.schemas.document import Document, Test
from callvet.schemas.shape import Shape

Period = Literal["minute", "hour", "day", "week", "month"]


@dataclass(frozen=True, slots=True)
class FieldCheck:
    """A built-in or plugin kind. `options` are as its factory received them."""

    check: Check
    types: frozenset[str]
    options: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str  # the key that holds the other tool's name
    arguments: str
    excluded: frozenset[str]


@dataclass(frozen=True, slots=True)
class Requirement:
    holds: Evaluate
    over: Pattern  # the field up to its last `*`: the items that it must hold for
    text: str
    reads: tuple[Origin, ...]


@dataclass(frozen=True, slots=True)
class Budget:
    cap: Decimal
    per: Period
    amount: Evaluate | None  # None: calls are counted
    by: tuple[Evaluate, ...]


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    kind: str
    body: FieldCheck | Document | ToolCall | Requirement | Budget  # a Document for the `schema` kind
    field: Pattern
    single_item_types: frozenset[type]  # what the schema takes in place of the array at the field's last `*`
    when: Evaluate | None
    message: Template | None
    severity: Severity
    exported: bool
    uses_lookups: bool
    arguments: tuple[str, ...]  # the paths that its expressions read
    position: int  # among the tool's rules, in file order
    source: str
    fingerprint: str  # of what the rule says, wherever it stands

    @property
    def always_rejects(self) -> bool:
        """Whether it rejects, and under no condition."""
        return self.when is None and self.severity == "reject"


# A field rule and, if it is a built-in one that always applies to one top-level argument: that argument, the
# Python types that it takes, and its check. Such a rule needs no search for its field, and cannot raise.
Shortcut = tuple[Rule, str, frozenset[type], Check]


def shortcut_of(rule: Rule) -> Shortcut:
    body = rule.body
    if isinstance(body, FieldCheck) and rule.kind in BUILT_IN and rule.when is None and len(rule.field) == 1:
        types = frozenset(cls for cls, name in JSON_TYPE.items() if name in body.types)
        return rule, rule.field[0], frozenset() if rule.field == (EVERY,) else types, body.check
    return rule, "", frozenset(), lambda value, call: None


@dataclass(frozen=True, slots=True)
class Risk:
    correct: bool
    unknown_arguments: Literal["reject", "drop", "allow"]
    confirm: bool


@dataclass(frozen=True, slots=True)
class ToolRules:
    name: str
    description: str
    schema: Document
    shape: Shape
    is_valid: Test
    needs_no_tidying: Test  # false where valid arguments may hold unknown keys or whole floats
    locate: Callable[[Path], str]  # a place in the schema, as file:line
    risk: Risk
    mask: Mask
    field_rules: tuple[Rule, ...]  # in the order that they run
    shortcuts: tuple[Shortcut, ...]  # the same, with their shortcuts
    requirements: tuple[Rule, ...]
    budgets: tuple[Rule, ...]
    droppable: tuple[Pattern, ...]
    has_defaults: bool
    on_reject: Literal["retry", "ask_user", "stop"] | None
    source: str

    @property
    def rules(self) -> list[Rule]:
        return sorted((*self.field_rules, *self.requirements, *self.budgets), key=lambda rule: rule.position)

    def blocks(self, field: Pattern, value: Any) -> bool:
        """Whether a `none_of` refuses this value on this field in every call."""
        return isinstance(value, str) and any(
            rule.body.options["list"].covers(value)
            for rule in self.field_rules
            if rule.kind == "none_of" and rule.field == field and rule.always_rejects
            if isinstance(rule.body, FieldCheck)
        )

    def refuses(self, field: Pattern, value: Any) -> bool:
        """Whether this value fails in every call. Private lists are not asked: what is left would be their entries."""
        call = Call()
        call.digits = {}
        return any(
            rule.body.check(value, call) is not None
            for rule in self.field_rules
            if rule.field == field and rule.always_rejects
            if isinstance(rule.body, FieldCheck) and JSON_TYPE[type(value)] in rule.body.types
            if rule.kind in ("amount", "none_of")
            or (rule.kind == "one_of" and rule.body.options["list"].public)
        )


@dataclass(frozen=True, slots=True)
class Example:
    tool: str
    arguments: Any
    expect: str
    result: Any
    rule: str | None
    context: Mapping[str, Any]
    now: datetime | None
    lookups: Mapping[str, Any]
    source: str


@dataclass(frozen=True, slots=True)
class RuleSet:
    revision: str
    tools: Mapping[str, ToolRules]
    real_names: Mapping[str, str]  # by the name that some provider is given instead
    by_spelling: Mapping[str, list[str]]  # tool names without case or separators
    language: str
    timezone: tzinfo | None
    context: Shape | None  # given only if it has defaults
    unknown_mask: Mask  # for a call to a tool that is not known
    examples: tuple[Example, ...]
    lists: Mapping[str, Entries]
    values: Mapping[str, Any]
    derived: dict[object, Any] = field(
        default_factory=dict, compare=False
    )  # caches that end with this revision
