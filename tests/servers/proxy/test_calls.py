import json
from decimal import Decimal

import pytest

from tests.servers.proxy.scripted import META, TOOLS, entry, text
from tests.servers.proxy.support import LEGACY, RULES, STATELESS, call, notification, request, said
from tests.support import table, write

BUDGET = """
    tools:
      pay:
        on_error: {on_error}
        rules: [{{id: once, budget: {{max: 1, per: conversation}}}}]
"""
ONCE = BUDGET.format(on_error="keep").replace("on_error: keep", "risk: medium")
SEEN = """
    tools:
      read: {}
      act: {}
      pay:
        rules: [{field: to, seen: [read]}]
"""


def test_the_list_has_the_named_tools_with_their_rules_and_the_servers_own_fields(connect, version):
    client = connect(RULES, version)
    result = client.request("tools/list")["result"]
    pay = result["tools"][0]
    assert [tool["name"] for tool in result["tools"]] == ["pay", "read", "wipe", "act"]
    assert pay | {"inputSchema": None} == TOOLS[0] | {"inputSchema": None}
    assert pay["inputSchema"]["properties"]["amount"]["maximum"] == 100
    assert pay["inputSchema"]["properties"]["to"] == {
        "type": "string",
        "x-mcp-header": "To",
        "enum": ["Zoë", "bob"],
    }
    caching = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    assert result == {"tools": result["tools"]} | (caching if version == STATELESS else {})


def test_a_call_with_no_listing_before_it_is_checked(connect, version):
    client = connect(RULES, version)
    reply = client.call("pay", {"amount": 500})
    assert said(reply).startswith("refused: pay was not run") and "100" in said(reply)
    assert reply["result"].get("resultType") == ("complete" if version == STATELESS else None)
    assert client.script.calls() == []
    assert said(client.call("read", {"id": "1"})) == "ran"


def test_the_server_gets_the_corrected_call_and_the_model_a_note(connect, version):
    client = connect(RULES, version)
    client.script.results["pay"] = [text("ran", structuredContent={"n": 1}, extra=True)]
    result = client.call("pay", {"amount": "5", "to": "BOB"}, vendor={"a": 1}, _meta={"trace": "t"})["result"]
    (sent,) = client.script.calls()
    assert (sent["arguments"], sent["vendor"], sent["_meta"]["trace"]) == (
        {"amount": 5, "to": "bob"},
        {"a": 1},
        "t",
    )
    assert (result["structuredContent"], result["extra"]) == ({"n": 1}, True)
    assert [block["text"] == "ran" for block in result["content"]] == [True, False]
    assert "bob" in result["content"][1]["text"]


@pytest.mark.parametrize(
    "number", ["1.10", "0.1234567890123456789012345", "12345678901234567890123", "1E+30"]
)
def test_numbers_keep_every_digit_both_ways(connect, number):
    client = connect("tools: {pay: {}}")
    exact = json.loads(number, parse_float=Decimal)
    client.script.results["pay"] = [text("ran", structuredContent={"n": exact})]
    reply = client.call(
        "pay", {"amount": exact, "to": 5}, vendor=exact
    )  # `to` is corrected, so there is a note
    assert client.raw[-1].count(number.encode()) == 2
    assert (str(reply["result"]["structuredContent"]["n"]), len(reply["result"]["content"])) == (number, 2)


def test_digits_that_a_float_loses_cannot_get_past_a_bound(connect):
    client = connect("tools: {pay: {rules: [{field: amount, schema: {maximum: 100}}]}}")
    replies = [
        client.call("pay", {"amount": Decimal(f"{n}.000000000000000001"), "to": "a"}) for n in (99, 100)
    ]
    assert [bool(each["result"].get("isError")) for each in replies] == [False, True]
    assert "too many digits" in replies[1]["result"]["content"][0]["text"]


@table(
    "name",
    {"not in the rules": "secret", "not on the server": "nothing", "misspelt": "Pay", "hidden": "wipe"},
)
def test_an_unknown_tool_is_a_protocol_error(connect, name):
    client = connect("tools: {pay: {}, wipe: {when: context.role == 'admin'}}", context={"role": "clerk"})
    error = client.call(name)["error"]
    assert error["code"] == -32602 and name in error["message"]
    assert (client.script.calls(), list(client.tools())) == ([], ["pay"])


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_a_providers_name_for_one_tool_does_not_reach_another(connect, mode):
    client = connect(f"tools: {{a.b: {{mode: {mode}}}}}", tools=[entry("a.b"), entry("a_b")])
    assert (said(client.call("a_b")), said(client.call("a.b"))) == (-32602, "ran")
    assert ([each["name"] for each in client.script.calls()], list(client.tools())) == (["a.b"], ["a.b"])


