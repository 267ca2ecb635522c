"""One suite for every format, sync and async."""

import json

from callvet import Pending

GOOD, BAD = ("weather", {"city": "Rome"}), ("weather", {"city": "Oslo"})
LARGE = ("pay", {"to": "ZETA-99", "amount": 500})


def statuses(turn):
    return [outcome.status for outcome in turn.outcomes]


def test_a_handler_gets_checked_arguments_and_the_model_hears_what_changed(every):
    turn = every.start().call("weather", city="paris", days="9")
    assert every.ran == [("weather", {"city": "Paris", "days": 9})]
    assert (turn.next, turn.user_message, turn.outcomes[0].result) == ("continue", "", "weather ok")
    assert every.told[0].startswith("weather ok\n\nweather was accepted with these corrections:")
    assert '"paris" became "Paris"' in every.told[0] and "Far ahead." in every.told[0]


def test_rejected_then_mended_by_the_model(every):
    assert every.start().calls(BAD).next == "continue"
    assert every.told == [every.engine.check(*BAD).feedback()] and every.ran == []
    assert every.calls(GOOD).next == "continue"
    assert (every.told, every.ran) == (["weather ok"], [GOOD])


def test_a_mixed_turn_is_answered_in_order_before_and_after_a_resume(every):
    turn = every.start().calls(LARGE, BAD, ("math_add", {"a": 1}), ("nope", {}), ("spare", {}), GOOD)
    assert statuses(turn) == ["pending", "rejected", "done", "rejected", "rejected", "done"]
    assert (turn.next, turn.user_message) == ("confirm", turn.pending[0].message)
    assert "waiting for a person's approval" in every.told[0]
    assert every.told[4] == "spare was not run: it is not available here. Do not call it again."
    assert every.do("resume", approve=turn.pending).next == "continue"
    assert every.ran == [("math.add", {"a": 1}), GOOD, LARGE]
    assert every.calls().next == "stop"


def test_a_cut_off_response_runs_nothing(every):
    turn = every.start().calls(GOOD, LARGE, cut=True)
    assert (turn.next, statuses(turn), every.ran) == ("continue", ["rejected"] * 2, [])
    assert all("cut off" in text for text in every.told)


def test_no_calls(every):
    turn = every.start().calls()
    assert (turn.next, turn.replies, turn.user_message, turn.outcomes) == ("stop", [], "", ())


def test_giving_up_and_mending_the_card(every):
    turns = [every.start().calls(BAD), every.calls(BAD), every.calls(BAD)]
    assert [turn.next for turn in turns] == ["continue", "continue", "ask_user"]
    assert turns[2].user_message == (
        'weather: This was not done.\n- city: "Oslo" is not available. Choose from: Paris, Rome.'
    )
    assert every.told[0].startswith("weather was not run, and the user has been told.")
    assert every.do("submit", turns[2].cards[0], {"city": "Rome"}).next == "continue"
    assert every.ran == [GOOD]
    assert 'weather {"city": "Rome"}' in every.told[0] and every.told[0].endswith("\nweather ok")


def test_approved_from_storage_and_denied(every):
    first, second = (
        every.start().calls(LARGE).pending[0],
        every.call("pay", to="acme", amount=200).pending[0],
    )
    assert every.spent() == 0
    turn = every.do("resume", approve=Pending.from_json(first.to_json()), deny=second)
    assert (turn.next, statuses(turn), every.ran) == ("continue", ["denied", "done"], [LARGE])
    assert "did not approve" in every.told[0] and every.told[-1].endswith("\npay ok")
    assert every.spent() == 500


def test_a_reload_adds_and_removes_tools(every):
    assert "spare" not in json.dumps(every.start().session.tools(every.format))
    weather = every.rules["tools"].pop("weather")
    every.rules["tools"]["fresh"] = weather
    every.reload()
    offered = json.dumps(every.session.tools(every.format, strict=True))
    assert [name in offered for name in ('"pay"', "weather", "fresh")] == [True, False, False]
    assert statuses(every.calls(GOOD)) == statuses(every.call("fresh", city="Rome")) == ["rejected"]
    every.rules["tools"]["weather"] = weather
    every.reload()
    assert statuses(every.calls(GOOD)) == ["done"] and every.ran == [GOOD]
