import asyncio
import inspect
import pickle
import sqlite3
from contextlib import closing, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial, wraps
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, Field, SecretStr

from callvet import Engine, NotDone, Refused, Toolbox, call_options
from tests.support import obj, outcome, table, tool, write

ID, DAY = "7b0d4c1e-52a3-4f0e-9c55-0d6a1f3b8e21", "2027-01-04"
REFUND = tool(
    obj("order_id", "amount", order_id="string", amount="number", day={"default": DAY}, pin="string"),
    {"field": "amount", "amount": {"max": 100}},
    {"require": "amount <= 50", "otherwise": "confirm", "message": "A manager must agree."},
    {"id": "daily", "budget": {"sum": "amount", "max": 100, "per": "day"}},
    sensitive=["pin"],
)


@pytest.fixture(params=["plain", "async", "async behind a plain decorator"])
def guard(request):
    """Guards a function as the tool `t`, in each way that it may be written, and gives a plain way to call it."""

    def guard(engine, function, **options):
        @wraps(function)
        async def twin(*args, **kwargs):
            await asyncio.sleep(0)
            return function(*args, **kwargs)

        if request.param == "plain":
            return engine.guard(name="t", **options)(function)
        inner = twin if request.param == "async" else wraps(twin)(lambda *a, **k: twin(*a, **k))
        guarded = engine.guard(inner, name="t", **options)
        assert inspect.iscoroutinefunction(guarded) == (request.param == "async")
        return lambda *args, **kwargs: asyncio.run(guarded(*args, **kwargs))

    return guard


def refund(order_id: UUID, /, amount: Decimal, day: date = date(2027, 1, 4), *, pin: str = ""):
    return order_id, amount, day


def refused(function, *args, **kwargs):
    with pytest.raises(Refused) as caught:
        function(*args, **kwargs)
    assert str(caught.value) == caught.value.verdict.feedback() and not caught.value.verdict.ok
    return caught.value.verdict


def has_left(engine, amount):
    verdict = engine.check("t", {"order_id": ID, "amount": amount}, dry_run=True)
    return all(problem.code != "over_budget" for problem in verdict.problems)


@table(
    "args, kwargs",
    {
        "json": ((), {"order_id": ID, "amount": 0.1, "day": DAY}),
        "python": ((UUID(ID), Decimal("0.1"), date(2027, 1, 4)), {}),
        "both": ((ID,), {"amount": Decimal("0.1")}),
        "corrected": ((), {"orderId": ID, "amount": "0.1"}),
    },
)
def test_it_runs_on_the_checked_arguments_converted(load, guard, args, kwargs):
    assert guard(load(REFUND), refund)(*args, **kwargs) == (UUID(ID), Decimal("0.1"), date(2027, 1, 4))


cycle = []
cycle += [cycle, cycle]


@table(
    "kwargs, expected",
    {
        "a rule": ({"order_id": ID, "amount": Decimal(101)}, "amount too_large"),
        "a missing argument": ({"amount": 1}, "order_id missing"),
        "no conversion": ({"order_id": "7", "amount": 50}, "order_id unconvertible"),
        "none, so nobody is asked": ({"order_id": "7", "amount": 60}, "order_id unconvertible"),
        "more digits than were checked": (
            {"order_id": ID, "amount": Decimal(1) / 3},
            "amount too_many_decimals",
        ),
        "not a number": ({"order_id": ID, "amount": Decimal("NaN")}, "invalid_json"),
        "no JSON": ({"order_id": object(), "amount": 1}, "invalid_json"),
        "a cycle": ({"order_id": cycle, "amount": 1}, "too_big"),
    },
)
def test_a_refused_call_does_not_run_or_spend(load, guard, kwargs, expected):
    engine = load(REFUND)
    assert outcome(refused(guard(engine, refund), **kwargs)) == expected
    assert has_left(engine, 100)


@table(
    "error, spent",
    {
        "returns": (None, True),
        "raises": (KeyError(), True),
        "is interrupted": (SystemExit(), True),
        "did nothing": (NotDone("No."), False),
    },
)
def test_endings(load, guard, error, spent):
    def function(order_id, amount):
        if error:
            raise error

    engine = load(REFUND)
    with pytest.raises(type(error)) if error else nullcontext():
        guard(engine, function)(ID, 50)
    assert has_left(engine, 100) != spent


