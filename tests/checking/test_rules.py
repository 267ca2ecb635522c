"""What all rules share: conditions, items, defaults, messages, severity and order."""

import pytest

from tests.support import obj, outcome, table, tool

UPDATES = obj(updates={"type": "array", "items": obj("field", field="string", value="string")})


def test_a_condition_sees_the_item(load):
    rule = {"field": "updates.*.value", "when": "item.field == 'priority'", "one_of": ["P0", "P1"]}
    updates = [
        {"field": "title", "value": "x"},
        {"field": "priority", "value": "high"},
        {"field": "priority"},
    ]
    assert (
        outcome(load(tool(UPDATES, rule)).check("t", {"updates": updates})) == "updates.1.value not_allowed"
    )


def test_require_is_placed_on_each_item(load):
    rule = {"field": "updates.*.value", "require": "has(item.value)", "message": "{item.field} needs a value"}
    verdict = load(tool(UPDATES, rule)).check(
        "t", {"updates": [{"field": "a"}, {"field": "b", "value": ""}, {"field": "c"}]}
    )
    assert [(p.path, p.message) for p in verdict.problems] == [
        ("updates.0.value", "a needs a value"),
        ("updates.2.value", "c needs a value"),
    ]


def test_require_runs_though_its_field_is_absent(load):
    assert (
        outcome(load(tool(obj(x="string"), {"field": "x", "require": "has(x)"})).check("t", {}))
        == "x not_met"
    )


def test_a_condition_sees_corrected_values(load):
    rules = {"field": "y", "when": "x != 'CN'", "one_of": ["other"]}, {"field": "x", "one_of": ["CN"]}
    assert outcome(load(tool(obj(x="string", y="string"), *rules)).check("t", {"x": "cn", "y": "OTHER"})) == {
        "x": "CN",
        "y": "OTHER",
    }


@table(
    "sent, expected",
    {
        "checked, never written": ({"n": 1}, {"n": 1}),
        "a bad default": ({}, "n too_large"),
        "seen by require": ({"n": 1, "lines": [{}, {}, {}]}, "not_met"),
        "nested, never written": ({"n": 1, "lines": [{}, {"qty": "1"}]}, {"n": 1, "lines": [{}, {"qty": 1}]}),
    },
)
def test_defaults(load, sent, expected):
    lines = {"type": "array", "items": obj(qty={"type": "integer", "default": 2}), "default": []}
    rules = {"field": "n", "amount": {"max": 5}}, {"require": "sum(line.qty for line in lines) <= 4"}
    assert (
        outcome(load(tool(obj(n={"type": "integer", "default": 9}, lines=lines), *rules)).check("t", sent))
        == expected
    )


def test_context_has_defaults_and_is_not_changed(load):
    context = {"properties": {"boss": {"type": "boolean", "default": False}, "user": {"type": "string"}}}
    engine = load(
        tool(
            obj(),
            {"require": "context.user == 'a'", "when": "not context.boss"},
            settings={"context": context},
        )
    )
    given = {"user": "b"}
    assert outcome(engine.check("t", {}, context=given)) == "not_met"
    assert given == {"user": "b"}
    assert engine.check("t", {}, context={"boss": True}).ok
    assert outcome(engine.check("t", {})) == "rule_error"
    assert outcome(engine.check("t", {}, context={"boss": "false", "user": "a"})) == "rule_error"


def test_the_schema_kind_adds_to_a_schema(load):
    rule = {
        "id": "few",
        "field": "x",
        "schema": {"maxItems": 2, "items": {"enum": ["a"]}},
        "when": "strict == true",
    }
    engine = load(tool(obj(x="array", strict="boolean"), rule))
    assert outcome(engine.check("t", {"x": ["A"], "strict": True})) == {"x": ["a"], "strict": True}
    verdict = engine.check("t", {"x": ["a", "a", "b"], "strict": True})
    assert [(p.path, p.code, p.rule) for p in verdict.problems] == [
        ("x", "too_long", "few"),
        ("x.2", "not_allowed", "few"),
    ]
    assert engine.check("t", {"x": ["b"] * 3}).status == "pass"


def test_schema_and_field_problems_come_together_and_before_require(load):
    rules = (
        {"require": "false"},
        {"field": "b", "one_of": ["x"], "when": "true"},
        {"field": "a", "amount": {"max": 1}},
    )
    verdict = load(tool(obj("c", a="number", b="string", c="string"), *rules)).check("t", {"a": 2, "b": "y"})
    assert outcome(verdict) == "c missing; b not_allowed; a too_large"


