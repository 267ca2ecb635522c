"""JSON Schema's keywords, and a walk over every subschema of a document."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from callvet.data.paths import Path

HOLD_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)
HOLD_NAMED_SCHEMAS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
# What a keyword can say about a value on its own, by the types that it speaks of.
ASSERTIONS = {
    "type": None,
    "enum": None,
    "const": None,
    **dict.fromkeys(("format", "pattern", "minLength", "maxLength"), "string"),
    **dict.fromkeys(("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"), "number"),
    **dict.fromkeys(("minItems", "maxItems", "uniqueItems"), "array"),
    **dict.fromkeys(("minProperties", "maxProperties"), "object"),
}
ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"}
)
KEYWORDS = frozenset(
    {*HOLD_SCHEMAS, *HOLD_NAMED_SCHEMAS, *ASSERTIONS, *ANNOTATIONS}
    | {"required", "dependentRequired", "minContains", "maxContains", "contentEncoding", "contentMediaType"}
    | {"$schema", "$id", "$ref", "$anchor", "$vocabulary"}
    | {"$dynamicRef", "$dynamicAnchor", "$recursiveRef", "$recursiveAnchor"}
)
# Beside a `format`, this says that a Python type reads the value, and takes more spellings than the format does.
PYTHON_TYPE = "x-callvet-python"
LOCAL_TIME = "local-time"  # its value where a time needs no offset; otherwise it is true


def modernise_bounds(schema: dict[str, Any]) -> None:
    """Rewrite draft 4's `exclusiveMinimum: true` beside a `minimum` as later drafts say it, in place."""
    for flag, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)


def subschemas(schema: Any, pointer: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The schema and each one inside it, parents first. The caller may change a schema as it is yielded."""
    if not isinstance(schema, dict):
        return
    yield pointer, schema
    for keyword, value in list(schema.items()):
        if keyword in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            for name, child in value.items():
                yield from subschemas(child, (*pointer, keyword, name))
        elif keyword in HOLD_SCHEMAS and isinstance(value, list):
            for index, child in enumerate(value):
                yield from subschemas(child, (*pointer, keyword, index))
        elif keyword in HOLD_SCHEMAS:
            yield from subschemas(value, (*pointer, keyword))


def json_pointer(steps: Iterable[str | int]) -> str:
    """A place in a schema, written as a JSON Pointer such as `/$defs/a`."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def pointed_at(root: Any, reference: str) -> tuple[Path, Any] | None:
    """The place and value that a reference such as `#/$defs/a` names, if there is one."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    pointer: Path = ()
    for text in unquote(reference).split("/")[1:]:
        step: str | int = text.replace("~1", "/").replace("~0", "~")
        if isinstance(root, list) and text.isdecimal() and int(text) < len(root):
            step = int(text)
        elif not (isinstance(root, dict) and step in root):
            return None
        pointer, root = (*pointer, step), root[step]
    return pointer, root


def reachable(root: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
    """As `subschemas`, and then those that only a `$ref` makes schemas, such as OpenAPI's `components`."""
    seen: set[int] = set()
    starts: list[tuple[Path, Any]] = [((), root)]
    for start, schema in starts:
        references = []
        for pointer, part in () if id(schema) in seen else subschemas(schema, start):
            if id(part) not in seen:
                seen.add(id(part))
                yield pointer, part
                if isinstance(reference := part.get("$ref"), str):
                    references.append(reference)
        starts += filter(None, (pointed_at(root, reference) for reference in references))
