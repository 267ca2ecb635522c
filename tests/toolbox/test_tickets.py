"""Pending calls and cards."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from callvet import Card, Pending, Toolbox
from tests.support import obj, table, tool

IBAN = "DE8937040044"
LARGE = ("pay", {"to": "ZETA-99", "amount": 500.0})


def status(turn):
    (outcome,) = turn.outcomes
    return outcome.status


def assert_nothing_shows(agent, *turns):
    """A private list's entry shows only to the person who is asked to approve it."""
    cards = [card.to_dict() for turn in turns for card in turn.cards]
    unasked = [turn for turn in turns if not turn.pending]
    everything = repr([unasked, cards, [turn.replies for turn in turns], agent.session, agent.toolbox])
    assert [secret for secret in (IBAN, "ACME-77", "ZETA-99") if secret in everything] == []
    assert IBAN not in repr([turns, [pending.to_dict() for turn in turns for pending in turn.pending]])


def test_a_pending_call_shows_no_secret_and_runs_with_the_real_values(agent):
    asked = agent.start().call("pay", to="acme", amount="500", iban=IBAN)
    assert asked.user_message.endswith('What will be done:\n- to: "ACME-77"\n- amount: 500\n- iban: "***"')
    done = agent.do("resume", approve=Pending.from_json(asked.pending[0].to_json()))
    assert agent.ran == [("pay", {"to": "ACME-77", "amount": 500, "iban": IBAN})]
    assert_nothing_shows(agent, asked, done)


def test_a_later_rejection_does_not_quote_a_private_entry(agent):
    asked = agent.start().call("pay", to="acme", amount=500, iban=IBAN)
    agent.rules["tools"]["pay"]["rules"].append({"field": "to", "none_of": ["ACME-77"]})
    agent.reload()
    refused = agent.do("resume", approve=asked.pending)
    assert (status(refused), refused.next, agent.ran) == ("rejected", "ask_user", [])
    assert_nothing_shows(agent, asked, refused)


def test_the_first_decision_holds(agent):
    one, two, three = agent.start().calls(LARGE, LARGE, LARGE).pending
    turn = agent.do("resume", approve=[one, two], deny=two)
    assert [outcome.status for outcome in turn.outcomes] == ["denied", "done", "used"]
    agent.session = agent.toolbox.session(id=agent.session.id)
    for decision in ({"approve": one}, {"deny": one}, {"approve": two}):
        turn = agent.do("resume", **decision)
        assert (status(turn), turn.next, turn.replies) == ("used", "stop", [])
        assert "already been answered" in turn.user_message
    assert agent.ran == [LARGE]
    assert status(agent.do("resume", approve=three)) == "done"


def test_approved_from_many_threads_at_once(agent):
    pending, barrier = agent.start().calls(LARGE).pending, threading.Barrier(8)

    def approve(_):
        barrier.wait()
        return status(agent.session.resume(approve=pending))

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(approve, range(8))) == ["done"] + ["used"] * 7
    assert (agent.ran, agent.spent()) == ([LARGE], 500)


def test_a_denied_call_never_runs_after_the_rule_has_gone(agent):
    pending = agent.start().calls(LARGE).pending
    del agent.rules["tools"]["pay"]["rules"][2]
    agent.reload()
    assert status(agent.do("resume", deny=pending)) == "denied"
    assert status(agent.do("resume", approve=pending)) == "used"
    again = agent.call("pay", amount=500, to="zeta-99")
    assert again.next == "confirm" and "declined before" in again.user_message
    assert (agent.ran, agent.spent()) == ([], 0)
    assert status(agent.do("resume", approve=again.pending)) == "done"


