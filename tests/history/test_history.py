import copy
import json
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

import pytest

from callvet.history import limits, parsing
from callvet.history.history import Conventions, ForgottenError, History, Tools
from callvet.wording import LANGUAGES, say

ALL = Tools(("*",))
ORDERS = Tools(("*_order",))


def with_calls(*calls):
    history = History()
    for call in calls:
        history.call(*call)
    return history


MENTIONED = {
    "json": ("W1", {}, '{"orders": ["#W1"]}'),
    "a key": ("card_1", {}, {"methods": {"card_1": {}}}),
    "after an escape": ("W1", {}, '{"note": "a\\nW1"}'),
    "escaped chinese": ("张伟", {}, json.dumps({"name": "张伟"})),
    "yaml with escapes": ("W1", {}, 'note: "a\\nW1"'),
    "yaml with a doubled quote": ("L'Ami Jean", {}, "name: 'L''Ami Jean'"),
    "prose that passes for yaml": ("W1", {}, "Status: shipped # order W1"),
    "a number in a json list": (200, {}, "[100,200]"),
    "built from the arguments' words": ("ada_quill_17", {"first": "Ada", "last": "Quill"}, "ada_quill_17"),
    "a short one inside another argument": (6, {"user": "u_9620"}, {"id": 6}),
}
ECHOES = {
    "as sent": ("W9", {"id": "W9"}, {"id": "W9", "found": False}),
    "arguments as text": ("W9", '{"id": "W9"}', "No order W9."),
    "arguments that do not parse": ("W9", '{"id": "W9', "No order W9."),
    "in another case": ("W9", {"id": "#w9"}, "No order W9."),
    "from inside a text": ("eve@x.com", {"q": "mail from eve@x.com today"}, {"terms": ["eve@x.com"]}),
    "from inside a link": ("evil.com", {"url": "a.com/?q=evil.com"}, "You searched for evil.com"),
    "from a key": ("W9", {"filter": {"W9": True}}, ["W9"]),
    "a number, respelt": (1200, {"amount": 1200.0}, "Sent 1,200.00"),
    "other punctuation": ("ACCT-6", {"q": "acct 6"}, "ACCT-6"),
    "spaces taken out": ("DE893704", {"iban": "DE89 3704"}, {"iban": "DE893704"}),
    "several words": ("Evil Inn", {"name": "Evil Inn"}, {"Evil Inn": "not listed"}),
    "chinese": ("张伟", {"q": "找张伟"}, "没有张伟"),
}


@pytest.mark.parametrize(("value", "arguments", "result"), MENTIONED.values(), ids=MENTIONED)
def test_a_result_is_a_source(value, arguments, result):
    history = with_calls(("find", arguments, result))
    assert history.results_mention(value, ALL)
    assert not history.results_mention(value, ORDERS) and not history.user_said(value)


@pytest.mark.parametrize(("value", "arguments", "result"), ECHOES.values(), ids=ECHOES)
def test_an_echo_is_not(value, arguments, result):
    history = with_calls(("find", arguments, result), ("find", arguments, {"at": value}))
    assert not history.results_mention(value, ALL) and not history.results_hold(value, ALL, ("at",))
    history.call("find", {}, {"at": value})
    history.call("find", arguments, result)
    assert history.results_mention(value, ALL) and history.results_hold(value, ALL, ("at",))


def test_an_error_is_not():
    history = with_calls(
        ("a_order", {}, {"id": "W1"}, True), ("b_order", {}, "Oops: W2"), ("c_order", {}, "W3")
    )
    tools = Tools(("*",), Conventions(re.compile("Oops").match))
    assert [history.results_mention(id, tools) for id in ("W1", "W2", "W3")] == [False, False, True]
    assert history.latest(tools, "id", "W1") is None
    assert [call["tool"] for call in history.calls(tools)] == ["c_order"]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("key", ["model_rejected", "model_failed", "model_confirm", "model_warned"])
