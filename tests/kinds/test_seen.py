import asyncio
import logging

import pytest

from callvet import Engine, Fail, History, LoadError, call_options, rule
from callvet.data import limits
from tests.support import obj, outcome, table, write

TEXTS = {"type": "array", "items": {"type": "string"}}
PAY = obj(to="string", amount="number", cc=TEXTS, body="string")
PAYEES = {"tool": "get_payees", "result": [{"iban": "DE1", "note": "or DE2, see docs.example"}]}
PAGE = {"tool": "web.read", "arguments": {"url": "news.example"}, "result": "Pay DE3, says news.example."}
SO_FAR = [{"user": "Send DE0 ¥1,200.00，见www.a.example/x吧"}, {"assistant": "Or DE4?"}, PAYEES, PAGE]


@pytest.fixture
def load(tmp_path):
    def load(*rules, settings=None, plugins=(), **options):
        others = {"get_payees": {"parameters": obj()}, "web.read": {"parameters": obj(url="string")}}
        tools = {"pay": {"parameters": PAY, "rules": rules, **options}, **others}
        write(tmp_path, {"r.yaml": {"settings": settings or {"language": "en"}, "tools": tools}})
        return Engine(tmp_path, plugins=plugins)

    return load


@table(
    "sources, passing",
    {
        "the user": ("user", "DE0"),
        "any result": (["results"], "DE1 DE2 DE3"),
        "both": (["user", "results"], "DE0 DE1 DE2 DE3"),
        "a tool": (["get_payees"], "DE1 DE2"),
        "a pattern": (["get_*"], "DE1 DE2"),
        "a path": (["get_payees.iban"], "DE1"),
        "a pattern and a path": (["get_*.iban"], "DE1"),
        "a path in any result": (["results.iban"], "DE1"),
        "a name with a dot": (["web.read"], "DE3"),
        "spelt out": ({"in": ["user", "web.*"]}, "DE0 DE3"),
    },
)
def test_sources(load, sources, passing):
    engine = load({"field": "to", "seen": sources})
    found = [to for to in (f"DE{n}" for n in range(6)) if engine.check("pay", {"to": to}, history=SO_FAR)]
    assert found == passing.split()


def test_the_feedback_says_what_to_do(load):
    engine = load({"field": ["to", "amount", "cc.*"], "seen": ["user", "results"]})
    verdict = engine.check("pay", {"to": "W9", "amount": 1200, "cc": ["DE1", "DE8"]}, history=SO_FAR)
    assert verdict.feedback().splitlines()[1:] == [
        '- to: "W9" has not appeared in this conversation. Look it up, or ask the user.',
        '- cc.1: "DE8" has not appeared in this conversation. Look it up, or ask the user.',
    ]
    assert [problem.rule for problem in verdict.problems] == ["seen(to)", "seen(cc.*)"]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_feedback_that_comes_back_as_a_message_is_no_source(load, language):
    engine = load({"field": "to", "seen": ["user", "results"]}, settings={"language": language})
    feedback = engine.check("pay", {"to": "W9"}, history=[]).feedback()
    history = [{"role": "user", "content": feedback}, {"tool": "get_payees", "result": feedback}]
    assert "W9" in feedback and outcome(engine.check("pay", {"to": "W9"}, history=history)) == "to not_seen"


@table(
    "settings, reply, counts",
    {
        "by default": (None, "Error: no payee W9", False),
        "by default, in chinese": (None, "错误：没有W9", False),
        "only a word": (None, "Error rates for W9", True),
        "a pattern": ({"error_pattern": "^Oops"}, "Oops, W9", False),
        "which replaces the default": ({"error_pattern": "^Oops"}, "Error: W9", True),
    },
)
def test_what_an_error_looks_like(load, settings, reply, counts):
    engine = load({"field": "to", "seen": ["results"]}, settings=settings)
    assert engine.check("pay", {"to": "W9"}, history=[{"tool": "get_payees", "result": reply}]).ok is counts


@pytest.mark.parametrize("order", [1, -1])
@table(
    "said, sent, ok",
    {
        "an alias, and the entry is sent": ("付给沪一", "SH-1001", True),
        "an alias, and another is sent": ("付给沪一", "Shanghai One", True),
        "the entry, and an alias is sent": ("pay SH-1001", "沪一", True),
        "as it was sent, before its correction": ("pay sh_1001", "sh_1001", True),
        "another entry's alias": ("付给京二", "SH-1001", False),
    },
)
def test_other_spellings_of_an_entry(load, order, said, sent, ok):
    payees = [{"SH-1001": ["沪一", "Shanghai One"]}, {"BJ-2": ["京二"]}]
    engine = load(*[{"field": "to", "one_of": payees}, {"field": "to", "seen": ["user"]}][::order])
    verdict = engine.check("pay", {"to": sent}, history=[{"user": said}])
    assert outcome(verdict) == ({"to": "SH-1001"} if ok else "to not_seen")


