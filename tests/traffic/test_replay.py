import json
import shutil
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from callvet import Engine, lookup
from tests.support import DATA, NOW, ROOT, needs_data, obj, rows, tool, write

PIN = {"type": "string", "pattern": "^[0-9]{4}$"}
SHAPE = obj(
    "n", n="integer", city="string", day="string", pin=PIN, cards={"type": "array", "items": obj(k="string")}
)
CONTEXT = {
    "user": {"id": "u", "age": 30},
    "cap": Decimal("5.5"),
    "since": date(2026, 1, 1),
    "at": NOW,
    "span": timedelta(hours=1),
    "tags": {"a"},
    "ids": {5: [{"k": "a", "x": 1}]},
    "token": "abcdef",
}


def require(condition, **more):
    return {"id": "r", "require": condition, **more}


def city(*entries):
    return {"field": "city", "one_of": list(entries)}


def budget(most, **more):
    return {"id": "b", "budget": {"sum": "n", "max": most, "per": "day"}, **more}


FEW, MANY, FIND = (
    {"id": "few", "require": "n < 3"},
    {"id": "few", "require": "n < 9"},
    require("find(n).open"),
)
TYPED = require(
    "n < context.cap and context.since < today and context.at + context.span > now"
    " and 'a' in context.tags and context.ids[5][0].x == 1 and not has(context.user.vip)"
)
PINS = {"field": "pin", "none_of": ["0000"]}
ASK = require("false", otherwise="confirm")
FIVE, SECRET = {"n": 5}, {"n": 5, "pin": "1234"}

# The old rules, the new, the arguments, and the change or the reason that there is no telling.
CASES = {
    "tightened": ([MANY], [FEW], FIVE, "newly_rejected"),
    "loosened": ([FEW], [MANY], FIVE, "newly_allowed"),
    "rejected by another rule": ([FEW], [require("false")], FIVE, "unchanged"),
    "held": ([], [ASK], FIVE, "newly_held"),
    "no longer held": ([ASK], [], FIVE, "newly_allowed"),
    "warned": ([], [require("false", otherwise="warn")], FIVE, "differently_warned"),
    "alias added": ([city("A")], [city({"A": ["x"]})], {"n": 1, "city": "x"}, "newly_allowed"),
    "alias moved": (
        [city({"A": ["x"]})],
        [city({"B": ["x"]})],
        {"n": 1, "city": "x"},
        "differently_corrected",
    ),
    "now an entry": ([city({"A": ["x"]})], [city("x")], {"n": 1, "city": "x"}, "differently_corrected"),
    "repaired text": ([], [], "{'N': '5'}", "unchanged"),
    "broken text": ([], [FEW], '{"n": ', "unchanged"),
    "not JSON": ([], [FEW], {"n": {1}}, "unchanged"),
    "relative date": (
        *[[{"field": "day", "date": {"latest": "1 day ahead"}}]] * 2,
        {"n": 1, "day": "明天"},
        "unchanged",
    ),
    "context of every type": ([TYPED], [TYPED, FEW], FIVE, "newly_rejected"),
    "context of every type, the same": ([TYPED], [TYPED], FIVE, "unchanged"),
    "context read anew": (
        [require("context.user.age > 1")],
        [require("context.user.age > 40")],
        FIVE,
        "newly_rejected",
    ),
    "context not logged": (
        [require("context.user.age > 1")],
        [require("context.user.id == 'u'")],
        FIVE,
        "context",
    ),
    "absence not logged": ([], [require("has(context.vip)")], FIVE, "context"),
    "absence logged": (
        [require("not has(context.vip)")],
        [require("has(context.vip)")],
        FIVE,
        "newly_rejected",
    ),
    "keys not logged": (
        [require("context.user.age > 1")],
        [require("len(context.user) == 1")],
        FIVE,
        "context",
    ),
    "only a message needs it": ([], [require("false", message="{context.user.id}")], FIVE, "newly_rejected"),
    "masked context": (*[[require("context.token != 'x'")]] * 2, FIVE, "masked"),
    "answer logged": ([FIND], [require("not find(n).open")], FIVE, "newly_rejected"),
    "part of an answer not logged": ([FIND], [require("find(n).size > 1")], FIVE, "lookup"),
    "lookup not logged": ([FIND], [require("find(n + 1).open")], FIVE, "lookup"),
    "lookup failed": ([FIND], [FIND], {"n": 0}, "unchanged"),
    "lookup failed, and is gone": ([FIND], [], {"n": 0}, "failure"),
    "budget kept": ([budget(9)], [budget(8)], FIVE, "unchanged"),
    "budget new": ([], [budget(9)], FIVE, "budget"),
    "over any total": ([], [budget(4)], FIVE, "newly_rejected"),
    "masked, the same": ([PINS], [PINS], SECRET, "unchanged"),
    "masked, in repaired text": ([PINS], [PINS], "{'n': '5', 'pin': '1234'}", "unchanged"),
    "masked, in broken text": ([], [FEW], '{"pin": "12', "unchanged"),
    "masked, wrapped": ([], [FEW], {"arguments": SECRET}, "newly_rejected"),
    "masked, another rule tightened": ([PINS, MANY], [PINS, FEW], SECRET, "newly_rejected"),
    "masked, another rule loosened": ([PINS, FEW], [PINS, MANY], SECRET, "newly_allowed"),
    "masked, only its presence read": ([], [require("not has(pin)")], SECRET, "newly_rejected"),
    "masked and unknown": ([], [FEW], {"n": 1, "other": "x"}, "unchanged"),
    "masked, its rule changed": ([PINS], [{"field": "pin", "none_of": ["1234"]}], SECRET, "masked"),
    "masked, read by a new rule": ([], [require("pin != '1234'")], SECRET, "masked"),
    "masked, read in a loop": (
        [],
        [require("has(cards) and len(unique(cards)) > 0")],
        {"n": 1, "cards": [{"k": "a", "x": 1}]},
        "masked",
    ),
    "masked, refused by its rule": ([PINS], [PINS], {"n": 1, "pin": "0000"}, "unchanged"),
    "masked, its rule gone": ([PINS], [], {"n": 1, "pin": "0000"}, "masked"),
    "masked, refused by the schema": ([], [], {"n": 1, "pin": "x"}, "unchanged"),
    "masked and corrected": ([], [], {"n": 1, "pin": 1234}, "masked"),
}


