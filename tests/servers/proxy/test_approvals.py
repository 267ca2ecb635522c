import time

import pytest

from tests.servers.proxy.scripted import text
from tests.servers.proxy.support import LEGACY, RULES, STATELESS, answer, call, notification, said
from tests.support import table

WHAT = {"what": "disk"}
YES = {"callvet": {"action": "accept"}}


def decide(client, action):
    asked = client.call("wipe", WHAT)
    if client.version != STATELESS:
        assert "disk" in asked["params"]["message"]
        return client.ask(answer(asked, action))
    assert "disk" in asked["result"]["inputRequests"]["callvet"]["params"]["message"]
    state = asked["result"]["requestState"]
    return client.call("wipe", WHAT, requestState=state, inputResponses={"callvet": {"action": action}})


@pytest.mark.parametrize("action", ["accept", "decline", "cancel", "nonsense"])
def test_only_a_yes_runs_the_call_and_the_server_sees_nothing_of_the_question(connect, version, action):
    client = connect(RULES, version)
    assert (said(decide(client, action)) == "ran") == (action == "accept")
    assert [set(each) - {"_meta"} for each in client.script.calls()] == [{"name", "arguments"}] * (
        action == "accept"
    )
    assert all("method" in each for each in client.script.received)
    assert said(decide(client, "decline")).startswith("refused")


@table(
    "version, can",
    {
        "no capability": (LEGACY, {}),
        "too old": ("2025-03-26", {"elicitation": {}}),
        "only by URL": (STATELESS, {"elicitation": {"url": {}}}),
    },
)
def test_a_client_that_cannot_be_asked_is_told_why(connect, version, can):
    client = connect(RULES, version, can=can)
    assert "needs a person's approval" in said(client.call("wipe", WHAT))
    assert client.script.calls() == []


def test_messages_go_on_during_a_question_and_a_cancelled_call_withdraws_it(connect):
    client = connect()
    asked = client.ask(waiting := call("wipe", WHAT))
    assert said(client.call("read")) == "ran"
    assert client.ask(notification("cancelled", requestId=waiting["id"])) == notification(
        "cancelled", requestId=asked["id"]
    )
    client.send(answer(asked, "accept"))
    client.settle()
    assert (len(client.script.calls()), client.script.received[-1]["method"]) == (
        1,
        "notifications/cancelled",
    )


def test_a_state_holds_once_for_its_own_call_and_session(connect, monkeypatch):
    client = connect(RULES, STATELESS, context={"user_id": "u1"})
    other = connect(version=STATELESS, beside=client)
    state = client.call("wipe", WHAT)["result"]["requestState"]

    def resume(who=client, name="wipe", arguments=WHAT, state=state):
        return said(who.call(name, arguments, requestState=state, inputResponses=YES))

    wrong = (
        resume(other),
        resume(name="act"),
        resume(arguments={"what": "all"}),
        resume(state="A" + state),
        resume(state=5),
    )
    assert set(wrong) == {-32602}
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + 3601)  # noqa: B008
        assert resume() == -32602
    assert (resume(), resume().startswith("refused")) == ("ran", True)
    assert (len(client.script.calls()), other.script.calls()) == (1, [])


def test_the_servers_own_questions_cost_one_approval_and_one_charge(connect):
    rules = "tools: {wipe: {risk: critical, rules: [{id: b, budget: {max: 1, per: conversation}}]}}"
    client = connect(rules, STATELESS)
    asking = {"resultType": "input_required", "inputRequests": {"sure": {}}}
    client.script.results["wipe"] = [asking | {"requestState": "own"}, asking, text("wiped")]
    reply = decide(client, "accept")
    for number in (1, 2):
        assert reply["result"]["inputRequests"] == {"sure": {}}
        state = reply["result"]["requestState"]
        reply = client.call("wipe", WHAT, requestState=state, inputResponses={"sure": number})
    rounds = [(each.get("requestState"), each.get("inputResponses")) for each in client.script.calls()]
    assert (said(reply), rounds) == ("wiped", [(None, None), ("own", {"sure": 1}), (None, {"sure": 2})])
    assert said(client.call("wipe", WHAT, requestState=state, inputResponses={"sure": 3})).startswith(
        "refused"
    )
    assert said(client.call("wipe", WHAT)).startswith("refused")


def test_with_an_inbox_only_a_decision_there_approves_and_only_for_that_conversation(connect, version):
    client = connect(RULES, version, inbox=True)
    other, approvals = connect(version=version, beside=client), client.rules.engine.approvals
    assert said(client.call("wipe", WHAT)).startswith("refused")
    (waiting,) = approvals.waiting()
    approvals.approve(waiting.id, by="manager")
    assert [said(each.call("wipe", WHAT)) == "ran" for each in (other, client, client)] == [
        False,
        True,
        False,
    ]
