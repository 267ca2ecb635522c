"""Rewriting an imported schema as JSON Schema, wherever a dialect or a slip has only one reading."""

import contextlib
import re
from typing import Any
from urllib.parse import quote, unquote

from callvet.data.paths import Path
from callvet.data.plugins import JSON_TYPES
from callvet.schemas.keywords import (
    ANNOTATIONS,
    HOLD_NAMED_SCHEMAS,
    KEYWORDS,
    json_pointer,
    modernise_bounds,
    pointed_at,
    reachable,
)
from callvet.schemas.spellings import has_format

Json = dict[str, Any]

_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_DRAFT = re.compile(r"json-schema\.org/draft[-/]?(?:0?([3467])\b|(2019-09|2020-12))")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_NUMBERS = frozenset({*_COUNTS, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_FLAGS = frozenset({"additionalProperties", "uniqueItems", "nullable"})
_OTHER_NAMES = {
    **{f"{keyword[:3]}_{keyword[3:].lower()}": keyword for keyword in _COUNTS},
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "ref": "$ref",
    "defs": "$defs",
    "divisibleBy": "multipleOf",
}
_TYPES = {name: name for name in JSON_TYPES} | {
    "str": "string",
    "int": "integer",
    "long": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "none": "null",
}
_ANY_TYPE = frozenset({"any", "type_unspecified", ""})
# Keywords that judge nothing, and the type that each must have.
_NOTES = dict.fromkeys(("title", "description", "$comment"), str) | dict.fromkeys(
    ("deprecated", "readOnly", "writeOnly"), bool
)
_UNIONS = ("allOf", "anyOf", "oneOf")
_SAFE_IN_URI = "/#$%&'()*+,;=:@!~?"


def standardise(root: Any) -> None:
    """Rewrite a schema in place as standard JSON Schema. Whatever is ambiguous is left for the validator to refuse."""
    if not isinstance(root, dict):
        return
    draft = _settle_draft(root)
    referring, nullable = [], []
    is_bundle = any(str(part.get("$id", "#"))[:1] != "#" for pointer, part in reachable(root) if pointer)
    for pointer, schema in reachable(root):
        _mend_keywords(schema)
        _mend_required(schema)
        _as_in_draft(schema, draft, pointer)
        if not is_bundle:
            _mend_anchors(schema, draft)
        _mend_identifiers(schema)
        if isinstance(schema.get("$ref"), str):
            referring.append(schema)
        if schema.pop("nullable", False) is True:
            nullable.append(schema)
    if draft.isdigit() and not is_bundle:
        _point_at_anchors(root, referring)
    _mend_references(root, referring)
    for schema in nullable:
        _allow_null(schema)


def _settle_draft(root: Json) -> str:
    """Return the draft that the schema names, and rewrite `$schema` as a URI that the validator knows."""
    found = _DRAFT.search(str(root.get("$schema")))
    if not found:
        named = root.get("$schema")
        if not (named and isinstance(named, str)) or "json-schema.org" in named:  # else a dialect of its own
            root.pop("$schema", None)
        return "2020-12"
    root["$schema"] = _DRAFT_7 if found[1] else f"https://json-schema.org/draft/{found[2]}/schema"
    return found[1] or found[2]


def _mend_keywords(schema: Json) -> None:
    for name in schema.keys() & _OTHER_NAMES.keys():
        is_reference = isinstance(schema[name], str) and schema[name].startswith("#")
        if _OTHER_NAMES[name] not in schema and (name != "ref" or is_reference):
            schema[_OTHER_NAMES[name]] = schema.pop(name)
    for keyword, value in list(schema.items()):
        if keyword in _NOTES:
            if not isinstance(value, _NOTES[keyword]):
                del schema[keyword]
        elif keyword == "type" and value is not None:
            if not (isinstance(value, str) and value in JSON_TYPES):
                _mend_type(schema)
        elif keyword in ("default", "const") or not (keyword in KEYWORDS or keyword in _FLAGS):
            continue
        elif value is None or (keyword in (*_UNIONS, "items", "prefixItems") and value == []):
            del schema[keyword]  # serialisers write what is absent like this
        elif keyword in _NUMBERS:
            schema[keyword] = _number(value)
        elif keyword in _FLAGS and value in ("true", "false"):
            schema[keyword] = value == "true"
        elif keyword in HOLD_NAMED_SCHEMAS and value == []:  # PHP's empty object
            schema[keyword] = {}
        elif keyword == "examples" and not isinstance(value, list):
            del schema[keyword]
        elif keyword == "items":
            schema[keyword] = _as_schema(value)
        elif keyword == "properties" and isinstance(value, dict):
            schema[keyword] = {name: _as_schema(child) for name, child in value.items()}


def _as_schema(value: Any) -> Any:
    """The schema that is meant where a bare type name, null or PHP's empty object `[]` stands for one."""
    if isinstance(value, str) and value.lower() in _TYPES:
        return {"type": value}
    return {} if value is None or value == [] else value


def _mend_type(schema: Json) -> None:
    written = schema["type"]
    names = [
        "null" if name is None else name for name in (written if isinstance(written, list) else [written])
    ]
    if not all(isinstance(name, str) for name in names):
        return
    if not names or any(name.lower() in _ANY_TYPE for name in names):
        del schema["type"]
        return
    names = list(dict.fromkeys(_TYPES.get(name.lower(), name) for name in names))
    schema["type"] = names if isinstance(written, list) else names[0]
    if written in ("INTEGER", "NUMBER") and isinstance(schema.get("enum"), list):
        schema["enum"] = [_number(option) for option in schema["enum"]]


def _number(value: Any) -> Any:
    """Text as the number that it spells. Gemini's wire format writes counts and numeric enum values as text."""
    if isinstance(value, str) and re.fullmatch(r"[+-]?[\d.]{1,30}(?:[eE][+-]?\d\d?)?", value):
        for convert in int, float:
            with contextlib.suppress(ValueError):
                return convert(value)
    return value


def _mend_required(schema: Json) -> None:
    """Make `required` a list of names. Draft 3's `required: true` in a property moves to its parent's list."""
    required = schema.get("required", [])
    if isinstance(required, bool) or required in ({}, "", "true", "false"):
        required = []
        del schema["required"]
    required = [required] if isinstance(required, str) else required
    if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
        return
    if isinstance(properties := schema.get("properties"), dict):
        flags = (
            (name, child.get("required")) for name, child in properties.items() if isinstance(child, dict)
        )
        required = required + [name for name, flag in flags if flag is True or flag == "true"]
    if required:
        schema["required"] = list(dict.fromkeys(required))


def _as_in_draft(schema: Json, draft: str, pointer: Path) -> None:
    """Rewrite other drafts' keywords as this draft's. Drafts 3 to 6 are read as draft 7."""
    if "exclusiveMinimum" in schema or "exclusiveMaximum" in schema:
        modernise_bounds(schema)
    if draft == "2020-12":
        if isinstance(schema.get("items"), list):
            schema["prefixItems"] = schema.pop("items")
            if "additionalItems" in schema:
                schema["items"] = schema.pop("additionalItems")
    elif "prefixItems" in schema and not isinstance(schema.get("items"), list):
        if "items" in schema:
            schema["additionalItems"] = schema["items"]
        schema["items"] = schema.pop("prefixItems")
    if draft.isdigit():
        for keyword in "dependentRequired", "dependentSchemas":
            if keyword in schema and isinstance(schema.setdefault("allOf", []), list):
                schema["allOf"].append({"dependencies": schema.pop(keyword)})
    if draft in ("3", "4") and isinstance(schema.get("id"), str):
        schema["$id"] = schema.pop("id")
    if isinstance(name := schema.get("$id"), str) and name.startswith("#"):
        if not re.fullmatch(r"#[A-Za-z][\w.-]*", name, re.ASCII):
            # Not an anchor: some generators write the subschema's own JSON Pointer as its `$id`.
            del schema["$id"]
        elif not draft.isdigit():
            schema["$anchor"] = schema.pop("$id")[1:]
    if pointer and "$schema" in schema and "$id" not in schema:
        del schema["$schema"]


def _mend_anchors(schema: Json, draft: str) -> None:
    """Rewrite another draft's dynamic anchors and references as plain ones.

    They mean the same, as long as no subschema has a URI of its own.
    """
    for kind, home in ("recursive", "2019-09"), ("dynamic", "2020-12"):
        if draft != home:
            if isinstance(anchor := schema.pop(f"${kind}Anchor", None), str):
                schema.setdefault("$anchor", anchor)
            if isinstance(reference := schema.pop(f"${kind}Ref", None), str):
                if not schema.keys() - ANNOTATIONS:
                    schema["$ref"] = reference
                elif isinstance(schema.setdefault("allOf", []), list):
                    schema["allOf"].append({"$ref": reference})


def _point_at_anchors(root: Json, referring: list[Json]) -> None:
    """Draft 7 has no `$anchor`, so a reference to one becomes a reference to its place."""
    places = {f"#{part['$anchor']}": pointer for pointer, part in reachable(root) if "$anchor" in part}
    for schema in referring:
        if schema["$ref"] in places:
            schema["$ref"] = "#" + json_pointer(places[schema["$ref"]])


def _mend_identifiers(schema: Json) -> None:
    """Escape a name such as `My Tool` that stands where a URI should, alike in `$id` and in references to it."""
    for keyword in "$id", "$ref":
        if isinstance(schema.get(keyword), str):
            name, mark, fragment = schema[keyword].partition("#")
            if name and not has_format("uri-reference")(name):
                name = quote(name, _SAFE_IN_URI if "://" in name else "/", errors="replace")
                schema[keyword] = name + mark + fragment


def _mend_references(root: Json, referring: list[Json]) -> None:
    """Escape what a URI may not hold, and find a definition that is not where its reference says."""
    local = [schema for schema in referring if schema["$ref"].startswith("#/")]
    lost = {schema["$ref"] for schema in local if not pointed_at(root, schema["$ref"])}
    if lost and any("$id" in part for pointer, part in reachable(root) if pointer):
        lost.clear()  # they may be read from that subschema, not from the root
    homes = _definitions(root) if lost else {}
    for schema in local:
        if (reference := schema["$ref"]) in lost:
            holder, _, name = unquote(reference[2:]).partition("/")
            found = homes.get(name, []) if holder in ("$defs", "definitions", "defs") else []
            if found and all(each == found[0][1] for _, each in found):
                reference = "#" + json_pointer(found[0][0])
            elif pointed_at(root, moved := re.sub(r"/items(?=/\d+(?:/|$))", "/prefixItems", reference)):
                reference = moved
        schema["$ref"] = quote(reference, _SAFE_IN_URI)


def _definitions(root: Json) -> dict[str, list[tuple[Path, Any]]]:
    found: dict[str, list[tuple[Path, Any]]] = {}
    for pointer, schema in reachable(root):
        if pointer[-2:-1] in (("$defs",), ("definitions",)):
            found.setdefault(str(pointer[-1]), []).append((pointer, schema))
    return found


def _allow_null(schema: Json) -> None:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const", "not"}:
        moved = [key for key in schema if key not in ANNOTATIONS | {"$schema", "$id", "$defs", "definitions"}]
        schema["anyOf"] = [{key: schema.pop(key) for key in moved}, {"type": "null"}]
        return
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for keyword, null in ("type", "null"), ("enum", None):
        if isinstance(schema.get(keyword), list) and null not in schema[keyword]:
            schema[keyword].append(null)
