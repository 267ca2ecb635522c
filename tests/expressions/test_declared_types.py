"""What the schemas declare decides how values compare: context's types, UUIDs, and numbers sent as text."""

from datetime import date
from decimal import Decimal

import pytest

from tests.support import obj, outcome, table, tool

TEXTS = {"type": "array", "items": {"type": "string"}}
CONTEXT = obj(
    roles=TEXTS,
    tier="string",
    level="integer",
    day={"type": "string", "format": "date"},
    orders={"type": "array", "items": obj(tags=TEXTS)},
)


@table(
    "condition, context, expected",
    {
        "text for an array": ("'admin' in context.roles", {"roles": "admin_readonly"}, "rule_error"),
        "a mapping for an array": ("'admin' in context.roles", {"roles": {"admin": False}}, "rule_error"),
        "a set for an array": ("'admin' in context.roles", {"roles": {"admin"}}, {}),
        "a wrong item": ("'7' not in context.roles", {"roles": [7, "8"]}, "rule_error"),
        "through get": ("'a' in get(context, 'roles', [])", {"roles": "ab"}, "rule_error"),
        "through a let": ("'a' in roles", {"roles": "ab"}, "rule_error"),
        "in a loop": (
            "any('a' in o.tags for o in context.orders)",
            {"orders": [{"tags": "ab"}]},
            "rule_error",
        ),
        "null for text": ("context.tier != 'blocked'", {"tier": None}, "rule_error"),
        "null that is tested for": ("context.tier == null and not has(context.tier)", {"tier": None}, {}),
        "null that get allows for": ("tier != 'blocked'", {}, {}),
        "a fraction for an integer": ("context.level > 1", {"level": 1.5}, "rule_error"),
        "a whole Decimal": ("context.level > 1", {"level": Decimal(2)}, {}),
        "a date for a date's text": ("date(context.day) < today", {"day": date(2020, 1, 1)}, {}),
        "a wrong value that is not read": ("context.level > 1", {"level": 2, "roles": 5}, {}),
    },
)
def test_context_has_its_declared_type(load, condition, context, expected):
    lets = {"roles": "context.roles", "tier": "get(context, 'tier')"}
    engine = load(tool(obj(), {"require": condition}, let=lets, settings={"context": CONTEXT}))
    assert outcome(engine.check("t", {}, context=context)) == expected


ID = "6f9619ff-8b86-4011-b42d-00c04fc964ff"


@pytest.mark.parametrize(
    "condition",
    [
        "id != context.id",
        "id not in context.ids",
        "id not in context.by_id",
        f"id not in ['{ID}']",
        "not has(context.by_id[id])",
        "get(context.by_id, id, 0) == 0",
        "unique([id, context.id])",
        "count(context.ids, id) == 0",
    ],
)
@pytest.mark.parametrize("sent, kept", [(ID.upper(), ID), (ID, ID.upper())])
def test_the_case_of_a_uuid_does_not_count(load, condition, sent, kept):
    context = {"id": kept, "ids": {kept}, "by_id": {kept: 1}}
    engine = load(tool(obj("id", id={"type": "string", "format": "uuid"}), {"require": condition}))
    assert outcome(engine.check("t", {"id": sent}, context=context)) == "not_met"
    assert engine.check("t", {"id": sent.replace("6", "7")}, context=context).ok


def test_other_text_keeps_its_case(load):
    engine = load(tool(obj("id", id="string"), {"require": "id != context.id"}))
    assert engine.check("t", {"id": ID.upper()}, context={"id": ID}).ok


DECIMAL = {"anyOf": [{"type": "number"}, {"type": "string"}]}


@pytest.mark.parametrize("sent", ["10.10", "+10.1", "010.1", "1.01e1", 10.1])
@pytest.mark.parametrize(
    "rule",
    [
        {"require": "amount not in [10.1]"},
        {"require": "amount not in context.amounts"},
        {"require": "amount not in values.table"},
        {"require": "amount != context.amounts[0]"},
        {"require": "amount != others[0]"},
        {"require": "amount not in others"},
        {"require": "unique([amount, others[0]])"},
        {"require": "max(amount, 9) != 10.1"},
        {"field": "amount", "none_of": [10.1]},
        {"id": "cap", "budget": {"sum": "amount", "max": 10, "per": "day"}},
    ],
    ids=str,
)
def test_a_number_sent_as_text_is_that_number(load, rule, sent):
    schema = obj("amount", "others", amount=DECIMAL, others={"type": "array", "items": DECIMAL})
    engine = load(tool(schema, rule, values={"table": {"10.1": 1}}))
    bad, good = (
        engine.check("t", {"amount": amount, "others": ["10.100"]}, context={"amounts": [10.1]})
        for amount in (sent, "9.50")
    )
    assert bad.problems[0].code in ("not_met", "blocked", "over_budget")
    assert good.ok
