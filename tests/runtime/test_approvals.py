"""Stored approvals and the inbox. Every test that takes `state` runs on SQLite and on Redis."""

import asyncio
import json
import multiprocessing
import random
from datetime import UTC, datetime, timedelta

import pytest

from callvet import Engine, LoadError, Pending, Toolbox
from tests.support import callvet, obj, outcome, table, tool, write

SCHEMA = obj("amount", amount="number", to="string", memo="string", password="string")
ASK = {"id": "large", "require": "amount <= 100", "otherwise": "confirm", "message": "{to} gets a lot."}
BUDGET = {"id": "total", "budget": {"sum": "amount", "max": 1000, "per": "month"}}
RULES = tool(SCHEMA, ASK, BUDGET)
CALL = {"amount": 500, "to": "acme"}
ANN, BOB = {"context": {"user_id": "ann"}}, {"context": {"user_id": "bob"}}
FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture
def engine(load, state):
    return load(RULES, state=state)


@pytest.fixture
def inbox(load, state):
    return load(RULES, state=state, inbox=True)


def statuses(engine, times, call=CALL, **options):
    return [engine.check("t", call, **options).status for _ in range(times)]


def test_a_token_works_once_and_asking_again_does_not_revive_it(engine, load, state):
    token = engine.check("t", CALL, **ANN).approval
    assert statuses(load(RULES, state=state), 2, approved=token, **ANN) == ["pass", "confirm"]
    assert engine.check("t", CALL, **ANN).approval != token
    assert not asyncio.run(engine.acheck("t", CALL, approved=token, **ANN))


@table(
    "asked, used, holds",
    {
        "the same user in another conversation": (
            ANN | {"conversation": "a"},
            ANN | {"conversation": "b"},
            True,
        ),
        "the same user as a number": ({"context": {"user_id": 7}}, {"context": {"user_id": "7"}}, True),
        "another user": (ANN | {"conversation": "a"}, BOB | {"conversation": "a"}, False),
        "no user": (ANN, {}, False),
        "a user, where there was none": ({}, ANN, False),
        "the same conversation": ({"conversation": "a"}, {"conversation": "a"}, True),
        "another conversation": ({"conversation": "a"}, {"conversation": "b"}, False),
        "no conversation": ({"conversation": "a"}, {}, False),
    },
)
def test_a_token_is_for_one_caller(engine, asked, used, holds):
    token = engine.check("t", CALL, **asked).approval
    assert engine.check("t", CALL, approved=token, **used).ok is holds
    assert engine.check("t", CALL, approved=token, **asked).ok is not holds


def test_the_caller_is_what_the_settings_say(load, tmp_path):
    engine = load(tool(SCHEMA, ASK, settings={"caller": ["tenant", "user"]}), log=tmp_path / "log")
    token = engine.check("t", CALL, context={"tenant": "a", "user": 1, "other": 2}).approval
    assert not engine.check("t", CALL, context={"tenant": "b", "user": 1}, approved=token)
    assert engine.check("t", CALL, context={"tenant": "a", "user": 1}, approved=token)
    lines = (tmp_path / "log").read_text()
    assert json.loads(lines.splitlines()[0])["caller"] == {"tenant": "a", "user": 1} and token not in lines
    with pytest.raises(LoadError, match='did you mean "user"'):
        load(tool(SCHEMA, settings={"caller": "usr", "context": obj(user="string")}))


def test_a_token_is_for_one_call_and_one_day(engine):
    now = datetime.now(UTC)
    token = engine.check("t", CALL, now=now).approval
    assert not engine.check("t", CALL | {"amount": 501}, approved=token)
    assert not engine.check("t", CALL, approved=token, now=now + timedelta(hours=24))
    assert engine.check("t", CALL, approved=token, now=now + timedelta(hours=23))


@pytest.mark.parametrize("token", ["", "x", "f" * 32, "\0", "批准", 7, True, ["a"]])
def test_what_is_no_token_approves_nothing(engine, token):
    assert statuses(engine, 1, approved=token) == ["confirm"]


def test_a_dry_run_uses_no_approval_up(engine):
    token = engine.check("t", CALL, dry_run=True).approval
    assert statuses(engine, 2, approved=token, dry_run=True) == ["pass", "pass"]
    assert statuses(engine, 2, approved=token) == ["pass", "confirm"]


def test_the_approval_and_the_budget_are_spent_together_or_not_at_all(engine):
    token = engine.check("t", CALL).approval
    spent = [engine.check("t", {"amount": 100}) for _ in range(6)]
    assert outcome(engine.check("t", CALL, approved=token)) == "over_budget"
    spent[0].release()
    approved = engine.check("t", CALL, approved=token)
    approved.release()  # which gives back the budget alone
    assert approved.ok and statuses(engine, 1, approved=token) == ["confirm"]


def test_outside_the_inbox_a_denial_ends_only_that_request(engine):
    token = engine.check("t", CALL).approval
    assert engine.approvals.waiting() == [] and engine.approvals.deny(token, by="m")
    again = engine.check("t", CALL, approved=token)
    assert again.status == "confirm" and engine.check("t", CALL, approved=again.approval)


