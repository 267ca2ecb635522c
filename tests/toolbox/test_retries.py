import pytest

from callvet import lookup
from tests.support import obj, table

pytestmark = pytest.mark.parametrize("mode", ["sync"])  # the count does no waiting

CALLS = {
    "w": ("weather", {"city": "Oslo"}),
    "v": ("weather", {"city": "Bern"}),
    "W": ("weather", {"city": "Rome"}),
    "a": ("math_add", {"a": "x"}),
    "A": ("math_add", {"a": 1}),
    "P": ("pay", {"to": "acme", "amount": 500}),
    "n": ("nope", {}),
    "t": ("weathr", {"city": "Rome"}),
    "s": ("spare", {}),
}


def play(agent, script):
    """Each word is a response: capitals are good calls, and a dot is text. Gives each `next`'s first letter."""
    turns = [agent.calls(*(CALLS[letter] for letter in word.strip("."))) for word in script.split()]
    return "".join("?" if turn.next == "confirm" else turn.next[0] for turn in turns)


@table(
    "script, expected",
    {
        "varied arguments": ("w v w", "cca"),
        "alternating tools": ("w a w", "cca"),
        "another tool works between": ("w A w A w", "cccca"),
        "another tool works alongside": ("wA wA wA", "cca"),
        "the same tool works alongside": ("wW wW wW", "cca"),
        "an approval between": ("w w P w", "cc?a"),
        "a fix resets": ("w w W w w w", "ccccca"),
        "a fix forgives only its own tool": ("a w W w W w w", "cccccca"),
        "one response is one attempt": ("wva wva", "cc"),
        "unknown tools": ("n W n W n", "ccccs"),
        "a misspelt name, then the right one": ("t t W w w", "ccccc"),
        "no handler": ("s s s", "ccs"),
        "after giving up": ("w w w w w w", "ccacca"),
        "after the model has spoken": ("w w . w w w", "ccscca"),
    },
)
def test_the_count(agent, script, expected):
    assert play(agent.start(), script) == expected


def test_the_limit_can_be_set_and_is_each_sessions_own(agent):
    assert play(agent.start(retries=1), "w") == "c"
    agent.session.reset_retries()
    assert play(agent, "w") == "c"
    agent.session = agent.toolbox.session()
    assert play(agent, "w w") == "ca"


@table(
    "on_reject, arguments, expected",
    {
        "one missing": (None, {"a": 1, "b": 1}, "continue"),
        "two missing": (None, {"a": 1}, "ask_user"),
        "two misnamed": (None, {"a": 1, "x": 1, "y": 1}, "continue"),
        "two broken": (None, {"a": "x", "b": "x", "c": 1}, "continue"),
        "three at fault": (None, {"a": "x", "b": "x"}, "ask_user"),
        "retry": ("retry", {}, "continue"),
        "ask_user": ("ask_user", {"a": 1, "b": 1}, "ask_user"),
        "stop": ("stop", {"a": 1, "b": 1}, "stop"),
    },
)
def test_what_follows_a_first_rejection(agent, on_reject, arguments, expected):
    agent.rules["tools"]["t"] = {"parameters": obj(*"abc", a="integer", b="integer", c="integer")}
    agent.rules["tools"]["t"] |= {"on_reject": on_reject} if on_reject else {}
    turn = agent.start().call("t", **arguments)
    assert (turn.next, len(turn.cards)) == (expected, expected == "ask_user")
    assert ("This was not done." in turn.user_message) == (expected != "continue")
    assert ("Fix these and call it again" in agent.told[0]) == (expected == "continue")


def test_a_missing_argument_is_to_be_asked_for(agent):
    agent.start().call("pay", to="acme")
    assert "ask the user and do not invent it" in agent.told[0]


def test_a_failed_lookup_is_not_retried(agent):
    @lookup("find")
    def find(city):
        raise OSError

    agent.rules["tools"]["weather"]["rules"].append({"require": "find(city) != null"})
    turn = agent.start(plugins=[find]).call("weather", city="Rome")
    assert (turn.next, turn.cards) == ("stop", ()) and "try again later" in turn.user_message


def test_giving_up_outlasts_an_approval_in_the_same_turn(agent):
    turn = agent.start(retries=0).calls(CALLS["w"], CALLS["P"])
    assert (turn.next, len(turn.cards)) == ("confirm", 1)
    assert "This was not done." in turn.user_message and "needs your approval" in turn.user_message
    assert agent.do("resume", approve=turn.pending).next == "ask_user"


@pytest.mark.parametrize(
    "script, hide_for, offered",
    [("w w w w", 300, True), ("w w w A w w", 300, False), ("w w w w w", 0, True), ("w w w w w W", 300, True)],
)
def test_a_tool_that_keeps_failing_is_left_out_for_a_while(agent, script, hide_for, offered):
    play(agent.start(hide_for=hide_for), script)
    names = [tool["name"] for tool in agent.session.tools("anthropic")]
    assert set(names) == {"pay", "math_add"} | ({"weather"} if offered else set())
    assert len(agent.toolbox.session().tools("anthropic")) == 3


def test_in_chinese(agent):
    agent.rules["settings"]["language"] = "zh"
    turn = agent.start(retries=0).calls(CALLS["w"])
    assert turn.user_message.startswith("weather：此操作未执行。") and "已告知用户" in agent.told[0]
