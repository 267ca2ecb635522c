"""`otherwise: log`: the problem is recorded, and all else is as if the rule were absent."""

import asyncio
import random

from callvet import Engine, lookup
from tests.support import NOW, obj, table, tool

SCHEMA = obj(
    city="string", n="integer", day={"type": "string", "default": "2020-01-01"}, tags={"type": "array"}
)
CITY = {"field": "city", "one_of": ["Paris", "Rome"]}
RULES = {
    "one_of": CITY,
    "none_of": {"field": "city", "none_of": ["Oslo", "paris"]},
    "amount": {"field": "n", "amount": {"max": 5}},
    "schema": {"field": "tags", "schema": {"maxItems": 1, "items": {"type": "string"}}},
    "date": {"field": "day", "date": {"earliest": "today"}},
    "require": {"require": "get(args, 'n', 0) < 3"},
    "broken": {"require": "context.missing == 1"},
    "lookup": {"require": "find('x') == null"},
    "budget": {"id": "few", "budget": {"max": 2, "per": "day"}},
    "bad spend": {"id": "sum", "budget": {"sum": "get(args, 'n', 0)", "max": 9, "per": "day"}},
}
FIND = lookup("find")(lambda key: {"id": key})


def logged(verdict):
    return [f"{p.path} {p.code}".strip() for p in verdict.problems if p.severity == "log"]


@table(
    "rule, arguments, expected",
    {
        "a field rule": ("one_of", {"city": "Atlantis"}, ["city not_allowed"]),
        "a value that it would correct is left as sent": ("one_of", {"city": "rome"}, []),
        "an empty value is not dropped": ("one_of", {"city": ""}, ["city not_allowed"]),
        "a requirement": ("require", {"n": 4}, ["not_met"]),
        "a rule that breaks": ("broken", {}, ["rule_error"]),
        "a lookup": ("lookup", {}, ["not_met"]),
        "a spend below nothing": ("bad spend", {"n": -1}, ["invalid_spend"]),
    },
)
def test_the_problem_is_recorded_and_the_call_passes(load, rule, arguments, expected):
    engine = load(tool(SCHEMA, RULES[rule] | {"otherwise": "log"}), plugins=[FIND])
    for verdict in engine.check("t", arguments), asyncio.run(engine.acheck("t", arguments)):
        assert (verdict.status, verdict.arguments, logged(verdict)) == ("pass", arguments, expected)
        assert verdict.feedback() == verdict.user_message() == ""
    assert sum(engine.stats()["rules"].get("t", {}).values()) == 2 * len(expected)


def test_a_budget_counts_past_its_cap(load):
    engine = load(tool(SCHEMA, RULES["budget"] | {"otherwise": "log"}))
    verdicts = [engine.check("t", {}, now=NOW) for _ in range(4)]
    assert [(v.status, logged(v)) for v in verdicts] == [("pass", [])] * 2 + [("pass", ["over_budget"])] * 2


def test_a_rejected_call_has_its_logged_problems_but_asks_no_lookup(load):
    asked = []
    rules = [RULES["amount"], *(RULES[name] | {"otherwise": "log"} for name in ("one_of", "lookup"))]
    verdict = load(tool(SCHEMA, *rules), plugins=[lookup("find")(asked.append)]).check(
        "t", {"city": "X", "n": 9}
    )
    assert (verdict.status, logged(verdict), asked) == ("reject", ["city not_allowed"], [])
    assert "city" not in verdict.feedback()


def test_all_else_is_as_if_the_rules_were_absent(load, folder):
    chance = random.Random(14)
    values = {
        "city": ["Paris", "paris", "Oslo", "", "Atlantis", 5],
        "n": [1, "2", 4, 9, -1, "x"],
        "day": ["2026-09-02", "2026/9/2", "2001-01-01"],
        "tags": [["a"], [1], ["a", "b"]],
    }
    problems = 0
    for _ in range(25):
        names = chance.sample(list(RULES), 6)
        firm = [
            RULES[name] | {"otherwise": chance.choice(["reject", "warn", "confirm"])} for name in names[:2]
        ]
        load(tool(SCHEMA, *firm), plugins=[FIND])
        without = Engine(folder, plugins=[FIND], state=":memory:")
        more = [RULES[name] | {"otherwise": "log"} for name in names[2:]]
        engine = load(tool(SCHEMA, *more[:2], *firm, *more[2:]), plugins=[FIND], state=":memory:")
        assert engine.tools("openai") == without.tools("openai")
        for _ in range(20):
            call = {key: chance.choice(each) for key, each in values.items() if chance.random() < 0.6}
            found, expected = (each.check("t", call, now=NOW) for each in (engine, without))
            assert told(found) == told(expected), (names, call)
            problems += len(logged(found))
    assert problems > 300


def told(verdict):
    return verdict.status, verdict.arguments, verdict.proposed, verdict.feedback(), verdict.user_message()