def race(work):
    barrier, results = FORK.Barrier(8), FORK.SimpleQueue()
    processes = [
        FORK.Process(target=lambda n=n: results.put(work(barrier, n)), daemon=True) for n in range(8)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    assert [process.exitcode for process in processes] == [0] * 8
    return sorted(results.get() for _ in range(8))


@pytest.mark.parametrize("way", ["token", "inbox", "toolbox"])
def test_eight_processes_race_on_one_approval(load, folder, state, way):
    engine = load(tool(SCHEMA, ASK), state=state, inbox=way == "inbox")
    token = engine.check("t", CALL, **ANN).approval
    if way == "inbox":
        engine.approvals.approve(token, by="m")
    session = Toolbox(engine, {"t": dict}).session(id="c", **ANN)
    stored = session.run({"name": "t", "arguments": CALL}).pending[0].to_json() if way == "toolbox" else None

    def work(barrier, _):
        own = Engine(folder, state=state, inbox=way == "inbox")
        barrier.wait(100)
        if stored is None:
            return own.check("t", CALL, approved=token, **ANN).ok
        turn = Toolbox(own, {"t": dict}).session(id="c", **ANN).resume(approve=Pending.from_json(stored))
        return turn.outcomes[0].status == "done"

    assert race(work) == [False] * 7 + [True]


def test_eight_processes_race_to_ask_and_to_decide(inbox, folder, state):
    def work(barrier, number):
        own = Engine(folder, state=state, inbox=True)
        barrier.wait(100)
        id = own.check("t", CALL, **ANN).approval
        barrier.wait(100)
        return id, (own.approvals.approve if number % 2 else own.approvals.deny)(id, by=f"m{number}")

    ids, decided = zip(*race(work), strict=True)
    assert len(set(ids)) == 1 and sum(decided) == 1


def test_only_a_decision_in_the_inbox_approves(inbox):
    call = CALL | {"memo": "ref token=acme", "password": "hunter22"}
    asked = inbox.check("t", call, **ANN)
    assert "someone else's approval" in asked.feedback() and "sent for approval" in asked.user_message()
    assert statuses(inbox, 2, call, approved=asked.approval, **ANN) == ["confirm", "confirm"]
    (item,) = inbox.approvals.waiting()
    assert (item.id, item.tool, item.caller) == (asked.approval, "t", {"user_id": "ann"})
    assert (item.arguments, item.reasons) == (call | {"password": "***"}, ("acme gets a lot.",))
    assert abs(datetime.now(UTC) - item.asked_at) < timedelta(minutes=5)
    with pytest.raises(ValueError, match="someone other"):
        inbox.approvals.approve(item.id, by="ann")
    assert inbox.approvals.approve(item.id, by="m") and not inbox.approvals.deny(item.id, by="n")
    assert inbox.approvals.waiting() == [] and statuses(inbox, 1, call, **BOB) == ["confirm"]
    assert statuses(inbox, 2, call, **ANN) == ["pass", "confirm"]
    assert not inbox.approvals.approve(item.id, by="m") and len(inbox.approvals.waiting()) == 2


def test_an_inbox_token_is_no_approval_on_an_engine_without_an_inbox(inbox, engine):
    assert not engine.check("t", CALL, approved=inbox.check("t", CALL, **ANN).approval, **ANN)


def test_a_denial_holds_for_a_day_even_if_the_rule_goes(inbox, folder):
    assert inbox.approvals.deny(inbox.check("t", CALL, **ANN).approval, by="m", reason="No invoice.")
    tomorrow = datetime.now(UTC) + timedelta(hours=25)
    assert (
        statuses(inbox, 1, **BOB) + statuses(inbox, 1, now=tomorrow, dry_run=True, **ANN) == ["confirm"] * 2
    )
    write(folder, {"rules.yaml": tool(SCHEMA, BUDGET)})
    assert inbox.reload()
    refused = inbox.check("t", CALL, **ANN)
    assert outcome(refused) == "denied" and "No invoice." in refused.user_message()
    assert "No invoice." in refused.feedback() and "Fix these" not in refused.feedback()


def test_a_denial_stops_a_call_that_nothing_else_would_take_to_the_store(inbox, folder):
    assert inbox.approvals.deny(inbox.check("t", CALL, **ANN).approval, by="m", reason="No invoice.")
    write(folder, {"rules.yaml": tool(SCHEMA)})
    assert inbox.reload()
    assert outcome(inbox.check("t", CALL, **ANN)) == "denied"
    assert inbox.check("t", CALL, **BOB)


def test_an_approval_in_the_inbox_covers_no_rule_that_was_added_since(inbox, folder):
    inbox.approvals.approve(inbox.check("t", CALL, **ANN).approval, by="m")
    write(folder, {"rules.yaml": tool(SCHEMA, ASK, risk="critical")})
    assert inbox.reload() and statuses(inbox, 1, **ANN) == ["confirm"]
    assert len(inbox.approvals.waiting()[0].reasons) == 2


def test_the_inbox_files_no_dry_run_and_nobody_s_call(inbox):
    assert statuses(inbox, 1, dry_run=True, **ANN) == ["confirm"]
    assert outcome(inbox.check("t", CALL)) == "rule_error" and inbox.check("t", {"amount": 1})
    assert inbox.approvals.waiting() == []
    inbox.check("t", CALL, conversation="c")
    assert inbox.approvals.waiting()[0].caller == {"conversation": "c"}


def test_a_toolbox_waits_for_the_inbox(inbox):
    ran = []
    session = Toolbox(inbox, {"t": lambda **sent: ran.append(sent)}).session(**ANN)
    (pending,) = session.run({"name": "t", "arguments": CALL}).pending
    assert (session.resume(approve=pending).next, ran) == ("confirm", [])
    inbox.approvals.approve(pending.id, by="m")
    assert [session.resume(approve=pending).outcomes[0].status for _ in range(2)] == ["done", "used"]
    assert ran == [CALL] and inbox.approvals.waiting() == []


@pytest.mark.parametrize("seed", range(3))
def test_no_call_runs_more_often_than_it_was_approved(load, state, seed):
    chance = random.Random(seed)
    engines = [load(tool(SCHEMA, ASK), state=state, inbox=True) for _ in range(2)]
    model = {}  # by user and amount: waiting, approved or denied
    for _ in range(120):
        engine, key = chance.choice(engines), (chance.choice("abc"), chance.choice([200, 300, 400]))
        waiting = {(w.caller["user_id"], w.arguments["amount"]): w.id for w in engine.approvals.waiting()}
        assert waiting.keys() == {key for key, value in model.items() if value == "waiting"}
        if key in waiting and chance.random() < 0.7:
            model[key] = "approved" if chance.random() < 0.85 else "denied"
            decide = engine.approvals.approve if model[key] == "approved" else engine.approvals.deny
            assert decide(waiting[key], by="m")
            continue
        status = engine.check("t", {"amount": key[1]}, context={"user_id": key[0]}).status
        assert status == {"approved": "pass", "denied": "reject"}.get(model.get(key), "confirm")
        model[key] = {"pass": None, "confirm": "waiting", "reject": "denied"}[status]


def test_the_command_lists_and_decides(inbox, folder, state):
    first = inbox.check("t", CALL | {"memo": "\x1b[2J"}, **ANN).approval
    second = inbox.check("t", CALL, **BOB).approval

    def run(*words):
        return callvet("approvals", folder, *words, "--state", state)

    listed = run().stdout
    assert first in listed and "why: acme gets a lot." in listed and "\x1b" not in listed
    assert run("approve", first, "--by", "m").returncode == 0
    assert run("deny", second, "--reason", "Too much.").returncode == 0
    late = run("deny", first)
    assert (late.returncode, 'approved already, by "m"' in late.stderr) == (1, True)
    assert json.loads(run("--json").stdout) == [] and run("approve", "nonsense").returncode == 1
    assert "Too much." in inbox.check("t", CALL, **BOB).feedback()


def test_the_command_finds_the_default_store_and_makes_none(load, folder):
    missing = callvet("approvals", folder)
    assert missing.returncode == 2 and not (folder.parent / ".callvet").exists()
    id = load(RULES, inbox=True).check("t", CALL, **ANN).approval
    assert [item["id"] for item in json.loads(callvet("approvals", folder, "--json").stdout)] == [id]


def test_an_approval_shows_and_covers_the_defaults(load, folder):
    def rules(default):
        schema = obj("amount", amount="number", unit={"type": "string", "default": default})
        return tool(schema, {"require": "amount < 9 or unit == 'JPY'", "otherwise": "confirm"})

    engine = load(rules("CNY"))
    first, second = (engine.check("t", {"amount": 500}) for _ in range(2))
    assert first.user_message().endswith('- amount: 500\n- unit: "CNY"')
    assert engine.check("t", {"amount": 500, "unit": "CNY"}, approved=first.approval)
    write(folder, {"rules.yaml": rules("USD")})
    assert engine.reload() and not engine.check("t", {"amount": 500}, approved=second.approval)


def test_with_an_inbox_only_the_approver_sees_a_private_entry(load):
    rules = tool(SCHEMA, ASK, {"field": "to", "one_of": "payees"})
    engine = load(rules, {"lists/payees.yaml": "- ACCT-1: [acme]"}, inbox=True)
    turn = Toolbox(engine, {"t": dict}).session(**ANN).run({"name": "t", "arguments": CALL})
    assert "ACCT-1" not in repr([turn.user_message, turn.replies, turn.pending[0].to_dict()])
    assert engine.approvals.waiting()[0].arguments["to"] == "ACCT-1"


def test_the_start_of_a_token_approves_nothing(engine):
    token = engine.check("t", CALL).approval
    for near in token[:24], token[:24] + "z" * 8:  # these name the same record in the store
        assert statuses(engine, 1, approved=near) == ["confirm"]
    assert engine.check("t", CALL, approved=token)
