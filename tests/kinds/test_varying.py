"""Options that are expressions."""

import json
from datetime import date
from decimal import Decimal
from itertools import product

import pytest

from callvet import Fail, Fix, lookup, rule
from callvet.loading import varying
from tests.sheets import the_mistake
from tests.support import NOW, callvet, obj, outcome, table, tool

PARAMETERS = obj("kind", n="number", s="string", kind={"enum": ["a", "b"]})
VALUES = {
    "caps": {"t1": 100, "t2": 7777},
    "by_kind": {"a": 10, "b": 20},
    "base": 30,
    "stores": {"a": ["x"], "b": ["y"]},
}
LET = {"half": "context.v / 2", "fixed": "values.base"}


def rules(kind, options, **more):
    field = "n" if kind == "amount" else "s"
    return tool(PARAMETERS, {"field": field, kind: options, **more}, values=VALUES, let=LET)


def check(engine, value, v=None, **context):
    arguments = {"kind": "a", "s" if isinstance(value, str) else "n": value}
    return engine.check("t", arguments, context={"v": v, **context}, now=NOW)


def brief(verdict):
    return verdict.status.value if verdict.ok else outcome(verdict)[2:]


@table(
    "kind, options, v, value, expected",
    {
        "at the cap": ("amount", {"max": "values.caps[context.v]"}, "t1", 100, "pass"),
        "over it": ("amount", {"max": "values.caps[context.v]"}, "t1", 100.01, "too_large"),
        "no such tenant": ("amount", {"max": "values.caps[context.v]"}, "t9", 1, "rule_error"),
        "missing": ("amount", {"max": "context.w"}, 5, 1, "rule_error"),
        "null": ("amount", {"max": "context.v"}, None, 1, "rule_error"),
        "text": ("amount", {"max": "context.v"}, "5", 1, "rule_error"),
        "true": ("amount", {"max": "context.v"}, True, 1, "rule_error"),
        "not finite": ("amount", {"max": "context.v"}, float("inf"), 1, "rule_error"),
        "exact": ("amount", {"max": "context.v"}, Decimal("0.09999999999999999999"), 0.1, "too_large"),
        "a balance of nothing": ("amount", {"max": "context.v"}, 0, 1, "too_large"),
        "still above 0": ("amount", {"max": "context.v"}, 5, 0, "too_small"),
        "a floor below 0": ("amount", {"min": "context.v"}, -5, -5, "pass"),
        "two options": ("amount", {"min": "half", "max": "context.v"}, 9, 4, "too_small"),
        "a third": ("amount", {"max": "context.v / 3"}, 10, 3.33, "pass"),
        "decimals": ("amount", {"decimals": "context.v"}, 1, 0.25, "too_many_decimals"),
        "by an argument": ("amount", {"max": "values.by_kind[kind]"}, None, 11, "too_large"),
        "a date": ("date", {"latest": "context.v"}, date(2026, 9, 5), "2026-09-06", "too_late"),
        "a date as text": ("date", {"earliest": "context.v"}, "2026-09-05", "2026/9/5", "corrected"),
        "an instant": ("date", {"earliest": "context.v"}, NOW, "2026-09-01T09:59:00+08:00", "too_early"),
        "a computed date": (
            "date",
            {"latest": "context.v + days(2)"},
            date(2026, 9, 5),
            "2026-09-07",
            "pass",
        ),
        "a closed window": (
            "date",
            {"earliest": "2026-09-09", "latest": "context.v"},
            "2026-09-01",
            "2026-09-09",
            "too_late",
        ),
        "no date": ("date", {"latest": "context.v"}, "soon", "2026-09-06", "rule_error"),
        "closed days": ("date", {"except": "context.v"}, [date(2026, 9, 5)], "2026-09-05", "closed_day"),
        "weekdays": ("date", {"weekdays": "context.v"}, ["mon"], "2026-09-05", "closed_day"),
        "no weekdays": ("date", {"weekdays": "context.v"}, [], "2026-09-05", "closed_day"),
        "listed": ("one_of", "context.v", ("x", "y"), "X", "corrected"),
        "not listed": ("one_of", "context.v", {"x"}, "y", "not_allowed"),
        "nothing listed": ("one_of", "context.v", [], "y", "not_allowed"),
        "numbers as entries": ("one_of", "context.v", [7, 8.5], "8.5", "pass"),
        "a typo": ("one_of", {"list": "context.v", "fuzzy": "typo"}, ["Singapore"], "Singapre", "corrected"),
        "a table of lists": ("one_of", "values.stores[kind]", None, "y", "not_allowed"),
        "blocked": ("none_of", "context.v", ["Acme Ltd"], "ACME-LTD.", "blocked"),
        "not blocked": ("none_of", "context.v", [], "Acme", "pass"),
        "text is no blocklist": ("none_of", "context.v", "a,b", "a", "rule_error"),
        "null is no blocklist": ("none_of", "context.v", None, "a", "rule_error"),
        "null in a blocklist": ("none_of", "context.v", [None], "a", "rule_error"),
        "records are no blocklist": ("none_of", "context.v", [{"id": "a"}], "a", "rule_error"),
    },
)
def test_verdicts(load, kind, options, v, value, expected):
    engine = load(rules(kind, options))
    assert [brief(check(engine, value, v)) for _ in ("made", "kept")] == [expected] * 2