def test_every_require_runs_but_errors_after_a_rejection_are_not_reported(load):
    rules = [
        {"id": name, "require": text}
        for name, text in (("a", "false"), ("b", "context.gone"), ("c", "1 > 2"))
    ]
    assert [p.rule for p in load(tool(obj(), *rules)).check("t", {}).problems] == ["a", "c"]


@pytest.mark.parametrize("otherwise, status", [("reject", "reject"), ("confirm", "reject"), ("warn", "warn")])
@pytest.mark.parametrize("rule", [{"require": "context.gone"}, {"require": "true", "when": "context.gone"}])
def test_a_rule_that_fails_rejects_unless_it_only_warns(load, rule, otherwise, status):
    verdict = load(tool(obj(), rule | {"otherwise": otherwise, "message": "mine"})).check("t", {})
    assert (verdict.status, verdict.problems[0].code) == (status, "rule_error")


def test_shared_rules_run_first_and_name_the_callable_tools(load):
    rules = """
        shared:
          - tools: [cancel_*]
            let: {big: n > 5}
            rules: [{id: first, require: not big}]
        tools:
          cancel_a: {rules: [{id: second, require: not big}]}
    """
    engine = load(
        rules,
        tools=[
            {"name": name, "parameters": obj("n", n="integer")} for name in ("cancel_a", "cancel_b", "other")
        ],
    )
    assert [p.rule for p in engine.check("cancel_a", {"n": 6}).problems] == ["first", "second"]
    assert [p.source for p in engine.check("cancel_b", {"n": 6}).problems] == ["rules.yaml:4"]
    assert outcome(engine.check("other", {"n": 1})) == "unknown_tool"


class TestApproval:
    RULES = tool(
        obj("n", n="integer"),
        {"id": "big", "require": "n < 10", "otherwise": "confirm"},
        {"require": "context.open"},
    )

    def check(self, engine, n, token=None, is_open=True):
        return engine.check("t", {"n": n}, context={"open": is_open}, approved=token)

    def test_a_token_holds_for_exactly_what_was_shown(self, load):
        engine = load(self.RULES)
        asked = self.check(engine, "50")
        assert (asked.status, asked.ok, asked.arguments, asked.proposed) == (
            "confirm",
            False,
            None,
            {"n": 50},
        )
        approved = self.check(engine, 50, asked.approval)
        assert (approved.status, approved.arguments, approved.problems) == ("pass", {"n": 50}, ())
        assert self.check(engine, 51, asked.approval).status == "confirm"
        assert self.check(engine, 50, "").status == self.check(engine, 50, True).status == "confirm"

    def test_other_rules_still_apply(self, load):
        engine = load(self.RULES)
        verdict = self.check(engine, 50, self.check(engine, 50).approval, is_open=False)
        assert (verdict.status, verdict.proposed, verdict.approval) == ("reject", None, None)

    def test_it_holds_in_another_engine_but_not_for_another_confirming_rule(self, load):
        token = self.check(load(self.RULES), 50).approval
        assert self.check(load(self.RULES, {"lists/new.txt": "a"}), 50, token).ok
        more = tool(obj("n", n="integer"), *self.RULES["tools"]["t"]["rules"], risk="critical")
        assert self.check(load(more), 50, token).status == "confirm"


def test_a_context_default_may_be_null(load):
    settings = {"context": {"properties": {"user": {"default": None}}}}
    assert load(tool(obj(), {"require": "context.user == null"}, settings=settings)).check("t", {}).ok


def branch(kind, **properties):
    return obj("kind", kind={"const": kind}, **properties)


def fee(default):
    return {"type": "number", "default": default}


ONE_OR_MANY = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
PAY = {"oneOf": [branch("card", fee=fee(500)), branch("cash", fee=fee(1)), branch("gift")]}
CAPPED_FEE = [{"field": "x.fee", "amount": {"max": 10}}]


