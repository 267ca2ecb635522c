"""Finding the subschemas that describe a field, and declaring the field where there is none."""

import copy
from collections.abc import Iterator
from typing import Any

from callvet.data.paths import EVERY, Pattern
from callvet.export.merging import UNIONS, Json, inline, types_of
from callvet.schemas.patterns import searcher

_DEEPEST = 8  # unions within unions, which may refer to themselves
_MOST_POSITIONS = 20


class SomeKeys(dict[str, Any]):
    """The `properties` of an object of free keys: only those that rules speak of."""


class SomeItems(list[Any]):
    """The `prefixItems` of an array that is no tuple: only up to the last that a rule speaks of."""


def along(schema: Json, field: Pattern, definitions: dict[str, Json]) -> Iterator[tuple[Json, Pattern]]:
    """Each subschema from the root down to the field, with the steps that remain from it to the field."""
    everything = parts(schema, definitions)
    yield schema, field
    if field:
        for part in everything:
            for child in _children(part, field[0]):
                yield from along(child, field[1:], definitions)


def declare(schema: Json, field: Pattern, definitions: dict[str, Json]) -> None:
    """Give the field a subschema wherever it is allowed without being described."""
    for place, rest in along(schema, field, definitions):
        for branch in branches(place) if rest else ():
            everything, types = parts(branch, definitions), types_of(branch)
            if "array" in types and not any("properties" in part for part in everything):
                _declare_item(branch, everything, rest[0])
            if "object" in types:
                _declare_key(branch, everything, rest[0])


def parts(schema: Json, definitions: dict[str, Json], depth: int = 0) -> list[Json]:
    """The schema and those of its subschemas that describe the same value, each with its `$ref` inlined."""
    inline(schema, definitions)
    found = [schema]
    if depth < _DEEPEST:
        inner = [part for keyword in ("allOf", *UNIONS) for part in _editable(schema.get(keyword, []))]
        inner += _editable(schema, "then", "else") + _editable(schema.get("dependentSchemas", {}))
        for part in inner:
            found += parts(part, definitions, depth + 1)
    return found


def branches(place: Json) -> list[Json]:
    """Where a constraint on the value goes: in each branch of a bare union, and else in the place itself."""
    union = place.get("anyOf") or place.get("oneOf")
    if not union or place.keys() & {"type", "properties", "items"}:
        return [place]
    return [inner for branch in _editable(union) for inner in branches(branch)]


def _editable(holder: Any, *only: str | int) -> list[Json]:
    """The subschemas in a list or mapping, with `{}` put in place of `true`."""
    keys = [
        key for key in (holder if isinstance(holder, dict) else range(len(holder))) if not only or key in only
    ]
    for key in keys:
        if holder[key] is True:
            holder[key] = {}
    return [holder[key] for key in keys if holder[key] is not False]


def _children(schema: Json, step: str) -> list[Json]:
    properties, leading = schema.get("properties", {}), schema.get("prefixItems", [])
    if step != EVERY:
        return _editable(properties, step) + (_editable(leading, int(step)) if step.isdecimal() else [])
    rest = _editable(schema, "items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties")
    return _editable(properties) + _editable(schema.get("patternProperties", {})) + _editable(leading) + rest


def _declare_item(array: Json, everything: list[Json], step: str) -> None:
    if step == EVERY and not any(part.keys() & {"items", "unevaluatedItems"} for part in everything):
        array["items"] = {}
    elif step.isdecimal() and len(array.get("prefixItems", ())) <= int(step) < _MOST_POSITIONS:
        leading = array.setdefault("prefixItems", SomeItems())
        leading += [copy.deepcopy(array.get("items", {})) for _ in range(len(leading), int(step) + 1)]


def _declare_key(mapping: Json, everything: list[Json], step: str) -> None:
    declared = {name for part in everything for name in part.get("properties", ())}
    rest = mapping.get("additionalProperties", mapping.get("unevaluatedProperties", not declared))
    if step == EVERY:
        if rest is True:
            mapping["additionalProperties"] = {}
        return
    patterned = any(searcher(pattern)(step) for pattern in mapping.get("patternProperties", ()))
    if step in declared or (rest is False and not patterned and step not in mapping.get("required", ())):
        return
    if not declared:
        mapping |= {"properties": SomeKeys(), "additionalProperties": rest}
    mapping.setdefault("properties", {})[step] = copy.deepcopy(rest) if rest and not patterned else {}