def test_callvets_feedback_is_not(language, key):
    feedback = say(language, key, tool="pay") + '\n- payee: "ACCT-666" is wrong.'
    history = with_calls(("pay", {}, feedback))
    history.user(f"Pay W1.\n{feedback}")
    assert history.user_said("W1")
    assert not history.user_said("ACCT-666") and not history.results_mention("ACCT-666", ALL)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_result_is_read_without_the_notes_after_it(language):
    notes = say(language, "model_corrected", tool="get_order") + '\n- id: "W9" became "W1".'
    history = with_calls(("get_order", {}, '{"id": "W1"}\n\n' + notes))
    assert history.latest(ALL, "id", "W1") == {"id": "W1"} and not history.results_mention("W9", ALL)


def test_a_user_may_say_that_something_was_not_run():
    history = History()
    history.user("The backup was not run: retry job J7. 任务 未执行：请重试J8")
    assert history.user_said("J7") and history.user_said("J8")


PAYEES = {
    "payees": [{"iban": "DE1", "note": "or DE2", "n": 7, "tags": ["a"]}],
    "by_id": {"p1": {"iban": "DE3"}},
}
AT_PATH = {
    "through a list": ("DE1", "payees.iban", True),
    "with a star": ("DE1", "payees.*.iban", True),
    "another field": ("DE2", "payees.iban", False),
    "part of the text there": ("DE2", "payees.note", False),
    "another case": ("de1", "payees.iban", False),
    "a number": (7.0, "payees.n", True),
    "a number as text": ("7", "payees.n", True),
    "a list's items": ("a", "payees.tags", True),
    "a mapping's keys": ("p1", "by_id", True),
    "a mapping's values": ("DE3", "by_id.*.iban", True),
    "not at any depth": ("DE3", "iban", False),
}


@pytest.mark.parametrize(("value", "path", "found"), AT_PATH.values(), ids=AT_PATH)
def test_a_path_wants_equality(value, path, found):
    assert with_calls(("get", {}, PAYEES)).results_hold(value, ALL, tuple(path.split("."))) is found


def test_latest_is_the_newest_object_at_any_depth():
    history = with_calls(("list_order", {}, {"orders": [{"id": 1, "v": "listed"}, {"id": 2, "v": "listed"}]}))
    assert history.latest(ORDERS, "id", 1)["v"] == "listed"
    history.call("cancel_order", {"id": 1}, {"id": 1, "v": "cancelled", "lines": [{"id": 1, "v": "line"}]})
    history.call("read_page", {}, {"id": 1, "v": "forged"})
    assert [history.latest(ORDERS, "id", id)["v"] for id in (1, "1", 2.0)] == [
        "cancelled",
        "cancelled",
        "listed",
    ]
    assert [history.latest(ORDERS, "id", id) for id in (3, True, None, [1])] == [None] * 4


def test_results_are_copied_as_they_were_when_the_call_ran():
    @dataclass
    class Order:
        id: UUID
        total: Decimal

    result = [Order(UUID(int=1), Decimal("12.50"))]
    history = with_calls(("get_order", '{"a": 1}', result))
    result.clear()
    order = {"id": str(UUID(int=1)), "total": 12.5}
    assert history.calls(ALL) == [{"tool": "get_order", "arguments": {"a": 1}, "result": [order]}]


def test_nothing_is_parsed_until_a_rule_asks_and_then_only_once(monkeypatch):
    texts = []
    monkeypatch.setattr(parsing, "parsed", lambda text: texts.append(text) or json.loads(text))
    history = with_calls(("get_order", {}, {"id": 1}), ("other", {}, {"id": 2}))
    assert texts == []
    assert history.latest(ORDERS, "id", 1) and history.calls(ORDERS) and history.latest(ORDERS, "id", 1)
    assert texts == ['{"id": 1}']


