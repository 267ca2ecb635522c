import pytest

from callvet import LoadError
from tests.support import callvet, obj, table, tool


@pytest.mark.parametrize("context, passes", [({"cap": 1}, True), ({}, False)])
def test_a_rule_that_could_not_be_worked_out_has_not_fired(load, context, passes):
    example = {"arguments": {"n": 5}, "expect": "reject", "rule": "cap", "context": context}
    rules = tool(obj("n", n="integer"), {"id": "cap", "require": "n <= context.cap"}, examples=[example])
    report = load(rules).test()
    assert (report.ok, not report.untriggered) == (passes, passes)


BUDGET = {"id": "day", "budget": {"sum": "n", "max": 10, "per": "day", "by": "context.user"}}


def spending(*calls, **more):
    steps = [{"arguments": {"n": n}, "expect": expect, **own} for n, expect, own in calls]
    return {"context": {"user": "a"}, "now": "2026-09-01", "calls": steps, **more}


def test_the_calls_of_a_sequence_share_their_budgets_and_no_others_do(load):
    example = spending(
        (6, "pass", {}),
        (6, "reject", {"rule": "day"}),
        (4, "pass", {}),
        (6, "pass", {"context": {"user": "b"}}),
        (6, "pass", {"now": "2026-09-02"}),
    )
    engine = load(tool(obj("n", n="integer"), BUDGET, examples=[example, example]), mode="observe")
    report = engine.test(strict=True)
    assert (report.ok, report.passed) == (True, 10)
    assert engine.stats()["calls"] == 0


def test_a_sequence_can_spend_a_shared_budget_through_another_tool(load):
    example = spending((6, "pass", {"tool": "u"}), (6, "reject", {}))
    rules = tool(obj("n", n="integer"), examples=[example]) | {"shared": [{"tools": "*", "rules": [BUDGET]}]}
    rules["tools"]["u"] = {"parameters": obj("n", n="integer")}
    assert load(rules).test().ok


def test_a_failure_names_its_call(load):
    report = load(
        tool(obj("n", n="integer"), BUDGET, examples=[spending((6, "pass", {}), (6, "pass", {}))])
    ).test()
    assert (report.ok, report.passed) == (False, 1)
    assert repr(report).startswith("rules.yaml:") and "expected pass" in repr(report)


def test_strict_fails_on_a_rule_that_no_example_triggers(load, folder):
    engine = load(tool(obj("n", n="integer"), BUDGET, examples=[spending((6, "pass", {}))]))
    assert engine.test().ok and not engine.test(strict=True).ok
    assert [callvet("test", folder, *flag).returncode for flag in ([], ["--strict"])] == [0, 1]


@table(
    "example, mistake",
    {
        "no expect": ({"arguments": {}}, "needs expect"),
        "expect beside calls": (spending((1, "pass", {}), expect="pass"), "no effect beside calls"),
        "an unknown tool": (spending((1, "pass", {"tool": "nowhere"})), "nowhere"),
    },
)
def test_an_example_that_cannot_be_run_is_a_mistake(load, example, mistake):
    with pytest.raises(LoadError, match=mistake):
        load(tool(obj("n", n="integer"), examples=[example]))
