"""Rewriting the valid JSON Schema that makes some provider refuse a whole request, even outside strict mode.

Gateways and frameworks pass one provider's format on to another, so every provider's format gets all of these.
"""

import copy
import re
import warnings
from functools import lru_cache

from callvet.export.merging import DEFS, UNIONS, Json, describe_keywords
from callvet.schemas.keywords import subschemas

_ESCAPE = r"\\(?:[dDwWsSfnrtv^$\\.*+?()\[\]{}|/]|x[0-9a-fA-F]{2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})"
# What Python, and JavaScript with its `u` flag, both read, and read alike.
_COMMON_SYNTAX = re.compile(
    rf"""(?: {_ESCAPE} | \\[bB] | \\[1-9](?!\d) | \[\^?+(?: {_ESCAPE} | \\[-b] | [^\\\[\]] )++\]
    | \((?!\?) | \(\?(?: : | <?[=!] ) | (?: [*+?] | \{{\d+(?:,\d*)?\}} )(?!\+) | [^\\\[\]{{}}(*+?] )*+""",
    re.VERBOSE,
)
_REPEATED_LOOKAROUND = re.compile(r"\(\?<?[=!][^()]*\)[*+?{]")
# Loosening the first keyword of a group could make the schema stricter, so the whole group is taken out instead.
_TESTS = (("not",), ("if", "then", "else"), ("contains", "minContains", "maxContains"))


@lru_cache(maxsize=1024)
def is_portable(pattern: str) -> bool:
    if not _COMMON_SYNTAX.fullmatch(pattern) or _REPEATED_LOOKAROUND.search(pattern):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def _unportable(part: Json) -> list[str]:
    found = ["pattern"] * ("pattern" in part and not is_portable(part["pattern"]))
    found += ["patternProperties"] * (not all(map(is_portable, part.get("patternProperties", ()))))
    return found + ["$ref"] * (not part.get("$ref", DEFS).startswith(DEFS))


def describe_unportable(schema: Json) -> None:
    """Move into descriptions the patterns that a provider may not compile, and references that it cannot follow."""
    if not any(_unportable(part) for _, part in subschemas(schema)):
        return

    def loosens(inner: object) -> bool:
        return any("$ref" in part or _unportable(part) for _, part in subschemas(inner))

    for _, part in subschemas(schema):
        moved = _unportable(part)
        moved += [key for group in _TESTS if loosens(part.get(group[0])) for key in group if key in part]
        if "oneOf" in part and any(map(loosens, part["oneOf"])):
            if "anyOf" in part:
                moved.append("oneOf")
            else:
                part["anyOf"] = part.pop("oneOf")
        if "patternProperties" in moved:
            moved += [key for key in ("additionalProperties", "unevaluatedProperties") if key in part]
        describe_keywords(part, {keyword: part.pop(keyword) for keyword in moved})
        if "patternProperties" in moved:
            part["additionalProperties"] = True


def spell_out(schema: Json) -> None:
    """Put a schema wherever providers want one: for an array's items, a required key and an empty enum."""
    for _, part in subschemas(schema):
        if part.get("items") is False:
            part["maxItems"] = min(part.get("maxItems", 2**31), len(part.get("prefixItems", ())))
            part["items"] = {}
        if part.get("enum") == []:
            del part["enum"]
            part["not"] = {}
        types = part.get("type", ())
        if "array" in types:
            part.setdefault("items", {})
        if "object" in types and part.get("required"):
            _declare_required(part)


def replace_booleans(schema: Json) -> None:
    """Write the schemas `true` and `false` as objects, which MCP's own schema demands of a property."""
    for _, part in subschemas(schema):
        if part.get("items") is True:
            part["items"] = {}
        if "properties" in part:
            part["properties"] = {name: _as_object(child) for name, child in part["properties"].items()}
        for keyword in part.keys() & {"prefixItems", "allOf", *UNIONS}:
            part[keyword] = [_as_object(child) for child in part[keyword]]


def _declare_required(part: Json) -> None:
    missing = [name for name in part["required"] if name not in part.get("properties", ())]
    if missing and "properties" in part:
        rest = True if "patternProperties" in part else part.get("additionalProperties", True)
        part["properties"] = part["properties"] | {name: copy.deepcopy(rest) for name in missing}


def _as_object(schema: Json | bool) -> Json:
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}
