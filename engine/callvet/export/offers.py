"""Taking out of a schema the options, examples, defaults and branches that rules refuse."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from callvet.checking.ruleset import FieldCheck, Rule, ToolRules
from callvet.data import paths
from callvet.data.paths import EVERY, Pattern
from callvet.data.plugins import JSON_TYPES
from callvet.export import places
from callvet.export.merging import UNIONS, Json, describe, merge, types_of
from callvet.kinds.structural import ToolCall
from callvet.reading.plain import JSON_TYPE
from callvet.schemas.document import Document, Schema, Test
from callvet.schemas.keywords import subschemas
from callvet.schemas.patterns import PatternError
from callvet.schemas.shape import Shape
from callvet.wording import say


class OfferedValues:
    """Says which values the given rules allow, and takes the others out of a schema. No answer depends on the day."""

    def __init__(self, tool_rules: ToolRules, rules: list[Rule], tools: Collection[str]) -> None:
        self._tests: list[tuple[Pattern, Test]] = []
        self._needed: list[str] = []  # arguments whose default a rule refuses, so that they must be sent
        for rule in rules:
            body, field = rule.body, rule.field
            if isinstance(body, ToolCall):
                names = [name for name in tools if name not in body.excluded]
                self._tests.append(((*field, body.name), names.__contains__))
                continue
            test = partial(_passes, rule)
            self._tests.append((field, test))
            if isinstance(body, Document):
                self._tests += _inside(
                    body.root, field, [tool_rules.shape, *tool_rules.shape.follow(field)][-1], ()
                )
            defaults = tool_rules.shape.defaults.items() if field else ()
            self._needed += [name for name, value in defaults if not _holds(test, field, {name: value})]

    def allows(self, field: Pattern, value: Any) -> bool:
        return all(_holds(test, (), value) for own, test in self._tests if own == field)

    def withdraw(self, schema: Json, definitions: dict[str, Json]) -> None:
        for field, test in self._tests:
            for place, rest in places.along(schema, field, definitions):
                for part in places.parts(place, definitions):
                    _remove_refused(part, partial(_holds, test, rest))
        if self._needed:
            merge(schema, {"required": list(dict.fromkeys(self._needed))})


def _passes(rule: Rule, value: Any) -> bool:
    body = rule.body
    if value is None:
        return True
    if isinstance(body, Document):
        return body.root.valid(value)
    assert isinstance(body, FieldCheck)
    return JSON_TYPE[type(value)] in body.types and not body.refuses(value)


def _holds(test: Test, field: Pattern, value: Any) -> bool:
    try:
        return all(test(member) for _, member, _ in paths.select(value, field))
    except PatternError:  # the pattern ran out of time, which would reject a call too
        return False


def _inside(
    schema: Schema, field: Pattern, shape: Shape, above: tuple[Schema, ...]
) -> Iterator[tuple[Pattern, Test]]:
    """What a `schema` rule demands of the members of its field."""
    for part in (part for part in schema.parts if part not in above):
        members = [
            (key, part.at("properties", key), shape.child(key)) for key in part.raw.get("properties", ())
        ]
        if isinstance(part.raw.get("items"), dict) and "prefixItems" not in part.raw:
            members += [(EVERY, part.at("items"), shape.item)] * ("object" not in shape.types)
        for step, member, inner in members:
            yield (*field, step), member.valid
            yield from _inside(member, (*field, step), inner, (*above, part))


def _remove_refused(schema: Json, allowed: Test) -> None:
    if "const" in schema and not allowed(schema["const"]):
        del schema["const"]
        schema["enum"] = []
    for keyword in schema.keys() & {"enum", "examples"}:
        schema[keyword] = list(filter(allowed, schema[keyword]))
    if schema.get("examples") == []:
        del schema["examples"]
    if "default" in schema and not allowed(schema["default"]):
        del schema["default"]


def prune(schema: Json, language: str) -> None:
    """Drop the branches that no value fits. Where none fits at all, say so: providers refuse an empty enum."""
    for _, part in subschemas(schema):
        for keyword in part.keys() & UNIONS:
            types = types_of(part)
            part[keyword] = [branch for branch in part[keyword] if _possible(branch, types)] or part[keyword]
        if part.get("enum") == []:
            del part["enum"]
            part["not"] = {}
            describe(part, say(language, "export_none"))


def _possible(schema: Json | bool, types: frozenset[str] = JSON_TYPES) -> bool:
    types &= types_of(schema)
    if types == {"object"} and isinstance(schema, dict):
        return all(
            _possible(schema.get("properties", {}).get(key, True)) for key in schema.get("required", ())
        )
    return bool(types)
