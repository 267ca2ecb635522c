import json
import re

import pytest

from callvet import Status
from tests.support import NOW, obj, table, tool

TICKET = obj(
    "title",
    title="string",
    priority={"enum": ["P0", "P1", "P2", "P3"]},
    deadline={"type": "string", "format": "date"},
    metadata={"type": "object"},
    labels={"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
    code={"type": "string", "pattern": "^[A-Z]{2}$", "examples": ["AB"]},
    contact=obj(email={"type": "string", "format": "email"}),
    cost="number",
)
RULES = (
    {"field": "deadline", "date": {"earliest": "today", "latest": "30 days ahead"}},
    {"require": "cost <= values.cap", "when": "has(cost)"},
)
BAD = {"priority": "high", "deadline": "2025-09-12", "metadata": {"title": "x"}}


@pytest.fixture
def check(load):
    def check(arguments, language="en", **more):
        rules = tool(TICKET, *RULES, values={"cap": 10}, settings={"language": language}, **more)
        return load(rules).check("t", arguments, now=NOW)

    return check


def test_a_rejection_is_written_for_the_retry(check):
    assert check(BAD).feedback().splitlines() == [
        "t was not run. Fix these and call it again:",
        "- title is missing. It is a top-level argument: move it out of metadata.",
        '- priority: "high" is not allowed. Use one of: P0, P1, P2, P3.',
        '- deadline: "2025-09-12" is too early. Today is 2026-09-01; use a date from 2026-09-01 to 2026-10-01.',
    ]


@table(
    "sent, expected",
    {
        "closest branch": ({"labels": [True]}, "- labels.0: true is the wrong type. Send a string."),
        "no branch": ({"labels": True}, "- labels: true is the wrong type. Send an array or null."),
        "example": (
            {"code": "abc"},
            '- code: "abc" does not match the pattern ^[A-Z]{2}$ For example: "AB".',
        ),
        "format": (
            {"contact": {"email": "x"}},
            '- contact.email: "x" is not a valid email. Write it like name@example.com.',
        ),
        "belongs inside": (
            {"email": "a@b.c"},
            "- email: This key does not belong here. Move it inside contact.",
        ),
        "require": (
            {"cost": 11},
            "- This must hold, and does not: cost <= values.cap (cost = 11, values.cap = 10).",
        ),
        "corrected": ({"cost": "5"}, '- cost: "5" became 5.'),
    },
)
def test_lines(check, sent, expected):
    assert check({"title": "x"} | sent).feedback().splitlines()[1:] == [expected]


def test_a_pass_says_nothing(check):
    verdict = check({"title": "x"})
    assert (verdict.status, bool(verdict), verdict.feedback(), verdict.user_message()) == (
        Status.PASS,
        True,
        "",
        "",
    )


def test_feedback_is_bounded_and_counts_the_rest(check):
    lines = check({"title": "x", "labels": [{"k": "long" * 500}] * 40}).feedback().splitlines()
    assert (len(lines), lines[-1]) == (7, "- and 35 more.")
    assert max(map(len, lines)) < 150


def test_long_messages_stay_under_2000_characters(load):
    text = load(tool(obj(), *[{"require": "false", "message": "word " * 400}] * 4)).check("t", {}).feedback()
    assert len(text) <= 2000 and text.endswith("- and 2 more.")


def test_what_was_sent_cannot_start_a_line_or_steer_a_terminal(check):
    verdict = check({"title": "x", "priority": "a\n- b\x1b[2J\x9b\u202e", "k\n- ey": 1})
    assert [line.isprintable() for line in verdict.feedback().split("\n")] == [True] * 3


def test_the_user_reads_no_jargon(check):
    text = check({"labels": 1.5, "code": "abc", "cost": [], "junk": 1, "contact": "x"}).user_message()
    assert text.startswith("This was not done.\n- title: This is needed.")
    assert not re.search(r"string|array|object|pattern|schema|null|JSON|key|\^", text)


def test_a_person_is_shown_all_that_they_approve(check):
    verdict = check({"title": "x" * 3000, "cost": 5}, risk="critical")
    assert "x" * 3000 in verdict.user_message() and "- cost: 5" in verdict.user_message()
    assert "was not run yet" in verdict.feedback()


def test_chinese(check):
    verdict = check(BAD, "zh")
    assert verdict.feedback().splitlines()[:2] == [
        "t 未执行。请修正以下问题后重新调用：",
        "- title 缺失。它是顶层参数，请把它移出 metadata。",
    ]
    assert "可选：P0、P1、P2、P3。" in verdict.user_message()


@pytest.mark.parametrize("language, expected", [("en", "{x} is 0.3, not a, b"), ("zh", "不行：0.1")])
def test_an_authors_message(load, language, expected):
    message = {"en": "{{x}} is {n * 3}, not {['a', 'b']}", "zh": "不行：{n}"}
    engine = load(
        tool(obj("n", n="number"), {"require": "false", "message": message}, settings={"language": language})
    )
    problem = engine.check("t", {"n": 0.1}).problems[0]
    assert problem.message == problem.user_message == expected


def test_a_hole_that_cannot_be_filled_still_rejects_and_context_is_never_quoted(load):
    engine = load(tool(obj(), {"require": "context.user == 'a'", "message": "{context.gone}"}))
    verdict = engine.check("t", {}, context={"user": "private"})
    assert verdict.problems[0].code == "not_met"
    assert "private" not in json.dumps(verdict.to_dict())
