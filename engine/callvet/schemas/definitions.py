"""Reading tool definitions in the formats of OpenAI (Chat and Responses), Anthropic, Gemini, Bedrock and MCP."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from callvet.data.paths import Path
from callvet.schemas.keywords import ANNOTATIONS, modernise_bounds, subschemas

_WRAPPERS = ("tools", "function", "toolSpec", "functionDeclarations", "function_declarations", "toolConfig")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
# Keys that a definition with no schema may have. Any other might be a misspelt schema key.
_PLAIN_KEYS = frozenset(
    {"type", "name", "title", "description", "strict", "annotations", "cache_control", "behavior", "_meta"}
    | {"response", "responseJsonSchema", "response_json_schema", "outputSchema", *_SCHEMA_KEYS}
)
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_SNAKE_CASE = {"any_of": "anyOf", "additional_properties": "additionalProperties"} | {
    f"{keyword[:3]}_{keyword[3:].lower()}": keyword for keyword in _COUNTS
}


class Definition(NamedTuple):
    name: str
    description: str
    parameters: Any


class DefinitionError(ValueError):
    def __init__(self, pointer: Path) -> None:
        super().__init__(pointer)
        self.pointer = pointer


def as_data(value: Any) -> Any:
    """An SDK's model as the plain data that it stands for on the wire; anything else as it is."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return {key: as_data(member) for key, member in value.items()}
    return [as_data(member) for member in value] if isinstance(value, list | tuple) else value


def definitions(data: Any, pointer: Path = ()) -> Iterator[Definition | DefinitionError]:
    """Every definition in a list, a request or a single definition. Their schemas are made standard in place."""
    if isinstance(data, list):
        for index, member in enumerate(data):
            yield from definitions(member, (*pointer, index))
    elif not isinstance(data, dict):
        yield DefinitionError(pointer)
    elif wrapper := next((key for key in (*_WRAPPERS, "result") if key in data), None):
        yield from definitions(data[wrapper], (*pointer, wrapper))
    elif "name" in data:
        yield _definition(data, pointer)
    elif "cachePoint" not in data:
        yield DefinitionError(pointer)


def _definition(data: dict[str, Any], pointer: Path) -> Definition | DefinitionError:
    name, description = data["name"], data.get("description") or ""
    key = next((key for key in _SCHEMA_KEYS if data.get(key) is not None), None)
    if not (name and isinstance(name, str) and isinstance(description, str)):
        return DefinitionError(pointer)
    if key is None:
        if data.keys() - _PLAIN_KEYS:
            return DefinitionError(pointer)
        return Definition(name, description, {"type": "object", "properties": {}})
    schema = data[key]
    if key == "inputSchema" and isinstance(schema, dict) and schema.keys() == {"json"}:
        schema = schema["json"]
    drafted = isinstance(schema, dict) and "$schema" in schema
    for _, subschema in subschemas(schema):
        _standardise(subschema, drafted)
    return Definition(name, description, schema)


def _standardise(schema: dict[str, Any], drafted: bool) -> None:
    """Rewrite the OpenAPI and Gemini dialects as JSON Schema."""
    for key in schema.keys() & _SNAKE_CASE.keys():
        schema[_SNAKE_CASE[key]] = schema.pop(key)
    if isinstance(kind := schema.get("type"), str) and kind.isupper():
        schema["type"] = kind.lower()
        if kind in ("INTEGER", "NUMBER") and isinstance(schema.get("enum"), list):
            schema["enum"] = [_gemini_number(option) for option in schema["enum"]]
    for key in schema.keys() & _COUNTS:
        schema[key] = _gemini_number(schema[key])
    if not drafted:
        modernise_bounds(schema)
        if isinstance(schema.get("items"), list):
            schema["prefixItems"] = schema.pop("items")
            if "additionalItems" in schema:
                schema["items"] = schema.pop("additionalItems")
    if schema.pop("nullable", False) is True:
        _allow_null(schema)


def _gemini_number(value: Any) -> Any:
    """Gemini's wire format writes counts and numeric enum values as text."""
    if isinstance(value, str):
        for convert in int, float:
            with contextlib.suppress(ValueError):
                return convert(value)
    return value


def _allow_null(schema: dict[str, Any]) -> None:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const", "not"}:
        moved = [key for key in schema if key not in ANNOTATIONS | {"$schema", "$id", "$defs", "definitions"}]
        schema["anyOf"] = [{key: schema.pop(key) for key in moved}, {"type": "null"}]
        return
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for keyword, null in ("type", "null"), ("enum", None):
        if isinstance(schema.get(keyword), list) and null not in schema[keyword]:
            schema[keyword].append(null)
