"""Entries that are in force from one day through another."""

import random
from datetime import date, datetime, timedelta

from callvet import Engine, Entries, Fail, rule
from callvet.export.formats import definitions
from tests.sheets import ALLOW, BLOCK, CAP, HEADERS, PAY, as_csv, payees
from tests.support import obj, outcome, table, tool

ROWS = [
    ["Harbour Freight", "港运", "", "2026-06-30", 100],
    ["Harbour Freights", "港运", "2026-07-01", "", 200],
    ["Acme", "", "2026-01-01", "2026-06-30", 10],
    ["Acme", "", "2026-07-01", "2026-12-31", 20],
    ["Always", "", "", "", 5],
]
FILES = {"lists/payees.csv": as_csv([HEADERS, *ROWS])}
JUNE, JULY = "2026-06-30T23:59:59+08:00", "2026-06-30T16:00:00+00:00"


def check(engine, payee, now, amount=1):
    return engine.check("t", {"payee": payee, "amount": amount}, now=datetime.fromisoformat(now))


@table(
    "payee, amount, now, expected",
    {
        "its last second": ("Harbour Freight", 1, JUNE, "Harbour Freight"),
        "expired, by the zone's day": ("Harbour Freight", 999, JULY, "payee not_allowed"),
        "expired, in another spelling": ("harbour-freight", 1, JULY, "payee not_allowed"),
        "not yet": ("Harbour Freights", 1, JUNE, "payee not_allowed"),
        "its first second": ("Harbour Freights", 1, JULY, "Harbour Freights"),
        "unlisted": ("Nobody", 999, JULY, "payee not_allowed"),
        "an alias before": ("港运", 1, JUNE, "Harbour Freight"),
        "the alias handed on": ("港 运", 150, JULY, "Harbour Freights"),
        "the old cap": ("acme", 15, JUNE, "amount too_large"),
        "the new cap": ("acme", 15, JULY, "Acme"),
        "a typo": ("Alwyas", 1, JULY, "Always"),
    },
)
def test_one_of_and_its_data(load, caplog, payee, amount, now, expected):
    fuzzy = {"field": "payee", "one_of": {"list": "payees", "fuzzy": ["typo", "prefix"]}}
    found = outcome(check(load(payees(CAP, fuzzy), FILES), payee, now, amount))
    assert (found if isinstance(found, str) else found["payee"]) == expected
    assert not caplog.records


@table(
    "condition, june, july",
    {
        "in": ("'harbour freight' in lists.payees", True, False),
        "in, by a computed name": ("'Harbour Freight' in lists[payee]", True, False),
        "an alias that was handed on": ("'港-运' in lists.payees", True, True),
        "a loop": ("any(name == 'Harbour Freights' for name in lists.payees)", False, True),
        "len": ("len(lists.payees) == 3", True, True),
        "has": ("has(lists.payees['Harbour Freight'])", True, False),
        "get": ("get(lists.payees, 'Harbour Freights') == null", True, False),
        "data in a loop": ("sum(lists.payees[name].cap for name in lists.payees) == 225", False, True),
        "the last day": ("lists.payees.Acme.until == today", True, False),
    },
)
def test_expressions(load, condition, june, july):
    engine = load(payees({"require": condition}), FILES)
    assert [outcome(check(engine, "payees", now)) for now in (JUNE, JULY)] == [
        {"payee": "payees", "amount": 1} if holds else "not_met" for holds in (june, july)
    ]


def test_only_what_is_in_force_is_offered(load):
    engine = load(payees(ALLOW, reveal=True), FILES)
    verdict = check(engine, "Harbour Freigt", JUNE)
    assert verdict.problems[0].choices == ("Harbour Freight", "Acme", "Always")
    assert "Freights" not in verdict.feedback() + str(verdict.to_dict())
    for day, names in (
        (date(2026, 6, 30), ["Harbour Freight", "Acme"]),
        (date(2027, 1, 1), ["Harbour Freights"]),
    ):
        (exported,) = definitions(engine.rules.on(day), "anthropic", False)
        assert exported["input_schema"]["properties"]["payee"]["enum"] == [*names, "Always"]
    engine = load(
        payees(ALLOW, reveal=True),
        {"lists/payees.csv": as_csv([HEADERS, ["Gone", "", "", "2001-01-01", 1], ROWS[-1]])},
    )
    assert "Gone" not in str(engine.tools("anthropic"))


def test_a_block_for_some_days(load):
    frozen = "- B: {from: 2026-07-01, aliases: [bee]}\n- C: {until: 2026-06-30, aliases: [bee]}"
    engine = load(tool(PAY, BLOCK), {"lists/frozen.yaml": frozen})
    assert [[check(engine, p, now).ok for p in ("b", "c", "BEE")] for now in (JUNE, JULY)] == [
        [True, False, False],
        [False, True, False],
    ]
    engine = load(tool(PAY, {"field": "payee", "one_of": ["A", "B", "C"]}, BLOCK))
    assert [check(engine, "Z", now).problems[0].choices for now in (JUNE, JULY)] == [("A", "B"), ("A", "C")]


def test_a_plugin_is_given_the_entries_in_force(load):
    @rule("among")
    def among(*, list: Entries):
        if not list:
            raise ValueError("no entries")
        return lambda value, call: None if value in list.names else Fail("no")

    files = {"lists/payees.yaml": "- A: {until: 2026-06-30}\n- B: {from: 2026-07-01, until: 2026-07-01}"}
    engine = load(tool(PAY, {"field": "payee", "among": "payees"}), files, plugins=[among])
    assert [outcome(check(engine, "A", now)) for now in (JUNE, JULY, "2027-01-01T00:00Z")] == [
        {"payee": "A", "amount": 1},
        "payee rule_failed",
        "payee rule_error",
    ]


def test_a_private_lists_data_is_private(load):
    rules = (ALLOW, CAP, {"require": "amount * 2 <= lists.payees[payee].cap"})
    files = {"lists/payees.csv": as_csv([HEADERS, ["A", "", "", "", 4321]])}
    private, public = (load(payees(*rules, reveal=reveal), files) for reveal in (False, True))
    for amount in 5000, 3000, -1:
        verdict = check(private, "A", JUNE, amount)
        assert not verdict.ok
        assert (
            "4321"
            not in f"{verdict.feedback()}{verdict.user_message()}{verdict.to_dict()}{private.tools('mcp')}"
        )
    assert "at most 4321" in check(public, "A", JUNE, 5000).feedback()


def test_any_day_in_any_order_agrees_with_the_rows(load, folder):
    chance, start = random.Random(1), date(2026, 1, 1)

    def day():
        return start + timedelta(chance.randrange(20))

    spans = [(f"e{chance.randrange(12)}", *sorted([day(), day()])) for _ in range(30)]
    text = "\n".join(f"- {entry}: {{from: {first}, until: {last}}}" for entry, first, last in spans)
    load(tool(obj(payee="string"), ALLOW), {"lists/payees.yaml": text})
    engine = Engine(folder)
    for _ in range(500):
        entry, today = f"e{chance.randrange(12)}", day()
        verdict = engine.check(
            "t", {"payee": entry.upper()}, now=datetime.fromisoformat(f"{today}T12:00+08:00")
        )
        assert verdict.ok == any(e == entry and first <= today <= last for e, first, last in spans)
