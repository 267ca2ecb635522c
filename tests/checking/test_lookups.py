import asyncio
import contextvars
import threading
import time

import pytest

from callvet import lookup
from tests.support import obj, outcome, tool

RULES = tool(
    obj("id", id="string", n="number", others={"type": "array", "items": {"type": "string"}, "default": []}),
    {"field": "n", "when": "order != null", "amount": {"max": 5}},
    {"require": "order != null and find(id).owner == context.user", "message": "{id} is not yours"},
    {"require": "all(find(other) != null for other in others)"},
    let={"order": "find(id)"},
)
ORDERS = {"W1": {"owner": "a"}, "W2": {"owner": "b"}}


def make(function, is_async, **options):
    async def awaitable(key):
        return await asyncio.to_thread(function, key)

    return lookup("find", **options)(awaitable if is_async else function)


@pytest.fixture(params=["check", "acheck", "acheck, async lookup"])
def checker(request, load):
    def checker(function, **options):
        engine = load(RULES, plugins=[make(function, "async" in request.param, **options)])
        if request.param == "check":
            return lambda arguments: engine.check("t", arguments, context={"user": "a"})
        return lambda arguments: asyncio.run(engine.acheck("t", arguments, context={"user": "a"}))

    return checker


def test_a_lookup_is_asked_once_for_each_key_and_only_about_valid_calls(checker):
    asked = []
    check = checker(lambda key: asked.append(key) or ORDERS.get(key))
    assert check({"id": "W1", "n": "1", "others": ["W2", "W1", "W2"]}).status == "corrected"
    assert outcome(check({"id": "W2"})) == outcome(check({"id": "W3"})) == "not_met"
    assert outcome(check({"id": [], "n": 1})) == "id wrong_type"
    assert asked == ["W1", "W2", "W2", "W3"]


def test_a_failure_is_not_the_models_fault(checker, caplog):
    def find(key):
        raise ConnectionError("postgres://private")

    verdict = checker(find)({"id": "W1"})
    assert outcome(verdict) == "lookup_failed"
    assert "not your fault" in verdict.feedback() and "Fix" not in verdict.feedback()
    assert "postgres" not in repr(verdict.to_dict()) + verdict.user_message()
    assert "ConnectionError" in caplog.text


def test_a_timeout(checker):
    check = checker(lambda key: time.sleep(0.5), timeout=0.01)
    assert outcome(check({"id": "W1"})) == "lookup_timeout"


@pytest.mark.parametrize(
    "options, expected",
    [({"cache_seconds": 60}, 2), ({"cache_seconds": 60, "cache_size": 1}, 3), ({"cache_seconds": 1e-9}, 4)],
)
def test_the_cache_is_limited_in_size_and_time(checker, options, expected):
    asked = []
    check = checker(lambda key: asked.append(key) or ORDERS[key], **options)
    assert [check({"id": key}).ok for key in ("W1", "W1", "W2", "W1")] == [True, True, False, True]
    assert len(asked) == expected


def test_a_failure_is_not_cached(checker):
    answers = [ORDERS["W1"], KeyError()]

    def find(key):
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    check = checker(find, cache_seconds=60)
    assert [check({"id": "W1"}).ok for _ in range(3)] == [False, True, True]


def test_a_lookup_sees_the_callers_context_variables(checker):
    tenant = contextvars.ContextVar("tenant")
    tenant.set("a")
    assert checker(lambda key: {"owner": tenant.get()}, timeout=30)({"id": "W1"}).ok


def test_acheck_leaves_the_loop_free_however_many_lookups_wait(load):
    everyone = threading.Barrier(50, timeout=20)
    engine = load(RULES, plugins=[make(lambda key: (everyone.wait(), ORDERS[key])[1], is_async=False)])

    async def main():
        return await asyncio.gather(
            *(engine.acheck("t", {"id": "W1"}, context={"user": "a"}) for _ in range(50))
        )

    assert [verdict.status for verdict in asyncio.run(main())] == ["pass"] * 50


def test_check_says_that_an_async_lookup_needs_acheck(load):
    with pytest.raises(TypeError, match=r"'find' is async: use `await engine\.acheck"):
        load(RULES, plugins=[make(ORDERS.get, is_async=True)]).check("t", {"id": "W1"})


def test_an_async_lookup_behind_a_plain_function_is_not_taken_for_its_answer(load):
    find = lookup("find")(lambda key: asyncio.sleep(0))
    engine = load(tool(obj("id", id="string"), {"require": "find(id) != null"}), plugins=[find])
    with pytest.raises(TypeError, match="is async"):
        engine.check("t", {"id": "W1"})
    assert outcome(asyncio.run(engine.acheck("t", {"id": "W1"}))) == "not_met"


def test_a_cancellation_inside_a_lookup_is_its_failure(load):
    async def find(key):
        shared = asyncio.Future()
        shared.cancel()
        await shared

    engine = load(RULES, plugins=[lookup("find")(find)])
    assert outcome(asyncio.run(engine.acheck("t", {"id": "W1"}))) == "lookup_failed"


def test_an_example_awaits_an_async_lookup_behind_a_plain_function(load):
    examples = [{"arguments": {"id": "W1"}, "expect": "reject"}]
    rules = tool(obj("id", id="string"), {"require": "find(id) != null"}, examples=examples)
    engine = load(rules, plugins=[lookup("find")(lambda key: asyncio.sleep(0))])
    assert engine.test(strict=True).ok