def test_json_text_that_a_server_might_decode_is_refused(connect):
    rules = "tools: {send: {rules: [{field: to, none_of: [eve]}]}}"
    either = {"type": ["string", "array"], "items": {"type": "string"}}
    client = connect(rules.replace("field: to", "field: to.*"), tools=[entry("send", to=either)])
    assert said(client.call("send", {"to": '["eve"]'})).startswith("refused")
    assert client.script.calls() == []


def test_observe_mode_changes_nothing_and_logs_the_verdict(connect, version, tmp_path):
    client = connect(RULES, version, mode="observe", log=tmp_path / "log.jsonl")
    calls = [("pay", {"amount": "500", "x": Decimal("1.50")}), ("wipe", {}), ("secret", {}), ("Pay", {})]
    assert list(client.tools().values()) == TOOLS
    assert [said(client.call(*each)) for each in calls] == ["ran"] * 4
    assert [(each["name"], each["arguments"]) for each in client.script.calls()] == calls
    assert '"reject"' in (tmp_path / "log.jsonl").read_text().splitlines()[0]


@table(
    "result, on_error, is_given_back",
    {
        "done": (text("ok"), "release", False),
        "an error result": (text("no", isError=True), None, False),
        "an error result, released": (text("no", isError=True), "release", True),
        "a protocol error": ({"code": -32603, "message": "no"}, None, False),
        "the client's error, passed on": ({"code": -32601, "message": "no sampling"}, None, False),
        "sent to a URL first": ({"code": -32042, "message": "no"}, None, True),
        "a header mismatch": ({"code": -32020, "message": "no"}, None, True),
        "refused by the SDK": (
            text("Error executing tool pay: 1 validation error for payArguments\n", isError=True),
            None,
            True,
        ),
    },
)
def test_a_budget_comes_back_only_if_nothing_happened(connect, result, on_error, is_given_back):
    client = connect(BUDGET.format(on_error=on_error) if on_error else ONCE)
    client.script.results["pay"] = [result]
    assert result in client.call("pay").values()
    assert (said(client.call("pay")) == "ran") == is_given_back


def test_a_cancelled_call_gets_no_reply_and_a_risky_one_is_not_simply_repeated(connect, version):
    client = connect("tools: {act: {risk: high}}", version, can={})
    client.send(hanging := call("act", {"how": "hang"}, version))
    client.until(client.script.calls)
    client.send(cancel := notification("cancelled", requestId=hanging["id"], reason="enough"))
    client.settle()
    assert (client.inbox, client.script.received[-1]) == ([], cancel)
    assert "approval" in said(client.call("act", {"how": "hang"}))


def test_results_are_history_for_their_own_conversation_alone(connect, version):
    client = connect(SEEN, version)
    other = connect(version=version, beside=client)
    client.script.results["read"] = [text("ACCT-1", isError=True), text('{"payee": "ACCT-2"}')]
    client.call("read"), client.call("read")
    outcomes = [
        said(each.call("pay", {"to": to})) == "ran" for each in (client, other) for to in ("ACCT-1", "ACCT-2")
    ]
    assert outcomes == [False, True, False, False]


def test_calls_sent_at_once_are_each_checked_on_the_last_ones_result(connect):
    client = connect(SEEN)
    client.send(hanging := call("act", {"how": "hang"}))
    client.script.results["read"] = [text("ACCT-2")]
    client.send(call("read", {}))
    client.send(call("pay", {"to": "ACCT-2"}))
    client.until(client.script.calls)
    assert "echo" in client.request("ping")["result"] and len(client.script.calls()) == 1
    client.send(notification("cancelled", requestId=hanging["id"]))
    assert [said(client.next()), said(client.next())] == ["ACCT-2", "ran"]


def test_the_result_of_a_task_is_history_and_carries_the_note(connect):
    client = connect(SEEN)
    handle = {"task": {"taskId": "t1", "status": "working"}}
    client.script.results = {"read": [handle], "tasks/result": [text("ACCT-2")]}
    assert client.call("read", {"id": 7}, task={})["result"] == handle
    assert said(client.call("pay", {"to": "ACCT-2"})).startswith("refused")
    assert len(client.request("tasks/result", taskId="t1")["result"]["content"]) == 2
    assert said(client.call("pay", {"to": "ACCT-2"})) == "ran"


@table(
    "task, is_given_back",
    {
        "failed": ({"status": "failed"}, True),
        "cancelled": ({"status": "cancelled"}, False),
        "an error result": ({"status": "completed", "result": text("no", isError=True)}, True),
        "done": ({"status": "completed", "result": text("ok")}, False),
    },
)
def test_a_task_that_was_not_asked_for_ends_later(connect, task, is_given_back):
    client = connect(BUDGET.format(on_error="release"), STATELESS)
    handle = {"resultType": "task", "taskId": "t1", "status": "working"}
    client.script.results = {"pay": [handle], "tasks/get": [{"taskId": "t1", **task}]}
    assert client.call("pay")["result"] == handle
    assert client.request("tasks/get", taskId="t1")["result"] == {"taskId": "t1", **task}
    assert (said(client.call("pay")) == "ran") == is_given_back


