import json
import re
from datetime import timedelta

import pytest

from callvet import Engine, lookup
from callvet.console.calls import describe
from callvet.console.calls.lines import read_call
from callvet.wording import LANGUAGES, catalogue
from tests.support import NOW, ROOT, obj, table, tool, write

PARAMETERS = obj(
    name="string",
    unit_price="number",
    day="string",
    size={"type": "string", "enum": ["S", "M"]},
    code={"type": "string", "maxLength": 3},
    lines={"type": "array", "items": obj("qty", qty="integer")},
    password="string",
)
FILES = {
    "lists/teams.csv": "entry,aliases,until\n网络组,网管,\nOld desk,,2020-01-01\n",
    "lists/frozen.txt": "Closed desk\n",
}
LISTS = {
    "teams": {
        "title": {"en": "Teams", "zh": "团队"},
        "columns": {"entry": "entry", "aliases": "aliases", "until": "until"},
    }
}
ONE_OF = {"field": "name", "one_of": "teams"}


@lookup("broken")
def broken():
    raise OSError


@pytest.fixture
def logged(load, tmp_path):
    """Log a call under rules in this language, and give its row and the rules."""

    def logged(rule, arguments, language="en", **more):
        log = tmp_path / f"{language}.jsonl"
        rules = tool(PARAMETERS, *filter(None, [rule]), settings={"language": language}, lists=LISTS, **more)
        engine = load(rules, FILES, log=log, plugins=[broken])
        engine.check("t", arguments, now=NOW)
        return read_call(1, log.read_bytes()), engine.rules

    return logged


@table(
    "rule, arguments, english, chinese",
    {
        "not listed": (
            ONE_OF,
            {"name": "x"},
            "The name “x” was not on the list “Teams”.",
            "name“x”不在名单“团队”中。",
        ),
        "expired": (
            ONE_OF,
            {"name": "Old desk"},
            "The name “Old desk” is on the list “Teams”, but was not valid on that day.",
            "当天不在有效期内",
        ),
        "an alias": (
            ONE_OF,
            {"name": "网管"},
            "The name “网管” is another name for “网络组” on the list “Teams”.",
            "是名单“团队”中“网络组”的别名",
        ),
        "blocked": (
            {"field": "name", "none_of": "frozen"},
            {"name": "closed-desk"},
            "The name “closed-desk” was on the list “frozen”, whose entries are blocked.",
            "在拦截名单“frozen”中",
        ),
        "an enum": (
            None,
            {"size": "XL"},
            "The size “XL” was not one of the choices: S, M.",
            "可选：S、M。",
        ),
        "an amount": (
            {"field": "unit_price", "amount": {"min": 1, "max": 500}},
            '{"unit_price": 900}',
            "The unit price (900) was too large. It had to be at least 1 and at most 500.",
            "unit price（900）太大，必须不小于 1 且不超过 500。",
        ),
        "a date": (
            {"field": "day", "date": {"earliest": "today", "latest": "2 days ahead"}},
            {"day": "2026-08-01"},
            "The day “2026-08-01” was too early. It had to be from 2026-09-01 to 2026-09-03.",
            "必须在 2026-09-01 至 2026-09-03 之间。",
        ),
        "a date with one bound": (
            {"field": "day", "date": {"latest": "today"}},
            {"day": "2026-10-01"},
            "The day “2026-10-01” was too late. It had to be 2026-09-01 or earlier.",
            "必须不晚于 2026-09-01。",
        ),
        "a time": (
            {"field": "day", "date": {"earliest": "now"}},
            {"day": "2026-09-01T09:00"},
            "The day “2026-09-01T09:00” was too early. It had to be 2026-09-01 10:00 or later.",
            "必须不早于 2026-09-01 10:00。",
        ),
        "a weekday": (
            {"field": "day", "date": {"weekdays": ["mon"]}},
            {"day": "2026-09-05"},
            "The day “2026-09-05” was on a Saturday, which is not available.",
            "是周六",
        ),
        "a budget": (
            {
                "id": "daily",
                "budget": {"sum": "unit_price", "max": 50, "per": "day"},
                "when": "has(unit_price)",
            },
            {"unit_price": 60},
            "It would have passed the limit of 50 per day, of which 50 was left.",
            "这会超过每天 50 的限额，当时剩余 50。",
        ),
        "too long": (
            None,
            {"code": "abcd"},
            "The code “abcd” was too long. The most characters allowed was 3.",
            "最多 3 个字符",
        ),
        "the wrong type": (
            None,
            {"lines": [{"qty": "many"}]},
            "The lines › #1 › qty “many” should have been a whole number.",
            "应为整数",
        ),
        "missing": (
            None,
            {"lines": [{}]},
            "The value of lines › #1 › qty was needed, and was not given.",
            "必填",
        ),
        "garbled": (None, "{]", "The assistant's request was garbled, and could not be read.", "无法读取"),
        "a condition": (
            {"require": "has(name)"},
            {},
            "The request did not meet a business rule.",
            "业务规则。",
        ),
        "the author's words, beside a secret": (
            {"field": "name", "require": "name == 'a'", "message": "Ask Finance."},
            {"name": "b", "password": "hunter22"},
            "The name “b” did not meet a business rule. The rule says: “Ask Finance.”",
            "规则说明：“Ask Finance.”",
        ),
        "a lookup fails": (
            {"require": "broken() == 1"},
            {},
            "The records needed to check it could not be reached.",
            "无法获取检查所需的记录。",
        ),
    },
)
@pytest.mark.parametrize("logged_in", LANGUAGES)
def test_reasons_are_the_same_whichever_language_was_logged(
    logged, logged_in, rule, arguments, english, chinese
):
    row, rules = logged(rule, arguments, logged_in)
    assert describe(row, rules, "en").reasons == [english]
    assert chinese in describe(row, rules, "zh").reasons[0]