@pytest.fixture
def replay(folder, log, run_json):
    """Replay against these rules, or the logged ones. A comment gives new rules a revision of their own."""

    def replay(rules=None, *options):
        write(folder, {"rules.yaml": rules, "new.yaml": "# new\nvalues: {}"} if rules else {})
        return run_json("replay", folder, log, *options)

    return replay


def outcomes(result):
    counts = {"unchanged": result["unchanged"], **result["changes"]}
    return {k: n for k, n in counts.items() if n} | {k: r["count"] for k, r in result["reasons"].items()}


@pytest.mark.parametrize("name", CASES)
def test_one_call(name, load, log, replay):
    old, new, arguments, expected = CASES[name]
    find = lookup("find")(lambda n: {"open": 1 / n > 0, "size": 3})
    engine = load(tool(SHAPE, *old), log=log, plugins=[find], state=":memory:")
    engine.check("t", arguments, context=CONTEXT, now=NOW)
    assert outcomes(replay()) == {"unchanged": 1}
    assert outcomes(replay(tool(SHAPE, *new))) == {expected: 1}


@pytest.mark.parametrize(
    ("most", "expected"),
    [(10, {"unchanged": 3}), (9, {"unchanged": 2, "budget": 1}), (99, {"unchanged": 2, "budget": 1})],
)
def test_budgets_use_logged_totals_and_spend_nothing(most, expected, load, log, replay, tmp_path):
    engine = load(tool(SHAPE, budget(10)), log=log, state=":memory:")
    assert [engine.check("t", FIVE).ok for _ in range(3)] == [True, True, False]
    assert outcomes(replay(tool(SHAPE, budget(most)))) == expected
    assert not (tmp_path / ".callvet").exists()


def test_approved_and_truncated_calls(load, log, replay):
    rules = [ASK, budget(7, otherwise="confirm")]
    engine = load(tool(SHAPE, *rules, risk="critical"), log=log, state=":memory:")
    for _ in range(2):
        assert engine.check("t", SECRET, approved=engine.check("t", SECRET).approval).ok
    engine.check("t", SECRET, truncated=True)
    engine.check("t", SECRET, approved="wrong")
    assert outcomes(replay(tool(SHAPE, *rules, risk="critical"))) == {"unchanged": 6}
    more = tool(SHAPE, *rules, {**ASK, "id": "second"}, risk="critical")
    assert outcomes(replay(more)) == {"unchanged": 4, "newly_held": 2}


def test_a_changed_default_of_context_is_replayed(load, log, replay):
    def rules(default):
        return tool(
            SHAPE, require("context.user.vip"), settings={"context": obj(user=obj(vip={"default": default}))}
        )

    engine = load(rules(True), log=log)
    for user in {}, {"vip": True}:
        assert engine.check("t", FIVE, context={"user": user}).ok
    assert outcomes(replay(rules(False))) == {"unchanged": 1, "newly_rejected": 1}


def test_context_too_big_to_log_is_not_taken_for_none(load, log, replay):
    rules = tool(SHAPE, require("has(context.text) and has(context.more)"))
    load(rules, log=log).check("t", FIVE, context={"text": "x" * 2**21, "more": 1})
    assert outcomes(replay(rules)) == {"context": 1}


def test_tools_that_come_and_go(load, log, replay):
    engine = load(tool(obj(n="integer")), log=log)
    for name in "t", "u", "v":
        engine.check(name, FIVE)
    result = replay({"tools": {"u": {"parameters": obj(n="integer")}}})
    assert [(g["change"], g["tool"]) for g in result["groups"]] == [
        ("newly_rejected", "t"),
        ("newly_allowed", "u"),
    ]


