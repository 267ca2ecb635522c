"""Marking a tool's JSON Schema with what its Python types accept, which is more than `format` can say.

pydantic writes `format: date-time` both for a `datetime`, which may be a local time, and for an `AwareDatetime`.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, get_type_hints

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from callvet.schemas.keywords import LOCAL_TIME, PYTHON_TYPE, pointed_at

Json = dict[str, Any]


def marked(schema: Mapping[str, Any], source: object) -> Json:
    """A copy of the schema, marked from the tool's function or pydantic model.

    A field whose type cannot be found out stays as strict as its schema says.
    """
    result = copy.deepcopy(dict(schema))
    if isinstance(source, type) and issubclass(source, BaseModel):
        _transfer(result, result, _typed_schema(source))
    elif inspect.isroutine(source):
        properties = result.get("properties", {})
        for name, annotation in _annotations(source):
            if name in properties:
                _transfer(result, properties[name], _typed_schema(annotation))
            elif (typed := _typed_schema(annotation)).get("properties", {}).keys() == properties.keys():
                _transfer(result, result, typed)  # a lone model, whose fields are the tool's arguments
    return result


def _annotations(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    try:
        hints = get_type_hints(function, include_extras=True)
    except NameError:  # one names a type that only a type checker imports
        hints = function.__annotations__
    return ((name, hint) for name, hint in hints.items() if name != "return" and not isinstance(hint, str))


class Marker(GenerateJsonSchema):
    def datetime_schema(self, schema: Any) -> Json:
        return super().datetime_schema(schema) | _time_mark(schema)

    def time_schema(self, schema: Any) -> Json:
        return super().time_schema(schema) | _time_mark(schema)

    def timedelta_schema(self, schema: Any) -> Json:
        return super().timedelta_schema(schema) | {PYTHON_TYPE: True}

    def url_schema(self, schema: Any) -> Json:
        return super().url_schema(schema) | {PYTHON_TYPE: True}

    def generate_inner(self, schema: Any) -> Json:
        """Mark the schema of an `re.Pattern`, for which pydantic has no method to override."""
        found = super().generate_inner(schema)
        is_pattern = found.get("format") == "regex" and schema["type"] == "function-plain"
        return found | {PYTHON_TYPE: True} if is_pattern else found

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {}  # an injected argument, which the model never sends

    def emit_warning(self, kind: Any, detail: str) -> None:
        """Stay silent: the framework gave the same warnings when it made its own schema."""


def _time_mark(schema: Mapping[str, Any]) -> Json:
    return {PYTHON_TYPE: LOCAL_TIME if schema.get("tz_constraint") in (None, "naive") else True}


def _typed_schema(annotation: Any) -> Json:
    try:
        return TypeAdapter(annotation).json_schema(schema_generator=Marker)
    except Exception:  # a framework's context, or any other class that pydantic cannot describe
        return {}


def _transfer(root: Json, start: Any, typed: Json) -> None:
    """Copy the marks from `typed` to the same places under `start`.

    The two are walked together, since a framework may have inlined references or left arguments out.
    """
    pairs, seen = [(start, typed)], set()
    for own, other in pairs:
        if (id(own), id(other)) in seen:
            continue
        seen.add((id(own), id(other)))
        mine, theirs = _branches(root, own), _branches(typed, other)
        matched = zip(mine, theirs, strict=True) if len(mine) == len(theirs) else product(mine, theirs)
        for one, twin in matched:
            if PYTHON_TYPE in twin and one.get("format") == twin.get("format"):
                one.setdefault(PYTHON_TYPE, twin[PYTHON_TYPE])
            members = dict(_members(twin))
            pairs += [(member, members[step]) for step, member in _members(one) if step in members]


def _branches(root: Json, schema: Any) -> list[Json]:
    """The subschemas that describe this value, through references and unions."""
    found: list[Json] = []
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            inner = [branch for keyword in ("allOf", "anyOf", "oneOf") for branch in part.get(keyword, ())]
            if target := pointed_at(root, part.get("$ref", "")):
                inner.append(target[1])
            pending += inner
            found += [] if inner else [part]
    return found


def _members(schema: Json) -> Iterator[tuple[object, Any]]:
    for keyword in "properties", "patternProperties":
        yield from (((keyword, name), member) for name, member in schema.get(keyword, {}).items())
    yield from enumerate(schema.get("prefixItems", ()))
    for keyword in schema.keys() & {"items", "additionalProperties", "propertyNames"}:
        yield keyword, schema[keyword]
