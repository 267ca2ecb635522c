"""What a rule folder compiles into: one frozen rule set, with the rules of each tool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal

from callvet.checking.masking import Mask
from callvet.data.diagnostics import Diagnostic
from callvet.data.findings import Severity
from callvet.data.paths import EVERY, Path, Pattern
from callvet.data.plugins import Call, Check
from callvet.expressions.program import Evaluate
from callvet.expressions.templates import Template
from callvet.kinds.protocol import Checker
from callvet.kinds.structural import Budget, Requirement, ToolCall
from callvet.reading.entries import Entries
from callvet.reading.plain import JSON_TYPE
from callvet.schemas.definitions import Definition
from callvet.schemas.document import Document, Test
from callvet.schemas.shape import Shape

_KEPT_DAYS = 4


@dataclass(frozen=True, slots=True)
class FieldCheck:
    """A built-in or plugin kind, as its factory made it. `options` are as the factory received them."""

    checker: Checker
    types: frozenset[str]
    options: Mapping[str, Any]
    varies: bool = False  # whether it has more options, which are expressions
    on: "Callable[[date], FieldCheck] | None" = (
        None  # if it has a list with validity dates: its form on one day
    )

    def refuses(self, value: Any) -> bool:
        """Whether the value fails in every call, as far as the kind lets that be known ahead of one."""
        if not self.checker.filters_choices or JSON_TYPE[type(value)] not in self.types:
            return False
        call = Call()
        call.digits = {}
        try:
            return self.checker.check(value, call) is not None
        except Exception:  # a real call would report it
            return False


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

    @property
    def is_dated(self) -> bool:
        return isinstance(self.body, FieldCheck) and self.body.on is not None

    @property
    def reads_more(self) -> bool:
        """Whether this field rule has a condition or an option that may read more than its own field."""
        return self.when is not None or (isinstance(self.body, FieldCheck) and self.body.varies)


# A field rule and, if it always applies to one top-level argument: that argument, the Python types that the rule
# takes, and its check. Such a rule needs no search for its field.
Shortcut = tuple[Rule, str, frozenset[type], Check]


def shortcut_of(rule: Rule) -> Shortcut:
    body, field = rule.body, rule.field
    if isinstance(body, FieldCheck) and rule.when is None and len(field) == 1 and field != (EVERY,):
        types = frozenset(cls for cls, name in JSON_TYPE.items() if name in body.types)
        return rule, field[0], types, body.checker.check
    return rule, "", frozenset(), lambda value, call: None


@dataclass(frozen=True, slots=True)
class Risk:
    correct: bool
    unknown_arguments: Literal["reject", "drop", "allow"]
    confirm: bool
    high: bool = False  # whether a call that may have taken effect needs approval to be repeated


@dataclass(frozen=True, slots=True)
class ToolRules:
    name: str
    description: str
    schema: Document
    shape: Shape
    is_valid: Test
    needs_no_tidying: Test  # false where valid arguments may hold unknown keys, whole floats or debris
    locate: Callable[[Path], str]  # a place in the schema, as file:line
    risk: Risk
    mask: Mask
    field_rules: tuple[Rule, ...]  # in the order that they run
    shortcuts: tuple[Shortcut, ...]  # the same, with their shortcuts
    requirements: tuple[Rule, ...]
    budgets: tuple[Rule, ...]
    droppable: tuple[Pattern, ...]
    any_text: tuple[Pattern, ...]
    has_defaults: bool
    has_uuids: bool  # in its schema, or in that of the context
    on_reject: Literal["retry", "ask_user", "stop"] | None
    releases_on_error: bool  # whether an error from the tool means that nothing happened
    may_confirm: bool  # whether its risk level or a rule can ask for approval
    source: str

    @property
    def rules(self) -> list[Rule]:
        return sorted((*self.field_rules, *self.requirements, *self.budgets), key=lambda rule: rule.position)

    def on(self, day: date) -> "ToolRules":
        if not any(rule.is_dated for rule in self.field_rules):
            return self
        rules = tuple(
            replace(rule, body=body.on(day))
            if isinstance(body := rule.body, FieldCheck) and body.on
            else rule
            for rule in self.field_rules
        )
        return replace(self, field_rules=rules, shortcuts=tuple(map(shortcut_of, rules)))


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
class StaffList:
    """A list's file, and the use that rules make of it."""

    file: str
    titles: Mapping[str, str]  # by language
    review: bool
    blocks: bool  # whether some rule is stricter with a value that is on it
    allows: bool  # whether some rule is stricter with a value that is not


@dataclass(frozen=True, slots=True)
class Limit:
    """What staff may set a value to."""

    titles: Mapping[str, str]
    min: Decimal | None
    max: Decimal | None


@dataclass(frozen=True, slots=True)
class RuleSet:
    revision: str
    tools: Mapping[str, ToolRules]
    real_names: Mapping[str, str]  # by the name that some provider is given instead
    by_spelling: Mapping[str, list[str]]  # tool names without case or separators
    language: str
    timezone: tzinfo | None
    caller: tuple[str, ...]  # the context keys that say who is calling
    context: Shape | None  # given only if it has defaults
    unknown_mask: Mask  # for a call to a tool that is not known
    examples: tuple[Example, ...]
    lists: Mapping[str, Entries]
    values: Mapping[str, Any]
    staff_lists: Mapping[str, StaffList]
    limits: Mapping[str, Limit]
    unused: tuple[Diagnostic, ...]  # the lists and values that no rule reads
    dated: bool  # whether a field rule has a list with validity dates
    imported: tuple[Definition, ...] = ()  # whether or not the rules name them
    derived: dict[object, Any] = field(
        default_factory=dict, compare=False
    )  # caches that end with this revision

    def on(self, day: date) -> "RuleSet":
        """The rules as they stand on one day. Only that form can offer the entries of a dated list to the model."""
        if not self.dated:
            return self
        days: dict[date, RuleSet] = self.derived.get("days") or {}
        if (found := days.get(day)) is None:
            tools = {name: tool_rules.on(day) for name, tool_rules in self.tools.items()}
            found = replace(self, tools=tools, dated=False, derived={})
            self.derived["days"] = dict([*days.items(), (day, found)][-_KEPT_DAYS:])
        return found