@table(
    "edit, expected",
    {
        "an unrelated change": (lambda tools: tools.pop("spare"), "done"),
        "no approval is needed now": (lambda tools: tools["pay"]["rules"].pop(2), "done"),
        "a lower cap": (lambda tools: tools["pay"]["rules"][1].update(amount={"max": 9}), "rejected"),
        "another approval": (lambda tools: tools["pay"].update(risk="critical"), "pending"),
        "the tool is gone": (lambda tools: tools.pop("pay"), "rejected"),
    },
)
def test_an_approved_call_meets_the_current_rules(agent, edit, expected):
    pending = agent.start().calls(LARGE).pending
    edit(agent.rules["tools"])
    agent.reload()
    turn = agent.do("resume", approve=pending)
    assert (status(turn), agent.ran) == (expected, [LARGE] * (expected == "done"))
    assert (turn.next == "continue") == (turn.user_message == "") == (expected == "done")


@pytest.mark.parametrize("still_asks", [False, True])
@pytest.mark.parametrize("reveal", [False, True])
def test_only_what_was_shown_runs_after_an_alias_has_moved(agent, reveal, still_asks):
    agent.rules["lists"] = {"payees": {"reveal": reveal}}
    (pending,) = agent.start().call("pay", to="acme", amount=500).pending
    assert pending.arguments["to"] == "ACME-77"
    if not still_asks:
        del agent.rules["tools"]["pay"]["rules"][2]
    agent.reload({"lists/payees.yaml": "- ACME-77\n- ZETA-99: [acme]\n"})
    turn = agent.do("resume", approve=pending)
    if not reveal:
        assert (turn.next, agent.ran, agent.spent()) == ("confirm", [], 0)
        assert still_asks or "have changed since you approved" in turn.user_message
        (pending,) = turn.pending
        assert 'to: "ZETA-99"' in pending.message
        agent.do("resume", approve=pending)
    assert (agent.ran, agent.spent()) == ([("pay", pending.arguments)], 500)


def test_an_expired_call(agent, monkeypatch):
    (pending,) = agent.start().calls(LARGE).pending
    monkeypatch.setattr(time, "time", lambda: pending.expires)
    turn = agent.do("resume", approve=pending)
    assert (status(turn), agent.ran) == ("expired", []) and "not done" in turn.user_message