def test_what_new_rules_call_sensitive_is_not_shown(load, log, replay):
    load(tool(obj(city="string"), city("A")), log=log).check("t", {"city": "Atlantis"})
    result = replay(tool(obj(city="string"), sensitive=["city"]))
    assert result["changed"] == 1
    assert "Atlantis" not in str(result)


def test_output_and_exit_statuses(load, log, folder, run):
    engine = load(tool(obj("n", n="integer", q="string")), log=log)
    for arguments in {"n": 1}, {"n": 5, "q": "\x1b[2J\x9b"}, {"n": 6}, {"n": 0}:
        engine.check("t", arguments)
    assert run("replay", folder, log, "--fail-on-change", "--fail-on-unjudged").exit_code == 0
    with log.open("a") as file:
        file.write('{"version":1,"time":"20')
    rules = [{**FEW, "message": "Too many."}, require("n > 0 or find(n)")]
    write(folder, {"rules.yaml": tool(obj("n", n="integer", q="string"), *rules)})
    result = run("replay", folder, log, "--examples", 1)
    assert result.stdout.splitlines() == [
        "Newly rejected: 2",
        "  t  few: 2",
        r'    line 2: {"n": 5, "q": "\u001b[2J\x9b"}',
        "      was: passed",
        "      now: rejected  Too many.",
        "",
        "Cannot be judged: 1",
        "  the rules read a lookup's answer that was not logged: 1 (the first is line 4)",
        "",
        "Taken to be lookups, and answered from the log: find",
        "4 replayed: 1 unchanged, 2 changed, 1 cannot be judged",
    ]
    assert result.stderr == "Lines skipped as torn or unreadable: 1 (the first is line 5).\n"
    assert result.exit_code == 0
    assert [run("replay", folder, log, f"--fail-on-{on}").exit_code for on in ("change", "unjudged")] == [
        1,
        1,
    ]
    write(folder, {"rules.yaml": "tools: ["})
    assert run("replay", folder, log).exit_code == 2


def test_a_lookup_is_not_called_even_when_its_plugin_is_given(load, log, folder, run_json, tmp_path):
    load(tool(SHAPE, FIND), log=log, plugins=[lookup("find")(lambda n: {"open": True})]).check("t", FIVE)
    write(tmp_path, {"never_called.py": "import callvet\nfind = callvet.lookup('find')(lambda n: exit(9))"})
    result = run_json("replay", folder, log, "--plugin", tmp_path / "never_called.py")
    assert (result["unchanged"], result["assumed_lookups"]) == (1, [])


@needs_data
@pytest.mark.parametrize(
    ("domain", "name", "affected"),
    [
        ("airline", "book_reservation", lambda arguments: arguments["total_baggages"] > 1),
        ("retail", "cancel_pending_order", lambda arguments: arguments["reason"] != "no longer needed"),
    ],
)
def test_the_tau_calls(domain, name, affected, folder, log, run_json):
    shutil.copytree(ROOT / "benchmarks" / "tau" / domain, folder)
    tools = DATA / "tau" / domain / "tools.json"
    calls = rows(f"tau/{domain}/calls.jsonl")
    with Engine(folder, tools=json.loads(tools.read_bytes()), log=log, state=":memory:") as engine:
        verdicts = [
            engine.check(
                c["tool"], c["arguments"], context=c["context"], now=datetime.fromisoformat(c["now"])
            )
            for c in calls
        ]
    assert sum(verdict.status == "reject" for verdict in verdicts) > 10
    write(folder, {"new.yaml": "# the same rules, under another revision\nvalues: {}"})
    assert outcomes(run_json("replay", folder, log, "--tools", tools)) == {"unchanged": len(calls)}

    condition = "total_baggages <= 1" if domain == "airline" else "reason == 'no longer needed'"
    write(folder, {"new.yaml": {"shared": [{"tools": [name], "rules": [require(condition)]}]}})
    expected = [n for n, v in enumerate(verdicts, 1) if v.ok and v.tool == name and affected(v.arguments)]
    result = run_json("replay", folder, log, "--tools", tools, "--examples", 9999)
    assert outcomes(result) == {"unchanged": len(calls) - len(expected), "newly_rejected": len(expected)}
    assert [[example["line"] for example in group["examples"]] for group in result["groups"]] == [expected]


def test_a_secret_among_the_contexts_defaults_is_masked_in_examples(load, log, folder, run):
    load(tool(SHAPE), log=log).check("t", FIVE)
    context = obj(api_token={"type": "string", "default": "tok-12345678"})
    rule = require("n < 3", message="Ask with {context.api_token}.")
    write(folder, {"rules.yaml": tool(SHAPE, rule, settings={"context": context})})
    output = run("replay", folder, log).stdout
    assert "Newly rejected: 1" in output and "tok-12345678" not in output


def test_a_rejection_that_is_now_a_warning_has_its_words(load, log, folder, run):
    rule = city("Paris", "Rome")
    load(tool(SHAPE, rule), log=log).check("t", {"n": 5, "city": "Pariss"})
    write(folder, {"rules.yaml": tool(SHAPE, rule | {"otherwise": "warn"})})
    [now] = [line for line in run("replay", folder, log).stdout.splitlines() if "now:" in line]
    assert "Paris, Rome" in now