def test_a_risky_call_that_failed_is_not_simply_repeated(load, guard):
    function = guard(load(tool(obj(), risk="high")), lambda: 1 / 0, context={"user_id": "u1"})
    with pytest.raises(ZeroDivisionError):
        function()
    assert outcome(refused(function)) == "needs_approval"


def test_a_call_that_does_not_fit_the_signature_spends_nothing(load, guard):
    engine = load(REFUND)
    function = guard(engine, lambda order_id, amount: None)
    for args, kwargs in ((ID, 50, 1), {}), ((ID, 50), {"amount": 1}), ((ID, 50), {"pin": "1"}):
        with pytest.raises(TypeError):
            function(*args, **kwargs)
    assert has_left(engine, 100)


def test_an_approval_lets_its_callers_call_run_once(load, guard):
    user = ContextVar("user", default="u1")
    function = guard(load(REFUND), refund, context=lambda: {"user_id": user.get()})
    with call_options(approved=refused(function, ID, 50.5).approval):
        assert refused(function, ID, 51).status == "confirm"
    with call_options(approved=refused(function, ID, 50.5).approval):
        user.set("u2")
        refused(function, ID, 50.5)
        user.set("u1")
        assert function(ID, 50.5)[1] == Decimal("50.5")
        assert "approval_used" in outcome(refused(function, ID, 50.5))
    assert function(ID, 1)


def test_the_token_is_not_for_calls_that_the_function_makes(load, guard):
    engine = load(REFUND)
    inner = engine.guard(refund, name="t")
    outer = guard(engine, lambda order_id, amount: inner(order_id, 1))
    with call_options(approved=refused(outer, ID, 60).approval):
        assert outer(ID, 60)[1] == 1


def test_conversations(load, guard):
    engine = load(REFUND, inbox=True)
    assert outcome(refused(guard(engine, refund), ID, 60)) == "rule_error"
    function = guard(engine, refund, conversation=lambda: "c1")
    engine.approvals.approve(refused(function, ID, 60).approval, by="manager")
    with call_options(conversation="c2"):
        assert refused(function, ID, 60).status == "confirm"
    assert function(ID, 60)


@pytest.mark.parametrize("amount", [60, 101])
def test_a_refusal_can_be_pickled(load, amount):
    with pytest.raises(Refused) as caught:
        load(REFUND).guard(refund, name="t")(ID, amount, pin="864213")
    caught.value.add_note("job 7")
    back = pickle.loads(pickle.dumps(caught.value))
    assert (str(back), back.__notes__, back.verdict) == (str(caught.value), ["job 7"], caught.value.verdict)
    assert back.verdict.to_dict() == caught.value.verdict.to_dict()
    assert "864213" not in repr(back) + repr(back.verdict) + back.verdict.user_message()


class Speed(Enum):
    FAST = "fast"


@dataclass
class Line:
    price: Decimal


class Login(BaseModel):
    user_name: str = Field(alias="userName")
    password: SecretStr


PARIS = datetime(2027, 1, 4, 9, tzinfo=ZoneInfo("Europe/Paris"))
OWN = object()


@table(
    "annotation, value, seen, received",
    {
        "a decimal": (Decimal, Decimal("12.50"), 12.5, OWN),
        "a time zone": (datetime, PARIS, "2027-01-04T09:00:00+01:00", OWN),
        "a duration": (timedelta, timedelta(hours=1), "PT1H", OWN),
        "a path": (Path, Path("a/b"), "a/b", OWN),
        "an enum": (Speed, Speed.FAST, "fast", OWN),
        "a set": (set[UUID], {UUID(ID)}, [ID], OWN),
        "a model": (Login | None, Login(userName="a", password="b"), {"userName": "a", "password": "b"}, OWN),
        "dataclasses": (list[Line], [Line(Decimal(2))], [{"price": 2}], [Line(Decimal(2))]),
        "members of another type": (list[Decimal], [2], [2], [Decimal(2)]),
        "no annotation": (Any, UUID(ID), ID, OWN),
        "any members": (dict[str, Any], {"day": date(2027, 1, 4)}, {"day": DAY}, OWN),
        "text is wanted": (str, UUID(ID), ID, ID),
        "a float is wanted": (float, Decimal("0.5"), 0.5, 0.5),
    },
)
def test_python_values(annotation, value, seen, received):
    def t(x):
        return x

    t.__annotations__["x"], verdicts = annotation, []
    found = Engine(tools=[t], on_verdict=verdicts.append).guard(t)(value)
    assert verdicts[0].arguments == {"x": seen}
    assert found is value if received is OWN else repr(found) == repr(received)


