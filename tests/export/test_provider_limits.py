"""No schema and no list edit makes a provider refuse the request."""

import itertools
import json
import random
from datetime import datetime

import jsonschema
import jsonschema_rs
import pytest

from callvet import Checker, Engine, Export, LoadError, rule
from callvet.export import formats
from callvet.schemas.tool_names import FORMATS
from tests.export.provider_limits import refusals, unwrap
from tests.support import needs_data, obj, rows, table, tool

MODES = list(itertools.product(FORMATS, [False, True]))
TEXT, NULL = {"type": "string"}, {"type": "null"}


def assert_accepted(engine):
    for format, strict in MODES:
        assert refusals(format, engine.tools(format, strict=strict)) == [], (format, strict)


def imported(*schemas):
    return Engine(tools=[{"name": f"t{n}", "parameters": schema} for n, schema in enumerate(schemas)])


def shown(engine, format, strict=False):
    return next(unwrap(format, engine.tools(format, strict=strict)))[1:]


@table(
    "format, strict, x, reason",
    {
        "a quote": ("openai", True, {"type": "string", "enum": ['27"']}, "string literals"),
        "a property": ("openai", False, {"pattern": r"\p{L}"}, "not a regex"),
        "no items": ("openai", False, {"type": "array"}, "without items"),
        "a long count": ("anthropic", True, TEXT | {"pattern": "a{1,5000}"}, "too large a count"),
        "a bound": ("anthropic", True, {"type": "integer", "minimum": 1}, "keyword minimum"),
        "true": ("mcp", False, True, "not an object"),
    },
)
def test_the_checker_finds_what_was_reported(format, strict, x, reason):
    schema = obj("x", x=x) | {"additionalProperties": False}
    (found,) = refusals(format, [{"name": "t", "parameters": schema, "strict": strict}])
    assert reason in found


@needs_data
def test_real_tools():
    sets = [[row["tool"]] for row in rows("mcp/tools.jsonl")] + [
        row["tools"] for row in rows("bfcl/cases.jsonl")
    ]
    tools = {json.dumps(each): each for tools in sets for each in tools}
    assert len(tools) > 500
    for batch in (list(tools.values())[start : start + 8] for start in range(0, len(tools), 8)):
        named = [each.get("function", each) for each in batch]
        engine = Engine(tools=[each | {"name": f"{each['name']}{n}"} for n, each in enumerate(named)])
        assert len(engine.rules.tools) == len(batch)
        assert_accepted(engine)


KEYS = [
    "a",
    "b",
    "c",
    "a-b",
    "$top",
    "top",
    "where[name]",
    "城市",
    "",
    "k" * 70,
    'say "x"',
    "1st",
    "properties",
]
PATTERNS = [
    r"^\p{L}+$",
    r"^\d+\Z",
    r"^[\w-.]+$",
    "^a{$",
    "^.{1,5000}$",
    "^(?!a)",
    "(?i)a",
    "(?<n>a)",
    r"\ba",
    "a",
]
OPTIONS = ['27" monitor', "a\nb", "a\\b", "", "a", "上海", 1, 1.5, None, True, [1], {"a": 1}]
VALUES = [*OPTIONS, "A", "1", "b", [], ["a"], {}, {"a": "a"}, {"b": 1}]