def test_values_that_python_takes_for_equal_are_kept_apart(load):
    engine = load(rules("amount", {"max": "context.v"}))
    assert [brief(check(engine, 1, v)) for v in (1, True, 1.0, "1")] == ["pass", "rule_error"] * 2


def test_a_host_may_change_its_list_between_calls(load):
    engine, blocked = load(rules("none_of", "context.v")), ["a"]
    assert check(engine, "b", blocked).ok
    blocked.append("b")
    assert not check(engine, "b", blocked).ok


def test_a_blocked_value_is_not_corrected_into_an_allowed_one(load):
    near = {"field": "s", "one_of": {"list": ["Singapore"], "fuzzy": "typo"}}
    engine = load(tool(PARAMETERS, near, {"field": "s", "none_of": "context.v"}))
    assert [check(engine, "Singapre", v).ok for v in (["Singapre"], [])] == [False, True]


def test_a_staff_list_chosen_by_the_context(load):
    engine = load(
        rules("one_of", "lists[context.v]") | {"lists": {"a": {"reveal": True}}},
        {"lists/a.txt": "secret", "lists/b.txt": "y"},
    )
    assert [check(engine, "y", v).ok for v in "abc"] == [False, True, False]
    assert "secret" not in check(engine, "y", "a").feedback() and not [
        d for d in engine.status.unused if "list" in d.file
    ]


def test_each_item_has_its_own_limit(load):
    lines = {"type": "array", "items": obj("kind", "n", kind={"enum": ["a", "b"]}, n="number")}
    each = {"field": "lines.*.n", "amount": {"max": "values.by_kind[item.kind]"}}
    engine = load(tool(obj(lines=lines), each, values=VALUES))
    verdict = engine.check("t", {"lines": [{"kind": "b", "n": 15}, {"kind": "a", "n": 15}]})
    assert [(p.path, "at most 10" in p.message) for p in verdict.problems] == [("lines.1.n", True)]


@rule("near")
def near(*, target: int, others: list[str] | None = None, since: date | None = None, label: str = ""):
    def check(value, call):
        if value == "fix":
            return Fix(str(target))
        return (
            None
            if value in (str(target), *(others or ()), str(since), label)
            else Fail(f"use {target} {others}", suggestions=[str(target)])
        )

    return check


@table(
    "kind, options, v, value",
    {
        "a cap": ("amount", {"max": "context.v", "decimals": 2}, 7777, 9000),
        "a cap, when it is too small": ("amount", {"max": "context.v"}, 7777, -1),
        "a floor": ("amount", {"min": "context.v"}, 7777, 5),
        "a tenant's cap": ("amount", {"max": "values.caps[context.v]"}, "t2", 9000),
        "through a let": ("amount", {"max": "half"}, 15554, 9000),
        "a date": ("date", {"earliest": "context.v"}, "7777-01-01", "2026-09-01"),
        "a date, when none was sent": ("date", {"latest": "context.v"}, "7777-01-01", "soon"),
        "a list": ("one_of", "context.v", ["store 7777"], "stor"),
        "a corrected entry": (
            "one_of",
            {"list": "context.v", "fuzzy": "prefix"},
            ["Harbourside x7777"],
            "Harbourside",
        ),
        "a blocklist": ("none_of", "context.v", ["a", "7777"], "a"),
        "a plugin's words": ("near", "context.v", 7777, "1"),
        "a plugin's fix": ("near", "context.v", 7777, "fix"),
    },
)
@pytest.mark.parametrize("risk", ["medium", "high"])
def test_what_comes_from_the_context_is_private(load, risk, kind, options, v, value):
    written = rules(kind, options)
    written["tools"]["t"]["risk"] = risk
    engine = load(written, plugins=[near])
    verdict = check(engine, value, v)
    assert verdict.status != "pass" and "rule_error" not in str(verdict.to_dict())
    problems = [problem.to_dict() for problem in verdict.problems]
    assert "7777" not in f"{verdict.feedback()}{verdict.user_message()}{problems}{engine.tools('anthropic')}"


def test_a_lookups_answer_is_private(load):
    find = lookup("balance")(lambda kind: 7777)
    engine = load(
        tool(PARAMETERS, {"field": "n", "amount": {"max": "left"}}, let={"left": "balance(kind)"}),
        plugins=[find],
    )
    assert brief(verdict := check(engine, 9000)) == "too_large" and "7777" not in verdict.feedback()


def exported(engine):
    return engine.tools("anthropic")[0]["input_schema"]["properties"]["n"]


@pytest.mark.parametrize("cap, value", [("values.base * 2", 60), ("values.caps['t1']", 100), ("fixed", 30)])
def test_what_never_varies_is_exported(load, cap, value):
    assert exported(load(rules("amount", {"max": cap})))["maximum"] == value


