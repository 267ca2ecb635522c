"""What a compiled rule keeps of its author's text, so that it can be put into words. No check reads any of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from callvet.checking.ruleset import Rule, ToolRules
from callvet.expressions.environment import Let
from callvet.expressions.templates import Template
from callvet.kinds.protocol import AnyKind
from callvet.schemas.shape import Shape


class WrittenOptions(NamedTuple):
    kind: AnyKind
    given: Mapping[str, Any]  # by option, with `values.x` and expressions still as text
    expressions: Collection[str]  # the options that are expressions


@dataclass(frozen=True, slots=True, kw_only=True)
class WrittenRule(Rule):
    written: Mapping[str, Any]  # the rule's own keys, as in its file
    options: WrittenOptions | None  # of a built-in or plugin kind
    lets: Mapping[str, str]  # the expression behind each `let` name that it sees
    messages: Mapping[str, Template]  # by language
    context: Shape | None  # as `settings.context` declares it


def written_rules(tool: ToolRules) -> list[WrittenRule]:
    return [rule for rule in tool.rules if isinstance(rule, WrittenRule)]


def let_texts(lets: Mapping[str, Let]) -> dict[str, str]:
    """The expression behind each `let` name. A name that was defined twice has two meanings, so it gets none."""
    return {name: "" if name in let.environment.lets else let.source for name, let in lets.items()}