def awkward(chance, depth):
    def inner():
        return awkward(chance, depth - 1)

    def some(choices):
        return chance.sample(choices, chance.randint(1, 3))

    leaves = [
        lambda: chance.choice([True, False, {}, TEXT, NULL, {"type": "array"}, {"type": "object"}]),
        lambda: {"type": some(["string", "integer", "null", "array", "object", "boolean"])},
        lambda: {"enum": some(OPTIONS)},
        lambda: TEXT | {"enum": some(OPTIONS[:6])},
        lambda: {"const": chance.choice(OPTIONS)},
        lambda: TEXT | {"pattern": chance.choice(PATTERNS)},
        lambda: TEXT | {"format": chance.choice(["uri", "date", "date-time", "byte"]), "maxLength": 2**64},
        lambda: {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.5},
        lambda: {"$ref": chance.choice(["#", "#/$defs/d", "http://json-schema.org/draft-07/schema#"])},
    ]
    branches = [
        lambda: awkward_object(chance, depth - 1),
        lambda: {"type": "array", "items": inner(), "minItems": chance.randint(0, 2)},
        lambda: {"type": "array", "prefixItems": [inner()], "items": chance.choice([True, False])},
        lambda: {chance.choice(["anyOf", "anyOf", "oneOf", "allOf"]): [inner(), inner()]},
        lambda: {"anyOf": [inner(), NULL]},
        lambda: chance.choice([{"not": inner()}, {"if": inner(), "then": inner(), "else": inner()}]),
        lambda: {"patternProperties": {chance.choice(PATTERNS): inner()}, "additionalProperties": False},
    ]
    schema = chance.choice(leaves + branches * (depth > 0))()
    notes = chance.choice([{}, {}, {"description": "About."}, {"default": None}, {"default": "a"}])
    return schema | notes if isinstance(schema, dict) else schema


def awkward_object(chance, depth):
    keys = chance.sample(chance.choice([KEYS, KEYS[:3]]), chance.randint(0, 3))
    required = [key for key in keys if chance.random() < 0.6] + ["ghost"] * (chance.random() < 0.1)
    return {
        "type": "object",
        "properties": {key: awkward(chance, depth) for key in keys},
        "required": required,
    }


@pytest.mark.parametrize("seed", range(4))
def test_generated_tools(seed):
    chance, strict = random.Random(seed), 0
    for _ in range(60):
        schema = awkward_object(chance, 2) | {"$defs": {"d": awkward_object(chance, 1)}}
        if chance.random() < 0.2:
            schema[chance.choice(["anyOf", "oneOf", "allOf"])] = [awkward_object(chance, 1) for _ in "ab"]
        engine = imported(schema)
        assert_accepted(engine)
        strict += shown(engine, "openai", True)[1]
        # What is said another way is never said more narrowly.
        is_shown = jsonschema_rs.validator_for(shown(engine, "openai")[0], validate_formats=True).is_valid
        for _ in range(20):
            call = {key: chance.choice(VALUES) for key in schema["properties"] if chance.random() < 0.9}
            assert is_shown(call) or not engine.rules.tools["t0"].is_valid(call), (schema, call)
    assert strict > 3


@table(
    "entries",
    {
        "a quote": ['27" monitor', "mouse"],
        "a backslash": ["A\\B", "mouse"],
        "a hundred long ones": [f"{n} {'long ' * 30}entry" for n in range(100)],
        "thousands": [f"v{n}" for n in range(2000)],
        "none": [],
    },
)
def test_any_list_edit(load, entries):
    fields = {f"x{n}": "string" for n in range(12)}
    rules = [{"field": name, "one_of": "open"} for name in fields]
    file = tool(obj(**fields), *rules, lists={"open": {"reveal": True}})
    assert_accepted(load(file, {"lists/open.yaml": entries}))


def test_what_cannot_be_a_keyword_is_described_and_still_enforced(load):
    schema = obj("size", "name", size="string", name=TEXT | {"pattern": r"^\p{L}+$"})
    engine = load(tool(schema, {"field": "size", "one_of": ['27" monitor', "mouse"]}))
    found, strict = shown(engine, "openai", True)
    assert strict and found["properties"] == {
        "size": TEXT | {"description": r'(enum: ["27\" monitor", "mouse"])'},
        "name": TEXT | {"description": r'(pattern: "^\\p{L}+$")'},
    }
    assert shown(engine, "mcp")[0]["properties"]["name"]["pattern"] == r"^\p{L}+$"
    assert len(engine.check("t", {"size": "desk", "name": "1"}).problems) == 2


