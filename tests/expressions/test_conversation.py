import pytest

from callvet import Engine, History, LoadError, lookup
from callvet.history import limits
from tests.support import obj, outcome, table, write

SO_FAR = [
    {
        "tool": "get_order",
        "arguments": '{"id": "W1"}',
        "result": '{"id": "W1", "status": "pending", "total": 0.3}',
    },
    {"tool": "get_order", "arguments": {"id": "W2"}, "result": "id: W2\nstatus: pending"},
    {"tool": "get_order", "arguments": {"id": "W3"}, "result": {"id": "W3"}, "error": True},
    {"tool": "shop_cancel_order", "arguments": {"id": "W2"}, "result": {"id": "W2", "status": "cancelled"}},
    {"tool": "functions.Note", "arguments": {"id": "W1"}, "result": "Noted."},
]


@pytest.fixture
def load(tmp_path):
    def load(condition, plugins=(), **options):
        tools = {
            name: {"parameters": obj(id="string")} for name in ("get_order", "shop.cancel_order", "note")
        }
        tools["t"] = {"parameters": obj("id", id="string"), "rules": [{"require": condition}], **options}
        write(tmp_path, {"r.yaml": {"tools": tools}})
        return Engine(tmp_path, plugins=plugins)

    return load


@pytest.mark.parametrize(
    "condition",
    [
        "latest('get_order', 'id', id).status == 'pending'",
        "latest('get_order', 'id', id).total == 0.1 + 0.2",
        "latest('*_order', 'id', 'W2').status == 'cancelled'",
        "latest(['note', 'get_order'], 'id', 'W2').status == 'pending'",
        "latest('*', 'id', 'W3') == null and not has(latest('*', 'id', 'W3').status)",
        "[c.arguments.id for c in calls('get_*')] == ['W1', 'W2']",
        "[c.tool for c in calls('*')][2] == 'shop.cancel_order' and len(calls('shop.cancel_order')) == 1",
        "calls('note')[-1].result == 'Noted.'",
        "calls('t') == [] and get(calls('t'), -1) == null",
        "{c.arguments.id: c.result for c in calls('*_order')}.W2.status == 'cancelled'",
        "{n: n * 2 for n in [1.0, 2] if n < 2}[1] == 2",
    ],
)
def test_true(load, condition):
    assert load(condition).check("t", {"id": "W1"}, history=SO_FAR).ok
    assert outcome(load(f"not ({condition})").check("t", {"id": "W1"}, history=SO_FAR)) == "not_met"


@pytest.mark.parametrize("condition", ["calls('get_order') == []", "latest('get_order', 'id', 'W1') == null"])
def test_neither_no_history_nor_a_forgotten_one_is_empty(load, monkeypatch, condition):
    monkeypatch.setattr(limits, "KEPT_EVENTS", 1)
    engine = load(condition)
    verdicts = [engine.check("t", {"id": "a"}, history=h) for h in (History(), [], None, SO_FAR)]
    assert [outcome(verdict) for verdict in verdicts] == [
        {"id": "a"},
        {"id": "a"},
        "rule_error",
        "rule_error",
    ]
    assert "did not supply it" in verdicts[2].feedback() and "Read the record again" in verdicts[3].feedback()


@table(
    "condition, words",
    {
        "no such tool": ("calls('get_ordr') == []", 'did you mean "get_order"'),
        "no such pattern": ("latest('list_*', 'id', id) == null", "no tool is named"),
        "a pattern from the call": ("calls(id) == []", "written in quotes"),
        "a key from the call": ("latest('*', id, id) == null", "written in quotes"),
        "too few arguments": ("latest('*', 'id') == null", "latest"),
        "a list as the value": ("latest('*', 'id', [id]) == null", "list"),
        "a misspelt part of a call": (
            "all(c.argument == null for c in calls('*'))",
            'did you mean "arguments"',
        ),
        "a misspelt function": ("lastest('*', 'id', id) == null", 'did you mean "latest"'),
        "a list as a key": ("len({[n]: n for n in [1]}) == 1", "list"),
    },
)
def test_mistakes(load, condition, words):
    with pytest.raises(LoadError, match=words):
        load(condition)


def test_a_tools_when_cannot_read_the_conversation(load):
    with pytest.raises(LoadError, match="a tool's when"):
        load("true", when="calls('*') == []")


def test_a_hosts_lookup_of_the_same_name_comes_first(load):
    assert load("latest(id) == 'a!'", [lookup("latest")(lambda id: id + "!")]).check("t", {"id": "a"}).ok
