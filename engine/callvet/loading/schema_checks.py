"""Compiling a schema from a file. One written in YAML is also searched for what JSON Schema lets pass in silence."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

import jsonschema_rs

from callvet.data import paths
from callvet.data.diagnostics import Place
from callvet.data.paths import Path
from callvet.data.plugins import JSON_TYPES, NUMBER_TYPES
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.loading import typing_slips
from callvet.loading.mistakes import Abandon, Mistake, Mistakes
from callvet.loading.nodes import Node
from callvet.reading.plain import json_type
from callvet.schemas.document import Document, SchemaError
from callvet.schemas.keywords import ASSERTIONS, KEYWORDS, subschemas
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

_SPEAKS_OF = {keyword: kind for keyword, kind in ASSERTIONS.items() if kind}
_SPEAKS_OF |= {"items": "array", "prefixItems": "array", "properties": "object", "required": "object"}
_DRAFTS = {
    "draft-04": jsonschema_rs.Draft4,
    "draft-06": jsonschema_rs.Draft6,
    "draft-07": jsonschema_rs.Draft7,
}


@lru_cache(maxsize=4096)
def _document(text: str) -> Document:
    """Documents never change, so a reload compiles only the schemas that did."""
    return Document(json.loads(text))


def compile_schema(raw: Any, locate: Callable[[Path], Place], mistakes: Mistakes) -> Document:
    try:
        return _document(json.dumps(raw))
    except SchemaError as error:
        key = (
            "schema_reference"
            if "egistry" in str(error) or "does not exist" in str(error)
            else "schema_invalid"
        )
        where = paths.dotted(error.pointer) or "$ref"
        raise mistakes.add(
            locate(error.pointer), key, where=clip(where), detail=clip(str(error), 200)
        ) from None


def compile_written(node: Node, mistakes: Mistakes, refines: Shape | None = None) -> Document:
    """`refines` is the field that a `schema` rule adds to."""
    if node.damaged:
        raise Abandon
    found = list(_slips(node, refines))
    mistakes.extend(found)
    if any(mistake.phrase.key == "bad_choice" for mistake in found):
        raise Abandon
    return compile_schema(node.value, lambda pointer: node.trail(pointer)[-1].place, mistakes)


def _slips(root: Node, refines: Shape | None) -> Iterator[Mistake]:
    draft = next(
        (d for name, d in _DRAFTS.items() if name in str(root.take("$schema"))), jsonschema_rs.Draft202012
    )
    formats = jsonschema_rs.known_formats(draft)
    schemas = list(subschemas(root.value))
    declared = [
        name for _, raw in schemas if isinstance(raw.get("properties"), dict) for name in raw["properties"]
    ]
    for pointer, raw in schemas:
        node = root.trail(pointer)[-1]
        shape = refines and _refined(refines, pointer)
        yield from _misspelt(node, "type", sorted(JSON_TYPES))
        yield from _misspelt(node, "format", formats)
        named = {name.text for name in node.each("type")}
        yield from _idle(
            node, named if named and named <= JSON_TYPES else shape.types if shape else JSON_TYPES
        )
        lists_keys = (
            "properties" in raw and not raw.get("additionalProperties") and "patternProperties" not in raw
        )
        if shape and shape.closed:
            keys = [(name, place) for name, place, _ in node.pairs("properties")]
            yield from _undeclared([*keys, *((n.text, n.place) for n in node.each("required"))], shape.names)
        elif lists_keys and not refines:
            yield from _undeclared([(n.text, n.place) for n in node.each("required")], declared)


def _misspelt(node: Node, keyword: str, known: list[str]) -> Iterator[Mistake]:
    for name in node.each(keyword):
        if name.value not in known:
            hint = meant(name.value, known) if isinstance(name.value, str) else Phrase("how_string")
            yield Mistake(name.place, Phrase("bad_choice", name=keyword, value=quote(name.value), hint=hint))


def _idle(node: Node, types: Collection[str | None]) -> Iterator[Mistake]:
    """Keywords and options that would do nothing: unknown, or about another type."""
    types = {*types, *(NUMBER_TYPES if NUMBER_TYPES.intersection(types) else ())}
    for keyword in node.value:
        place = node.key_place(keyword)
        if keyword not in KEYWORDS and not keyword.startswith("x-"):
            hint = Phrase("how_nullable") if keyword == "nullable" else meant(keyword, sorted(KEYWORDS))
            yield Mistake(place, Phrase("unknown_keyword", name=quote(keyword), hint=hint))
        elif keyword in _SPEAKS_OF and _SPEAKS_OF[keyword] not in types:
            yield Mistake(
                place, Phrase("keyword_type", name=keyword, kind=Phrase(f"type_{_SPEAKS_OF[keyword]}"))
            )
    for option in node.each("enum"):
        if slip := option.bare and typing_slips.entry_slip(option, is_alias=False):
            yield Mistake(option.place, slip)
        elif option.value is not None and json_type(option.value) not in types:
            yield Mistake(option.place, Phrase("enum_type", value=quote(option.value)))


def _undeclared(keys: list[tuple[str | None, Place]], known: Collection[str]) -> Iterator[Mistake]:
    for name, place in keys:
        if name is not None and name not in known:
            hint = meant(name, known)
            yield Mistake(place, Phrase("unknown_member", owner="properties", name=quote(name), hint=hint))


def _refined(shape: Shape, pointer: Path) -> Shape | None:
    """What the tool's own schema says at the place that a subschema of a `schema` rule speaks of."""
    match pointer:
        case ():
            return shape
        case ("properties", str(name), *rest):
            return _refined(shape.child(name), tuple(rest))
        case ("items", *rest):
            return _refined(shape.item, tuple(rest))
    return None
