"""A key is known only to the branches that its object satisfies."""

import random
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from callvet.checking import keys
from callvet.schemas.document import Document
from callvet.schemas.shape import shape_of
from callvet.schemas.tidy import tidy_test
from tests.support import obj, outcome, table, tool

FULL = obj("kind", kind={"const": "full"}, data=obj(why="string"))
PARTIAL = obj(
    "kind",
    kind={"const": "partial"},
    amount="integer",
    fee={"default": 0},
    data=obj(why="string", n="integer"),
)
IS_PARTIAL = {"properties": {"kind": {"const": "partial"}}}
IS_FULL = {"properties": {"kind": {"const": "full"}}}
REFUNDS = {
    "oneOf": {"oneOf": [FULL, PARTIAL]},
    "anyOf": {"anyOf": [FULL, PARTIAL]},
    "a union in a union": {"anyOf": [{"oneOf": [FULL, PARTIAL]}, {"type": "null"}]},
    "beside shared keys": obj(kind="string") | {"oneOf": [FULL, PARTIAL]},
    "then": obj(kind="string") | {"if": IS_PARTIAL, "then": PARTIAL},
    "else": obj(kind="string") | {"allOf": [{"if": IS_FULL, "else": PARTIAL}]},
}


@table("refund", REFUNDS)
@pytest.mark.parametrize("at_root", [False, True])
def test_a_key_of_another_branch(load, monkeypatch, refund, at_root):
    engine = load(tool({"type": "object"} | refund if at_root else obj(r=refund), risk="high"))

    def check(value):
        return engine.check("t", value if at_root else {"r": value})

    verdict = check({"kind": "full", "amount": 5})
    assert outcome(verdict) == ("amount unknown_argument" if at_root else "r.amount unknown_argument")
    assert "another form" in verdict.feedback()
    assert not check({"kind": "full", "fee": False}).ok
    assert check({"kind": "full", "amount": None, "fee": 0}).status == "pass"
    monkeypatch.setattr(keys, "survey", lambda *_: 1 / 0)  # an ordinary call is not searched
    for value in {"kind": "full"}, {"kind": "partial", "amount": 5, "data": {"why": "[a]"}}:
        assert check(value).status == "pass"


EITHER = {"anyOf": [obj(a="integer"), obj(order_id="integer", c="integer")]}


@table(
    "schema, sent, status",
    {
        "deeper in the branch": (REFUNDS["oneOf"], {"kind": "full", "data": {"n": 1}}, "reject"),
        "in an array": ({"items": REFUNDS["oneOf"]}, [{"kind": "full", "amount": 5}], "reject"),
        "two branches are satisfied": (EITHER, {"a": 1, "c": 1}, "pass"),
        "its own branch refuses the value": (EITHER, {"a": 1, "c": "x"}, "reject"),
        "a strict export's null": (EITHER, {"order_id": 1, "c": None}, "pass"),
        "a branch invites any key": ({"anyOf": [FULL, PARTIAL, {}]}, {"kind": "full", "amount": 5}, "pass"),
        "a key that another brings": (
            obj(a={}) | {"dependentSchemas": {"a": obj(b={})}},
            {"a": 1, "b": 1},
            "pass",
        ),
        "without that other": (obj(a={}) | {"dependentSchemas": {"a": obj(b={})}}, {"b": 1}, "reject"),
    },
)
def test_at_high_risk(load, schema, sent, status):
    assert load(tool(obj(r=schema), risk="high")).check("t", {"r": sent}).status == status


@pytest.mark.parametrize("risk", ["low", "medium"])
def test_below_high_risk(load, risk):
    nested, sent = load(tool(obj(r=REFUNDS["oneOf"]), risk=risk)), {"kind": "full", "amount": 5}
    assert nested.check("t", {"r": sent}).status == "warn"
    assert outcome(load(tool(REFUNDS["oneOf"], risk=risk)).check("t", sent)) == "amount unknown_argument"
    assert outcome(load(tool(EITHER, risk=risk)).check("t", {"orderId": 1})) == {"order_id": 1}
    mended = nested.check("t", {"r": {"Kind": "Partial", "amount": "5"}})
    assert (mended.arguments, mended.problems) == ({"r": {"kind": "partial", "amount": 5}}, ())


