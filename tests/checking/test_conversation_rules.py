"""Budgets per conversation, a list of paths in `field`, and a history in examples, `check` rows and the log."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from callvet import Engine, History, LoadError
from tests.support import callvet, obj, outcome, write

TEXTS = {"type": "array", "items": {"type": "string"}}
ONE = {"id": "one", "budget": {"max": 1, "per": "conversation"}}
RULES = """
tools:
  get_order: {parameters: {properties: {id: {type: string}}}}
  cancel:
    parameters: {properties: {id: {type: string}, pin: {type: string}, note: {type: string}}, required: [id]}
    sensitive: [pin, note]
    rules:
      - {field: [id, pin], seen: [user, results]}
      - {field: note, seen: {in: [user], each: link}}
      - {id: pending, require: "get(latest('get_order', 'id', id), 'status') == 'pending'"}
      - {id: new-pin, when: "id == 'W2'", require: "all(c.arguments.pin != 'x' for c in calls('cancel'))"}
      - {id: few, budget: {max: 9, per: conversation}}
"""
READ = {
    "tool": "get_order",
    "arguments": {"id": "W1"},
    "result": {"id": "W1", "status": "pending", "home": "Elm St"},
}
SO_FAR = [{"user": "I am Ada. Cancel W1 or W2. My pin is 73194620, at a.example/s3cret."}, READ]


def engine_with(folder, *rules):
    parameters = obj(to=TEXTS, cc=TEXTS, n="number")
    write(folder, {"r.yaml": {"tools": {"t": {"parameters": parameters, "rules": rules}}}})
    return Engine(folder, state=folder / "state.sqlite3")


def test_a_budget_is_kept_for_each_conversation_for_thirty_days(tmp_path):
    with engine_with(tmp_path, ONE) as engine:
        first = engine.check("t", {}, conversation="a")
        assert first.ok and engine.check("t", {}, conversation="b").ok
        first.release()
        assert engine.check("t", {}, conversation="a").ok
    with engine_with(tmp_path, ONE) as engine:
        assert "1 calls per conversation" in engine.check("t", {}, conversation="a").feedback()
        assert [outcome(engine.check("t", {}, conversation=none)) for none in (None, "")] == [
            "rule_error"
        ] * 2
    with closing(sqlite3.connect(tmp_path / "state.sqlite3")) as db:
        assert {
            round((each - time.time()) / 86400) for (each,) in db.execute("SELECT expires FROM totals")
        } == {30}


def test_a_budget_per_conversation_may_sum_and_have_keys(tmp_path):
    budget = {
        "id": "b",
        "budget": {"max": 5, "sum": "get(args, 'n', 0)", "per": "conversation", "by": "context.shop"},
    }
    with engine_with(tmp_path, budget) as engine:
        found = [engine.check("t", {"n": 3}, conversation="a", context={"shop": s}).ok for s in "xyx"]
    assert found == [True, True, False]


@pytest.mark.parametrize(
    "kind", [{"none_of": ["eve"]}, {"require": "item != 'eve'"}, {"schema": {"minLength": 4}}], ids=str
)
def test_any_rule_takes_a_list_of_paths(tmp_path, kind):
    with engine_with(tmp_path, {"id": "r", "field": ["to.*", "cc.*", "to.*"], **kind}) as engine:
        verdict = engine.check("t", {"to": ["eve", "adam"], "cc": ["adam", "eve"]})
    assert [(problem.path, problem.rule) for problem in verdict.problems] == [("to.0", "r"), ("cc.1", "r")]


def test_one_approval_covers_a_rules_paths_and_a_budget_counts_once(tmp_path):
    asks = {"field": ["to.*", "cc.*"], "none_of": ["eve"], "otherwise": "confirm"}
    with engine_with(tmp_path, asks, ONE | {"field": ["to", "cc"]}) as engine:
        call = "t", {"to": ["eve"], "cc": ["eve"]}
        assert engine.check(
            *call, conversation="a", approved=engine.check(*call, conversation="a").approval
        ).ok


def test_an_id_is_still_for_one_rule(tmp_path):
    with pytest.raises(LoadError, match='"r"'):
        engine_with(
            tmp_path, *({"id": "r", "field": [path], "none_of": ["eve"]} for path in ("to.*", "cc.*"))
        )


def test_examples_take_a_history(tmp_path):
    examples = f"""
    examples:
      - {{arguments: {{id: W1}}, history: {json.dumps(SO_FAR)}, expect: pass}}
      - history: [{{user: Cancel W1.}}]
        calls: [{{arguments: {{id: W1}}, expect: reject, rule: pending}}]
      - {{arguments: {{id: W1}}, history: [], expect: reject, rule: seen}}
      - {{arguments: {{id: W1}}, expect: reject}}
