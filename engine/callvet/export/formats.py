"""Wrapping a tool's schema as each provider wants it."""

import copy
import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Any

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.export import strict as subsets
from callvet.export.keys import rename_keys, without_forbidden_keys
from callvet.export.merging import Json
from callvet.export.portable import describe_unportable, replace_booleans, spell_out
from callvet.export.root import plain_root
from callvet.export.rules import with_rules
from callvet.export.strict import Inexpressible, restrict, size_of
from callvet.schemas.definitions import Definition
from callvet.schemas.key_names import ALLOWED_KEY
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
_ANY_ROOT = ("gemini", "mcp")  # these take a union at the root of a schema
_PLAIN_KEYS = ("anthropic", "bedrock")  # these forbid some characters in an argument's name
_GEMINI_KEY = re.compile("[A-Za-z_][A-Za-z0-9_]{0,63}")


def definitions(
    rules: RuleSet, format: Format, strict: bool, without: frozenset[str] = frozenset()
) -> list[Json]:
    """The provider's `tools` list, less the tools in `without`. It is the caller's own copy."""
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    # A list's entries can come into force or expire at midnight, within one revision.
    key, today = ("definitions", format, strict), _today(rules, None)
    day, texts = rules.derived.get(key, (None, None))
    if day != today:
        texts = [(name, json.dumps(tool)) for name, tool in _each(rules.on(today), format, strict)]
        rules.derived[key] = today, texts
    tools = [json.loads(text) for name, text in texts if name not in without]
    if format == "gemini" and tools:
        tools = [{"functionDeclarations": tools}]
    tools += [copy.deepcopy(each.built_in) for each in _built_in(rules, format)]
    return [] if all("cachePoint" in tool for tool in tools) else tools


def _today(rules: RuleSet, now: datetime | None) -> date:
    zone = rules.timezone or UTC
    return (now.astimezone(zone) if now else datetime.now(zone)).date()


def date_line(rules: RuleSet, now: datetime | None) -> str:
    zone, day = rules.timezone or UTC, _today(rules, now)
    return say(
        rules.language, "export_date_line", day=day, weekday=Phrase(f"weekday_{day.weekday()}"), zone=zone
    )


def _each(rules: RuleSet, format: Format, strict: bool) -> Iterator[tuple[str, Json]]:
    imported = {each.name: each for each in rules.imported}
    functions = {
        name: tool for name, tool in rules.tools.items() if not (name in imported and imported[name].built_in)
    }
    schemas = {name: _schema(tool_rules, rules, format) for name, tool_rules in functions.items()}
    restricted = _restricted(rules, schemas, format) if strict and format in _SUBSETS else {}
    names = exported_names(rules.taken_names, format)
    for name, tool_rules in rules.tools.items():
        own = imported[name] if name in imported and imported[name].format == format else None
        if name in functions:
            schema = restricted.get(name) or _lenient(schemas[name], format)
            tool = _wrap(format, names[name], tool_rules.description, schema, name in restricted)
            yield name, tool | dict(own.options or {}) if own else tool
        elif own:
            yield name, own.built_in
    for each in rules.unnamed:
        if not each.built_in:
            tool = _wrap(format, names[each.name], each.description, each.parameters, strict=False)
            yield each.name, tool | dict(each.options or {}) if each.format == format else tool


def _built_in(rules: RuleSet, format: Format) -> Iterator[Definition]:
    """The provider's own tools that need no rules, each once. A function of the same name takes its place."""
    taken: list[Any] = [*rules.tools]
    for each in rules.imported:
        if each.built_in and each.format == format and (not each.name or rules.mode == "observe"):
            if (name := each.built_in.get("name")) not in taken and each.built_in not in taken:
                yield each
            taken += [] if "cachePoint" in each.built_in else [name or each.built_in]


def _schema(tool_rules: ToolRules, rules: RuleSet, format: Format) -> Json:
    schema = with_rules(tool_rules, rules)
    if format != "mcp":
        describe_unportable(schema)
    if format in _PLAIN_KEYS:
        rename_keys(schema, tool_rules.shape.exported_keys, rules.language)
    return schema


def _lenient(schema: Json, format: Format) -> Json:
    schema = schema if format in _ANY_ROOT else plain_root(schema)
    if format != "mcp":
        spell_out(schema)
    replace_booleans(schema)
    return without_forbidden_keys(schema) if format in _PLAIN_KEYS else schema


def _restricted(rules: RuleSet, schemas: dict[str, Json], format: Format) -> dict[str, Json]:
    """The strict schemas of the tools that can have one. Where a request has room for few, risky ones go first."""
    subset = _SUBSETS[format]
    found: dict[str, Json] = {}
    optional = unions = 0
    functions = [rules.tools[name] for name in schemas]
    for tool_rules in sorted(functions, key=lambda each: (not each.risk.confirm, each.risk.correct)):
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
            fits &= all(map(ALLOWED_KEY.fullmatch, schema["properties"]))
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


def _wrap(format: Format, name: str, description: str, schema: Json, strict: bool) -> Json:
    head: dict[str, Any] = {"name": name} | ({"description": description} if description else {})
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
