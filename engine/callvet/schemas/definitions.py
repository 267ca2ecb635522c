"""Reading tool definitions in the formats of OpenAI (Chat and Responses), Anthropic, Gemini, Bedrock and MCP.

A function or a pydantic model is a definition too.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from callvet.data.limits import LimitError
from callvet.data.paths import Path
from callvet.data.plugins import JSON_TYPES
from callvet.data.quoting import quote
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.plain import NotJSONError, plain
from callvet.schemas.annotations import tool_name
from callvet.schemas.dialects import standardise
from callvet.schemas.tool_names import Format

_WRAPPERS = ("tools", "function", "toolSpec", "functionDeclarations", "function_declarations", "toolConfig")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
# What a definition says to its provider alone, and keeps when it is exported for that provider.
_OPTIONS = ("cache_control", "defer_loading", "allowed_callers", "eager_input_streaming", "async")
# Keys that a definition with no schema may have. Any other might be a misspelt schema key.
_PLAIN_KEYS = frozenset(
    {
        "type",
        "name",
        "title",
        "description",
        "strict",
        "annotations",
        "behavior",
        "_meta",
        "icons",
        "execution",
    }
    | {"response", "responseJsonSchema", "response_json_schema", "outputSchema", "output_schema"}
    | {*_SCHEMA_KEYS, *_OPTIONS}
)
_ANTHROPIC_TYPE = lazy_pattern(r"\w+_\d{8}|mcp_toolset|tool_search_tool_\w+")
_RUN_BY_THE_HOST = lazy_pattern(r"(bash|text_editor|computer|memory)_\d{8}|custom")
_GEMINI_TOOLS = frozenset(
    {"retrieval", "computeruse", "filesearch", "googlesearch", "googlemaps", "codeexecution", "urlcontext"}
    | {"enterprisewebsearch", "googlesearchretrieval", "parallelaisearch", "exaaisearch", "mcpservers"}
)
_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}


class Definition(NamedTuple):
    """One of the host's tools. A provider's built-in tool has an empty name, unless the host runs it."""

    name: str
    description: str
    parameters: Any
    format: Format | None = None  # the API that `options` and `built_in` are for
    options: Mapping[str, Any] | None = None
    built_in: Any = None  # a tool that is no function, exactly as it was given
    # Why it cannot be read, as a sentence's key and parameters. That matters only if the tool is used.
    fault: tuple[str, dict[str, str]] | None = None


class DefinitionError(ValueError):
    def __init__(self, pointer: Path, name: str = "") -> None:
        super().__init__(pointer)
        self.pointer = pointer
        self.name = name


def as_data(value: Any) -> Any:
    """An SDK's model as the plain data that it stands for on the wire; anything else as it is."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return {key: as_data(member) for key, member in value.items()}
    return [as_data(member) for member in value] if isinstance(value, list | tuple) else value


def definitions(data: Any, pointer: Path = ()) -> Iterator[Definition | DefinitionError]:
    """Every definition in a list, a request or a single definition. Each has its own copy of its schema."""
    if hasattr(data, "model_dump"):
        data = as_data(data)
    if isinstance(data, list | tuple) and len(pointer) < 10:
        for index, member in enumerate(data):
            yield from definitions(member, (*pointer, index))
    elif callable(data):
        yield _function({"name": tool_name(data), "parameters": data}, pointer)
    elif not isinstance(data, Mapping) or len(pointer) >= 10:
        yield DefinitionError(pointer)
    elif data.get("type") == "namespace" and isinstance(data.get("name"), str):
        yield from _namespace(data, pointer)
    else:
        built_in = _built_in(data, pointer)
        if wrapper := next((key for key in (*_WRAPPERS, "result") if key in data), None):
            yield from definitions(data[wrapper], (*pointer, wrapper))
        elif not built_in:
            yield _function(data, pointer)
        if built_in:
            yield built_in


