import itertools
import json

import botocore.session
import jsonschema
import pytest
from anthropic.types import ToolParam
from botocore.validate import ParamValidator
from google.genai import types as gemini
from mcp.types import Tool
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

from callvet import Engine
from callvet.schemas.keywords import subschemas
from callvet.schemas.tool_names import FORMATS
from tests.support import NOW, ROOT, needs_data, obj, outcome, rows, table, tool, write

BEDROCK = botocore.session.get_session().get_service_model("bedrock-runtime").shape_for("Tool")
TYPED = {
    "openai": ChatCompletionFunctionToolParam,
    "openai-responses": FunctionToolParam,
    "anthropic": ToolParam,
}
ADAPTERS = {format: TypeAdapter(typed) for format, typed in TYPED.items()}
LISTS = {
    "lists/open.txt": "a\nb",
    "lists/private.yaml": "- hush: [alias]\n- b",
    "lists/long.txt": "\n".join(f"v{n}" for n in range(101)),
}
REVEALED = {"open": {"reveal": True}, "long": {"reveal": True}}
NULL = {"type": "null"}


def assert_fits_the_sdk(format, definitions):
    for definition in definitions:
        if format in ADAPTERS:
            ADAPTERS[format].validate_python(definition, strict=True)
        elif format == "bedrock":
            assert not ParamValidator().validate(definition, BEDROCK).has_errors()
        else:
            (gemini.Tool if format == "gemini" else Tool).model_validate(definition)


def exported(engine, format="mcp", strict=False):
    """The first tool's schema, in any format."""
    definition = engine.tools(format, strict=strict)[0]
    definition = definition.get("function") or definition.get("functionDeclarations", [definition])[0]
    if "toolSpec" in definition:
        return definition["toolSpec"]["inputSchema"]["json"]
    return next(definition[key] for key in ("parameters", "input_schema", "inputSchema") if key in definition)


@table(
    "schema, rule, expected",
    {
        "inline list": (
            "string",
            {"one_of": ["a", {"b": ["alias"]}]},
            {"type": "string", "enum": ["a", "b"]},
        ),
        "revealed list": ("string", {"one_of": "open"}, {"type": "string", "enum": ["a", "b"]}),
        "numeric list": ("integer", {"one_of": [1, 2]}, {"type": "integer", "enum": [1, 2]}),
        "long list": (
            "string",
            {"one_of": "long"},
            {"type": "string", "description": "One of a fixed list, such as v0, v1, v2, v3, v4."},
        ),
        "private list": ("string", {"one_of": "private"}, {"type": "string"}),
        "none_of": ("string", {"none_of": "open"}, {"type": "string"}),
        "none_of thins an enum": (
            {"enum": ["a", "b", "c"], "default": "c", "examples": ["b"]},
            {"none_of": "open"},
            {"enum": ["c"], "default": "c"},
        ),
        "null stays": (
            {"type": ["string", "null"]},
            {"one_of": ["a"]},
            {"type": ["string", "null"], "enum": ["a", None]},
        ),
        "union": (
            {"anyOf": [{"type": "string"}, NULL]},
            {"one_of": ["a"]},
            {"anyOf": [{"type": "string", "enum": ["a"]}, NULL]},
        ),
        "amount": (
            {"type": "number", "maximum": 5},
            {"amount": {"max": 9.5}},
            {"type": "number", "maximum": 5, "exclusiveMinimum": 0},
        ),
        "amount as text": (
            "string",
            {"amount": {"min": 0, "max": 9}},
            {"type": "string", "description": "Must be at least 0, at most 9."},
        ),
        "window": (
            {"type": "string", "description": "The day"},
            {"date": {"earliest": "today", "latest": "1 month ahead", "weekdays": ["fri"]}},
            {"type": "string", "description": "The day. From today to 1 month ahead. Only on Friday."},
        ),
        "schema": (
            {"type": "array", "maxItems": 9},
            {"schema": {"maxItems": 5}},
            {"type": "array", "maxItems": 5},
        ),
        "tool names": (obj(name="string"), {"tool_call": {}}, obj(name={"type": "string", "enum": ["t"]})),
        "conditional": ("number", {"amount": {"max": 1}, "when": "context.a"}, {"type": "number"}),
        "only a warning": ("number", {"amount": {"max": 1}, "otherwise": "warn"}, {"type": "number"}),
        "opted out": ("string", {"one_of": ["a"], "export": False}, {"type": "string"}),
    },
)
def test_rules_are_written_into_the_schema(load, schema, rule, expected):
    engine = load(tool(obj(x=schema), {"field": "x", **rule}, lists=REVEALED), LISTS)
    assert exported(engine)["properties"]["x"] == expected


