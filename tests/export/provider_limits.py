"""What makes each provider refuse a request, from its documentation, its SDK and public reports.

It shares no code with the exporter, and imports nothing from callvet.
"""

import json
import re
import warnings

from jsonschema import Draft202012Validator

NAMES = {
    "openai": "[a-zA-Z0-9_-]{1,64}",
    "openai-responses": "[a-zA-Z0-9_-]{1,64}",
    "anthropic": "[a-zA-Z0-9_-]{1,128}",
    "bedrock": "[a-zA-Z0-9_-]{1,64}",
    "gemini": "[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}",
    "mcp": "[a-zA-Z0-9_.-]{1,128}",
}
SHARED = "type description properties required additionalProperties items anyOf enum pattern format minItems"
OPENAI_STRICT = f"{SHARED} maxItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf $ref $defs"
ANTHROPIC_STRICT = f"{SHARED} default"
GEMINI_PARAMETERS = (
    "type description properties required items anyOf enum pattern format nullable default"
    " minimum maximum minItems maxItems minLength maxLength"
)
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
ONE = "items additionalProperties not if then else contains propertyNames unevaluatedProperties unevaluatedItems"
META = Draft202012Validator(Draft202012Validator.META_SCHEMA)


def walk(schema, depth=1):
    """Each subschema, with how many objects and arrays it is inside."""
    if isinstance(schema, dict):
        yield schema, depth
        for keyword in ONE.split():
            yield from walk(schema.get(keyword), depth + (keyword == "items"))
        for keyword in "anyOf", "oneOf", "allOf", "prefixItems":
            for child in schema.get(keyword, []):
                yield from walk(child, depth)
        for keyword in "properties", "patternProperties", "$defs", "dependentSchemas":
            for child in schema.get(keyword, {}).values():
                yield from walk(child, depth + (keyword == "properties"))


def unwrap(format, tools):
    """Each function as (its definition, its schema, whether it is held to a subset)."""
    if format == "gemini":
        tools = [each for tool in tools for each in tool["functionDeclarations"]]
    for tool in tools:
        tool = tool.get("function") or tool.get("toolSpec") or tool
        keys = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
        schema = next((tool[key] for key in keys if key in tool), None)
        strict = (
            "parameters" in tool if format == "gemini" else tool.get("strict", format == "openai-responses")
        )
        yield tool, schema["json"] if format == "bedrock" else schema, strict


def refusals(format, tools):
    """Every reason for which the provider would refuse this `tools` list."""
    json.dumps(tools, allow_nan=False, ensure_ascii=False).encode()
    found, functions = [], list(unwrap(format, tools))
    if len({tool["name"] for tool, _, _ in functions}) < len(functions):
        found.append("a name is repeated")
    for tool, schema, strict in functions:
        reasons = [] if re.fullmatch(NAMES[format], tool["name"]) else ["name"]
        reasons += ["empty description"] * (tool.get("description") == "")
        if schema is not None:
            reasons += any_schema(format, schema)
            if strict:
                reasons += {"op": openai, "an": anthropic, "be": anthropic, "ge": gemini}[format[:2]](schema)
        found += [f"{tool['name']}: {reason}" for reason in reasons]
    if format in ("anthropic", "bedrock"):
        schemas = [schema for _, schema, strict in functions if strict]
        parts = [part for schema in schemas for part, _ in walk(schema)]
        optional = sum(
            len(part.get("properties", {}).keys() - set(part.get("required", []))) for part in parts
        )
        unions = sum("anyOf" in part or isinstance(part.get("type"), list) for part in parts)
        found += ["too much is strict"] * (len(schemas) > 20 or optional > 24 or unions > 16)
    return found


