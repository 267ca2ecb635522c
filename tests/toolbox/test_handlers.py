import asyncio
import contextvars
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from callvet import Toolbox, lookup
from callvet.toolbox.results import as_text
from tests.support import eventually, obj, table, tool
from tests.toolbox.providers import response

PAY = ("pay", {"to": "acme", "amount": 50, "iban": "DE8937040044"})


@table(
    "handlers, options, error, text",
    {
        "no such tool": ({"wether": print}, {}, ValueError, "did you mean 'weather'"),
        "not callable": ({"weather": 1}, {}, TypeError, "must be a function"),
        "a generator": ({"weather": lambda: (yield)}, {}, TypeError, "must be a function"),
        "no time": ({}, {"timeout": 0}, ValueError, "above 0"),
        "negative retries": ({}, {"retries": -1}, ValueError, "negative"),
    },
)
def test_mistakes_show_at_start(agent, handlers, options, error, text):
    with pytest.raises(error, match=text):
        agent.start(handlers, **options)


def test_the_default_deadline():
    assert Toolbox.__init__.__kwdefaults__["timeout"] == 15


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("error", [ValueError, TimeoutError, StopIteration])
def test_a_handler_that_raises(agent, caplog, error, is_async):
    def pay(iban, **_):
        raise error(f"db-7 refused {iban}")

    async def apay(**arguments):
        pay(**arguments)

    turn = agent.start({"pay": apay if is_async else pay}).calls(PAY, ("weather", {"city": "Rome"}))
    assert [outcome.status for outcome in turn.outcomes] == ["failed", "done"]
    assert agent.told[0].startswith("pay failed with an internal error.") and "db-7" not in agent.told[0]
    assert "the handler of pay failed" in caplog.text and "DE8937040044" not in caplog.text
    assert (turn.next, agent.spent()) == ("continue", PAY[1]["amount"])
    turn = [agent.calls(PAY), agent.calls(PAY)][-1]
    assert turn.next == "stop" and "may or may not have been done" in turn.user_message


@pytest.mark.parametrize("is_async", [False, True])
def test_a_handler_past_its_deadline(agent, is_async):
    over = threading.Event()

    async def apay(**_):
        try:
            await asyncio.Event().wait()
        finally:
            over.set()

    turn = agent.start({"pay": apay if is_async else lambda **_: over.wait()}, timeout=0.05, retries=0).calls(
        PAY
    )
    assert (turn.outcomes[0].status, turn.next, agent.spent()) == ("timed_out", "stop", 50)
    assert "may still have run" in agent.told[0] and "may or may not have been done" in turn.user_message
    if is_async:
        eventually(over.is_set)
    over.set()


@pytest.mark.parametrize("timeout", [None, 60])
def test_either_kind_of_handler_works_and_sees_the_callers_variables(agent, timeout):
    user = contextvars.ContextVar("user")
    user.set("u7")

    async def weather(city):
        await asyncio.sleep(0)
        return user.get()

    handlers = {"weather": weather, "math.add": user.get, "spare": lambda: weather("Rome")}
    agent.start(handlers, timeout=timeout).calls(
        ("weather", {"city": "Rome"}), ("math_add", {}), ("spare", {})
    )
    assert agent.told == ["u7"] * 3


def test_without_a_deadline_run_stays_in_the_callers_thread(agent):
    turn = agent.start({"spare": threading.get_ident}, timeout=None).call("spare")
    assert (turn.outcomes[0].result == threading.get_ident()) == (agent.mode == "sync")


def test_an_async_lookup_and_the_context(agent):
    @lookup("home")
    async def home(user):
        return {"u1": "Rome"}[user]

    agent.rules["tools"]["weather"]["rules"].append({"require": "home(context.user) == city"})
    agent.start(plugins=[home])
    agent.calls(("weather", {"city": "Rome"}), ("weather", {"city": "Paris"}))
    assert agent.ran == [("weather", {"city": "Rome"})]


def test_arun_leaves_the_loop_free_and_can_be_cancelled(agent):
    started, over = threading.Event(), threading.Event()

    async def apay(**_):
        started.set()
        await asyncio.Event().wait()

    agent.start({"pay": apay if agent.mode == "async" else lambda **_: started.set() or over.wait()})

    async def main():
        task = asyncio.create_task(agent.session.arun(response("openai", PAY, ("weather", {"city": "Rome"}))))
        while not started.is_set():
            await asyncio.sleep(0.001)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    asyncio.run(main())
    over.set()
    assert (agent.ran, agent.spent()) == ([], 50)


@dataclass
class Row:
    day: date
    total: Decimal


class Model(BaseModel):
    n: int


cycle = []
cycle.append(cycle)
NOTHING = "t was run, and returned nothing."
UNSHOWABLE = "t was run, but its result cannot be shown as text. Do not run it again for that."


@table(
    "result, text",
    {
        "data": ({"城": [1, True, None], 2: (0.5,)}, '{"城": [1, true, null], "2": [0.5]}'),
        "zero": (0, "0"),
        "none": (None, NOTHING),
        "blank": (" ", NOTHING),
        "a dataclass": (Row(date(2026, 1, 2), Decimal("1.10")), '{"day": "2026-01-02", "total": "1.10"}'),
        "a model in a list": ([Model(n=1)], '[{"n": 1}]'),
        "a set": ({1}, "[1]"),
        "not a number": (float("nan"), "NaN"),
        "half a surrogate pair": ("a\ud800", "a?"),
        "encoded text": (b"ok", "ok"),
        "binary": (b"\xff", UNSHOWABLE),
        "an object": (object(), UNSHOWABLE),
        "a cycle": (cycle, UNSHOWABLE),
    },
)
def test_results(result, text):
    assert as_text(result, "t", "en") == text


def test_a_result_that_cannot_be_shown_is_no_failure(agent):
    turn = agent.start({"pay": lambda **_: object()}).calls(PAY)
    assert (turn.outcomes[0].status, agent.spent()) == ("done", 50)


def test_arguments_are_converted_to_the_annotations(load):
    ran = []

    def book(amount: Decimal, day: date, note="none"):
        ran.append((amount, day, note))

    schema = obj("amount", "day", amount="number", day="string", note="string")
    budget = {"id": "once", "budget": {"max": 1, "per": "month"}}
    session = Toolbox(load(tool(schema, budget)), {"t": book}).session()
    turn = session.run(response("anthropic", ("t", {"amount": 0.1, "day": "soon"})))
    assert (turn.next, turn.outcomes[0].verdict.problems[0].code) == ("continue", "unconvertible")
    session.run(response("anthropic", ("t", {"amount": 0.1, "day": "2027-01-04"})))
    assert ran == [(Decimal("0.1"), date(2027, 1, 4), "none")]