def test_a_corrected_value_replaces_the_callers_own(load):
    engine = load(tool(obj(speed="string"), {"field": "speed", "one_of": ["FAST"]}))
    assert engine.guard(lambda speed: speed, name="t")(Speed.FAST) == "FAST"


def test_a_decimal_is_text_where_the_schema_wants_text(load):
    engine = load(tool(obj(price="string"), {"require": "price == '12.50'"}, risk="high"))
    assert engine.guard(lambda price: price, name="t")(Decimal("12.50")) == Decimal("12.50")


def test_a_function_that_takes_the_tools_model():
    @Engine(tools=[Login]).guard(name="Login")
    def log_in(login: Login):
        return login

    login = Login(userName="a", password="b")
    assert log_in(login) is login and log_in(userName="a", password="b") == login
    assert outcome(refused(log_in, userName="a")) == "password missing"


def test_defaults_of_any_type_agree_with_their_own_schema():
    def t(
        a: timedelta = timedelta(1),
        b: Speed = Speed.FAST,
        c: tuple[Decimal, ...] = (Decimal(1),),
        d: int = Field(5),
    ):
        return d

    assert Engine(tools=[t]).guard(t)() == 5


def test_methods_partials_and_callable_objects(load):
    engine = load(tool(obj(day="string")))

    class Shop:
        @engine.guard
        def t(self, day: date):
            """Open."""
            return self, day

        async def __call__(self, day: date):
            return self, day

    def t(shop, day: date):
        return shop, day

    shop = Shop()
    assert (Shop.t.__name__, Shop.t.__doc__, list(inspect.signature(shop.t).parameters)) == (
        "t",
        "Open.",
        ["day"],
    )
    results = [
        shop.t(DAY),
        engine.guard(partial(t, shop))(DAY),
        asyncio.run(engine.guard(shop, name="t")(DAY)),
    ]
    assert results == [(shop, date(2027, 1, 4))] * 3


@table(
    "function, name, error, text",
    {
        "no such tool": (refund, None, ValueError, "no such tool"),
        "no name": (lambda: 1, None, TypeError, "has a name"),
        "another default": (lambda day="2020-01-01": 1, "t", ValueError, "another default for 'day'"),
        "a generator": (lambda: (yield), "t", TypeError, "must be a function"),
        "arguments with no names": (lambda *args: 1, "t", TypeError, r"\*args"),
    },
)
def test_mistakes_show_at_start(load, function, name, error, text):
    with pytest.raises(error, match=text):
        load(REFUND).guard(function, name=name)


def test_a_call_is_never_charged_twice(load):
    engine = load(REFUND)
    with pytest.raises(TypeError, match="guarded by this engine already"):
        Toolbox(engine, {"t": engine.guard(refund, name="t")})


def test_a_default_that_a_reload_changed_must_be_sent(load, folder):
    engine = load(tool(obj(n={"default": 1})))
    function = engine.guard(lambda n=1: n, name="t")
    write(folder, {"rules.yaml": tool(obj(n={"default": 2}))})
    assert function() == 1 and engine.reload()
    assert outcome(refused(function)) == "n unconvertible" and function(3) == 3


def test_a_cancelled_call_may_have_taken_effect(load):
    engine, started = load(REFUND), asyncio.Event()

    @engine.guard
    async def t(order_id, amount):
        started.set()
        await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(t(ID, 50))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert has_left(engine, 50) and not has_left(engine, 51)


def test_a_database_session_is_handed_on_unchecked():
    def note(text: str, db: sqlite3.Connection | None = None):
        return text, db

    guarded = Engine(tools=[note]).guard(note)
    with closing(sqlite3.connect(":memory:")) as db:
        assert guarded("a", db=db) == guarded("a", db) == ("a", db)
    with pytest.raises(Refused, match="db"):
        guarded("a", db="other.sqlite3")
