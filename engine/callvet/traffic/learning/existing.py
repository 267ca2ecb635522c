"""What a tool's schema and rules already say about a field."""

from typing import Any

from callvet.checking.ruleset import ToolRules
from callvet.data import paths
from callvet.data.diagnostics import Place
from callvet.data.paths import EVERY, Pattern
from callvet.kinds.structural import Budget, Requirement
from callvet.loading.field_paths import follow
from callvet.schemas.document import Document
from callvet.schemas.shape import Shape, shape_of
from callvet.sources.mistakes import Abandon, Mistakes
from callvet.sources.nodes import Node


def _is_within(field: Pattern, outer: Pattern) -> bool:
    return len(outer) <= len(field) and all(
        a == b or EVERY in (a, b) for a, b in zip(field, outer, strict=False)
    )


def has_rule(tool: ToolRules, field: Pattern) -> bool:
    """Whether a rule judges the field, or it is declared to hold any text. `schema` rules count as keywords."""
    covered = list(tool.any_text)
    for rule in tool.rules:
        if isinstance(rule.body, Requirement):
            read = [origin[1:] for origin in rule.body.reads if origin[0] == "args"]
            covered += [path for path in (rule.field, *read) if len(path) == len(field)]
        elif not isinstance(rule.body, Document | Budget):
            covered.append(rule.field)
    return any(_is_within(field, path) for path in covered)


def keywords(tool: ToolRules, field: Pattern, shape: Shape) -> dict[str, list[Any]]:
    """Each JSON Schema keyword that may apply to the field, from the schema and from `schema` rules."""
    shapes = [shape]
    for rule in tool.rules:
        if isinstance(rule.body, Document) and _is_within(field, rule.field):
            rest, root = field[len(rule.field) :], shape_of(rule.body)
            shapes += [root, *root.follow(rest)][len(rest) :]
    found: dict[str, list[Any]] = {}
    for part in (part for each in shapes for part in each.everything):
        for keyword, value in part.raw.items():
            found.setdefault(keyword, []).append(value)
    return found


def written_path(tool: ToolRules, field: Pattern) -> str | None:
    """The field as a rule file must spell it, or None if no spelling would be read as this field."""
    for text in paths.dotted(field), ".".join(step if step == EVERY else f'"{step}"' for step in field):
        try:
            if text and follow(tool.name, tool.shape, Node(text, Place(""), text), Mistakes())[0] == field:
                return text
        except Abandon:
            pass
    return None
