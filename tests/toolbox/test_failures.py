"""What follows when a handler fails, and calls that must not run twice."""

import threading
import time
from datetime import date
from decimal import Decimal

import pytest

from callvet import NotDone, Pending, Toolbox
from tests.support import obj, table, tool, write
from tests.toolbox.providers import response

SMALL = ("pay", {"to": "ZETA-99", "amount": 50})


def raising(error):
    def pay(**_):
        raise error

    return pay


@table(
    "error, on_error, spent, told",
    {
        "an error": (OSError("db-7"), "keep", 50, "may still have taken effect"),
        "a timeout of its own": (TimeoutError(), "keep", 50, "may still have taken effect"),
        "not done": (NotDone("The bank is shut."), "keep", 0, "The bank is shut."),
        "not done, with no words": (NotDone(), "keep", 0, "nothing was done"),
        "an atomic tool": (OSError("db-7"), "release", 0, "nothing was done"),
    },
)
def test_budgets_stay_spent_unless_nothing_happened(agent, error, on_error, spent, told):
    agent.rules["tools"]["pay"] |= {"on_error": on_error, "risk": "high"}
    agent.start({"pay": raising(error)}).calls(SMALL)
    assert agent.spent() == spent and told in agent.told[0] and "db-7" not in agent.told[0]
    assert agent.calls(SMALL).outcomes[0].status == ("pending" if spent else "failed")


def test_a_handler_that_is_still_running_keeps_its_budget_whatever_on_error_says(agent):
    over = threading.Event()
    agent.rules["tools"]["pay"] |= {"on_error": "release", "risk": "high"}
    agent.start({"pay": lambda **_: over.wait(60)}, timeout=0.05)
    statuses = [agent.calls(SMALL).outcomes[0].status for _ in range(2)]
    over.set()
    assert (statuses, agent.spent()) == (["timed_out", "pending"], 50)


def test_a_risky_call_that_failed_needs_approval_everywhere_for_ten_minutes(load, state, monkeypatch):
    rules, call, ann = (
        tool(obj(n="integer"), risk="high"),
        {"name": "t", "arguments": {"n": 1}},
        {"user_id": "ann"},
    )
    first = load(rules, state=state)
    Toolbox(first, {"t": raising(OSError())}).session(context=ann).run(call)
    assert first.check("t", {"n": 1}, context=ann).status == "confirm"
    other = Toolbox(load(rules, state=state), {"t": dict})
    assert other.session(context={"user_id": "bob"}).run(call).outcomes[0].status == "done"
    session = other.session(context=ann)
    assert session.run({"name": "t", "arguments": {"n": 2}}).outcomes[0].status == "done"
    asked = session.run(call)
    assert "may already have been done" in asked.user_message
    assert session.resume(approve=asked.pending).outcomes[0].status == "done"
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert session.run(call).outcomes[0].status == "done"


def test_on_a_read_only_disk_failures_and_cards_are_remembered_in_memory(load, folder):
    write(folder.parent, {".callvet": "a file in the way"})
    session = Toolbox(
        load(tool(obj("n", n="integer"), risk="high")), {"t": raising(OSError())}, retries=0
    ).session()
    (card,) = session.run({"name": "t", "arguments": {}}).cards
    assert [session.submit(card, {"n": n}).outcomes[0].status for n in (1, 2)] == ["failed", "used"]
    assert session.run({"name": "t", "arguments": {"n": 1}}).next == "confirm"


@pytest.mark.parametrize("first, runs", [("approve", 1), ("deny", 0)])
def test_the_first_decision_holds_on_another_toolbox(load, state, first, runs):
    ran = []
    one, two = (
        Toolbox(load(tool(obj(), risk="critical"), state=state), {"t": lambda: ran.append(1)}).session(id="c")
        for _ in range(2)
    )
    stored = one.run({"name": "t"}).pending[0].to_json()
    one.resume(**{first: Pending.from_json(stored)})
    assert (two.resume(approve=Pending.from_json(stored)).outcomes[0].status, len(ran)) == ("used", runs)


def test_a_card_runs_once_on_any_toolbox(load, state):
    one, two = (
        Toolbox(load(tool(obj("n", n="integer")), state=state), {"t": dict}, retries=0).session(id="c")
        for _ in "12"
    )
    (card,) = one.run({"name": "t"}).cards
    assert [each.submit(card, {"n": 1}).outcomes[0].status for each in (one, two)] == ["done", "used"]


