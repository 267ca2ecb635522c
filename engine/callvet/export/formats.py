"""Wrapping a tool's schema as each provider wants it."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.export import strict as subsets
from callvet.export.merging import Json
from callvet.export.root import plain_root
from callvet.export.rules import with_rules
from callvet.export.strict import Inexpressible, restrict, size_of
from callvet.schemas.keywords import subschemas
from callvet.schemas.tool_names import FORMATS, Format, exported_names
from callvet.wording import Phrase, say

_SUBSETS = {
    "openai": subsets.OPENAI,
    "openai-responses": subsets.OPENAI,
    "anthropic": subsets.ANTHROPIC,
    "bedrock": subsets.ANTHROPIC,
    "gemini": subsets.GEMINI,
}
_ANY_ROOT = ("gemini", "mcp")
_GEMINI_KEY = re.compile("[A-Za-z_][A-Za-z0-9_]{0,63}")


def definitions(
    rules: RuleSet, format: Format, strict: bool, without: frozenset[str] = frozenset()
) -> list[Json]:
    """The provider's `tools` list, less the tools in `without`. It is the caller's own copy."""
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    key = ("definitions", format, strict)
    if key not in rules.derived:
        rules.derived[key] = {name: json.dumps(tool) for name, tool in _each(rules, format, strict)}
    tools = [json.loads(text) for name, text in rules.derived[key].items() if name not in without]
    return [{"functionDeclarations": tools}] if format == "gemini" and tools else tools


def date_line(rules: RuleSet, now: datetime | None) -> str:
    zone = rules.timezone or UTC
    day = (now.astimezone(zone) if now else datetime.now(zone)).date()
    return say(
        rules.language, "export_date_line", day=day, weekday=Phrase(f"weekday_{day.weekday()}"), zone=zone
    )


def _each(rules: RuleSet, format: Format, strict: bool) -> Iterator[tuple[str, Json]]:
    schemas = {name: with_rules(tool_rules, rules) for name, tool_rules in rules.tools.items()}
    restricted = _restricted(rules, schemas, format) if strict and format in _SUBSETS else {}
    names = exported_names(rules.tools, format)
    for name, tool_rules in rules.tools.items():
        schema = restricted.get(name) or (schemas[name] if format in _ANY_ROOT else plain_root(schemas[name]))
        yield name, _wrap(format, names[name], tool_rules, schema, name in restricted)


def _restricted(rules: RuleSet, schemas: dict[str, Json], format: Format) -> dict[str, Json]:
    """The strict schemas of the tools that can have one. Where a request has room for few, risky ones go first."""
    subset = _SUBSETS[format]
    found: dict[str, Json] = {}
    optional = unions = 0
    for tool_rules in sorted(
        rules.tools.values(), key=lambda tool_rules: (not tool_rules.risk.confirm, tool_rules.risk.correct)
    ):
        try:
            schema = restrict(schemas[tool_rules.name], subset, rules.language, tool_rules.risk.correct)
        except Inexpressible:
            continue
        size = size_of(schema)
        if subset is subsets.OPENAI:
            fits = (
                size.properties <= 5000
                and size.depth <= 10
                and size.enum_values <= 1000
                and size.characters <= 120_000
            )
        elif subset is subsets.ANTHROPIC:
            fits = len(found) < 20 and optional + size.optional <= 24 and unions + size.unions <= 16
        else:
            fits = all(
                _GEMINI_KEY.fullmatch(key)
                for _, part in subschemas(schema)
                for key in part.get("properties", ())
            )
        if fits:
            found[tool_rules.name] = schema
            optional, unions = optional + size.optional, unions + size.unions
    return found


def _wrap(format: Format, name: str, tool_rules: ToolRules, schema: Json, strict: bool) -> Json:
    head: dict[str, Any] = {"name": name} | (
        {"description": tool_rules.description} if tool_rules.description else {}
    )
    flag = {"strict": True} if strict else {}
    match format:
        case "openai":
            return {"type": "function", "function": head | {"parameters": schema} | flag}
        case "openai-responses":  # where leaving `strict` out would turn it on
            return {"type": "function", **head, "parameters": schema, "strict": strict}
        case "anthropic":
            return head | {"input_schema": schema} | flag
        case "gemini":
            if not strict:
                return head | {"parametersJsonSchema": schema}
            return head | ({"parameters": schema} if schema["properties"] else {})
        case "bedrock":
            return {"toolSpec": head | {"inputSchema": {"json": schema}} | flag}
        case "mcp":
            return head | {"inputSchema": schema}
