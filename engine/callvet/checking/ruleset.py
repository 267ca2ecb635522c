"""What a rule folder compiles into: one frozen rule set, with the rules of each tool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal, NamedTuple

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
from callvet.schemas.tool_names import real_names

_KEPT_DAYS = 4
_KEPT_VIEWS = 64

Mode = Literal["enforce", "observe"]


@dataclass(frozen=True, slots=True)
class FieldCheck:
    """A built-in or plugin kind, as its factory made it. `options` are as the factory received them."""

    checker: Checker
    types: frozenset[str]
    options: Mapping[str, Any]
    varies: bool = False  # whether it has more options, which are expressions
    # Set if the rule has a list with validity dates. It gives the check as it stands on one day.
    on: "Callable[[date], FieldCheck] | None" = None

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
    uses_history: bool = False
    tested: frozenset[Pattern] = frozenset()  # the paths whose presence it tests, as `has(o.key)` does

    @property
    def always_rejects(self) -> bool:
        """Whether it rejects, and under no condition."""
        return self.when is None and self.severity == "reject"

    @property
    def can_stop(self) -> bool:
        """Whether a failure keeps the call from running."""
        return self.severity in ("reject", "confirm")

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
    always = rule.when is None and not rule.uses_lookups
    if isinstance(body, FieldCheck) and always and len(field) == 1 and field != (EVERY,):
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
class Condition:
    """A tool's `when`."""

    holds: Evaluate
    reads_context: bool
    text: str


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
    droppable: tuple[Pattern, ...]
    any_text: tuple[Pattern, ...]
    has_stand_in_keys: bool  # whether some argument is exported under another name
    has_uuids: bool  # in its schema, or in that of the context
    on_reject: Literal["retry", "ask_user", "stop"] | None
    releases_on_error: bool  # whether an error from the tool means that nothing happened
    may_confirm: bool  # whether its risk level or a rule can ask for approval
    source: str
    field_rules: tuple[Rule, ...] = ()  # in the order that they run
    shortcuts: tuple[Shortcut, ...] = ()  # `field_rules` again, each with its shortcut
    requirements: tuple[Rule, ...] = ()
    budgets: tuple[Rule, ...] = ()
    has_defaults: bool = False  # whether the schema has defaults, and the tool has rules to see them
    when: Condition | None = None  # for which callers the tool exists
    mode: Mode | None = None  # None: the engine's
    logged: "ToolRules | None" = None  # the same tool with its `otherwise: log` rules, and no others

    @property
    def rules(self) -> list[Rule]:
        logged = self.logged.rules if self.logged else ()
        rules = *self.field_rules, *self.requirements, *self.budgets, *logged
        return sorted(rules, key=lambda rule: rule.position)

    def on(self, day: date) -> "ToolRules":
        if not any(rule.is_dated for rule in self.rules):
            return self
        rules = tuple(
            replace(rule, body=body.on(day))
            if isinstance(body := rule.body, FieldCheck) and body.on
            else rule
            for rule in self.field_rules
        )
        logged = self.logged and self.logged.on(day)
        return replace(self, field_rules=rules, shortcuts=tuple(map(shortcut_of, rules)), logged=logged)


class Example(NamedTuple):
    tool: str
    arguments: Any
    expect: str
    result: Any
    rule: str | None
    context: Mapping[str, Any]
    now: datetime | None
    lookups: Mapping[str, Any]
    source: str
    continues: bool = False  # whether it is a later call of a sequence, and so finds what the others spent
    history: list[Any] | None = None


class StaffList(NamedTuple):
    """A list's file, and the use that rules make of it."""

    file: str
    titles: Mapping[str, str]  # by language
    review: bool
    blocks: bool  # whether some rule is stricter with a value that is on it
    allows: bool  # whether some rule is stricter with a value that is not
    settings: Any  # the ListSettings that the file was read with


class Limit(NamedTuple):
    """What staff may set a value to."""

    titles: Mapping[str, str]
    min: Decimal | None
    max: Decimal | None


