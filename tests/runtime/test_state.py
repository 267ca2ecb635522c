"""An engine's state store, and the threads that an engine uses."""

import asyncio
import gc
import shutil
import signal
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from callvet import Engine, LoadError, Toolbox, lookup, rule
from callvet.checking import budgets, lookups, threads
from callvet.data.store import Spend
from callvet.runtime import state as engine_state
from tests.support import NOW, eventually, obj, outcome, tool, write

BUDGET = {"id": "daily", "budget": {"sum": "amount", "max": 1000, "per": "day"}}
PAY = obj("amount", amount="number", to="string")
FIND = tool(obj("n", n="integer"), {"require": "find(n) != null"})


def workers():
    return sum(thread.name == "callvet-worker" for thread in threading.enumerate())


@pytest.mark.parametrize("where", ["", " ", Path(), "127.0.0.1:6379", "redis.internal:6379/0"])
def test_a_state_that_cannot_be_meant_is_a_mistake(load, where, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LoadError, match=r"state (is empty|looks like host:port)"):
        load(tool(PAY), state=where)
    assert [path.name for path in tmp_path.iterdir()] == ["rules"]


def test_approvals_need_a_store_that_can_be_written(load, folder):
    write(folder.parent, {".callvet": "a file in the way"})
    with pytest.raises(LoadError, match="nowhere to be kept"):
        load(tool(PAY, risk="critical"))
    with pytest.raises(ValueError, match="inbox needs"):
        Engine(tools=[{"name": "t", "input_schema": PAY}], inbox=True)


def test_a_new_default_store_is_a_warning_and_says_when_it_began(load, caplog):
    assert load(tool(PAY, risk="high")).status.counting_since is None and not caplog.records
    since = load(tool(PAY, BUDGET)).status.counting_since
    assert abs(datetime.now(UTC) - since) < timedelta(minutes=5)
    assert load(tool(PAY, BUDGET)).status.counting_since == since
    assert [(r.levelname, "new state store" in r.message) for r in caplog.records] == [("WARNING", True)]


@pytest.mark.parametrize("rules", [tool(PAY, BUDGET), tool(PAY, risk="critical")])
def test_a_store_that_vanishes_is_unavailable(load, folder, rules):
    engine = load(rules)
    shutil.rmtree(folder.parent / ".callvet")
    assert outcome(engine.check("t", {"amount": 1})) == "store_unavailable"
    assert not (folder.parent / ".callvet").exists()


def test_a_call_that_timed_out_spends_neither_budget_nor_approval(load, redis_server):
    engine = load(tool(PAY, BUDGET, risk="critical"), state=f"{redis_server.url}?socket_timeout=0.3")
    token = engine.check("t", {"amount": 900}).approval
    store = engine.state.store()
    commit = store.commit

    def stalled(*given):
        redis_server.process.send_signal(signal.SIGSTOP)
        try:
            return commit(*given)
        finally:
            redis_server.process.send_signal(signal.SIGCONT)

    store.commit = stalled
    assert outcome(engine.check("t", {"amount": 900}, approved=token)) == "store_unavailable"
    store.commit = commit
    eventually(lambda: engine.check("t", {"amount": 900}, approved=token).ok)


def by(*parts):
    return {**BUDGET, "budget": BUDGET["budget"] | {"by": parts}}


@pytest.mark.parametrize("other", ["bob@x.com", "BOB@x.com ", "ｂｏｂ@x.com", "bo\u200bb@x.com"])
def test_free_text_has_one_total_however_it_is_spelt(load, other):
    engine = load(tool(PAY, by("to")))
    calls = ({"amount": 1000, "to": to} for to in ("Bob@x.com", other, "rob@x.com"))
    assert [engine.check("t", call, now=NOW).ok for call in calls] == [True, False, True]


def test_the_hosts_own_ids_are_not_folded(load):
    engine = load(tool(PAY, by("context.user_id")))
    assert all(engine.check("t", {"amount": 1000}, context={"user_id": user}) for user in ("aB", "Ab"))


