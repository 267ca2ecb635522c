"""What SQLite and Redis must both do."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal, localcontext

import pytest
import redis

from callvet.data.store import Write, new_id
from callvet.stores import open_store
from tests.stores.support import (
    FORK,
    PATIENCE,
    add,
    assert_used_up_exactly,
    finish,
    forks,
    put,
    records,
    refusal,
    spend,
    sql,
    start,
    totals,
    use_up,
)

pytestmark = forks

NINES = "9" * 310
TINY = "0." + "0" * 309 + "1"
SUMS = {
    "tenths reach the cap": (["0.1", "0.2"], "0.3", "0.3"),
    "the least bit too much": (["0.3", TINY], "0.3", "0.3"),
    "a smaller amount fits after a refusal": (["6", "5", "4"], "10", "10"),
    "past what a double holds": (["9007199254740992", "1", "1"], "9007199254740993", "9007199254740993"),
    "a carry through every digit": ([f"{NINES}.{NINES}", TINY], None, "1" + "0" * 310),
    "exponents": (["1E+309", "1E-310"], "1E+310", "1" + "0" * 309 + TINY[1:]),
    "trailing zeros": (["1.50", "98.500"], "1E+2", "100"),
    "zeros": (["0", "-0", "0E-300", "0E+300"], "-0.0", "0"),
    "a cap of zero": (["1"], "0", "0"),
    "a negative cap": (["1"], "-5", "0"),
}


@pytest.mark.parametrize(("amounts", "cap", "expected"), SUMS.values(), ids=SUMS)
def test_sums_are_exact(store, amounts, cap, expected):
    with localcontext(prec=2):
        for amount in amounts:
            add(store, spend("a", amount, cap))
        assert [format(total, "f") for total in totals(store, "a")] == [expected]


def test_all_spends_or_none(store):
    assert add(store, spend("a", 1, 5), spend("b", 2, 2), spend("c", 3)) == [0, 0, 0]
    assert add(store, spend("a", 1, 5), spend("b", 1, 2), spend("c", 3)) == [1, 2, 3]
    assert totals(store, "a", "b", "c") == [1, 2, 3]
    assert add(store) == []


def test_undo_stops_at_zero(store):
    add(store, spend("a", 10), spend("b", 1))
    store.undo(new_id(), [spend("a", "0.01", cap=1), spend("b", 2), spend("c", 1)])
    assert totals(store, "a", "b", "c") == [Decimal("9.99"), 0, 0]


def test_totals_survive_reopening(state, store):
    add(store, spend("a", "2.5"))
    store.close()
    assert "closed" in refusal(lambda: totals(store, "a"))
    with closing(open_store(state)) as again:
        assert totals(again, "a") == [Decimal("2.5")]


def test_a_total_lasts_for_its_longest_keep(store):
    add(store, spend("shortened"), spend("lengthened", keep=1))
    add(store, spend("shortened", keep=1), spend("lengthened"), spend("brief", 5, keep=1))
    store.undo(new_id(), [spend("brief"), spend("shortened", 0, keep=1)])
    time.sleep(1.1)
    short, long, brief = totals(store, "shortened", "lengthened", "brief")
    assert (short, brief) == (2, 0)
    assert long > 0
    assert add(store, spend("brief", 2, cap=2)) == [0]
    assert totals(store, "brief") == [2]


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_model(store, seed):
    rng = random.Random(seed)

    def number():
        size = rng.choice([1, 2, 17, 310])
        digits = "".join(rng.choices(rng.choice(["0123456789", "09", "9"]), k=rng.randint(1, 2 * size)))
        return Decimal(f"{digits}E-{size}")

    model = dict.fromkeys("abcdef", Decimal(0))
    kept = dict.fromkeys("abc", (None, False))  # records, whose keys do not clash with those of totals
    values = [None, "", "one", "two"]
    undoable, outcomes = [], set()

    def some_spend(key):
        amount = rng.choice([number(), number(), model[key]])
        exact = model[key] + amount
        cap = rng.choice([None, None, exact, exact + number(), exact - Decimal(TINY), number()])
        return spend(key, amount, cap, extra=rng.choice([None, None, rng.choice("abcdef".replace(key, ""))]))

    def some_write(key):
        before = kept[key][0] if rng.random() < 0.8 else rng.choice(values)
        return Write(key, before, rng.choice(values), rng.choice([None, 3600]), rng.random() < 0.5)

    with localcontext(prec=2000):
        for _ in range(150):
            spends = [some_spend(key) for key in rng.sample(list(model), rng.randint(0, 3))]
            writes = [some_write(key) for key in rng.sample(list(kept), rng.randint(0, 2))]
            before = [model[s.key] + model.get(s.extra_key, 0) for s in spends]
            assert store.read(spends).totals == before
            if undoable and rng.random() < 0.3:
                id, spends, writes = undoable.pop(rng.randrange(len(undoable)))
                spends, writes = spends[rng.randint(0, 1) :], writes[rng.randint(0, 1) :]
                store.undo(id, spends, writes)
                model |= {s.key: max(model[s.key] - s.amount, Decimal(0)) for s in spends}
                kept |= {w.key: (w.before, w.listed) for w in writes if kept[w.key][0] == w.after}
            else:
                fits = all(
                    s.cap is None or t + s.amount <= s.cap for s, t in zip(spends, before, strict=True)
                )
                expected = all(kept[w.key][0] == w.before for w in writes)
                outcomes.add((fits, expected))
                id = new_id()
                assert store.commit(id, spends, writes) == (fits and expected, before)
                if fits and expected:
                    model |= {s.key: model[s.key] + s.amount for s in spends}
                    kept |= {w.key: (w.after, w.listed) for w in writes}
                    undoable.append((id, spends, writes))
            assert totals(store, *model) == list(model.values())
            assert records(store, *kept) == [value for value, _ in kept.values()]
            assert sorted(store.listed()) == sorted(
                v for v, listed in kept.values() if listed and v is not None
            )
    assert len(outcomes) == 4


def test_an_extra_total_counts_but_is_never_written(store):
    add(store, spend("old", "2.5"))
    both = spend("new", "1.5", cap=4, extra="old")
    assert store.commit("first", [both]) == (True, [Decimal("2.5")])
    assert store.commit("second", [both]) == (False, [4])
    assert totals(store, "new", "old") == [Decimal("1.5"), Decimal("2.5")]
    store.undo("first", [both])
    assert totals(store, "new", "old") == [0, Decimal("2.5")]


def test_spends_and_writes_stand_or_fall_together(store):
    write = Write("r", None, "made", 60)
    assert not store.commit("over the cap", [spend("a", 2, cap=1)], [write]).applied
    assert not store.commit("unexpected", [spend("a")], [write, Write("s", "absent", None, 60)]).applied
    assert store.read([spend("a")], ["r"]) == ([0], [None])
    assert store.commit("fine", [spend("a")], [write]).applied
    assert store.read([spend("a")], ["s", "r", "t"]) == ([1], [None, "made", None])


TEXTS = {
    "empty": "",
    "Chinese and emoji": "转账 😀",
    "quotes and controls": "\"'\\u0041\0\r\n\x7f\u2028",
    "half a surrogate pair": "\ud83d",
    "like a number": "1.0",
    "like null": "null",
    "20 MB": '{"名": 1}\n' * 1_820_000,
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_record_is_kept_exactly(state, opened, name):
    store, text = opened(state + ("?socket_timeout=60" if "://" in state else "")), TEXTS[name]
    assert put(store, "r", None, text, listed=True)
    assert [found == [text] for found in (records(store, "r"), store.listed())] == [True, True]
    assert not put(store, "r", None, "other")
    assert not put(store, "r", text + " ", "other")
    assert put(store, "r", text, None)
    assert (records(store, "r"), store.listed()) == ([None], [])


def test_a_record_lasts_for_its_latest_keep(store):
    keeps = {"brief": [1], "shortened": [None, 1], "lengthened": [1, 60], "for ever": [1, None], "none": [0]}
    for key, steps in keeps.items():
        for before, keep in zip([None, key], steps, strict=False):
            assert put(store, key, before, key, keep, listed=True)
    time.sleep(1.1)
    assert records(store, *keeps) == [None, None, "lengthened", "for ever", None]
    assert sorted(store.listed()) == ["for ever", "lengthened"]
    assert not put(store, "brief", "brief", "late")
    assert put(store, "brief", None, "new")
    assert len(store.listed()) == 2


def test_undo_leaves_a_record_that_has_changed_again(store):
    writes = [Write("same", None, "mine", 60), Write("changed", None, "mine", 60)]
    store.commit("id", writes=writes)
    put(store, "changed", "mine", "theirs")
    store.undo("id", writes=writes)
    assert records(store, "same", "changed") == [None, "theirs"]


def test_the_start_of_counting_is_kept_in_the_store(state, opened, caplog):
    earliest = datetime.now(UTC)
    first = opened(state)
    add(first, spend("a"))
    assert earliest <= first.counting_since() <= datetime.now(UTC)
    second = opened(state)
    add(second, spend("a"))
    first.close()
    assert second.counting_since() == first.counting_since()
    assert not caplog.records


def test_eight_processes_race_to_use_each_record(state, store):
    keys = [str(n) for n in range(10)]
    store.commit(new_id(), writes=[Write(key, None, "approved", 60) for key in keys])
    barrier, results = FORK.Barrier(8), FORK.SimpleQueue()

    def race(name):
        own = open_store(state)
        for key in keys:
            barrier.wait(PATIENCE)
            if own.commit(new_id(), [spend("runs")], [Write(key, "approved", name, 60)]).applied:
                results.put((key, name))

    finish(*[start(race, f"process {n}") for n in range(8)])
    assert totals(store, "runs") == [10]
    assert sorted(results.get() for _ in keys) == list(zip(keys, records(store, *keys), strict=True))
    assert results.empty()


def test_four_processes_open_a_new_store_and_race_on_one_cap(state):
    barrier, results = FORK.Barrier(4), FORK.SimpleQueue()

    def race():
        barrier.wait(PATIENCE)
        store = open_store(state)
        barrier.wait(PATIENCE)
        results.put(use_up(store))

    finish(*[start(race) for _ in range(4)])
    with closing(open_store(state)) as store:
        assert_used_up_exactly(store, [results.get() for _ in range(4)])


def test_threads_race_on_one_cap(state, store):
    with closing(open_store(state)) as other, ThreadPoolExecutor(8) as pool:
        assert_used_up_exactly(store, pool.map(use_up, [store, other] * 4))


def test_killing_a_process_mid_spend_corrupts_nothing(state, store):
    def spend_for_ever(pipe):
        own = open_store(state)
        while True:
            add(own, spend("a", "0.1"), spend("b", "0.1"))
            pipe.send(None)

    rng, last = random.Random(0), 0
    for _ in range(20):
        spent, pipe = FORK.Pipe(duplex=False)
        process = start(spend_for_ever, pipe)
        assert spent.poll(PATIENCE)
        time.sleep(rng.random() / 100)
        process.kill()
        process.join()
        a, b = totals(store, "a", "b")
        assert a == b > last
        last = a
    if "://" not in state:
        assert sql(state, "PRAGMA integrity_check") == [("ok",)]


def test_forking_while_another_thread_spends(store):
    done = threading.Event()

    def keep_spending():
        count = 0
        while not done.wait(0.001):
            add(store, spend("a"))
            count += 1
        return count

    def child():
        add(store, spend("a"))
        store.close()

    with ThreadPoolExecutor(1) as pool:
        spending = pool.submit(keep_spending)
        try:
            for _ in range(10):
                finish(start(child))
        finally:
            done.set()
    assert totals(store, "a") == [spending.result() + 10]


@pytest.mark.parametrize("damage", ["junk", "NaN", "-1", ""])
def test_a_damaged_total_fails_the_whole_spend(state, store, damage):
    add(store, spend("a"), spend("b"))
    if "://" in state:
        with redis.Redis.from_url(state) as client:
            client.set("callvet:{v1}:b", damage)
    else:
        sql(state, f"UPDATE totals SET total = '{damage}' WHERE key = 'b'")
    assert "damaged" in refusal(lambda: add(store, spend("a"), spend("b")))
    assert totals(store, "a") == [1]