def test_only_what_holds_for_every_call_is_exported(load):
    assert exported(load(rules("amount", {"max": "values.by_kind[kind]"}))) == {
        "type": "number",
        "exclusiveMinimum": 0,
    }
    assert exported(load(rules("amount", {"min": "context.v", "max": 9}))) == {"type": "number", "maximum": 9}


@table(
    "options, v, value",
    {
        "a number": ({"target": "context.v"}, 5, "5"),
        "a list": ({"target": 1, "others": "context.v"}, ("x",), "x"),
        "one item": ({"target": 1, "others": "context.v"}, "x", "x"),
        "a date": ({"target": 1, "since": "context.v"}, date(2026, 1, 2), "2026-01-02"),
        "text stays text": ({"target": 1, "label": "context.v"}, "x", "context.v"),
    },
)
def test_a_plugins_options(load, options, v, value):
    engine = load(rules("near", options), plugins=[near])
    assert [check(engine, each, v).ok for each in (value, "other")] == [True, False]


def test_the_factory_runs_once_for_each_value_and_few_are_kept(load, monkeypatch):
    made = []

    @rule("counted")
    def counted(*, size: int):
        made.append(size)
        return lambda value, call: None

    monkeypatch.setattr(varying, "MOST_CHECKS", 3)
    engine = load(rules("counted", "context.v"), plugins=[counted])
    assert all(check(engine, "x", v).ok for v in (1, 2, 1, 2, 3, 4, 4, 1))
    assert made == [1, 2, 3, 4, 1]
    assert brief(check(engine, "x", 1.5)) == "rule_error"


def test_a_budget_for_each_tenant(load, tmp_path):
    budget = {
        "id": "b",
        "budget": {"max": "values.caps[context.v]", "sum": "n", "per": "day", "by": "context.v"},
        "when": "has(n)",
    }
    engine = load(tool(PARAMETERS, budget, values=VALUES), state=tmp_path / "state.db")
    verdicts = [
        check(engine, n, v) for n, v in ((60, "t1"), (60, "t1"), (7000, "t2"), (800, "t2"), (1, "t9"))
    ]
    assert [v.ok or v.problems[0].code for v in verdicts] == [
        True,
        "over_budget",
        True,
        "over_budget",
        "rule_error",
    ]
    assert "77" not in verdicts[3].feedback() + verdicts[3].user_message()


def test_the_log_keeps_what_an_option_read(load, folder, tmp_path):
    with load(rules("none_of", "context.v"), log=tmp_path / "log.jsonl") as engine:
        assert [check(engine, "a", v).ok for v in (["a"], ["b"])] == [False, True]
    assert "Newly" not in callvet("replay", folder, tmp_path / "log.jsonl").stdout
    load(rules("one_of", "context.v"))
    assert "Newly allowed: 1" in callvet("replay", folder, tmp_path / "log.jsonl").stdout


@table(
    "kind, options, words",
    {
        "context key": ("amount", {"max": "context.capp"}, 'did you mean "cap"'),
        "type": ("amount", {"max": "context.name"}, "where this needs: a number"),
        "a number for a list": ("one_of", "context.cap", "a list"),
        "value": ("amount", {"max": "values.capz[context.name]"}, 'did you mean "caps"'),
        "syntax": ("amount", {"max": "context.cap +"}, "cannot be read"),
        "optional argument": ("amount", {"max": "values.caps[s]"}, "has(s)"),
        "another start": ("amount", {"max": "min(context.cap, 5)"}, "an expression that starts from"),
        "a fixed option beside it": ("amount", {"max": "context.cap", "decimals": 500}, "from 0 to 100"),
        "an unknown option beside it": ("amount", {"max": "context.cap", "mni": 1}, '"mni"'),
        "two floors": ("amount", {"min": "context.cap", "above": 1}, "both lower bounds"),
        "never a value": ("amount", {"max": "values.base / 0"}, "cannot be worked out"),
        "inside brackets": ("none_of", None, "just that text"),
    },
)
def test_it_is_checked_at_load(load, kind, options, words):
    written = rules(kind, options or ["@"])
    written["settings"]["context"] = obj(cap="number", name="string", v="number")
    text = json.dumps(written).replace('"@"', "context.name")
    assert words in the_mistake(load, text)


def test_a_varying_cap_judges_as_a_constant_one_does(load):
    caps = [1, 0.3, 19.99, Decimal("0.29999999999999999"), Decimal("0.3"), 2**53 + 1, 1e22]
    amounts = [
        "0",
        "0.29",
        "0.3",
        "0.301",
        "0.30000000000000001",
        "1",
        "19.99",
        "9007199254740993",
        "1e22",
        "-1",
    ]
    engine = load(tool(obj("n", n="number"), {"field": "n", "amount": {"max": "context.cap", "decimals": 2}}))
    for cap, text in product(caps, amounts):
        expected = 0 < Decimal(text) <= Decimal(str(cap)) and Decimal(text).as_tuple().exponent >= -2
        assert engine.check("t", f'{{"n": {text}}}', context={"cap": cap}).ok == expected, (cap, text)
    for cap in float("inf"), float("nan"), True, None, [5]:
        assert outcome(engine.check("t", {"n": 0.5}, context={"cap": cap})) == "n rule_error"