def test_pydantics_discriminated_union(load):
    class Full(BaseModel):
        kind: Literal["full"]

    class Partial(BaseModel):
        kind: Literal["partial"]
        amount: int

    def t(refund: Annotated[Full | Partial, Field(discriminator="kind")]): ...

    engine = load({"tools": {"t": {"risk": "high"}}}, tools=[t])
    verdict = engine.check("t", {"refund": {"kind": "full", "amount": 5}})
    assert outcome(verdict) == "refund.amount unknown_argument"
    assert engine.check("t", {"refund": {"kind": "partial", "amount": 5}}).status == "pass"


def test_the_quick_test_never_hides_a_key():
    chance = random.Random(12)

    def schema(depth):
        leaves = [{"const": 1}, {"const": 2}, {"type": "integer"}, {"type": "string"}]
        names = chance.sample("abc", chance.randint(1, 2))
        members = {
            n: schema(depth - 1) if depth and chance.random() < 0.3 else chance.choice(leaves) for n in names
        }
        own = obj(*names[: chance.randint(0, 1)], **members)
        if not depth or (way := chance.randrange(5)) == 0:
            return own
        if way == 1:
            return own | {"if": schema(0), chance.choice(["then", "else"]): schema(depth - 1)}
        return (own if way == 2 else {}) | {chance.choice(["anyOf", "oneOf"]): [schema(depth - 1), schema(0)]}

    def value(depth):
        names = chance.sample("abc", chance.randint(0, 2))
        return {
            n: value(depth - 1) if depth and chance.random() < 0.3 else chance.choice([1, 2, "x"])
            for n in names
        }

    def has_unknown(shape, sent):
        found = keys.survey(shape, sent, valid=True)
        return any(part.closed and not all(map(part.covers, member)) for _, part, member in found)

    passed = 0
    for _ in range(150):
        shape = shape_of(Document(schema(2)))
        for sent in (value(2) for _ in range(40)):
            if shape.accepts(sent) and tidy_test(shape)(sent):
                passed += 1
                assert not has_unknown(shape, sent), (shape.document.raw, sent)
    assert passed > 300


def nested(depth, leaf, **more):
    return nested(depth - 1, more | {"next": leaf}, **more) if depth else leaf


def test_a_recursive_union(load, monkeypatch):
    link = obj("kind", kind={"const": "link"}, next={"$ref": "#/$defs/node"})
    schema = obj(r={"$ref": "#/$defs/node"}) | {"$defs": {"node": {"anyOf": [link, FULL, PARTIAL]}}}
    engine = load(tool(schema, risk="high"))
    for leaf, code in [({"amount": 5}, "unknown_argument"), ({"data": {"why": "***"}}, "debris")]:
        assert outcome(engine.check("t", {"r": nested(8, {"kind": "full"} | leaf, kind="link")})).endswith(
            code
        )
    monkeypatch.setattr(keys, "survey", lambda *_: 1 / 0)
    assert engine.check("t", {"r": nested(8, {"kind": "full"}, kind="link")}).status == "pass"


def test_recursive_branches_that_all_hold_are_not_each_followed(load):
    branches = [obj(next={"$ref": "#/$defs/node"}, **{key: "integer"}) for key in "abc"]
    schema = obj(r={"$ref": "#/$defs/node"}) | {"$defs": {"node": {"anyOf": branches}}}
    verdict = load(tool(schema, risk="high")).check("t", {"r": nested(28, {"z": 1})})  # 3**28 ways down
    assert outcome(verdict).endswith("z unknown_argument")
