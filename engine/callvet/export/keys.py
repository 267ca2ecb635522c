"""Renaming the arguments whose names Anthropic forbids. A check turns the new names back into the real ones."""

import json
from collections.abc import Mapping

from callvet.export.merging import Json, describe, describe_keywords, with_definitions
from callvet.export.places import parts
from callvet.schemas.key_names import ALLOWED_KEY
from callvet.wording import say

_BY_KEY = ("properties", "dependentRequired", "dependentSchemas")
_MOST_PARTS = 50  # a condition can refer to the schema that holds it
_WHOLE_OBJECTS = ("default", "examples", "propertyNames")  # dropped, because they use the real names


def rename_keys(schema: Json, keys: Mapping[str, str], language: str) -> None:
    """Rename top-level arguments in place, wherever the schema names them. `keys` maps real names to new ones."""
    if not keys:
        return
    definitions = schema.pop("$defs", {})
    found = parts(schema, definitions)
    for part in found:
        tests = [part[keyword] for keyword in ("if", "not") if isinstance(part.get(keyword), dict)]
        found += [inner for test in tests for inner in parts(test, definitions) if len(found) < _MOST_PARTS]
    for part in {id(part): part for part in found}.values():
        for keyword in part.keys() & _WHOLE_OBJECTS:
            del part[keyword]
        for name in part.get("properties", {}).keys() & keys.keys():
            child = part["properties"][name]
            if child is not False:  # a copy, which a recursive schema does not share
                child = part["properties"][name] = {} if child is True else dict(child)
                describe(child, say(language, "export_stands_for", key=json.dumps(name, ensure_ascii=False)))
        for keyword in part.keys() & _BY_KEY:
            part[keyword] = {keys.get(name, name): value for name, value in part[keyword].items()}
        for names in part.get("required", []), *part.get("dependentRequired", {}).values():
            names[:] = [keys.get(name, name) for name in names]
    schema |= with_definitions(schema, definitions)


def without_forbidden_keys(schema: Json) -> Json:
    """Move any forbidden key that is left into the description. A key that only a rule names has no new name."""
    properties = schema["properties"]
    forbidden = {name: properties.pop(name) for name in list(properties) if not ALLOWED_KEY.fullmatch(name)}
    if forbidden:
        required = [name for name in schema.get("required", ()) if name in forbidden]
        schema["required"] = [name for name in schema.get("required", ()) if name not in forbidden]
        schema.pop("additionalProperties", None)
        describe_keywords(schema, {"properties": forbidden} | ({"required": required} if required else {}))
    return schema
