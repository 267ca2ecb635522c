"""Every value in these tests is only text to judge: no command, statement or address is run or contacted."""

from tests.support import obj, tool


def rules(kind, options, **more):
    return tool(obj(value="string"), {"field": "value", kind: options}, **more)


def assert_passes(engine, value):
    verdict = engine.check("t", {"value": value})
    assert (verdict.status, verdict.arguments) == ("pass", {"value": value}), verdict.feedback()


def assert_refused(engine, value, words, code="rule_failed"):
    (problem,) = engine.check("t", {"value": value}).problems
    assert (problem.path, problem.code, problem.severity) == ("value", code, "reject"), problem.message
    assert words in problem.message