@table(
    "schema, rules",
    {
        "enum": ({"enum": ["a", "b", "c"]}, []),
        "constants": ({"oneOf": [{"const": "a"}, {"const": "b"}]}, []),
        "default and examples": ({"type": "string", "default": "a", "examples": ["a", "b"]}, []),
        "public list": ("string", [{"field": "x", "one_of": ["a", "b"]}]),
        "long list": ("string", [{"field": "x", "one_of": [*"ab", *map(str, range(99))]}]),
    },
)
def test_nothing_depends_on_what_a_secret_list_holds(load, schema, rules):
    file = tool(obj(x=schema), *rules, {"field": "x", "one_of": "secret"})
    engines = [load(file, {"lists/secret.txt": entries}) for entries in ("a", "b", "a\nb")]
    engines.append(load(tool(obj(x=schema), *rules), {"lists/secret.txt": "a"}))
    for format, strict in itertools.product(FORMATS, [False, True]):
        assert len({json.dumps(engine.tools(format, strict=strict)) for engine in engines}) == 1


def test_a_rule_on_one_use_of_a_definition_leaves_the_other(load):
    place = {"$ref": "#/$defs/place"}
    schema = obj(home=place, stops={"type": "array", "items": place}) | {
        "$defs": {"place": obj(city="string"), "unused": {}}
    }
    found = exported(load(tool(schema, {"field": "stops.*.city", "one_of": ["a"]})))
    assert found["$defs"] == {"place": obj(city="string")} and found["properties"]["home"] == place
    assert found["properties"]["stops"]["items"] == obj(city={"type": "string", "enum": ["a"]})


def test_definitions_are_live_stable_and_the_callers_own(load, folder):
    engine = load(tool(obj(x="string"), {"field": "x", "one_of": "open"}, lists=REVEALED), LISTS)
    first = json.dumps(engine.tools("openai"))
    engine.tools("openai")[0]["function"].clear()
    assert json.dumps(engine.tools("openai")) == first == json.dumps(Engine(folder).tools("openai"))
    write(folder, {"lists/open.txt": "c"})
    assert engine.reload() and exported(engine)["properties"]["x"]["enum"] == ["c"]
    assert engine.date_line(NOW) == "Today is Tuesday, 2026-09-01, in the Asia/Shanghai time zone."
    with pytest.raises(ValueError, match="use one of openai"):
        engine.tools("OpenAI")


@pytest.mark.parametrize("format", FORMATS)
def test_names_are_mapped_there_and_back_at_any_risk(load, format):
    names = ["math.hypot", "a.b", "a_b", "a b", "查天气", "查订单", "x" * 200, "1st"]
    engine = load({"tools": {name: {"parameters": obj(), "risk": "high"} for name in names}})
    shown = list(Engine(tools=engine.tools(format)).rules.tools)
    assert shown[0] == ("math.hypot" if format in ("gemini", "mcp") else "math_hypot")
    assert all(name.isascii() and len(name) <= 128 and " " not in name for name in shown)
    assert [(verdict.tool, verdict.status) for verdict in map(engine.check, shown, ["{}"] * 9)] == [
        (name, "pass") for name in names
    ]


RICH = obj(
    "n",
    n={"type": "integer", "minimum": 1},
    unit={"enum": ["c", "f"], "default": "c"},
    note={"type": ["string", "null"], "maxLength": 5, "default": None},
    stops={"type": "array", "maxItems": 2, "items": {"allOf": [{"$ref": "#/$defs/stop"}]}},
    pet={"oneOf": [obj("kind", kind={"const": "cat"}, age="integer"), obj("kind", kind={"const": "dog"})]},
) | {"$defs": {"stop": obj("city", city="string", days="integer")}}


def test_a_call_made_under_openais_subset_checks_at_high_risk(load):
    engine = load(tool(RICH, risk="high"))
    call = {
        "n": 1,
        "unit": None,
        "note": None,
        "stops": [{"city": "a", "days": None}],
        "pet": {"kind": "cat", "age": None},
    }
    jsonschema.validate(call, exported(engine, "openai", strict=True))
    assert outcome(engine.check("t", call)) == {
        "n": 1,
        "note": None,
        "stops": [{"city": "a"}],
        "pet": {"kind": "cat"},
    }


def test_what_a_subset_cannot_say_is_described(load):
    engine = load(tool(RICH))
    properties = exported(engine, "anthropic", strict=True)["properties"]
    assert properties["n"] == {"type": "integer", "description": "(minimum: 1)"}
    assert properties["stops"]["description"] == "(maxItems: 2)"
    assert exported(engine, "gemini", strict=True)["properties"]["note"] == {
        "type": "string",
        "maxLength": 5,
        "nullable": True,
    }


