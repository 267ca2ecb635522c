import pytest

from tests.support import obj, tool


@pytest.mark.parametrize("context, passes", [({"cap": 1}, True), ({}, False)])
def test_a_rule_that_could_not_be_worked_out_has_not_fired(load, context, passes):
    example = {"arguments": {"n": 5}, "expect": "reject", "rule": "cap", "context": context}
    rules = tool(obj("n", n="integer"), {"id": "cap", "require": "n <= context.cap"}, examples=[example])
    report = load(rules).test()
    assert (report.ok, not report.untriggered) == (passes, passes)
