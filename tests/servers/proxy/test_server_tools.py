"""Rules whose definitions come from the server: mistakes, changes on either side, and callers with other tools."""

import time

import pytest

from callvet import LoadError
from tests.servers.proxy.scripted import TOOLS, entry
from tests.servers.proxy.support import RULES, STATELESS, notification, open_rules, said
from tests.support import table, write

RENAMED = [entry("pay", sum="number", to="string"), *TOOLS[1:]]
CHANGED = notification("tools/list_changed")
BLOCKING = "tools: {read: {}, pay: {rules: [{field: to, none_of: blocked}]}}"


def change(client, tools):
    client.script.tools = tools
    assert client.from_server(CHANGED) == CHANGED


def edit(client, folder, files):
    write(folder, files)
    is_accepted = client.rules.engine.reload()
    if is_accepted or client.rules.engine.status.held_back:
        assert client.next()["method"] == CHANGED["method"]
    return is_accepted


@table(
    "rule, words",
    {
        "a misspelt kind": ("{field: amount, amout: {max: 1}}", "amout"),
        "no such list": ("{field: to, one_of: payees}", "payees"),
        "a broken expression": ("{require: amount >}", "cannot be read"),
        "the user's words": ("{field: to, seen: [user]}", "never reach a proxy"),
    },
)
def test_a_mistake_that_needs_no_schema_shows_before_the_server_starts(folder, rule, words):
    write(folder, {"rules.yaml": f"tools: {{pay: {{rules: [{rule}]}}}}"})
    with pytest.raises(LoadError, match=words):
        open_rules(folder)


@table(
    "rules, words",
    {
        "no such argument": (
            "tools: {pay: {rules: [{field: amont, amount: {max: 1}}]}}",
            'no argument "amont"',
        ),
        "no such tool": ("tools: {transfer: {}}", 'the server has no tool named "transfer"'),
        "in a group": ("shared: [{tools: ['p*'], rules: [{field: sum, amount: {max: 1}}]}]", '"sum"'),
        "an empty group": ("shared: [{tools: ['x*'], rules: [{require: 'true'}]}]", '"x*"'),
    },
)
def test_any_other_shows_at_the_first_list_and_nothing_runs(connect, rules, words):
    client = connect(rules)
    assert words in client.request("tools/list")["error"]["message"]
    assert (said(client.call("pay")), client.script.calls()) == (-32603, [])


def test_only_the_tool_that_no_longer_fits_is_refused_and_edits_go_on(connect, folder, caplog):
    client = connect()
    client.tools()
    change(client, RENAMED)
    assert "no longer fit" in said(client.call("pay", {"sum": 500})) and '"amount"' in caplog.text
    assert (said(client.call("read")), list(client.tools())) == ("ran", ["read", "wipe", "act"])
    assert edit(client, folder, {"rules.yaml": RULES.replace("act: {}", "secret: {}")})
    assert list(client.tools()) == ["read", "wipe", "secret"]
    assert not edit(client, folder, {"rules.yaml": RULES.replace("act: {}", "act: {sensitive: [nothing]}")})
    assert edit(client, folder, {"rules.yaml": RULES.replace("field: amount", "field: sum")})
    assert [said(client.call("pay", {"sum": sum}))[:3] for sum in (5, 500)] == ["ran", "ref"]
    assert not edit(client, folder, {"rules.yaml": RULES})


def test_an_edit_made_ahead_of_the_server_goes_live_with_it(connect, folder):
    client = connect()
    client.tools()
    assert not edit(client, folder, {"rules.yaml": RULES.replace("field: amount", "field: sum")})
    change(client, RENAMED)
    client.send({"jsonrpc": "2.0", "id": "l", "method": "tools/list"})
    client.until(lambda: len(client.inbox) == 2)
    client.inbox.clear()
    assert [said(client.call("pay", {"sum": sum}))[:3] for sum in (5, 500)] == ["ran", "ref"]


def test_a_tool_may_go_and_come_back_though_other_rules_mention_it(connect):
    client = connect("tools: {read: {}, pay: {rules: [{field: to, seen: [read]}]}}")
    client.tools()
    change(client, TOOLS[:1])
    assert (list(client.tools()), said(client.call("read")), said(client.call("pay"))) == (
        ["pay"],
        -32602,
        "ran",
    )
    change(client, TOOLS)
    assert said(client.call("read")) == "ran"


def test_a_new_tool_that_a_group_does_not_fit_is_refused_alone(connect):
    client = connect("shared: [{tools: ['p*'], rules: [{field: amount, amount: {max: 1}}]}]")
    client.tools()
    change(
        client,
        [
            *TOOLS,
            entry("post", sum="number"),
            entry("put", amount="number"),
            {"name": "pop", "inputSchema": 5},
        ],
    )
    assert list(client.tools()) == ["pay", "put"]
    assert [said(client.call(name)) == "ran" for name in ("post", "pop", "put")] == [False, False, True]


