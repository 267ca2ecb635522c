"""The exported schema takes what the engine passes, and offers nothing that a public rule refuses."""

import random

import pytest
from jsonschema import Draft202012Validator

from callvet import LoadError
from tests.support import obj, table, tool

NULL, TEXT, NUMBER = {"type": "null"}, {"type": "string"}, {"type": "number"}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
ONLY_A, UP_TO_5 = {"one_of": ["a"]}, {"amount": {"max": 5}}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def exported(engine):
    schema = engine.tools("mcp")[0]["inputSchema"]
    Draft202012Validator.check_schema(schema)
    return schema


def assert_agrees(engine, good, bad):
    validator = Draft202012Validator(exported(engine))
    for call in good + bad:
        expected = any(call is other for other in good)
        assert (engine.check("t", call).status == "pass", validator.is_valid(call)) == (expected,) * 2, call


@table(
    "schema, rule, good, bad",
    {
        "text or number": ({"type": ["string", "integer"]}, {"one_of": [1, "a"]}, [1, "1", "a"], [2, "b"]),
        "either branch": ({"anyOf": [TEXT, NUMBER]}, {"one_of": [1, "a"]}, [1, "1", "a"], [2, "b"]),
        "null in a branch": ({"anyOf": [{"type": ["string", "null"]}, NUMBER]}, ONLY_A, ["a", None], [1]),
        "a branch that takes anything": ({"anyOf": [NUMBER, True]}, ONLY_A, ["a", None], ["b", 1]),
        "a branch of another type": ({"oneOf": [NUMBER, array(NUMBER)]}, UP_TO_5, [5], [6, [1]]),
        "another type in a list": ({"type": ["number", "boolean"]}, UP_TO_5, [5], [6, True]),
        "null and an enum": ({"type": ["string", "null"]}, {"schema": {"enum": ["a"]}}, [None, "a"], ["b"]),
        "null and a constant": ({"type": ["string", "null"]}, {"schema": {"const": "a"}}, [None], ["b"]),
        "a tag": (
            {"oneOf": [obj(k={"const": "a"}), obj(k={"const": "b"})]},
            {"field": "x.k", **ONLY_A},
            [{"k": "a"}],
            [{"k": "b"}],
        ),
        "undeclared items": ("array", {"field": "x.*", **ONLY_A}, [["a"]], [["b"]]),
        "undeclared values": ("object", {"field": "x.*", **UP_TO_5}, [{"k": 1}], [{"k": 6}]),
        "undeclared position": (
            array(TEXT),
            {"field": "x.1", **ONLY_A},
            [["b", "a", "b"]],
            [["a", "b"], [1]],
        ),
        "undeclared key": (
            {"type": "object", "additionalProperties": NUMBER},
            {"field": "x.k", **UP_TO_5},
            [{"k": 1, "other": 6}],
            [{"k": 6}, {"k": []}],
        ),
        "a key by pattern": (
            {"type": "object", "patternProperties": {"^k": NUMBER}, "additionalProperties": False},
            {"field": "x.k", **UP_TO_5},
            [{"k": 1, "k2": 6}],
            [{"k": 6}],
        ),
        "undeclared tool name": (
            array({"type": "object"}),
            {"field": "x.*", "tool_call": {}},
            [[{"name": "t", "arguments": {}}]],
            [[{"name": "other"}], [{"name": None}]],
        ),
        "two conditions": (
            NUMBER | {"if": {"minimum": 10}, "then": {"multipleOf": 10}},
            {"schema": {"if": {"maximum": 3}, "then": {"minimum": 2}, "else": {"maximum": 20}}},
            [2, 5, 20],
            [1, 11, 30],
        ),
        "two contains": (
            array(NUMBER, contains={"const": 1}),
            {"schema": {"contains": {"const": 2}, "minContains": 2}},
            [[1, 2, 2]],
            [[1, 1, 2]],
        ),
        "other properties": (
            obj(a="number", b="number"),
            {"schema": {"properties": {"a": {}}, "additionalProperties": {"maximum": 1}}},
            [{"a": 2, "b": 1}],
            [{"b": 2}],
        ),
        "later items": (
            {"type": "array", "prefixItems": [NUMBER]},
            {"schema": {"items": {"maximum": 1}}},
            [[1, 1]],
            [[2], [1, 2]],
        ),
        "a reference in the rule": (
            "string",
            {"schema": {"$ref": "#/$defs/short", "$defs": {"short": {"maxLength": 1}}}},
            ["a"],
            ["aa"],
        ),
    },
)
def test_the_export_agrees_with_the_engine(load, schema, rule, good, bad):
    engine = load(tool(obj(x=schema), {"field": "x", **rule}))
    assert_agrees(engine, [{"x": value} for value in good], [{"x": value} for value in bad])


def test_a_rule_does_not_reach_the_fields_that_refer_to_its_own(load):
    schema = obj(x="number", y={"$ref": "#/properties/x"}, child={"$ref": "#"})
    engine = load(tool(schema, {"field": "x", **UP_TO_5}))
    assert_agrees(engine, [{"y": 6, "child": {"x": 6}}], [{"x": 6}, {"y": []}])


