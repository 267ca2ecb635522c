"""Combining subschemas, and following references, in a copy of a schema."""

import copy
from typing import Any

from callvet.data import paths
from callvet.reading.plain import same
from callvet.schemas.document import Document
from callvet.schemas.keywords import ANNOTATIONS, subschemas

Json = dict[str, Any]

DEFINITIONS = ("$defs", "definitions")
_IDENTIFIERS = (*DEFINITIONS, "$id", "$anchor", "$schema")


def merge(schema: Json, more: Json) -> None:
    """Make `schema` demand what `more` does too. What cannot be said in one keyword goes under `allOf`."""
    for keyword, value in more.items():
        own: Any = schema.get(keyword)
        if keyword not in schema:
            schema[keyword] = copy.deepcopy(value)
        elif keyword in ANNOTATIONS or same(own, value):
            continue
        elif keyword.lower().startswith(("min", "exclusivemin", "max", "exclusivemax")):
            schema[keyword] = max(own, value) if "min" in keyword.lower() else min(own, value)
        elif keyword == "required":
            schema[keyword] = list(dict.fromkeys([*schema[keyword], *value]))
        elif keyword == "enum":
            schema[keyword] = [option for option in schema[keyword] if any(same(option, v) for v in value)]
        elif keyword == "items" and isinstance(own, dict) and isinstance(value, dict):
            merge(own, value)
        elif keyword == "properties" and all(
            isinstance(s, dict) for s in (*schema[keyword].values(), *value.values())
        ):
            for name, child in value.items():
                merge(schema[keyword].setdefault(name, {}), child)
        else:
            schema.setdefault("allOf", []).extend(
                copy.deepcopy(value if keyword == "allOf" else [{keyword: value}])
            )


def inline(schema: Json, document: Document) -> None:
    """Put what `$ref` names in its place, so that a change here reaches no other field."""
    seen = set()
    while "$ref" in schema and schema["$ref"] not in seen:
        seen.add(schema["$ref"])
        target = document.resolve(schema["$ref"], ())
        if target is None or target.never:
            return
        del schema["$ref"]
        raw = paths.at(document.raw, target.pointer)
        merge(schema, {} if raw is True else {k: v for k, v in raw.items() if k not in _IDENTIFIERS})


def drop_unused_definitions(schema: Json) -> None:
    held = {f"#/{group}/{name}": (group, name) for group in DEFINITIONS for name in schema.get(group, ())}
    pending, used = [{key: value for key, value in schema.items() if key not in DEFINITIONS}], set()
    for part in pending:
        for _, raw in subschemas(part):
            if "$ref" in raw or "$dynamicRef" in raw:
                owner = "/".join(raw.get("$ref", "").split("/")[:3])
                if owner not in held and owner != "#":
                    return  # reached in a way that is not followed here
                if owner in held and owner not in used:
                    used.add(owner)
                    pending.append(paths.at(schema, held[owner]))
    for group, name in (place for owner, place in held.items() if owner not in used):
        del schema[group][name]
        if not schema[group]:
            del schema[group]


def describe(schema: Json, sentence: str) -> None:
    """Add a sentence to the description."""
    before = schema.get("description", "").rstrip()
    if sentence not in before:
        stop = "" if not before or before[-1] in ".!?:。！？：" else "."
        schema["description"] = f"{before}{stop} {sentence}".strip()
