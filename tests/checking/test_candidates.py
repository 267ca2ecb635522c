"""`drop_invalid_items` and `tool_call`: a tool that offers a few candidate actions."""

import pytest

from tests.support import obj, outcome, table, tool

RULES = """
tools:
  offer:
    parameters:
      type: object
      properties:
        options:
          type: array
          minItems: 2
          maxItems: 4
          items:
            type: object
            properties: {label: {type: string}, tool: {type: string}, args: {type: [object, string]}}
            required: [tool]
    drop_invalid_items: [options]
    rules:
      - field: options.*
        tool_call: {name: tool, arguments: args, except: [offer]}
      - field: options.*.label
        require: item.label != 'bad'
  weather:
    parameters: {type: object, properties: {city: {type: string}}, required: [city]}
    rules:
      - {field: city, one_of: [Paris]}
      - require: context.never_asked
  pay:
    risk: high
    parameters: {type: object, properties: {n: {type: integer}}}
"""
A, B = {"tool": "weather", "args": {"city": "Paris"}}, {"tool": "pay"}


@table(
    "sent, expected",
    {
        "good": ([A, B], [A, B]),
        "unknown tool": ([A, {"tool": "nope"}, B], [A, B]),
        "excluded tool": ([{"tool": "offer"}, A, B], [A, B]),
        "bad by schema": ([A, B, {"tool": "weather", "args": {"town": "Paris"}}, 5], [A, B]),
        "bad by field rule": ([A, B, {"tool": "weather", "args": {"city": "Rome"}}], [A, B]),
        "bad by require": ([A, B | {"label": "bad"}, B], [A, B]),
        "corrected as that tool would be": ([{"tool": "Weather", "args": {"City": "PARIS"}}, B], [A, B]),
        "not corrected where it would not be": ([A, B, {"tool": "pay", "args": {"n": "1"}}], [A, B]),
        "text stays text": ([A | {"args": '{"city":"paris"}'}, B], [A | {"args": '{"city": "Paris"}'}, B]),
        "room is made": ([A, B, A, B, {}], [A, B, A, B]),
        "too few are left": ([{"tool": "nope"}, A], "options.0.tool unknown_tool; options too_short"),
    },
)
def test_candidates(load, sent, expected):
    found = outcome(load(RULES).check("offer", {"options": sent}))
    assert found == (expected if isinstance(expected, str) else {"options": expected})


def test_each_drop_is_listed_where_the_item_was_sent_and_logged(load, caplog):
    sent = [{"tool": "nope"}, A, B | {"label": "bad"}, B]
    verdict = load(RULES).check("offer", {"options": sent})
    assert [(c.path, c.before, c.after) for c in verdict.corrections] == [
        ("options.0", sent[0], None),
        ("options.2", sent[2], None),
    ]
    assert {record.levelname for record in caplog.records} == {"WARNING"}


def test_nothing_is_dropped_where_nothing_is_corrected(load):
    engine = load(RULES.replace("    drop_", "    risk: high\n    drop_"))
    assert (
        outcome(engine.check("offer", {"options": [A, B, {"tool": "nope"}]})) == "options.2.tool unknown_tool"
    )


@pytest.mark.parametrize("depth, expected", [(3, "pass"), (30, "reject")])
def test_calls_inside_calls(load, depth, expected):
    engine = load(
        "tools: {run: {parameters: {properties: {name: {}, arguments: {}}}, rules: [{tool_call: {}}]}}"
    )
    call = {"name": "run"}
    for _ in range(depth):
        call = {"name": "run", "arguments": call}
    assert engine.check("run", call).status == expected


def offering(**more):
    """`t` offers calls to `u`, whose rule needs context."""
    rules = tool(
        obj(o={"type": "array", "items": {"type": "object"}}), {"field": "o.*", "tool_call": {}, **more}
    )
    capped = {"field": "n", "amount": {"max": 5}, "when": "context.strict"}
    rules["tools"]["u"] = {"parameters": obj(n="integer", c=obj(a="string")), "rules": [capped]}
    return rules


def test_a_warning_does_not_hide_a_rule_that_failed(load):
    warned = {"kind": "tool", "name": "u", "arguments": {"c": {"a": "", "z": 1}}}
    verdict = load(offering(when="item.kind == 'tool'")).check("t", {"o": [warned, {"name": "x"}]})
    assert outcome(verdict) == "o.1 rule_error"


def test_a_rule_that_failed_cannot_be_approved(load):
    verdict = load(offering(otherwise="confirm")).check("t", {"o": [{"name": "u", "arguments": {"n": 9}}]})
    assert (verdict.status, verdict.approval) == ("reject", None)


def test_feedback_speaks_of_a_dropped_item_as_it_was_sent(load):
    items = {"type": "array", "minItems": 1, "items": obj("n", n="integer", p="string")}
    rules = {"field": "o.*.p", "one_of": "payees"}, {"field": "o.*", "require": "item.n < 10"}
    engine = load(tool(obj(o=items), *rules, drop_invalid_items="o"), {"lists/payees.yaml": "- Secret: [s]"})
    bad = {"n": 50, "p": "s"}
    assert '{"n": 50, "p": "s"} was removed' in engine.check("t", {"o": [bad, {"n": 3}]}).feedback()
    assert "(o.0.n = 50)" in engine.check("t", {"o": [bad]}).feedback()