"""
    write(tmp_path, {"r.yaml": RULES + examples})
    report = Engine(tmp_path).test()
    assert report.passed == 3 and "did not supply it" in report.failures[0]


@pytest.mark.parametrize("event", ["{usr: Hello}", "Hello", "{tool: get_order, results: 1}"])
def test_a_slip_in_an_examples_history_is_a_mistake(tmp_path, event):
    write(
        tmp_path,
        {"r.yaml": RULES + f"    examples: [{{arguments: {{}}, expect: reject, history: [{event}]}}]"},
    )
    with pytest.raises(LoadError, match=r"r\.yaml:12:"):
        Engine(tmp_path)


def test_check_rows_take_a_history(tmp_path):
    call = {"tool": "cancel", "arguments": {"id": "W1"}, "conversation": "a"}
    stored = json.loads(History.from_messages(SO_FAR).to_json())
    priced = [SO_FAR[0], READ | {"result": READ["result"] | {"total": 1.5}}]
    histories = [SO_FAR, stored, priced, [{"role": "user", "content": "W1"}], None, "text", [5]]
    lines = "\n".join(json.dumps(call | {"history": history}) for history in histories)
    write(tmp_path, {"rules/r.yaml": RULES, "calls.jsonl": lines})
    done = callvet("check", tmp_path / "rules", tmp_path / "calls.jsonl", "--json")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["ok"] for row in rows] == [True] * 3 + [False] * 4
    assert [row["problems"][0]["code"] for row in rows[3:5]] == ["not_met", "rule_error"]
    assert all('"history" cannot be read' in row["error"] for row in rows[5:])


def test_rules_that_read_no_conversation_ignore_those_keys_of_a_row(tmp_path):
    row = {"tool": "t", "arguments": {}, "history": "a note", "conversation": []}
    write(tmp_path, {"r.yaml": {"tools": {"t": {"parameters": obj()}}}, "calls.jsonl": json.dumps(row)})
    assert callvet("check", tmp_path / "r.yaml", tmp_path / "calls.jsonl").returncode == 0


@pytest.fixture
def logged(tmp_path):
    write(tmp_path, {"rules/r.yaml": RULES})
    earlier = {"tool": "cancel", "arguments": {"id": "W0", "pin": "55512345"}, "result": "Done"}
    calls = [
        {"id": "W1"},
        {"id": "W2"},
        {"id": "W9"},
        {"id": "W1", "pin": "73194620", "note": "a.example/s3cret ok"},
    ]
    with Engine(tmp_path / "rules", log=tmp_path / "log.jsonl") as engine:
        found = [engine.check("cancel", c, history=[*SO_FAR, earlier], conversation="a").ok for c in calls]
    assert found == [True, False, False, True]
    return tmp_path


def test_the_log_keeps_only_what_the_rules_read(logged):
    text = (logged / "log.jsonl").read_text()
    assert '"pending"' in text
    assert [word for word in ("Ada", "Elm", "73194620", "s3cret", "55512345", "Done") if word in text] == []


@pytest.mark.parametrize(
    "old, new, unchanged, changed, unjudged",
    [
        ("max: 9", "max: 8", 3, 0, 1),
        ("== 'pending'", "== 'open'", 1, 2, 1),
        ("'status') == 'pending'", "'home') != null", 1, 0, 3),
        ("latest('get_order'", "latest('get_*'", 1, 0, 3),
    ],
    ids=["the same", "stricter", "a key that was not read", "another question"],
)
def test_replay_judges_from_the_log(logged, old, new, unchanged, changed, unjudged):
    """The call on W2 read a sensitive value, so it can never be judged."""
    write(logged, {"rules/r.yaml": RULES.replace(old, new)})
    found = json.loads(callvet("replay", logged / "rules", logged / "log.jsonl", "--json").stdout)
    assert (found["unchanged"], found["changed"], found["cannot_judge"]) == (
        unchanged,
        changed,
        unjudged,
    )
