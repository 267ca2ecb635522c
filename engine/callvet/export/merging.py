"""Combining and describing the subschemas of a copy."""

import copy
import json
from typing import Any

from callvet.data.plugins import JSON_TYPES, NUMBER_TYPES
from callvet.reading.plain import json_type, same
from callvet.schemas.keywords import ANNOTATIONS, subschemas

Json = dict[str, Any]

DEFS = "#/$defs/"
UNIONS = ("anyOf", "oneOf")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Groups of keywords that must stay together, because each changes what the others mean.
_KEYS = ("properties", "patternProperties", "additionalProperties")
_ITEMS = ("prefixItems", "items")
_GROUPS = (_KEYS, _ITEMS, ("if", "then", "else"), ("contains", "minContains", "maxContains"))
_GROUP_OF = {keyword: group for group in _GROUPS for keyword in group}


def merge(schema: Json, more: Json) -> None:
    """Make `schema` demand what `more` does too. What cannot be said in one keyword goes under `allOf`."""
    more = copy.deepcopy(more)
    if more.keys() & {"unevaluatedProperties", "unevaluatedItems"} and schema.keys() - ANNOTATIONS - {"type"}:
        schema.setdefault("allOf", []).append(more)  # these depend on every keyword beside them
        return
    for group in dict.fromkeys(_GROUP_OF.get(keyword, (keyword,)) for keyword in more):
        own, new = (
            {keyword: side[keyword] for keyword in group if keyword in side} for side in (schema, more)
        )
        if not own:
            schema |= new
        elif group[0] in ANNOTATIONS or same(own, new):
            continue
        elif (joined := _join(group, own, new)) is not None:
            schema |= joined
        else:
            schema.setdefault("allOf", []).extend(new.get("allOf", [new]))


def _join(group: tuple[str, ...], own: Json, new: Json) -> Json | None:
    """One set of this group's keywords that demands all that `own` and `new` do, or None if there is none."""
    keyword = group[0]
    if group == _KEYS and "patternProperties" not in own | new:
        return _join_keys(own, new)
    if group == _ITEMS:
        return _join_items(own, new)
    if keyword in _FLOORS + _CEILINGS:
        return {keyword: (max if keyword in _FLOORS else min)(own[keyword], new[keyword])}
    if keyword == "required":
        return {keyword: list(dict.fromkeys(own[keyword] + new[keyword]))}
    if keyword == "enum":
        return {keyword: [option for option in own[keyword] if any(same(option, v) for v in new[keyword])]}
    if keyword == "type":
        shared = types_of(own) & types_of(new)
        names = sorted(shared - {"integer"} if "number" in shared else shared, reverse=True)
        if shared == types_of(own):
            return own
        return {"type": names if len(names) > 1 else names[0]} if names else {"enum": []}
    return None


def _join_keys(own: Json, new: Json) -> Json:
    mine, theirs = own.get("properties", {}), new.get("properties", {})
    my_rest, their_rest = own.get("additionalProperties", True), new.get("additionalProperties", True)
    for name in mine | theirs:
        mine[name] = _both(mine.get(name, my_rest), theirs.get(name, their_rest))
    rest = {"additionalProperties": _both(my_rest, their_rest)} if "additionalProperties" in own | new else {}
    return ({"properties": mine} if mine else {}) | rest


def _join_items(own: Json, new: Json) -> Json:
    mine, theirs = own.get("prefixItems", []), new.get("prefixItems", [])
    my_rest, their_rest = own.get("items", True), new.get("items", True)
    mine += [my_rest] * (len(theirs) - len(mine))
    theirs += [their_rest] * (len(mine) - len(theirs))
    mine[:] = map(_both, mine, theirs)
    return ({"prefixItems": mine} if mine else {}) | {"items": _both(my_rest, their_rest)}


def _both(one: Json | bool, other: Json | bool) -> Json | bool:
    if isinstance(one, bool):
        return one and copy.deepcopy(other)
    if isinstance(other, bool):
        return other and copy.deepcopy(one)
    both = copy.deepcopy(one)
    merge(both, other)
    return both


def types_of(schema: Json | bool) -> frozenset[str]:
    """The JSON types that the schema may take. "number" always brings "integer"."""
    if isinstance(schema, bool):
        return JSON_TYPES if schema else frozenset()
    named = schema.get("type", JSON_TYPES)
    types = frozenset([named] if isinstance(named, str) else named)
    if "number" in types:
        types |= NUMBER_TYPES
    if "enum" in schema or "const" in schema:
        listed = {json_type(option) for option in schema.get("enum", [schema.get("const")])}
        types &= listed | NUMBER_TYPES if listed & NUMBER_TYPES else listed
    for keyword in schema.keys() & UNIONS:
        types &= {kind for branch in schema[keyword] for kind in types_of(branch)}
    return types.intersection(*map(types_of, schema.get("allOf", ())))


def inline(schema: Json, definitions: dict[str, Json]) -> None:
    """Put what `$ref` names in its place, so that a change here reaches no other field."""
    seen = set()
    while (reference := schema.get("$ref", "")).startswith(DEFS) and reference not in seen:
        seen.add(schema.pop("$ref"))
        merge(schema, definitions[reference.removeprefix(DEFS)])


def flattened(schema: Json, definitions: dict[str, Json]) -> Json:
    """A copy with `$ref` and `allOf` merged in, as far as they can be."""
    flat = copy.deepcopy({keyword: value for keyword, value in schema.items() if keyword != "$defs"})
    for _ in range(10):
        inline(flat, definitions)
        for part in flat.pop("allOf", ()):
            merge(flat, part if isinstance(part, dict) else {})
    return flat


def with_definitions(schema: Json, definitions: dict[str, Json]) -> Json:
    """The schema with the definitions that it uses."""
    pending, used = [schema], {}
    for holder in pending:
        for _, part in subschemas(holder):
            name = part.get("$ref", "").removeprefix(DEFS)
            if name in definitions and name not in used:
                used[name] = definitions[name]
                pending.append(used[name])
    return schema | ({"$defs": used} if used else {})


def describe(schema: Json, sentence: str) -> None:
    """Add a sentence to the description."""
    before = schema.get("description", "").rstrip()
    if sentence not in before:
        stop = "" if not before or before[-1] in ".!?:。！？：" else "."
        schema["description"] = f"{before}{stop} {sentence}".strip()


def describe_keywords(schema: Json, keywords: Json) -> None:
    """Say in the description what a provider does not take as keywords."""
    if keywords:
        parts = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in keywords.items())
        describe(schema, f"({', '.join(parts)})")