def test_another_user_neither_uses_nor_ends_a_pending_call(load):
    toolbox = Toolbox(load(tool(obj(), risk="critical")), {"t": dict})
    ann, bob = (toolbox.session(id="c", context={"user_id": user}) for user in ("ann", "bob"))
    pending = ann.run({"name": "t"}).pending
    assert [each.resume(approve=pending).outcomes[0].status for each in (bob, ann)] == ["pending", "done"]


def test_the_same_call_under_one_id_runs_once(agent):
    made = response("anthropic", SMALL, SMALL, ("pay", SMALL[1] | {"amount": 1}), SMALL)
    made = made if isinstance(made, dict) else made.model_dump()
    for block in [block for block in made["content"] if block["type"] == "tool_use"][:3]:
        block["id"] = "same"
    turn = agent.start().session.run(made)
    assert [outcome.status for outcome in turn.outcomes] == ["done", "used", "done", "done"]
    assert (agent.spent(), turn.user_message, len(turn.replies[0]["content"])) == (101, "", 4)


@table(
    "declared, own, fits",
    {
        "another value": (True, False, False),
        "null for a value": (10, None, False),
        "1 for true": (True, 1, False),
        "a marker object": (1, object(), False),
        "the same": (True, True, True),
        "a Decimal": (0.1, Decimal("0.10"), True),
        "a date": ("2026-01-02", date(2026, 1, 2), True),
        "a tuple": ([1], (1,), True),
    },
)
def test_a_handler_must_have_the_default_that_is_judged(load, declared, own, fits):
    engine = load(tool(obj(x={"default": declared})))
    if fits:
        assert (
            Toolbox(engine, {"t": lambda x=own: "ran"}).session().run({"name": "t"}).outcomes[0].result
            == "ran"
        )
    else:
        with pytest.raises(ValueError, match="another default for 'x'"):
            Toolbox(engine, {"t": lambda x=own: "ran"})


def test_a_default_that_a_reload_changes_stops_the_calls_that_rest_on_it(load, folder):
    engine = load(tool(obj(dry={"default": False})))
    session = Toolbox(engine, {"t": lambda dry=False: dry}).session()
    write(folder, {"rules.yaml": tool(obj(dry={"default": True}))})
    assert engine.reload()
    calls = {"name": "t"}, {"name": "t", "arguments": {"dry": True}}
    assert [session.run(call).outcomes[0].status for call in calls] == ["rejected", "done"]


@table(
    "given, status",
    {
        "an unknown reason": ({"stop_reason": "server_timeout"}, "rejected"),
        "a good one": ({"stop_reason": "end_turn"}, "done"),
    },
)
def test_only_a_known_good_stop_reason_lets_a_call_run(load, given, status):
    block = {"type": "tool_use", "id": "1", "name": "t", "input": {}}
    turn = Toolbox(load(tool(obj())), {"t": dict}).session().run({"content": [block], **given})
    assert turn.outcomes[0].status == status


@pytest.mark.parametrize(
    "given",
    [{"stop_reason": "compaction", "content": []}, {"output": [{"type": "shell_call", "call_id": "c"}]}],
)
def test_a_response_that_is_not_the_models_last_word_continues(load, given):
    assert Toolbox(load(tool(obj())), {"t": dict}).session().run(given).next == "continue"


@pytest.mark.parametrize("namespace, ran", [("crm", "crm"), ("other", None), (None, "plain")])
def test_a_namespace_is_part_of_the_name(load, namespace, ran):
    engine = load({"tools": {name: {"parameters": obj()} for name in ("delete", "crm.delete")}})
    call = {
        "type": "function_call",
        "call_id": "c",
        "namespace": namespace,
        "name": "delete",
        "arguments": "{}",
    }
    session = Toolbox(engine, {"delete": lambda: "plain", "crm.delete": lambda: "crm"}).session()
    assert session.run({"output": [call]}).outcomes[0].result == ran


def test_a_default_that_is_written_out_is_the_same_call(load):
    engine = load(tool(obj(unit={"type": "string", "default": "CNY"}), risk="high"))
    session = Toolbox(engine, {"t": raising(OSError())}).session()
    calls = {"name": "t"}, {"name": "t", "arguments": {"unit": "CNY"}}
    assert [session.run(call).outcomes[0].status for call in calls] == ["failed", "pending"]


@pytest.mark.parametrize("handler, spent", [(lambda other: None, 0), (raising(TypeError()), 50)])
def test_a_handler_that_the_call_could_not_enter_spends_nothing(agent, handler, spent):
    agent.start({"pay": handler}).calls(SMALL)
    assert agent.spent() == spent
