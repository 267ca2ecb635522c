import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field

from callvet.reading.name_index import NameIndex
from callvet.reading.text import resembling
from tests.support import obj, outcome, table, tool

INNER = obj(
    note="string",
    amt="integer",
    deep=obj(n="integer"),
    tag={"type": ["string", "null"]},
    limit={"default": 10},
)
SCHEMA = obj(o=INNER, rows={"type": "array", "items": INNER}, free=obj())
SENT = {"note": "a", "total": 900}
CAP = {"amount": {"min": 0, "max": 100}}


@table(
    "rule, sent, expected",
    {
        "no rule": (None, {"o": SENT}, "warn"),
        "no known key": (None, {"o": {"owner": "a"}}, "reject"),
        "only a null that is dropped": (None, {"o": {"note": None, "owner": "a"}}, "reject"),
        "only a null that is kept": (None, {"o": {"tag": None, "owner": "a"}}, "reject"),
        "only a default": (None, {"o": {"limit": 10, "owner": "a"}}, "reject"),
        "another value than the default": (None, {"o": {"limit": 0, "owner": "a"}}, "warn"),
        "a rule on a key that is null": (
            {"field": "o.tag", "one_of": ["a"]},
            {"o": SENT | {"tag": None}},
            "reject",
        ),
        "no key is declared": (None, {"free": {"owner": "a"}}, "warn"),
        "a rule on the omitted key": ({"field": "o.amt", **CAP}, {"o": SENT}, "reject"),
        "a rule on a key that was sent": ({"field": "o.amt", **CAP}, {"o": SENT | {"amt": 1}}, "warn"),
        "a rule on another object": ({"field": "rows.*.amt", **CAP}, {"o": SENT}, "warn"),
        "in an array": ({"field": "rows.*.amt", **CAP}, {"rows": [{"amt": 1}, SENT]}, "reject"),
        "a rule below the omitted key": ({"field": "o.deep.n", **CAP}, {"o": SENT}, "reject"),
        "an expression": ({"require": "not has(o.amt) or o.amt < 100"}, {"o": SENT}, "reject"),
        "only has()": ({"require": "not has(o.amt)"}, {"o": SENT}, "reject"),
        "only has(), in a loop": (
            {"require": "not has(rows) or all(not has(r.amt) for r in rows)"},
            {"rows": [SENT]},
            "reject",
        ),
        "a loop": (
            {"require": "not has(rows) or all(not has(r.amt) or r.amt < 100 for r in rows)"},
            {"rows": [SENT]},
            "reject",
        ),
        "a condition": (
            {"field": "o.note", "one_of": ["a"], "when": "has(o.amt) and o.amt > 1"},
            {"o": SENT},
            "reject",
        ),
        "a schema rule": ({"field": "o", "schema": obj(amt={"maximum": 100})}, {"o": SENT}, "reject"),
    },
)
def test_an_unknown_nested_key(load, rule, sent, expected):
    verdict = load(tool(SCHEMA, *filter(None, [rule]))).check("t", sent)
    assert (verdict.status, [problem.code for problem in verdict.problems]) == (
        expected,
        ["unknown_argument"],
    )


@pytest.mark.parametrize("risk", ["high", "critical"])
def test_it_rejects_at_high_risk(load, risk):
    assert outcome(load(tool(SCHEMA, risk=risk)).check("t", {"o": SENT})) == "o.total unknown_argument"


@pytest.mark.parametrize("risk", ["low", "medium"])
def test_a_pydantic_field_cannot_be_set_under_a_name_that_no_rule_sees(load, risk):
    class Order(BaseModel):
        model_config = ConfigDict(populate_by_name=True)
        note: str = ""
        total: int = Field(0, alias="amt")

    assert Order(**SENT).total == 900
    engine = load(tool(obj(o=Order.model_json_schema()), {"field": "o.amt", **CAP}, risk=risk))
    assert outcome(engine.check("t", {"o": SENT})) == "o.total unknown_argument"


def steps(action):
    """How many lines of Python it runs."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
    return count


@table(
    "risk, more, nested",
    {
        "refused": ("medium", {}, False),
        "forbidden": ("medium", {"additionalProperties": False}, False),
        "dropped": ("low", {}, False),
        "nested": ("medium", {}, True),
    },
)
def test_work_grows_in_step_with_the_keys(load, risk, more, nested):
    def work(size):
        stem = "".join(
            random.Random(f"{size}{risk}{more}{nested}").choices("ghjkmnpq", k=5)
        )  # new to every cache
        schema = obj(**{f"field_{n:03}": "integer" for n in range(size)}) | more
        sent = {"field_000": 1} | {f"{stem}_{n:03}": 1 for n in range(size)}
        engine = load(tool(obj(o=schema) if nested else schema, risk=risk))
        return steps(lambda: engine.check("t", {"o": sent} if nested else sent).feedback())

    assert work(480) < 4.5 * work(120)


NAMES = st.text("abcA_1", max_size=9)
CROWD = [
    f"{a}{b}{c}{d}ab" for a in "abc" for b in "abc1" for c in "abc1" for d in "abc"
]  # enough to be sieved


@given(NAMES, st.lists(NAMES, max_size=8), st.booleans(), st.integers(0, 3))
def test_the_index_finds_what_a_plain_scan_finds(name, others, crowded, taken):
    names = {*others, name[1:], name + "_b", *(CROWD if crowded else ())}
    scanned = resembling(name, names)
    assert NameIndex(names).nearest(name, scanned[:taken]) == next(iter(scanned[taken:]), None)