@dataclass(frozen=True, slots=True)
class RuleSet:
    revision: str
    tools: Mapping[str, ToolRules]
    by_spelling: Mapping[str, list[str]]  # tool names without case or separators
    language: str
    timezone: tzinfo | None
    caller: tuple[str, ...]  # the context keys that say who is calling
    context: Shape | None  # the shape of `settings.context`; None unless it has defaults
    unknown_mask: Mask  # for a call to a tool that is not known
    examples: tuple[Example, ...]
    lists: Mapping[str, Entries]
    values: Mapping[str, Any]
    staff_lists: Mapping[str, StaffList]
    limits: Mapping[str, Limit]
    unused: tuple[Diagnostic, ...]  # the lists and values that no rule reads
    imported: tuple[Definition, ...] = ()  # all of the host's definitions, with or without rules
    mode: Mode = "enforce"  # of the tools that name none, and of calls to tools that the rules do not name
    # Tells whether a tool's reply in the history is an error, where the reply is not marked as one.
    is_error: Callable[[str], bool] | None = None
    needing_user: tuple[Diagnostic, ...] = ()  # the rules that can pass only on the user's own words
    derived: dict[object, Any] = field(default_factory=dict, compare=False)  # caches for this revision
    real_names: Mapping[str, str] = field(init=False)  # each tool's name, by its exported name
    dated: bool = field(init=False)  # whether a field rule has a list with validity dates
    uses_history: bool = field(init=False)
    counts_by_conversation: bool = field(init=False)  # whether a budget is `per: conversation`
    conditional: tuple[ToolRules, ...] = field(init=False)  # the tools with a `when`
    # The tools with no `when` and no `otherwise: log`, and that are enforced. Their calls take the shortest way.
    ordinary: Mapping[str, ToolRules] = field(init=False)

    def __post_init__(self) -> None:
        tools = self.tools.values()
        object.__setattr__(self, "real_names", real_names(self.taken_names))
        ordinary = {t.name: t for t in tools if not (t.when or t.logged or self.observes(t.name))}
        object.__setattr__(self, "dated", any(rule.is_dated for tool in tools for rule in tool.rules))
        object.__setattr__(self, "uses_history", any(rule.uses_history for t in tools for rule in t.rules))
        periods = {rule.body.per for t in tools for rule in t.rules if isinstance(rule.body, Budget)}
        object.__setattr__(self, "counts_by_conversation", "conversation" in periods)
        object.__setattr__(self, "conditional", tuple(tool for tool in tools if tool.when))
        object.__setattr__(self, "ordinary", ordinary)

    def without(self, hidden: frozenset[str]) -> "RuleSet":
        """The rule set as if these tools had never been written. The other tools keep their exported names."""
        views: dict[frozenset[str], RuleSet] = self.derived.get("without") or {}
        if (found := views.get(hidden)) is None:
            found = replace(
                self,
                tools={name: tool for name, tool in self.tools.items() if name not in hidden},
                by_spelling={
                    key: [n for n in all_ if n not in hidden] for key, all_ in self.by_spelling.items()
                },
                imported=tuple(each for each in self.imported if each.name not in hidden),
                derived={},
            )
            object.__setattr__(found, "real_names", self.real_names)
            self.derived["without"] = dict([*views.items(), (hidden, found)][-_KEPT_VIEWS:])
        return found

    def observes(self, name: str) -> bool:
        """Whether calls to this tool are only observed."""
        tool = self.tools.get(self.real_names.get(name, name))
        return ((tool and tool.mode) or self.mode) == "observe"

    @property
    def unnamed(self) -> list[Definition]:
        """The host's tools that have no rules but may be called, which happens only in observe mode."""
        imported = self.imported if self.mode == "observe" else ()
        return [each for each in imported if each.name and each.name not in self.tools]

    @property
    def taken_names(self) -> list[str]:
        """Every name that may be in a list of definitions, those of the providers' own tools too."""
        built_in = [each.built_in.get("name") for each in self.imported if each.built_in]
        names = [*self.tools, *(each.name for each in self.unnamed), *built_in]
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    def observing(self) -> "RuleSet":
        """The same rules, for an engine in observe mode."""
        if (found := self.derived.get("observing")) is None:
            found = self.derived["observing"] = replace(self, mode="observe", derived={})
        return found

    def on(self, day: date) -> "RuleSet":
        """The rules as they stand on one day. Only that form can offer the entries of a dated list to the model."""
        if not self.dated:
            return self
        days: dict[date, RuleSet] = self.derived.get("days") or {}
        if (found := days.get(day)) is None:
            tools = {name: tool_rules.on(day) for name, tool_rules in self.tools.items()}
            found = replace(self, tools=tools, derived={})
            self.derived["days"] = dict([*days.items(), (day, found)][-_KEPT_DAYS:])
        return found