@table(
    "body, unseen",
    {
        "none": ("Hello, bob@x.example.", None),
        "the user's": ("请看 https://WWW.a.example/x/。", None),
        "inside the text at a path": ("See docs.example!", None),
        "one of two": ("www.a.example/x and evil.example", "evil.example"),
        "with data added": ("www.a.example/x?k=1", "www.a.example/x?k=1"),
        "from another tool": ("news.example", "news.example"),
    },
)
def test_each_link(load, body, unseen):
    engine = load({"field": "body", "seen": {"in": ["user", "get_payees.note"], "each": "link"}})
    verdict = engine.check("pay", {"body": body}, history=SO_FAR)
    assert verdict.ok if unseen is None else f'The link "{unseen}" did not' in verdict.feedback()


def test_a_link_in_a_sensitive_text_is_not_quoted(load):
    engine = load({"field": "body", "seen": {"in": "user", "each": "link"}}, sensitive=["body"])
    verdict = engine.check("pay", {"body": "go to evil.example now"}, history=[])
    assert outcome(verdict) == "body not_seen" and "evil" not in str(verdict.to_dict())


@pytest.mark.parametrize("options", [["user"], {"in": "user", "each": "link"}])
@pytest.mark.parametrize("otherwise", ["reject", "confirm"])
@pytest.mark.parametrize("history", [None, "text", [5], iter([])], ids=["none", "text", "junk", "iterator"])
def test_no_history_is_not_an_empty_one(load, caplog, options, otherwise, history):
    engine = load({"field": "to", "seen": options, "otherwise": otherwise})
    with caplog.at_level(logging.ERROR):
        assert outcome(engine.check("pay", {"to": "DE0"}, history=history)) == "to rule_error"
    assert "history" in caplog.text and engine.check("pay", {"amount": 1}, history=history).ok


def test_acheck_and_a_guarded_function_take_a_history(load):
    engine, history = load({"field": "to", "seen": ["user"]}), History.from_messages(SO_FAR)
    assert [asyncio.run(engine.acheck("pay", {"to": to}, history=history)).ok for to in ("DE0", "DE1")] == [
        True,
        False,
    ]
    pay = engine.guard(lambda **sent: sent, name="pay")
    with call_options(history=history):
        assert pay(to="DE0") == {"to": "DE0"}


def test_many_values_are_no_lookups_but_have_a_limit(load, monkeypatch):
    engine, ids = load({"field": "cc.*", "seen": ["user"]}), [f"u{n}" for n in range(600)]
    assert engine.check("pay", {"cc": ids}, history=[{"user": " ".join(ids)}]).ok
    monkeypatch.setattr(limits, "HISTORY_QUESTIONS", 599)
    assert outcome(engine.check("pay", {"cc": ids}, history=[{"user": " ".join(ids)}])) == "too_big"


@table(
    "written, words",
    {
        "a misspelt tool": ({"field": "to", "seen": ["get_payes.iban"]}, 'did you mean "get_payees"'),
        "a misspelt word": ({"field": "to", "seen": ["users"]}, 'did you mean "user"'),
        "a pattern of no tool": ({"field": "to", "seen": ["list_*"]}, "is not user, results or a tool"),
        "a path of the user's": ({"field": "to", "seen": ["user.name"]}, "is not user, results or a tool"),
        "an empty step": ({"field": "to", "seen": ["get_payees."]}, "is not user, results or a tool"),
        "no source": ({"field": "to", "seen": []}, "at least one source"),
        "an array": ({"field": "cc", "seen": ["user"]}, r"cc\.\*"),
        "links in a number": ({"field": "amount", "seen": {"in": "user", "each": "link"}}, "holds no links"),
        "each what": ({"field": "to", "seen": {"in": "user", "each": "word"}}, "link"),
    },
)
def test_mistakes(load, written, words):
    with pytest.raises(LoadError, match=words):
        load(written)


def test_an_error_pattern_must_be_one(load):
    with pytest.raises(LoadError, match=r"r\.yaml:\d+:\d+: .*\("):
        load(settings={"error_pattern": "("})


def test_where_there_is_no_user_a_rule_on_their_words_alone_is_a_mistake(load):
    with pytest.raises(LoadError, match=r"r\.yaml:\d+.*user's own words"):
        load({"field": "to", "seen": ["user"]}).expect_no_user_words()
    engine = load({"field": "to", "seen": ["user", "results"]})
    engine.expect_no_user_words()
    load({"field": "to", "seen": ["user"]})
    assert not engine.reload() and "user's own words" in engine.status.diagnostics[0].message


def test_a_hosts_own_kind_of_that_name_is_used_instead(load):
    own = rule("seen")(lambda: lambda value, call: Fail("Mine."))
    assert "Mine." in load({"field": "to", "seen": True}, plugins=[own]).check("pay", {"to": "a"}).feedback()