def any_schema(format, schema):
    if not META.is_valid(schema):
        yield "not JSON Schema 2020-12"
    if schema.get("type") != "object" or "properties" not in schema:
        yield "the root is not an object with properties"
    if not all(isinstance(child, dict) for child in schema.get("properties", {}).values()):
        yield "a property's schema is not an object"
    if format == "mcp":
        return
    if format != "gemini" and schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "const", "not"}:
        yield "a union at the root"
    if format in ("anthropic", "bedrock"):
        yield from (
            f"key {key}" for key in schema["properties"] if not re.fullmatch(r"[\w.-]{1,64}", key, re.A)
        )
    for part, _ in walk(schema):
        if "array" in part.get("type", "") and not isinstance(part.get("items"), dict):
            yield "an array without items"
        if part.get("enum") == []:
            yield "an empty enum"
        if "$ref" in part and part["$ref"] not in {f"#/$defs/{name}" for name in schema.get("$defs", {})}:
            yield "a reference to nothing"
        is_object = part.get("type") == "object" and "properties" in part
        if is_object and set(part.get("required", [])) - part["properties"].keys():
            yield "a required key is not defined"
        for pattern in [part.get("pattern", ""), *part.get("patternProperties", {})]:
            if not compiles(pattern):
                yield f"{pattern} is not a regex"


def compiles(pattern):
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return not re.search(r"\(\?[P#a-z>(]|\\[AZ]", pattern.replace("\\\\", ""))  # Python's alone


def in_subset(schema, keywords, formats):
    for part, _ in walk(schema):
        yield from (f"keyword {keyword}" for keyword in part.keys() - set(keywords.split()))
        if not part.keys() & {"type", "anyOf", "$ref"}:
            yield "no type"
        if part.get("format", "date-time") not in formats:
            yield "format"
        if "additionalProperties" in keywords:
            if part.get("type") == "object" and part.get("additionalProperties") is not False:
                yield "an open object"
            if re.search(r"\(\?<?[=!]|\\[1-9]", part.get("pattern", "")):
                yield "lookaround"
        if any(isinstance(option, dict | list) for option in part.get("enum", [])):
            yield "an enum of containers"
        if "type" in part and not all(META.is_type(each, part["type"]) for each in part.get("enum", [])):
            yield "an enum value is not of the type"


def openai(schema):
    yield from in_subset(schema, OPENAI_STRICT, FORMATS)
    keys, options = [], []
    for part, depth in walk(schema):
        own = part.get("enum", [])
        keys += part.get("properties", {})
        options += own
        if set(part.get("required", [])) != set(part.get("properties", {})):
            yield "an optional key"
        if "$ref" in part and len(part) > 1:
            yield "a keyword beside $ref"
        if depth > 10 or (len(own) > 250 and sum(len(str(option)) for option in own) > 15_000):
            yield "too deep, or too long an enum"
    literals = "".join(map(str, keys + options))
    if len(keys) > 5000 or len(options) > 1000 or len(literals) > 120_000:
        yield "too large"
    if set(literals) & set('"\n\r\t\\'):
        yield "not allowed in string literals"


def anthropic(schema):
    yield from in_subset(schema, ANTHROPIC_STRICT, FORMATS | {"uri"})
    for part, _ in walk(schema):
        counts = re.findall(r"\d+", " ".join(re.findall(r"\{[\d,]+\}", part.get("pattern", ""))))
        if part.get("minItems", 0) > 1 or any(int(count) > 100 for count in counts):
            yield "too large a count"
        if re.search(r"\\[bB]", part.get("pattern", "")):
            yield "a word boundary"


def gemini(schema):
    yield from in_subset(schema, GEMINI_PARAMETERS, {"date-time"})
    for part, depth in walk(schema):
        if isinstance(part.get("type"), list) or ("anyOf" in part and len(part) > 1) or depth > 32:
            yield "a list of types, a field beside anyOf, or too deep"
        if part.get("type") == "object" and not part.get("properties"):
            yield "an object without properties"
        if "enum" in part and not (part["type"] == "string" and all(part["enum"])):
            yield "an enum that is not of text, or has an empty value"
        if any(
            part.get(keyword, 0) >= 2**63 for keyword in ("minItems", "maxItems", "minLength", "maxLength")
        ):
            yield "not an int64"
        for key in part.get("properties", {}):
            if not re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]{0,63}", key):
                yield f"key {key}"
