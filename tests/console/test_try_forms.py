import json
import random
from decimal import Decimal

import pytest

from callvet.console.forms.call import CallForm
from tests.support import obj, table, tool

ROWS = {"type": "array", "items": obj("n", n="integer", s="string")}
TREE = {
    "properties": {
        "name": {"type": "string"},
        "x": {"$ref": "#"},
        "kids": {"type": "array", "items": {"$ref": "#"}},
    }
}


@pytest.fixture
def form(load):
    def form(schema, posted, *rules, **more):
        loaded = load(tool(schema, *rules, **more)).rules
        return CallForm(loaded, loaded.tools["t"], lambda name: posted.get(name, ""))

    return form


@table(
    "schema, posted, expected",
    {
        "digits stay text": (obj(x="string"), {"call.x": "007"}, '{"x":"007"}'),
        "a long number": (
            obj(x="number"),
            {"call.x": "6222021234567890123.10"},
            '{"x":6222021234567890123.10}',
        ),
        "full-width digits": (obj(x="integer"), {"call.x": " １２ "}, '{"x":12}'),
        "no plain number": (obj(x="number"), {"call.x": "1,234"}, '{"x":"1,234"}'),
        "a code that may be a number": (
            obj(x={"type": ["string", "integer"]}),
            {"call.x": "007"},
            '{"x":"007"}',
        ),
        "blank and optional": (obj(a="string", b=ROWS, c=obj("d", d=ROWS)), {"call.a": " "}, "{}"),
        "blank and required": (
            obj("a", "b", "c", a="string", b=ROWS, c={"type": ["string", "null"]}),
            {},
            '{"b":[],"c":null}',
        ),
        "no is not blank": (obj(x="boolean"), {"call.x": "false"}, '{"x":false}'),
        "a choice keeps its type": (obj(x={"enum": [1, "1"]}), {"call.x": '"1"'}, '{"x":"1"}'),
        "a forged choice": (obj(x={"enum": [1]}), {"call.x": '1,"y":2'}, '{"x":"1,\\"y\\":2"}'),
        "a time": (
            obj(x={"type": "string", "format": "date-time"}),
            {"call.x": "2027-01-02T09:30"},
            '{"x":"2027-01-02T09:30:00+08:00"}',
        ),
        "a key with a dot": (
            obj(**{"a.b": "string", "a": obj(b="string")}),
            {"call.a%2Eb": "x"},
            '{"a.b":"x"}',
        ),
        "a blank row": (
            obj(x=ROWS),
            {"call.x": "0 3 4", "call.x.3.n": "1", "call.x.4.s": "a"},
            '{"x":[{"n":1},{"s":"a"}]}',
        ),
        "a removed row": (obj(x=ROWS), {"call.x": "0", "call.x.0.n": "1", "remove": "call.x.0"}, "{}"),
        "free keys": (obj(x="object"), {"call.x": '{"a": 0.10}'}, '{"x":{"a": 0.10}}'),
        "no type": (obj(x={}, y={}), {"call.x": "5", "call.y": "five"}, '{"x":5,"y":"five"}'),
        "no schema": ({}, {"call": '{"a":1}'}, '{"a":1}'),
        "a tree": (
            TREE,
            {"call.kids": "0", "call.kids.0.name": "a", "call.x.name": "b"},
            '{"x":{"name":"b"},"kids":[{"name":"a"}]}',
        ),
    },
)
def test_from_the_form_to_arguments(form, schema, posted, expected):
    assert form(schema, posted).arguments.as_json() == expected


def test_a_place_in_the_call_finds_its_input_past_blank_rows(form):
    arguments = form(obj(x=ROWS), {"call.x": "0 1", "call.x.1.s": "a"}).arguments
    assert arguments.at(("x", 0, "n")).name == "call.x.1.n"
    assert arguments.at(("x", 5)).name == "call.x"


@table(
    "posted",
    {
        "broken JSON": {"call.x": "{'a': 1}"},
        "two JSON values": {"call.x": '{}, "y": 1'},
        "JSON too deep": {"call.x": "[" * 100_000},
        "no number in the context": {"context.age": "old"},
        "no day": {"day": "soon"},
        "a day out of range": {"day": "0001-01-01"},
    },
)
def test_what_cannot_be_read_is_not_tried(form, posted):
    assert not form(obj(x="object"), posted, {"require": "context.age > 17"}).is_readable


def test_a_forged_count_of_rows_is_bounded(form):
    class Everywhere(dict):
        def get(self, name, default):
            return " ".join(map(str, range(999))) if name.endswith("kids") else default

    assert len(list(form(TREE, Everywhere()).arguments.walk())) < 3000


def test_the_context_that_rules_read_gets_inputs_of_the_types_that_they_show(form):
    rules = [
        {"require": "s in context.stores and level > 2", "when": "not context.user.vip"},
        {"field": "s", "none_of": ["a"], "message": "Ask {context.desk}.", "when": "context.id == '7'"},
    ]
    posted = {"context.stores.0": "s1", "context.user.vip": "true", "context.rank": "2.50", "context.id": "7"}
    call = form(obj("s", s="string"), posted, *rules, let={"level": "get(context, 'rank', 0)"})
    assert {each.label for each in call.read_context} == {"stores", "user", "rank", "id", "desk"}
    assert call.context_data() == {
        "stores": ["s1"],
        "user": {"vip": True},
        "rank": Decimal("2.50"),
        "id": "7",
    }


def test_declared_context_that_no_rule_reads_is_set_apart(form):
    settings = {"context": obj(vip="boolean", desk="string")}
    call = form(obj(), {}, {"require": "context.vip"}, settings=settings)
    assert [[each.label for each in part] for part in (call.read_context, call.other_context)] == [
        ["vip"],
        ["desk"],
    ]


def random_case(rng, name, posted, depth):
    """A schema and a value for it, which is also typed into `posted`."""
    kind = rng.choice(["string", "integer", "boolean", *["object", "array"] * bool(depth)])
    if kind == "object":
        cases = {key: random_case(rng, f"{name}.{key}", posted, depth - 1) for key in rng.sample("abcd", 2)}
        return obj(**{key: case[0] for key, case in cases.items()}), {
            key: case[1] for key, case in cases.items()
        }
    if kind == "array":
        seed, posted[name] = rng.random(), "2 5"
        rows = [random_case(random.Random(seed), f"{name}.{number}", posted, depth - 1) for number in (2, 5)]
        return {"type": "array", "items": rows[0][0]}, [value for _, value in rows]
    value = {
        "string": rng.choice(['a"b', " 沪\\", "null", "1"]),
        "integer": rng.randint(-9, 10**20),
        "boolean": False,
    }[kind]
    posted[name] = value if kind == "string" else json.dumps(value)
    return {"type": kind}, value


def test_whatever_is_typed_comes_back_as_it_was(form):
    rng, posted = random.Random(17), {}
    cases = {f"k{n}": random_case(rng, f"call.k{n}", posted, 3) for n in range(60)}
    text = form(obj(**{key: schema for key, (schema, _) in cases.items()}), posted).arguments.as_json()
    assert json.loads(text) == {key: value for key, (_, value) in cases.items()}