@table(
    "rule, more, outcome",
    {
        "passed": (None, {}, "It was allowed."),
        "only logged": ({"require": "has(day)", "otherwise": "log"}, {}, "It was allowed."),
        "warned": ({"require": "has(day)", "otherwise": "warn"}, {}, "It was allowed, with a warning."),
        "held": (None, {"risk": "critical"}, "It needed a person's approval."),
        "not judged": ({"require": "broken() == 1"}, {}, "It was refused, because it could not be checked."),
        "observed": (
            ONE_OF,
            {"mode": "observe"},
            "It went ahead, since the rules were only observing. They would have refused it.",
        ),
    },
)
def test_outcomes(logged, rule, more, outcome):
    assert describe(*logged(rule, {"name": "x"}, **more), "en").outcome == outcome


def test_an_approved_and_a_denied_call(load, tmp_path):
    log, context = tmp_path / "log", {"user_id": 7}
    engine = load(tool(PARAMETERS, risk="critical"), log=log, inbox=True)
    for name in "ab":
        engine.check("t", {"name": name}, context=context)
    for waiting in engine.approvals.waiting():
        if waiting.arguments["name"] == "a":
            engine.approvals.approve(waiting.id, by="x")
        else:
            engine.approvals.deny(waiting.id, by="x", reason="No contract.")
    for name in "ab":
        engine.check("t", {"name": name}, context=context)
    *_, approved, denied = (
        describe(read_call(1, e), engine.rules, "en") for e in log.read_bytes().splitlines()
    )
    assert (approved.outcome, approved.caller) == ("It was allowed, after a person approved it.", "7")
    assert denied.reasons == ["An approver had denied this request: “No contract.”"]


def test_arguments_are_named_masked_and_bounded(logged):
    arguments = {"password": "hunter22", "name": "", "lines": [{"qty": n} for n in range(500)]}
    words = describe(*logged(None, json.dumps(arguments)), "en")
    assert words.arguments[:3] == [("password", "***"), ("name", "Empty"), ("lines › #1 › qty", "0")]
    assert len(words.arguments) == 200 and words.is_shortened