@pytest.mark.parametrize("code", [-32601, -32602, -32022])
def test_a_failure_to_fetch_a_tasks_result_gives_no_budget_back(connect, code):
    client = connect(BUDGET.format(on_error="release"))
    client.script.results = {"pay": [{"task": {"taskId": "t1"}}], "tasks/result": [{"code": code}]}
    client.call("pay")
    assert said(client.request("tasks/result", taskId="t1")) == code
    assert said(client.call("pay")).startswith("refused")


def test_a_late_reply_to_a_cancelled_request_cannot_pass_for_that_of_a_call(connect, version):
    client = connect(RULES, version)
    client.send(hanging := call("act", {"how": "hang"}, version))
    client.until(client.script.calls)
    client.send(notification("cancelled", requestId=hanging["id"]))
    client.settle()
    assert said(client.ask(call("read", {}, version) | {"id": hanging["id"]})) == -32600
    assert said(client.call("read")) == "ran"


@table(
    "arguments, runs",
    {
        "beside the declared key": ({"amount": 5, "Amount": 500}, False),
        "in its place": ({"AMOUNT": 500}, False),
        "in an item": ({"lines": [{"amount": 5}, {"amounT": 500}]}, False),
        "other extra keys": ({"amount": 5, "_amount": 500, "more": {"Amount": 500}}, True),
    },
)
def test_an_extra_key_that_a_server_might_take_for_a_declared_one_is_refused(connect, arguments, runs):
    line = {"type": "object", "properties": {"amount": {"type": "number"}}, "additionalProperties": True}
    schema = line | {"properties": line["properties"] | {"lines": {"type": "array", "items": line}}}
    rules = "tools: {pay: {rules: [{field: [amount, lines.*.amount], amount: {max: 100}}]}}"
    client = connect(rules, tools=[{"name": "pay", "inputSchema": schema}])
    assert ('taken for "amount"' in said(client.call("pay", arguments))) != runs
    assert bool(client.script.calls()) == runs


def test_a_refused_task_is_a_task_that_failed(connect):
    client = connect()
    reply = client.call("pay", {"amount": 500}, task={})
    id = reply["result"]["task"]["taskId"]
    assert client.request("tasks/get", taskId=id)["result"]["status"] == "failed"
    assert said(client.request("tasks/result", taskId=id)) == said(reply)
    assert [
        each for each in client.script.received if each["method"].startswith(("tasks", "tools/call"))
    ] == []


def test_all_else_passes_whole_in_both_directions(connect):
    client = connect()
    assert client.hello["result"]["capabilities"] == {"tools": {"listChanged": True}}
    sent = request("vendor/thing", {"n": Decimal("1.50"), "_meta": {"progressToken": 4}}) | {"more": None}
    assert client.ask(sent)["params"]["progressToken"] == 4
    assert (client.next()["result"], client.script.received[-1]) == ({"echo": sent["params"]}, sent)
    question = request("sampling/createMessage", {"messages": []}, id=0)
    assert client.from_server(question) == question
    client.send(reply := {"jsonrpc": "2.0", "id": 0, "result": {"model": "m"}})
    assert client.script.received[-1] == reply


@pytest.mark.parametrize("server_listens", [True, False])
def test_a_stateless_client_hears_of_an_edit_only_if_it_asked(connect, folder, server_listens):
    client = connect(RULES, STATELESS)
    client.tools()
    client.request("subscriptions/listen", notifications={"promptsListChanged": True})
    if not server_listens:
        client.script.answer = lambda m: [{"jsonrpc": "2.0", "id": m["id"], "error": {"code": -32601}}]
    asking = request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, STATELESS)
    assert client.ask(asking)["params"]["notifications"] == {"toolsListChanged": True}
    write(folder, {"rules.yaml": "tools: {read: {}}"})
    client.rules.engine.reload()
    assert client.next() == notification("tools/list_changed", _meta={f"{META}subscriptionId": asking["id"]})
    assert client.inbox == []


@table(
    "pages",
    {
        "a cursor that comes again": [{"tools": [], "nextCursor": "a"}] * 3,
        "no tools": [{}],
        "an error": [{"code": -32000, "message": "no"}],
    },
)
def test_a_call_does_not_run_if_the_tools_cannot_be_listed(connect, pages):
    client = connect(RULES, LEGACY)
    client.script.results["tools/list"] = list(pages)
    assert ("error" in client.call("read"), client.script.calls()) == (True, [])