def test_a_total_that_was_stored_under_one_spelling_still_counts(load, state):
    engine = load(tool(PAY, by("to")), state=state)
    old = Spend(budgets.key("daily", "day", NOW, ["Bob@x.com"]), Decimal(900), None, 3600)
    engine.state.store().commit("old", [old])
    calls = ({"amount": amount, "to": "Bob@x.com"} for amount in (101, 100, 1))
    assert [engine.check("t", call, now=NOW).ok for call in calls] == [False, True, False]


def test_a_burst_of_budget_calls_shares_a_few_threads(load):
    engine, before, peaks = load(tool(PAY, BUDGET), state=":memory:"), workers(), []

    async def one():
        peaks.append(workers() - before)
        return (await engine.acheck("t", {"amount": 2}, now=NOW)).ok

    async def burst():
        return await asyncio.gather(*(one() for _ in range(600)))

    assert sum(asyncio.run(burst())) == 500 and max(peaks) <= engine_state.MOST_THREADS


def test_with_no_thread_to_be_had_a_call_still_gets_a_verdict(load, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    paying, finding = load(tool(PAY, BUDGET)), load(FIND, plugins=[lookup("find", timeout=5)(lambda n: n)])
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert outcome(asyncio.run(paying.acheck("t", {"amount": 1}))) == "store_unavailable"
    assert outcome(finding.check("t", {"n": 1})) == "lookup_timeout"


@pytest.mark.parametrize("timeout", [0.001, None])
def test_a_lookup_that_hangs_holds_a_bounded_number_of_threads(load, monkeypatch, timeout):
    monkeypatch.setattr(threads, "STUCK_SECONDS", 0.2)
    done, before = threading.Event(), workers()
    engine = load(FIND, plugins=[lookup("find", timeout=timeout)(lambda n: done.wait())])

    async def burst():
        tasks = [asyncio.create_task(engine.acheck("t", {"n": n})) for n in range(200)]
        last, count = await tasks[-1], workers() - before
        done.set()
        await asyncio.gather(*tasks)
        return outcome(last), count

    code, count = asyncio.run(burst())
    assert code == "lookup_timeout" and count <= lookups.MOST_THREADS


@pytest.mark.parametrize("mode", ["run", "arun"])
def test_the_toolbox_deadline_covers_lookups(load, mode):
    done = threading.Event()
    session = Toolbox(
        load(FIND, plugins=[lookup("find")(lambda n: done.wait(60))]), {"t": dict}, timeout=0.1
    ).session()
    turn = getattr(session, mode)({"name": "t", "arguments": {"n": 1}})
    turn = asyncio.run(turn) if mode == "arun" else turn
    done.set()
    assert outcome(turn.outcomes[0].verdict) == "lookup_timeout"


def test_acheck_does_linear_work_for_many_lookups(load):
    seen = []

    @rule("counted")
    def counted():
        return lambda value, call: seen.append(value)

    @lookup("in_stock")
    async def in_stock(sku):
        return sku != "s399"

    rules = {"field": "skus.*", "counted": True}, {"field": "skus.*", "require": "in_stock(item)"}
    engine = load(tool(obj(skus={"type": "array"}), *rules), plugins=[counted, in_stock])
    verdict = asyncio.run(engine.acheck("t", {"skus": [f"s{n}" for n in range(400)]}))
    assert outcome(verdict) == "skus.399 not_met" and len(seen) <= 10 * 400


def test_a_warning_whose_lookup_failed_does_not_say_to_try_later(load):
    rules = tool(obj("n", n="integer"), {"require": "find(n) != null", "otherwise": "warn"})
    verdict = load(rules, plugins=[lookup("find")(lambda n: 1 / 0)]).check("t", {"n": 1})
    assert (verdict.status, verdict.problems[0].code) == ("warn", "lookup_failed")
    assert "later" not in verdict.feedback() + verdict.user_message() and "went ahead" in verdict.feedback()


def test_an_engine_that_is_dropped_stops_watching(folder):
    write(folder, {"rules.yaml": tool(PAY)})
    before = set(threading.enumerate())
    Engine(folder, watch=True)
    gc.collect()
    eventually(lambda: set(threading.enumerate()) <= before)