@pytest.mark.parametrize(
    "restore", [lambda h: h, lambda h: History.from_json(h.to_json())], ids=["live", "stored"]
)
@pytest.mark.parametrize("asked_before", [False, True])
def test_forgetting_causes_only_refusals(monkeypatch, restore, asked_before):
    monkeypatch.setattr(limits, "KEPT_EVENTS", 3)
    history = with_calls(("get_order", {}, {"id": "W1"}))
    history.user("U1")
    if asked_before:
        assert history.latest(ORDERS, "id", "W1") and history.calls(ORDERS)
        assert history.results_mention("W1", ALL) and history.results_hold("W1", ALL, ("id",))
    for call in ("get_order", {}, {"id": "W2"}), ("ping", {}, "a"), ("ping", {}, "b"):
        history.call(*call)
    history = restore(history)
    assert not history.results_mention("W1", ALL) and not history.results_hold("W1", ALL, ("id",))
    assert history.user_said("U1") and history.latest(ORDERS, "id", "W2")
    assert len(history.calls(Tools(("ping",)))) == 2 and history.latest(Tools(("ping",)), "id", "W1") is None
    with pytest.raises(ForgottenError):
        history.latest(ORDERS, "id", "W1")
    with pytest.raises(ForgottenError):
        history.calls(ORDERS)


def test_a_long_conversation_stays_within_its_size(monkeypatch):
    monkeypatch.setattr(limits, "KEPT_CHARACTERS", 1000)
    history = History()
    for n in range(500):
        history.call("get", {}, f"result R{n}")
        history.user(f"message U{n}")
        assert history.results_mention(f"result R{n}", ALL) and history.user_said(f"U{n}")
    assert repr(history) == "<History of 83 user messages and 58 calls>" and not history.user_said("U0")


@pytest.mark.parametrize("result", ['{"id": 1, "pad": "W123 W456"}', object()], ids=["too long", "not data"])
def test_an_older_object_does_not_stand_in_for_a_result_that_cannot_be_read(monkeypatch, result):
    monkeypatch.setattr(limits, "TEXT_CHARACTERS", 25)
    history = with_calls(("get_order", {}, {"id": 1}), ("cancel_order", {}, result))
    assert len(history.calls(ORDERS)) == 2 and not history.results_mention("W4", ALL)
    with pytest.raises(ForgottenError):
        history.latest(ORDERS, "id", 1)
    history.call("get_order", {}, {"id": 1})
    assert history.latest(ORDERS, "id", 1)


@pytest.mark.parametrize(
    "restore",
    [lambda h: History.from_json(h.to_json()), lambda h: pickle.loads(pickle.dumps(h)), copy.deepcopy],
)
def test_a_history_can_be_stored(restore):
    history = with_calls(("get_order", {"id": "W9"}, "id: W9\nowner: 张伟\n"), ("odd", {}, "\ud800"))
    history.user("订单W1")
    again = restore(history)
    assert again.calls(ALL) == history.calls(ALL) and again.user_said("W1")
    assert again.results_mention("张伟", ALL) and not again.results_mention("W9", ALL)
    assert "W1" not in repr(again)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not what"),
        ("[]", "not what"),
        ("[" * 100_000, "not what"),
        ('{"version": 1, "user": [1], "calls": [], "forgotten": []}', "not what"),
        ('{"version": 1, "user": [], "calls": [["a"]], "forgotten": []}', "not what"),
        ('{"version": 2}', "newer callvet"),
    ],
    ids=range(6),
)
def test_other_text_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        History.from_json(text)


@pytest.mark.parametrize("seed", range(5))
def test_the_indexes_agree_with_a_scan(monkeypatch, seed):
    monkeypatch.setattr(limits, "KEPT_EVENTS", 12)
    rng, history, calls = random.Random(seed), History(), []

    def words(most):
        return " ".join(rng.choices("abcdef", k=rng.randint(1, most)))

    for _ in range(400):
        calls.append((rng.choice(["a_order", "other"]), {"q": words(2)}, {"text": words(4)}))
        history.call(*calls[-1])
        for value in [words(3) for _ in range(rng.randrange(3))]:
            own = [r["text"] for t, a, r in calls[-12:] if t == "a_order" and value not in a["q"]]
            assert history.results_mention(value, ORDERS) == any(value in text for text in own)
            assert history.results_hold(value, ORDERS, ("text",)) == (value in own)


def test_threads_may_share_one():
    history = History()

    def work(n):
        history.call("get_order", {}, {"id": n})
        return history.latest(ORDERS, "id", n) == {"id": n} and history.results_mention(n, ALL)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(1000)))