def test_a_free_object_is_text_where_it_may_be_read_back(load):
    engine = load(tool(obj("x", x="object")))
    assert exported(engine, "openai", strict=True)["properties"]["x"]["type"] == "string"
    assert outcome(engine.check("t", {"x": '{"k": 1}'})) == {"x": {"k": 1}}
    assert (
        load(tool(obj("x", x="object"), risk="high")).tools("openai-responses", strict=True)[0]["strict"]
        is False
    )


def test_recursion_is_strict_only_where_it_is_supported(load):
    engine = load(tool(obj("n", n="integer", child={"$ref": "#"})))
    schema = exported(engine, "openai", strict=True)
    call = {"n": 1, "child": {"n": 2, "child": {"n": 3, "child": None}}}
    jsonschema.validate(call, schema)
    assert engine.check("t", call).ok and "strict" not in engine.tools("anthropic", strict=True)[0]


def test_anthropics_room_for_strict_tools_goes_to_risky_ones(load):
    tools = {f"t{n}": {"parameters": obj(), "risk": "high" if n == 24 else "low"} for n in range(25)}
    flags = [
        definition.get("strict", False)
        for definition in load({"tools": tools}).tools("anthropic", strict=True)
    ]
    assert flags == [True] * 19 + [False] * 5 + [True]


@table(
    "schema, rule, expected",
    {
        "key": (
            "object",
            {"field": "x.k", "one_of": ["a"]},
            {
                "type": "string",
                "description": 'A JSON object, written as text. (properties: {"k": {"enum": ["a", null]}})',
            },
        ),
        "position": (
            {"type": "array", "items": {"type": "string"}},
            {"field": "x.0", "one_of": ["a"]},
            {
                "type": "array",
                "items": {"type": "string"},
                "description": '(prefixItems: [{"type": "string", "enum": ["a"]}])',
            },
        ),
    },
)
def test_a_rule_on_an_undeclared_member_leaves_room_for_the_others(load, schema, rule, expected):
    assert exported(load(tool(obj("x", x=schema), rule)), "openai", True)["properties"]["x"] == expected


EITHER = [
    obj("kind", "id", kind={"const": "user"}, id="string"),
    obj("kind", kind={"const": "team"}, size="integer"),
]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", ["openai", "openai-responses", "anthropic", "bedrock"])
@table(
    "root",
    {
        "oneOf": {"oneOf": EITHER},
        "anyOf": {"anyOf": [{"$ref": "#/$defs/user"}, EITHER[1]], "$defs": {"user": EITHER[0]}},
        "allOf": {"allOf": [{"anyOf": [{"required": ["id"]}, {"required": ["size"]}]}, {"anyOf": EITHER}]},
    },
)
def test_a_union_at_the_root_becomes_one_object(load, root, format, strict):
    engine = load(tool(root, {"field": "size", "amount": {"min": 1}}))
    schema = exported(engine, format, strict)
    assert list(schema) == ["type", "properties", "required", "description"]
    assert schema["required"] == ["kind"] and '"required": ["kind", "id"]' in schema["description"]
    assert schema["properties"] == {
        "kind": {"anyOf": [{"const": "user"}, {"const": "team"}]},
        "id": {"type": "string"},
        "size": {"type": "integer", "minimum": 1},
    }
    assert exported(engine, "mcp").keys() & {"allOf", "anyOf", "oneOf"}


FORBIDDEN = {
    "openai": {"allOf", "oneOf", "not", "if", "dependentRequired", "default"},
    "anthropic": {"minimum", "maximum", "maxLength", "minLength", "maxItems", "oneOf", "not"},
}


def assert_exports(engine, format, strict):
    definitions = engine.tools(format, strict=strict)
    assert_fits_the_sdk(format, definitions)
    assert list(Engine(tools=definitions).rules.tools) == list(engine.rules.tools)
    if format in FORBIDDEN and '"strict": true' in json.dumps(definitions):
        for _, part in subschemas(exported(engine, format, strict)):
            assert not part.keys() & FORBIDDEN[format]
            if part.get("type") == "object":
                assert part["additionalProperties"] is False
                assert format != "openai" or part["required"] == list(part["properties"])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_definitions_fit_the_sdks(load, format, strict):
    for engine in Engine(ROOT / "rules"), load(tool(RICH)):
        assert_exports(engine, format, strict)
    assert "SH-1001" not in json.dumps(Engine(ROOT / "rules").tools(format, strict=strict))


@needs_data
@pytest.mark.parametrize("format", FORMATS)
def test_every_mcp_definition_exports(format):
    for row in rows("mcp/tools.jsonl"):
        for strict in False, True:
            assert_exports(Engine(tools=[row["tool"]]), format, strict)