def test_an_old_draft_is_exported_as_the_current_one(load):
    schema = obj(
        "x",
        x=NUMBER | {"minimum": 1, "exclusiveMinimum": True, "maximum": 4, "exclusiveMaximum": False},
        y=NUMBER,
        pair=array([NUMBER, {"$ref": "#/properties/pair/items/0"}], additionalItems=False),
        z={"$ref": "#/definitions/n", "maximum": 1},
    ) | {"definitions": {"n": NUMBER}, "dependencies": {"y": ["z"]}, **DRAFT_4}
    rules = [{"field": field, **UP_TO_5} for field in ("x", "y", "pair.*", "z")]
    engine = load(
        {"import": ["tools.json"], "tools": {"t": {"rules": rules}}},
        {"tools.json": [{"name": "t", "parameters": schema}]},
    )
    good = [{"x": 4, "y": 5, "pair": [1, 2], "z": 3}]
    bad = [{"y": 0, "z": 1}, {"y": 1}, {"pair": [6]}, {"pair": [1, 1, 1]}]
    assert_agrees(engine, good, [{"x": 1}, *({"x": 2} | more for more in bad)])
    assert "$schema" not in exported(engine) and engine.tools("openai", strict=True)


@table(
    "schema, rule, expected",
    {
        "options": (
            {"enum": [1, 9], "default": 9, "examples": [1, 9]},
            UP_TO_5,
            {"enum": [1], "examples": [1], "exclusiveMinimum": 0, "maximum": 5},
        ),
        "branches": (
            {"oneOf": [{"const": "a"}, {"enum": ["b"]}, {"anyOf": [{"const": "c"}, NULL]}]},
            ONLY_A,
            {"oneOf": [{"const": "a"}, {"anyOf": [NULL]}]},
        ),
        "tagged branches": (
            {"oneOf": [obj("k", k={"const": "a"}), obj("k", k={"const": "b"})]},
            {"field": "x.k", **ONLY_A},
            {"oneOf": [obj("k", k={"const": "a"})]},
        ),
        "everything": (
            {"type": "integer", "enum": [9]},
            {"schema": {"maximum": 5}},
            {"type": "integer", "maximum": 5, "not": {}, "description": "No value is allowed at present."},
        ),
        "by a schema rule": (
            TEXT | {"default": "bb", "examples": ["a", "bb"]},
            {"schema": {"maxLength": 1}},
            TEXT | {"examples": ["a"], "maxLength": 1},
        ),
        "inside a schema rule": (
            array(obj(k=TEXT | {"default": "bb"})),
            {"schema": {"items": {"properties": {"k": {"maxLength": 1}}}}},
            array(obj(k=TEXT | {"maxLength": 1})),
        ),
        "arrays": (
            array(TEXT, default=["a", "b"], examples=[["a"], ["b"]]),
            {"field": "x.*", **ONLY_A},
            array(TEXT | {"enum": ["a"]}, examples=[["a"]]),
        ),
    },
)
def test_refused_values_are_not_offered(load, schema, rule, expected):
    assert exported(load(tool(obj(x=schema), {"field": "x", **rule})))["properties"]["x"] == expected


def test_an_argument_whose_default_is_refused_is_required(load):
    engine = load(tool(obj(x=TEXT | {"default": "b"}), {"field": "x", **ONLY_A}))
    assert_agrees(engine, [{"x": "a"}], [{}])


SCALARS = [None, True, 0, 1, 2.5, 7, "1", "a", "b", "bb"]
VALUES = [
    *SCALARS,
    *([value] for value in SCALARS),
    *([value, "a"] for value in SCALARS),
    *({key: value} for value in SCALARS for key in "kj"),
]
LEAVES = [
    *({"type": kind} for kind in ("string", "number", "integer", "null", "array", "object")),
    *({"type": kinds} for kinds in (["string", "null"], ["string", "integer", "boolean"])),
    *({}, {"const": "a"}, {"enum": ["a", "b", 1, None]}, TEXT | {"default": "b"}),
]
RULES = [
    *(ONLY_A, {"one_of": [1, "a"]}, {"one_of": [1]}, UP_TO_5, {"amount": {"min": 0, "decimals": 0}}),
    *({"schema": schema} for schema in ({"maxLength": 1}, {"enum": ["a"]}, TEXT, {"not": {"const": 1}})),
    *({"schema": schema} for schema in ({"items": TEXT}, {"properties": {"k": NUMBER}}, {"maxItems": 1})),
]


def some_schema(chance, depth):
    if depth == 0:
        return chance.choice(LEAVES)
    one, other = (some_schema(chance, chance.randrange(depth)) for _ in range(2))
    return chance.choice(
        [
            *({keyword: [one, other]} for keyword in ("anyOf", "oneOf", "allOf")),
            *(one, array(one), array(one, prefixItems=[other]), obj(k=one), obj("k", k=one, j=other)),
            {"type": "object", "additionalProperties": one},
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_call_that_passes_is_valid_under_the_export(load, seed):
    chance, passed = random.Random(seed), 0
    for _ in range(150):
        schema = obj(x=some_schema(chance, 2))
        fields = chance.choices(["x", "x", "x.*", "x.k", "x.0"], k=chance.randint(1, 2))
        rules = [{"field": field, **chance.choice(RULES)} for field in fields]
        try:
            engine = load(tool(schema, *rules))
        except LoadError:
            continue
        validator = Draft202012Validator(exported(engine))
        Draft202012Validator.check_schema(engine.tools("openai-responses", strict=True)[0]["parameters"])
        for call in {}, *({"x": value} for value in VALUES):
            if engine.check("t", call).status == "pass":
                passed += 1
                assert validator.is_valid(call), (schema, rules, call)
    assert passed > 200