def test_a_newly_sensitive_value_is_not_left_in_an_author_s_message(logged, folder):
    rule = {
        "field": "unit_price",
        "require": "unit_price < 5",
        "when": "has(unit_price)",
        "message": "Twice that is {unit_price * 2}.",
    }
    row, rules = logged(rule, {"unit_price": 4321})
    assert "8642" in str(describe(row, rules, "en"))
    write(folder, {"rules.yaml": tool(PARAMETERS, rule, lists=LISTS, sensitive=["unit_price"])})
    with Engine(folder) as engine:
        assert not re.search("4321|8642", str(describe(row, engine.rules, "en")))


@table(
    "value, text",
    {
        "a tiny number": (1.2e-7, "0.00000012"),
        "a huge number": (1e22, "1" + "0" * 22),
        "no value": (None, "No value"),
        "a letter that is blank": ("A\u3164\u200bx", "A[U+3164 U+200B]x"),
        "a Chinese space": ("张\u3000三", "张\u3000三"),
    },
)
def test_a_value_is_shown_as_a_person_would_read_it(logged, value, text):
    assert describe(*logged(None, {"name": value}), "en").arguments == [("name", text)]


def test_a_field_goes_by_its_title(load, tmp_path):
    engine = load(tool(obj(sku={"type": "integer", "title": "item code"})), log=tmp_path / "log")
    engine.check("t", {"sku": "x"})
    words = describe(read_call(1, (tmp_path / "log").read_bytes()), engine.rules, "en")
    assert words.arguments == [("item code", "x")] and words.reasons[0].startswith("The item code “x”")


@table(
    "message, name, note",
    {
        "holes in another order": ({"en": "{name} for {code}.", "zh": "{code}：{name}。"}, "a b", "c：a b。"),
        "no holes": ({"en": "Use {{x}}.", "zh": "请用 {{x}}。"}, "a", "请用 {x}。"),
        "a value that can be cut in two ways": (
            {"en": "{name} {code}.", "zh": "{code}：{name}。"},
            "a b",
            "a b c.",
        ),
        "a hole that was not logged": ({"en": "No {name}.", "zh": "{code}。"}, "a", "No a."),
        "one language": ("No {name}.", "a", "No a."),
    },
)
def test_an_author_s_message_is_translated_only_where_that_is_certain(logged, message, name, note):
    rule = {"require": "not (has(name) and has(code))", "message": message}
    assert describe(*logged(rule, {"name": name, "code": "c"}), "zh").details[0].note == note


@table(
    "first, is_found",
    {"with an id": ({"id": "mine"}, True), "numbered, so that another rule now has its name": ({}, False)},
)
def test_a_call_is_not_put_down_to_another_rule_after_an_edit(logged, folder, first, is_found):
    rule = first | {"require": "has(name)"}
    row, rules = logged(rule, {})
    assert describe(row, rules, "en").details[0].rule
    write(
        folder,
        {
            "rules.yaml": tool(
                PARAMETERS, {"require": "has(day)"}, rule, settings={"language": "en"}, lists=LISTS
            )
        },
    )
    with Engine(folder) as engine:
        assert describe(row, engine.rules, "en").details[0].rule == (("t", "mine") if is_found else None)


def test_every_documented_problem_code_has_a_sentence():
    text = (ROOT / "docs/reference/problem-codes.md").read_text("utf-8").partition("\n## Codes\n")[2]
    codes = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", text, re.MULTILINE))))
    assert {code for code in codes if f"ui_calls_why_{code}" not in catalogue("en")} == {"rule_failed"}


def test_a_log_with_no_caller_key_and_odd_values_is_still_described(logged):
    row, rules = logged(ONE_OF, {"name": "x"})
    row.context, row.time = {"user_id": "u1"}, NOW - timedelta(1)
    for odd in None, 5, [], {"a": [1]}, "\ud800":
        row.problems[0] |= dict.fromkeys(("value", "list", "choices", "suggestions"), odd)
        row.corrections = [{"path": "9.²", "rule": "?", "reason": "?", "after": odd}]
        for status in "reject", "corrected":
            row.status = status
            words = describe(row, rules, "en")
            assert words.caller == "u1" and "was not on the list" in words.reasons[0]
