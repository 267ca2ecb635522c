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
from callvet.reading.plain import json_type
from callvet.reading.text import misspelt
from callvet.schemas.document import Document, SchemaError
from callvet.schemas.keywords import ASSERTIONS, KEYWORDS, subschemas
from callvet.schemas.shape import Shape, check_unions
from callvet.sources import typing_slips
from callvet.sources.mistakes import Abandon, Mistake, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase

_SPEAKS_OF = {keyword: kind for keyword, kind in ASSERTIONS.items() if kind}
_SPEAKS_OF |= {"items": "array", "prefixItems": "array", "properties": "object", "required": "object"}
_BY_KEY = ("properties", "dependentRequired", "dependentSchemas")
_TESTS = frozenset({"if", "not"})
_IN_PLACE = _TESTS | {"then", "else", "allOf", "anyOf", "oneOf", "dependentSchemas"}
_DRAFTS = {
    "draft-04": jsonschema_rs.Draft4,
    "draft-06": jsonschema_rs.Draft6,
    "draft-07": jsonschema_rs.Draft7,
}


@lru_cache(maxsize=4096)
def _document(text: str, imported: bool) -> Document:
    """Documents never change, so a reload compiles only the schemas that did."""
    document = Document(json.loads(text), imported)
    if '"$ref"' in text:
        check_unions(document)
    return document


def compile_schema(
    raw: Any, locate: Callable[[Path], Place], mistakes: Mistakes, imported: bool = False
) -> Document:
    try:
        return _document(json.dumps(raw), imported)
    except RecursionError:
        raise mistakes.add(locate(()), "schema_too_deep") from None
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
    """Compile a schema that a rule file spells out. For a `schema` rule, `refines` is the shape of its field."""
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
    nodes = {pointer: root.trail(pointer)[-1] for pointer, _ in subschemas(root.value)}
    declared = [
        name
        for pointer, node in nodes.items()
        if not _TESTS.intersection(pointer)
        for name, _, _ in node.pairs("properties")
    ]
    for pointer, node in nodes.items():
        shape = refines and _refined(refines, pointer)
        yield from _misspelt(node, "type", sorted(JSON_TYPES))
        yield from _misspelt(node, "format", formats)
        named = {name.text for name in node.each("type")}
        yield from _without_effect(
            node, named if named and named <= JSON_TYPES else shape.types if shape else JSON_TYPES
        )
        if description := node.get("description"):
            yield from typing_slips.text_mistakes(description)
        if shape:
            yield from _not_in_tool_schema(node, shape)
        elif not refines:
            yield from _never_declared(node, pointer, declared)


def _keys(node: Node) -> list[tuple[str, Place]]:
    """The keys of the arguments that a schema speaks of."""
    keys = [(name, place) for keyword in _BY_KEY for name, place, _ in node.pairs(keyword)]
    lists = [node.each("required"), *(names.children for _, _, names in node.pairs("dependentRequired"))]
    return keys + [(n.text, n.place) for names in lists if isinstance(names, list) for n in names if n.text]


def _not_in_tool_schema(node: Node, shape: Shape) -> Iterator[Mistake]:
    """The keys and values in a `schema` rule that the tool's own schema does not have."""
    if shape.closed:
        yield from _undeclared([key for key in _keys(node) if not shape.covers(key[0])], shape.names)
    for option in (*node.each("enum"), *node.each("const")) if shape.options else ():
        if json_type(option.value) in shape.types and not shape.accepts(option.value):
            hint = meant(str(option.value), map(str, shape.options or ()))
            yield Mistake(option.place, Phrase("enum_foreign", value=quote(option.value), hint=hint))


def _never_declared(node: Node, pointer: Path, declared: list[str]) -> Iterator[Mistake]:
    """The keys that a tool's schema requires or tests for, and nowhere declares."""
    raw, keys = node.value, _keys(node)
    lists_keys = (
        "properties" in raw and not raw.get("additionalProperties") and "patternProperties" not in raw
    )
    if _IN_PLACE.intersection(pointer):  # these may bring keys of their own, so only a near miss is a slip
        keys = [key for key in keys if any(misspelt(key[0], name) for name in declared)]
    elif not lists_keys:
        return
    yield from _undeclared(keys, declared)


def _misspelt(node: Node, keyword: str, known: list[str]) -> Iterator[Mistake]:
    for name in node.each(keyword):
        if name.value not in known:
            hint = meant(name.value, known) if isinstance(name.value, str) else Phrase("how_string")
            yield Mistake(name.place, Phrase("bad_choice", name=keyword, value=quote(name.value), hint=hint))


def _without_effect(node: Node, types: Collection[str | None]) -> Iterator[Mistake]:
    """Keywords and options that would do nothing: unknown, or about another type."""
    types = {*types, *(NUMBER_TYPES if NUMBER_TYPES.intersection(types) else ())}
    for keyword in node.value:
        place = node.key_place(keyword)
        if keyword not in KEYWORDS and keyword != "discriminator" and not keyword.startswith("x-"):
            hint = Phrase("how_nullable") if keyword == "nullable" else meant(keyword, sorted(KEYWORDS))
            yield Mistake(place, Phrase("unknown_keyword", name=quote(keyword), hint=hint))
        elif keyword in _SPEAKS_OF and _SPEAKS_OF[keyword] not in types:
            yield Mistake(
                place, Phrase("keyword_type", name=keyword, kind=Phrase(f"type_{_SPEAKS_OF[keyword]}"))
            )
    for option in node.each("enum"):
        if slips := typing_slips.entry_mistakes(option):
            yield from slips
        elif option.value is not None and json_type(option.value) not in types:
            yield Mistake(option.place, Phrase("enum_type", value=quote(option.value)))


def _undeclared(keys: list[tuple[str, Place]], known: Collection[str]) -> Iterator[Mistake]:
    for name, place in keys:
        if name not in known:
            hint = meant(name, known)
            yield Mistake(place, Phrase("unknown_member", owner="properties", name=quote(name), hint=hint))


def _refined(shape: Shape, pointer: Path) -> Shape | None:
    """What the tool's own schema says at the place that a subschema of a `schema` rule speaks of."""
    match pointer:
        case ():
            return shape
        case ("properties", str(name), *rest):
            return _refined(shape.child(name), tuple(rest))
        case ("items" | "contains", *rest):
            return _refined(shape.item, tuple(rest))
        case ("if" | "then" | "else" | "not", *rest):
            return _refined(shape, tuple(rest))
        case ("allOf" | "anyOf" | "oneOf" | "dependentSchemas", _, *rest):
            return _refined(shape, tuple(rest))
    return None
