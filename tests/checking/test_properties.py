"""The promises, on generated schemas and calls, with `jsonschema` as the independent judge."""

import copy
import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callvet import Engine
from tests.support import NOW, ROOT, assert_same

KEYS = ["a", "b", "user_id"]
SCALARS = st.sampled_from(
    [
        None,
        True,
        False,
        0,
        1,
        7,
        -3,
        2.5,
        5.0,
        "",
        "1",
        "2.5",
        "007",
        "true",
        "x",
        "X",
        "a,b",
        "[1]",
        '["x"]',
        '{"a": "1"}',
        "2026/6/1",
    ]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*KEYS, "userId", "z"]), inner, max_size=3)
    ),
    max_leaves=6,
)
LEAVES = st.sampled_from(
    [
        *({"type": name} for name in ("string", "integer", "number", "boolean", "null", ["integer", "null"])),
        {"type": "integer", "minimum": 1},
        {"type": "string", "minLength": 1},
        {"type": "string", "format": "date"},
        {"enum": ["x", "y", 1]},
        {"not": {"const": 1}},
        {"$ref": "#/$defs/tree"},
        {},
    ]
)


def objects(inner):
    return st.fixed_dictionaries(
        {"type": st.just("object"), "properties": st.dictionaries(st.sampled_from(KEYS), inner, min_size=1)},
        optional={
            "required": st.lists(st.sampled_from(KEYS), max_size=1),
            "additionalProperties": st.booleans() | inner,
        },
    )


def compounds(inner):
    return st.one_of(
        objects(inner),
        st.fixed_dictionaries(
            {"type": st.just("array"), "items": inner}, optional={"uniqueItems": st.just(True)}
        ),
        st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf"]),
            st.lists(inner, min_size=2, max_size=2),
            min_size=1,
            max_size=1,
        ),
        st.fixed_dictionaries({"if": inner, "then": inner}),
    )


TREE = {"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#/$defs/tree"}}]}
SCHEMAS = objects(st.recursive(LEAVES, compounds, max_leaves=4)).map(
    lambda schema: schema | {"$defs": {"tree": TREE}}
)


@settings(max_examples=300)
@given(
    SCHEMAS,
    st.lists(st.dictionaries(st.sampled_from([*KEYS, "userId"]), VALUES, max_size=2), min_size=4, max_size=4),
)
def test_what_comes_out_is_valid_and_settled(schema, calls):
    engine = Engine(tools=[{"name": "t", "parameters": schema}])
    judge = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    for sent in calls:
        before = copy.deepcopy(sent)
        verdict = engine.check("t", sent)
        assert_same(sent, before)
        assert engine.check("t", json.dumps(sent)) == verdict
        assert all(problem.code != "rule_error" for problem in verdict.problems)
        if verdict.ok:
            judge.validate(verdict.arguments)
            assert bool(verdict.corrections) == (json.dumps(verdict.arguments) != json.dumps(sent))
            again = engine.check("t", verdict.arguments)
            assert again.ok and not again.corrections
        else:
            assert verdict.arguments is None and verdict.feedback() and verdict.user_message()
            assert (
                not judge.is_valid(sent)
                or any(p.code == "unknown_argument" for p in verdict.problems)
                or verdict.corrections
            )


OPEN = Engine(tools=[{"name": "t", "parameters": {"type": "object"}}])
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("a'\"{}\\,`\n北"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab}", max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)
SPELLINGS = [
    json.dumps,
    repr,
    lambda value: json.dumps(json.dumps(value)),
    lambda value: f"```json\n{json.dumps(value, indent=1)}\n```",
]


@pytest.mark.parametrize("spell", SPELLINGS, ids=["json", "python", "twice", "fenced"])
@given(st.dictionaries(st.text("ab}", max_size=2), JSON, max_size=3))
def test_a_call_is_read_whole_and_no_prefix_of_it_is_ok(spell, value):
    text = spell(value)
    assert_same(OPEN.check("t", text).arguments, value)
    assert not [text[:end] for end in range(1, len(text)) if OPEN.check("t", text[:end]).ok]


DEMO = Engine(ROOT / "rules")
DEMO_CALLS = [json.loads(line) for line in (ROOT / "rules/calls.jsonl").read_text("utf-8").splitlines()]


@settings(max_examples=300)
@given(st.sampled_from([row for row in DEMO_CALLS if isinstance(row["arguments"], dict)]), st.data())
def test_rules_hold_on_what_comes_out_and_never_break(row, data):
    key = data.draw(st.sampled_from(sorted(row["arguments"])))
    sent = row["arguments"] | {key: data.draw(VALUES | st.text(max_size=12))}
    options = {"context": row.get("context"), "now": NOW}
    verdict = DEMO.check(row["tool"], sent, **options)
    assert all(problem.code != "rule_error" for problem in verdict.problems)
    assert len(verdict.feedback()) <= 2000 and json.dumps(verdict.to_dict()).isascii()
    if verdict.ok:
        again = DEMO.check(row["tool"], verdict.arguments, **options)
        assert again.ok and not again.corrections
