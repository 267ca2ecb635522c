"""A value that a rule blocks is never corrected into one that passes."""

import pytest

from callvet import Fail, rule
from tests.support import obj, outcome, table, tool

FUZZY = {"field": "to", "one_of": {"list": ["Acme Trading", "Globex"], "fuzzy": ["typo"]}}
NEAR = "Acme Tradnig"
BLOCK = {"field": "to", "none_of": [NEAR]}


@rule("sanctioned", types=["string"])
def sanctioned(*, name: str):
    return lambda value, call: Fail("is sanctioned", code="blocked") if value == name else None


@pytest.mark.parametrize("first", [True, False])
@table(
    "block, expected",
    {
        "another name": ({**BLOCK, "none_of": ["Other"]}, {"to": "Acme Trading", "unit": "kg"}),
        "plain": (BLOCK, "to blocked"),
        "under a condition that holds": ({**BLOCK, "when": "context.strict"}, "to blocked"),
        "under one that does not": (
            {**BLOCK, "when": "not context.strict"},
            {"to": "Acme Trading", "unit": "kg"},
        ),
        "under one that holds once corrected": ({**BLOCK, "when": "unit == 'kg'"}, "to blocked"),
        "one that asks for approval": ({**BLOCK, "otherwise": "confirm"}, "to needs_correction"),
        "by another pattern": ({**BLOCK, "field": "*"}, "to blocked"),
        "a plugin's": ({"field": "to", "sanctioned": NEAR}, "to blocked"),
    },
)
def test_a_block_holds_against_a_fuzzy_match(load, block, expected, first):
    rules = [block, FUZZY] if first else [FUZZY, block]
    schema = obj("to", "unit", to="string", unit="string")
    engine = load(tool(schema, *rules, {"field": "unit", "one_of": ["kg"]}), plugins=[sanctioned])
    verdict = engine.check("t", {"to": NEAR, "unit": "KG"}, context={"strict": True})
    assert outcome(verdict) == expected
    assert verdict.ok or "Acme Trading" not in verdict.feedback()


def test_a_blocked_number_is_not_taken_for_an_alias(load):
    rules = {"field": "n", "none_of": [7]}, {"field": "n", "one_of": [{"5": [7]}, 6]}
    assert outcome(load(tool(obj(n="integer"), *rules)).check("t", {"n": 7})) == "n blocked"


def test_a_block_holds_against_a_repair_by_the_schema(load):
    rules = tool(obj(to={"enum": ["acme"]}), {"field": "to", "sanctioned": "ACME"})
    engine = load(rules, plugins=[sanctioned])
    assert "to blocked" in outcome(engine.check("t", {"to": "ACME"}))
    assert outcome(engine.check("t", {"to": "Acme"})) == {"to": "acme"}


def test_at_high_risk_the_way_round_is_not_suggested(load):
    verdict = load(tool(obj(to="string"), FUZZY, BLOCK, risk="high")).check("t", {"to": NEAR})
    assert outcome(verdict) == "to blocked" and "Acme Trading" not in verdict.feedback()


def test_a_warning_stops_no_correction_and_is_not_lost(load):
    verdict = load(tool(obj(to="string"), FUZZY, {**BLOCK, "otherwise": "warn"})).check("t", {"to": NEAR})
    assert (verdict.arguments, [p.code for p in verdict.problems]) == ({"to": "Acme Trading"}, ["blocked"])


def test_a_value_that_stays_blocked_may_be_respelled_for_its_approver(load):
    watched = {"field": "to", "none_of": ["Globex"], "otherwise": "confirm"}
    assert load(tool(obj(to="string"), FUZZY, watched)).check("t", {"to": "GLOBEX"}).proposed == {
        "to": "Globex"
    }


def test_only_the_blocked_item_is_dropped(load):
    rules = [{**each, "field": "to.*"} for each in (FUZZY, BLOCK)]
    schema = obj(to={"type": "array", "items": {"type": "string"}})
    engine = load(tool(schema, *rules, drop_invalid_items=["to"]))
    assert engine.check("t", {"to": [NEAR, "globex"]}).arguments == {"to": ["Globex"]}