def _namespace(data: Mapping[str, Any], pointer: Path) -> Iterator[Definition | DefinitionError]:
    others = []
    for found in definitions(data.get("tools"), (*pointer, "tools")):
        if isinstance(found, DefinitionError):
            yield DefinitionError(found.pointer, found.name and f"{data['name']}.{found.name}")
        elif found.built_in is None:
            yield found._replace(name=f"{data['name']}.{found.name}")
        else:
            others.append(found.built_in)
    if others:
        yield _as_given("", "openai-responses", {**data, "tools": others}, pointer)


def _built_in(data: Mapping[str, Any], pointer: Path) -> Definition | DefinitionError | None:
    """The tool, if it is one of a provider's own kinds and not a function."""
    kind, name = data.get("type"), data.get("name")
    if not isinstance(kind, str):
        if "systemTool" in data or "cachePoint" in data:
            return _as_given("", "bedrock", data, pointer)
        gemini = {key: data[key] for key in data if str(key).replace("_", "").lower() in _GEMINI_TOOLS}
        return _as_given("", "gemini", gemini, pointer) if gemini and name is None else None
    if kind == "function" or kind in JSON_TYPES or (name and not data.keys().isdisjoint(_SCHEMA_KEYS)):
        return None
    format: Format = "anthropic" if _ANTHROPIC_TYPE.fullmatch(kind) else "openai-responses"
    if kind == "custom" and isinstance(data.get("custom"), Mapping):
        format, name = "openai", data["custom"].get("name")
    elif not data.keys().isdisjoint(_WRAPPERS) or (name and format != "anthropic" and kind != "custom"):
        return None
    takes_rules = isinstance(name, str) and _RUN_BY_THE_HOST.fullmatch(kind)
    return _as_given(str(name) if takes_rules else "", format, data, pointer)


def _as_given(name: str, format: Format, data: Any, pointer: Path) -> Definition | DefinitionError:
    try:
        return Definition(name, "", _ANY_ARGUMENTS, format, built_in=plain(as_data(data)))
    except (NotJSONError, LimitError, RecursionError):
        return DefinitionError(pointer, name)


def _function(data: Mapping[str, Any], pointer: Path) -> Definition | DefinitionError:
    name, description = data.get("name"), data.get("description") or ""
    key = next((key for key in _SCHEMA_KEYS if data.get(key) is not None), None)
    if not (name and isinstance(name, str)):
        return DefinitionError(pointer)
    if not isinstance(description, str) or (key is None and data.keys() - _PLAIN_KEYS):
        return DefinitionError(pointer, name)
    if key and callable(data[key]):
        from callvet.schemas.signatures import SignatureError, described  # which imports pydantic

        try:
            own_description, schema = described(data[key])
        except SignatureError as error:
            return Definition(name, "", None, fault=(error.args[0], {"name": quote(name), **error.args[1]}))
        description, data = description or own_description, {**data, key: schema}
    try:
        name, description = plain([name, description])
        options = {option: plain(as_data(data[option])) for option in _OPTIONS if option in data}
        schema = _schema(data[key], key) if key else {"type": "object", "properties": {}}
    except (NotJSONError, LimitError, RecursionError):
        name = name.encode(errors="replace").decode()
        return Definition(name, "", None, fault=("tool_unreadable", {"name": quote(name)}))
    format: Format = "openai-responses" if data.get("type") == "function" else "anthropic"
    return Definition(name, description, schema, format if options else None, options or None)


def _schema(given: Any, key: str) -> Any:
    if key == "inputSchema" and isinstance(given, Mapping) and given.keys() == {"json"}:
        given = given["json"]
    if isinstance(given, str):  # Bedrock's streaming API, and some gateways, give it as JSON text
        with contextlib.suppress(ValueError):
            given = json.loads(given)
    try:
        schema = plain(given)
    except NotJSONError:  # it may hold an SDK's models
        schema = plain(as_data(given))
    standardise(schema)
    return {"type": "object", "properties": {}} if schema == [] else schema
