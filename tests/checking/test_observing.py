"""Observe mode: the host behaves as it did without callvet."""

import asyncio
import json
from decimal import Decimal

import pytest

from callvet import Engine, Toolbox
from tests.support import NOW, obj, table, tool, write
from tests.toolbox.providers import response

SCHEMA = obj("n", city="string", n="number", pin="string")
RULES = [
    {"field": "city", "one_of": ["Paris", "Rome"]},
    {"require": "n <= 100", "otherwise": "confirm"},
    {"id": "total", "budget": {"sum": "n", "max": 500, "per": "day"}},
]
OTHER = {"name": "other.tool", "description": "No rule names it.", "parameters": obj(x="integer")}


@pytest.fixture(params=["engine", "tool"])
def engine(request, load):
    if request.param == "engine":
        return load(tool(SCHEMA, *RULES, sensitive=["pin"]), mode="observe", inbox=True)
    return load(tool(SCHEMA, *RULES, sensitive=["pin"], mode="observe"), inbox=True)


@table(
    "arguments, observed",
    {
        "good": ({"n": 1}, "pass"),
        "would be corrected": ({"n": "1", "city": "rome"}, "corrected"),
        "would be rejected": ({"city": "Atlantis", "junk": [None]}, "reject"),
        "would be held": ({"n": 120}, "confirm"),
        "past a limit of depth": ({"n": json.loads("[" * 200 + "]" * 200)}, "reject"),
    },
)
def test_a_call_passes_as_it_was_sent(engine, arguments, observed):
    context = {"user_id": "u"}
    for verdict in (
        engine.check("t", arguments, context=context),
        engine.check("t", json.dumps(arguments), context=context),
        asyncio.run(engine.acheck("t", arguments, context=context, dry_run=True)),
    ):
        assert (verdict.status, verdict.arguments, verdict.observed.status) == ("pass", arguments, observed)
        assert not (
            verdict.problems or verdict.corrections or verdict.feedback() or verdict.observed.approval
        )
        assert verdict.to_dict()["observed"]["status"] == observed
    assert engine.stats()["tools"] == {"t": {observed: 3}}
    assert engine.approvals.waiting() == []


@table(
    "arguments, options",
    {
        "cut off": ('{"n": 1', {}),
        "said to be cut off": ({"n": 1}, {"truncated": True}),
        "no object": ("[1]", {}),
    },
)
def test_what_is_not_a_whole_call_is_rejected(engine, arguments, options):
    verdict = engine.check("t", arguments, **options)
    assert verdict.status == verdict.observed.status == "reject"


def test_a_budget_counts_and_never_stops(engine):
    verdicts = [engine.check("t", {"n": 100}, now=NOW) for _ in range(7)]
    assert all(verdicts) and [v.observed.status for v in verdicts] == ["pass"] * 5 + ["reject"] * 2
    for verdict in verdicts[-3:]:
        verdict.release()
    assert engine.check("t", {"n": 100}, now=NOW).observed.status == "pass"


def test_secrets_stay_masked(engine):
    verdict = engine.check("t", {"Pin": "4711-0815", "pin": "0815-4711", "n": "x"})
    assert "4711" not in f"{verdict!r} {verdict.to_dict()}"


def test_definitions_are_not_narrowed(engine):
    assert engine.tools("anthropic")[0]["input_schema"]["properties"]["city"] == {"type": "string"}


def test_tools_that_the_rules_do_not_name_pass_only_in_an_observing_engine(load):
    engine = load(tool(SCHEMA), tools=[OTHER], mode="observe")
    assert [each["name"] for each in engine.tools("anthropic")] == ["t", "other_tool"]
    verdict = engine.check("other_tool", '{"x": "y"}')
    assert (verdict.tool, verdict.arguments) == ("other.tool", {"x": "y"})
    assert verdict.observed.problems[0].code == "unknown_tool"
    assert not load(tool(SCHEMA, mode="observe"), tools=[OTHER]).check("other.tool", {})


def test_a_tool_can_be_enforced_ahead_of_the_rest(load):
    engine = load(tool(SCHEMA, *RULES, mode="enforce"), mode="observe")
    verdict = engine.check("t", {"n": 1, "city": "Atlantis"})
    assert (verdict.status, verdict.observed) == ("reject", None)
    assert engine.check("T", {"n": 1, "city": "Atlantis"}).status == "reject"


@pytest.mark.parametrize("name", ["t", "T", "functions.t"])
def test_a_hidden_tool_is_still_rejected(load, name):
    engine = load(tool(SCHEMA, when="context.admin"), mode="observe")
    verdict = engine.check(name, {}, context={"admin": False})
    assert verdict.status == verdict.observed.status == "reject"
    assert engine.check(name, {}, context={"admin": True})
    assert engine.tools("mcp", context={"admin": False}) == []


def test_a_key_that_was_exported_under_another_name_gets_its_own_back(load):
    engine = load(tool(obj(城市="string")), mode="observe")
    (key,) = engine.tools("anthropic")[0]["input_schema"]["properties"]
    assert engine.check("t", {key: 5}).arguments == {"城市": 5} != {key: 5}


def test_a_mode_that_is_misspelt_is_refused():
    with pytest.raises(ValueError, match="'enforce' or 'observe'"):
        Engine(tools=[OTHER], mode="observ")


def test_the_toolbox_hands_over_raw_what_it_cannot_convert(load):
    ran = []

    def handler(n: Decimal):
        ran.append(n)

    engine = load(tool(SCHEMA, *RULES, risk="critical"), tools=[OTHER], mode="observe")
    session = Toolbox(engine, {"t": handler, "other.tool": lambda x: ran.append(x)}).session()
    assert len(session.tools("openai")) == 2
    turn = session.run(response("openai", ("t", {"n": 0.1}), ("t", {"n": "many"}), ("other_tool", {"x": 1})))
    assert (turn.next, ran) == ("continue", [Decimal("0.1"), "many", 1])


def test_a_call_that_was_held_before_observing_began_runs_once(load, folder):
    ran = []
    engine = load(tool(SCHEMA, *RULES))
    session = Toolbox(engine, {"t": lambda n: ran.append(n)}).session()
    pending = session.run(response("openai", ("t", {"n": 200}))).pending
    write(folder, {"rules.yaml": tool(SCHEMA, *RULES, mode="observe")})
    assert engine.reload()
    assert [session.resume(approve=pending).outcomes[0].status for _ in range(2)] == ["done", "used"]
    assert ran == [200]


def test_a_guarded_function_runs_on_what_it_was_given(load):
    engine = load(tool(SCHEMA, *RULES), mode="observe")

    @engine.guard(name="t")
    def named(n: Decimal, city: str = ""):
        return n, city

    @engine.guard
    def unnamed(x: int):
        return x

    assert (named(n=900.1, city="rome"), named(n="many"), unnamed(3)) == (
        (Decimal("900.1"), "rome"),
        ("many", ""),
        3,
    )


def test_the_toolbox_answers_a_hidden_tool_as_it_does_an_unknown_one(load):
    session = Toolbox(load(tool(SCHEMA, when="context.admin"), mode="observe"), {"t": print}).session()
    turn = session.run(response("anthropic", ("t", {}), ("u", {})))
    assert [each.verdict.problems[0].code for each in turn.outcomes] == ["unknown_tool"] * 2


def test_a_secret_with_keys_that_are_not_text_can_be_shown(load):
    verdict = load(tool(obj()), mode="observe").check("t", {"password": {1: "hunter22"}})
    assert verdict.to_dict()["arguments"] == {"password": "***"}