@table(
    "x, strict",
    {
        "a list of types": ({"type": ["string", "null"]}, False),
        "a union": ({"anyOf": [TEXT, NULL]}, False),
        "an enum": ({"enum": ["a", None]}, False),
        "OpenAPI's nullable": (TEXT | {"nullable": True}, False),
        "by reference": ({"$ref": "#/$defs/d"}, False),
        "in a nested object": (obj(y={"type": ["string", "null"]}), False),
        "in an array's items": ({"type": "array", "items": obj(y={"anyOf": [TEXT, NULL]})}, False),
        "another default": ({"type": ["string", "null"], "default": "a"}, False),
        "a type that the enum contradicts": (
            {"type": ["string", "null"], "enum": ["a"], "default": None},
            False,
        ),
        "null by default": ({"anyOf": [TEXT, NULL], "default": None}, True),
        "null by default, by reference": ({"$ref": "#/$defs/d", "default": None}, True),
        "required": (obj("y", y={"type": ["string", "null"]}), True),
        "not nullable": (TEXT, True),
        "not nullable, with a null default": (TEXT | {"default": None}, True),
    },
)
def test_strict_mode_never_forces_a_null_that_clears(x, strict):
    engine = imported(obj(x=x) | {"$defs": {"d": {"type": ["string", "null"]}}})
    assert shown(engine, "openai", True)[1] is shown(engine, "openai-responses", True)[1] is strict
    assert shown(engine, "anthropic", True)[1]  # where a key can be left out


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", ["anthropic", "bedrock"])
def test_forbidden_keys_are_mapped_there_and_back(load, format, strict):
    call = {"$top": 1, "城市": "a", "where[name]": {"$eq": "b"}}
    schema = obj(*call, **{"$top": "integer", "城市": "string", "where[name]": obj(**{"$eq": "string"})})
    engine = load(tool(schema, risk="high"))
    found, _ = shown(engine, format, strict)
    sent = dict(zip(found["properties"], call.values(), strict=True))
    jsonschema.validate(sent, found)
    assert [each["description"] for each in found["properties"].values()] == [
        f'Stands for "{k}".' for k in call
    ]
    assert engine.check("t", sent).arguments == engine.check("t", call).arguments == call
    assert list(shown(engine, "openai")[0]["properties"]) == list(call)


def test_a_forbidden_key_that_only_a_rule_speaks_of(load):
    engine = load(
        tool(obj(a="string") | {"additionalProperties": TEXT}, {"field": "城市", "one_of": ["上海"]})
    )
    assert_accepted(engine)
    assert "上海" in shown(engine, "anthropic")[0]["description"]


def chain(link, length=400):
    links = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return obj(x={"$ref": "#/$defs/d0"}) | {"$defs": links | {f"d{length}": TEXT}}


@table(
    "link",
    {
        "bare": lambda next: next,
        "properties": lambda next: obj(x=next),
        "allOf": lambda next: {"allOf": [next]},
    },
)
def test_a_long_chain_of_references(link):
    assert_accepted(imported(chain(link)))


def test_a_long_chain_of_unions_is_a_mistake():
    assert_accepted(imported(chain(lambda next: {"anyOf": [next, NULL]}, 90)))
    with pytest.raises(LoadError, match="too many unions"):
        imported(chain(lambda next: {"anyOf": [next, NULL]}))


def test_definitions_are_made_again_at_local_midnight(load, monkeypatch):
    choices, moments = ["a", "b"], []

    @rule("seasonal")
    def seasonal():
        return Checker(lambda value, call: None, export=Export(choices=choices))

    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.fromisoformat(moments[-1]).astimezone(zone)

    def at(moment):
        moments.append(moment)
        return json.dumps(engine.tools("openai"))

    monkeypatch.setattr(formats, "datetime", Clock)
    engine = load(tool(obj(x="string"), {"field": "x", "seasonal": {}}), plugins=[seasonal])
    first = at("2026-09-01T00:00+08:00")
    assert at("2026-09-02T00:00+08:00") == first
    choices.pop()
    assert at("2026-09-02T23:59+08:00") == first
    assert '"enum": ["a"]' in at("2026-09-03T00:00+08:00")
    assert sum(isinstance(key, tuple) and key[0] == "definitions" for key in engine.rules.derived) == 1