def test_a_stateless_list_is_fetched_again_once_its_time_is_up(connect, monkeypatch):
    client = connect(RULES, STATELESS)
    client.script.results["tools/list"] = [{"tools": TOOLS, "ttlMs": 0}]
    client.script.tools = RENAMED
    assert [said(client.call("pay")), said(client.call("pay"))] == ["ran", "ran"]
    monkeypatch.setattr(time, "monotonic", lambda own=time.monotonic: own() + 2)
    assert "no longer fit" in said(client.call("pay"))


@table(
    "tools, expected",
    {
        "a wider schema": ([entry("pay", amount="number", to="string", memo="string")], "ran"),
        "unfit": (RENAMED[:1], "ref"),
    },
)
def test_the_live_schema_is_enforced_and_not_the_folders_copy(connect, tools, expected):
    client = connect(
        "    import: [tools.json]" + RULES, tools=[*tools, TOOLS[1]], files={"tools.json": TOOLS}
    )
    assert said(client.call("pay", {"memo": "hi"}))[:3] == expected
    assert (said(client.call("read")), said(client.call("wipe"))) == ("ran", -32602)


def test_parameters_that_the_rules_write_are_in_force(connect):
    client = connect(
        "tools: {read: {parameters: {type: object, properties: {id: {type: string, maxLength: 2}}}}}"
    )
    assert [said(client.call("read", {"id": id}))[:3] for id in ("ab", "abc")] == ["ran", "ref"]


def test_each_caller_is_held_to_its_own_list_and_hears_of_no_other(connect):
    client = connect()
    client.tools()
    narrow = entry("read", id={"enum": ["public"]})
    other = connect(beside=client, tools=[narrow])
    for _ in range(2):
        assert [said(each.call("read", {"id": "mine"}))[:3] for each in (client, other)] == ["ran", "ref"]
    assert list(other.tools()) == ["read"] and "pay" not in other.call("xyz")["error"]["message"]
    assert (client.inbox, other.inbox) == ([], [])


@pytest.mark.parametrize("own, expected", [("medium", "ran"), ("medium\n        mode: enforce", "ref")])
def test_in_observe_mode_an_unfit_tool_runs_unless_it_is_always_enforced(connect, own, expected):
    client = connect(RULES.replace("pay:", f"pay:\n        risk: {own}"), mode="observe")
    client.tools()
    change(client, RENAMED)
    assert said(client.call("pay", {"sum": 500}))[:3] == expected


@pytest.mark.parametrize("mode", ["enforce", "observe"])
@table(
    "own, changes",
    {
        "hidden and unfit": ("when: context.admin", [RENAMED]),
        "hidden and unlisted": ("when: context.admin", [TOOLS[1:]]),
        "always enforced and unlisted": ("mode: enforce", [TOOLS[1:]]),
        "unfit and then unlisted": ("mode: enforce", [RENAMED, TOOLS[1:]]),
    },
)
def test_a_tool_that_the_caller_should_not_know_of_stays_unknown(connect, mode, own, changes):
    client = connect(RULES.replace("pay:", f"pay:\n        {own}"), mode=mode, context={"admin": False})
    client.tools()
    for tools in changes:
        change(client, tools)
        assert "pay" not in client.tools()
    reply = client.call("pay", {"sum": 500})
    assert (said(reply), client.script.calls()) == (-32602, [])
    if mode == "enforce":
        assert reply["error"]["message"] == client.call("xyz")["error"]["message"].replace("xyz", "pay")


def test_a_held_back_blocklist_blocks_old_and_new_through_a_change_of_the_server(connect, folder):
    names = [f"old{number}" for number in range(50)]
    client = connect(BLOCKING, files={"lists/blocked.txt": "\n".join(names)})
    client.tools()
    assert not edit(client, folder, {"lists/blocked.txt": "eve"})
    change(client, [*TOOLS, entry("more")])
    assert [said(client.call("pay", {"to": to}))[:3] for to in ("old7", "eve", "bob")] == [
        "ref",
        "ref",
        "ran",
    ]


def test_a_blocklist_that_was_cut_between_two_runs_is_held_back(connect):
    first = connect(
        BLOCKING, files={"lists/blocked.txt": "\n".join(f"old{n}" for n in range(50))}, watch=True
    )
    first.tools()
    first.rules.engine.live.close()
    second = connect(BLOCKING, files={"lists/blocked.txt": "eve"}, watch=True)
    assert said(second.call("pay", {"to": "old7"})).startswith("refused")