@table(
    "schema, rules, sent, expected",
    {
        "* finds a value on its own": (ONE_OR_MANY, [{"field": "x.*", "none_of": ["a"]}], "a", "x blocked"),
        "and corrects it": (ONE_OR_MANY, [{"field": "x.*", "one_of": ["a"]}], "A", {"x": "a"}),
        "and so does require": (ONE_OR_MANY, [{"field": "x.*", "require": "item != 'a'"}], "a", "x not_met"),
        "* over an undeclared key": (
            obj(n="integer"),
            [{"field": "x.*", "require": "item <= 5"}],
            {"n": 1, "z": True},
            "x.z rule_error",
        ),
        "a word is no item": (
            {"anyOf": [{"const": "all"}, ONE_OR_MANY["anyOf"][1]]},
            [{"field": "x.*", "one_of": ["a"]}],
            "all",
            {"x": "all"},
        ),
        "a union in a union": (
            {"anyOf": [PAY, {"type": "null"}]},
            CAPPED_FEE,
            {"kind": "card"},
            "x.fee too_large",
        ),
        "the branch that knows most": (
            {"anyOf": [obj(a="string", fee=fee(1)), obj(b="string", fee=fee(500))]},
            CAPPED_FEE,
            {"b": ""},
            "x.fee too_large",
        ),
        "short groups that differ": ("string", [{"field": "x", "none_of": ["1-23"]}], "12-3", {"x": "12-3"}),
        "long groups that differ": (
            "string",
            [{"field": "x", "none_of": ["138-0013-8000"]}],
            "1380 013 8000",
            "x blocked",
        ),
        "padding": ("string", [{"field": "x", "none_of": ["a b"]}], "a" + " " * 999 + "b", "x blocked"),
        "a dash that is no sign": (
            "string",
            [{"field": "x", "one_of": ["gpt-4", "C++"]}],
            "gpt_4",
            {"x": "gpt-4"},
        ),
        "the default of the branch": (PAY, CAPPED_FEE, {"kind": "card"}, "x.fee too_large"),
        "not that of another": (PAY, CAPPED_FEE, {"kind": "gift"}, {"x": {"kind": "gift"}}),
        "empty and optional": ("string", [{"field": "x", "one_of": ["a"]}], "", {}),
        "empty and required": (
            obj("k", k="string"),
            [{"field": "x.k", "date": {}}],
            {"k": ""},
            "x.k invalid_date",
        ),
        "a repair that the tool's schema refuses": (
            obj("k", k="string"),
            [{"field": "x", "schema": {"properties": {"k": {"minLength": 3}}}, "otherwise": "warn"}],
            {"k": ""},
            {"x": {"k": ""}},
        ),
        "a spelling that the schema asks for": (
            {"type": "string", "pattern": "^[0-9],[0-9]{3}[.]00$"},
            [{"field": "x", "amount": {"max": 2000}}],
            "1,234.00",
            {"x": "1,234.00"},
        ),
        "a blocked value near an allowed one": (
            "string",
            [
                {"field": "x", "one_of": {"list": ["Nigeria"], "fuzzy": "prefix"}},
                {"field": "x", "none_of": ["Niger"]},
            ],
            "Niger",
            "x blocked",
        ),
        "blocked digits, grouped": (
            "string",
            [{"field": "x", "none_of": ["12345678"]}],
            "1234 5678",
            "x blocked",
        ),
        "blocked groups, joined": (
            "string",
            [{"field": "x", "none_of": ["1234-5678"]}],
            "12345678",
            "x blocked",
        ),
        "a sign is not invented": (
            "string",
            [{"field": "x", "one_of": ["UTC-8", "UTC+9"]}],
            "UTC 8",
            "x not_allowed",
        ),
        "unique in a conditional": (
            "array",
            [{"require": "unique(x) if has(x) else true"}],
            [1, 1],
            "not_met",
        ),
        "a condition waits for a correction": (
            obj(k="string", v="string"),
            [
                {"field": "x.v", "when": "has(x) and x.k != 'free'", "one_of": ["Paris"]},
                {"field": "x.k", "when": "has(x.v)", "one_of": ["free"]},
            ],
            {"k": "FREE", "v": "PARIS"},
            {"x": {"k": "free", "v": "PARIS"}},
        ),
    },
)
def test_rules_with_schemas_and_one_another(load, schema, rules, sent, expected):
    assert outcome(load(tool(obj(x=schema), *rules)).check("t", {"x": sent})) == expected


def test_a_rule_that_fails_names_the_arguments_that_it_read(load):
    rules = tool(
        obj("c", "n", c="string", n="number"), {"require": "n <= values.caps[c]"}, values={"caps": {"USD": 1}}
    )
    assert "A rule on n, c could not be checked" in load(rules).check("t", {"n": 1, "c": "usd"}).feedback()


NUMBERS = obj(ns={"type": "array", "items": {"type": "integer"}})


def test_a_rule_on_each_item_skips_the_items_that_its_when_excludes(load):
    engine = load(tool(NUMBERS, {"field": "ns.*", "when": "item > 10", "require": "item % 2 == 0"}))
    assert outcome(engine.check("t", {"ns": [3, 12, 13]})) == "ns.2 not_met"


def test_require_rules_judge_what_is_left_once_items_are_dropped(load):
    engine = load(tool(NUMBERS, {"require": "len(get(args, 'ns', [])) >= 2"}, drop_invalid_items=["ns"]))
    assert outcome(engine.check("t", {"ns": [1, "x", 2]})) == {"ns": [1, 2]}
    assert outcome(engine.check("t", {"ns": [1, "x"]})) == "ns.1 wrong_type; not_met"