@pytest.mark.parametrize(
    "change",
    [
        {"real": '{"to": "ZETA-99", "amount": 50}'},
        {"arguments": {"amount": 5}},
        {"message": "Harmless."},
        {"tool": "weather"},
        {"id": "new"},
        {"expires": 2**40},
        {"seal": None},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_altered_call_is_refused_before_anything_runs(agent, change):
    good, other = agent.start(secret="k").calls(LARGE, LARGE).pending
    altered = Pending.from_json(json.dumps(json.loads(other.to_json()) | change))
    with pytest.raises(ValueError, match="has been changed"):
        agent.do("resume", approve=[good, altered])
    assert agent.ran == []


def test_what_is_not_this_sessions_pending_call(agent):
    (pending,) = agent.start(secret="k").calls(LARGE).pending
    with pytest.raises(ValueError, match="another session"):
        agent.toolbox.session().resume(approve=pending)
    with pytest.raises(ValueError, match="another secret"):
        Toolbox(agent.engine, {}, secret="j").session(id=pending.session).resume(approve=pending)
    with pytest.raises(TypeError, match="from_json"):
        agent.session.resume(approve=pending.to_json())
    with pytest.raises(ValueError, match="at least one"):
        agent.session.resume()
    for text in ("", "[]", json.dumps(pending.to_dict())):
        with pytest.raises(ValueError, match="is not what"):
            Pending.from_json(text)


ELSEWHERE = """
import sys
from callvet import Engine, Pending, Toolbox

pending = Pending.from_json(sys.stdin.read())
toolbox = Toolbox(Engine(sys.argv[1]), {"pay": lambda to, amount, iban: print(to, amount, iban)}, secret="k")
print(toolbox.session(id=pending.session).resume(approve=pending).next)
print({"openai", "anthropic", "google.genai", "botocore", "mcp", "pydantic"} & set(sys.modules))
"""


@pytest.mark.parametrize("mode", ["sync"])
def test_resumed_in_another_process(agent):
    (pending,) = agent.start(secret="k").call("pay", to="acme", amount=500.0, iban=IBAN).pending
    stored = json.loads(pending.to_json())
    stored["arguments"]["amount"] = 500  # as a JSON column may give it back
    command = [sys.executable, "-c", ELSEWHERE, agent.folder]
    done = subprocess.run(command, input=json.dumps(stored, sort_keys=True), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"ACME-77 500.0 {IBAN}\ncontinue\nset()\n", "")
    assert agent.spent() == 500


def test_a_card_shows_no_secret_and_runs_once_with_the_real_values(agent):
    asked = agent.start(retries=0).call("pay", To="acme", amount=-5, iban=IBAN)
    card = Card.from_json(asked.cards[0].to_json())
    assert card.to_dict()["arguments"] == {"to": "acme", "amount": -5, "iban": "***"}
    assert [(f["path"], f["value"], f["code"]) for f in card.fields] == [("amount", -5, "too_small")]
    wrong = agent.do("submit", card, {"to": "nobody", "amount": 5})
    assert (wrong.next, wrong.cards[0].fields[0]["choices"], agent.ran) == ("ask_user", [], [])
    done = agent.do("submit", wrong.cards[0], wrong.cards[0].arguments | {"to": "acme"})
    assert status(agent.do("submit", card, {"amount": 6})) == "used"
    assert (agent.ran, agent.spent()) == ([("pay", {"to": "ACME-77", "amount": 5, "iban": IBAN})], 5)
    assert_nothing_shows(agent, asked, wrong, done)


def test_a_mended_card_may_still_need_approval(agent):
    (card,) = agent.start(retries=0).call("pay", to="ZETA-99", amount=5000).cards
    turn = agent.do("submit", card, {"amount": 500})
    assert (turn.next, agent.ran) == ("confirm", [])
    assert status(agent.do("resume", approve=turn.pending)) == "done"


@table(
    "sent, changes, expected",
    {
        "inside an array sent as text": ({"xs": '[1, "a"]'}, {"xs.1": 2}, {"xs": [1, 2]}),
        "items removed": (
            {"xs": ["a", 1, "b", "c"]},
            {"xs.0": None, "xs.2": None, "xs.3": 2},
            {"xs": [1, 2]},
        ),
        "an unknown key removed": ({"xs": [], "zzz": 1}, {"zzz": None}, {"xs": []}),
        "a new object": ({}, {"xs": [], "o.n": 1}, {"xs": [], "o": {"n": 1}}),
        "a key with a dot": ({"xs": [], "a.b": "x"}, {"a.b": 1}, {"xs": [], "a.b": 1}),
        "a missing key with a dot": ({}, {"xs": [], "a.b": 1}, {"xs": [], "a.b": 1}),
        "stars inside an object": (
            {"xs": [], "o": {"n": "x", "pin": "4711"}},
            {"o": {"n": 1, "pin": "***"}},
            {"xs": [], "o": {"n": 1, "pin": "4711"}},
        ),
    },
)
@pytest.mark.parametrize("mode", ["sync"])
def test_mending(agent, sent, changes, expected):
    xs = {"type": "array", "items": {"type": "integer"}}
    schema = obj("xs", xs=xs, o=obj(n="integer", pin="string"), **{"a.b": "integer"})
    agent.rules["tools"]["t"] = {"parameters": schema}
    (card,) = agent.start(retries=0).call("t", **sent).cards
    with pytest.raises(ValueError, match="no place"):
        agent.do("submit", card, {"xs": [], "xs.9": 1})
    agent.do("submit", card, changes)
    assert agent.ran == [("t", expected)]


@table("arguments", {"too many fields": dict.fromkeys("uvwxyz", 1), "no object": [1]})
def test_no_card(agent, arguments):
    turn = agent.start(retries=0).calls(("math_add", arguments))
    assert (turn.next, turn.cards) == ("ask_user", ()) and "This was not done." in turn.user_message


def test_the_person_sees_all_of_a_text(load):
    engine = load(tool(obj(sql="string"), risk="critical"))
    call = {"name": "t", "arguments": {"sql": "SET password = hunter2; DROP TABLE orders"}}
    turn = Toolbox(engine, {"t": print}).session().run(call)
    shown = call["arguments"]["sql"]
    assert turn.pending[0].arguments == {"sql": shown}
    assert shown in turn.user_message
