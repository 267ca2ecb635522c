import multiprocessing
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal, localcontext
from pathlib import Path

import pytest
import redis

from callvet.data.store import Spend, StoreError
from callvet.stores import open_store, sqlite

FORK = multiprocessing.get_context("fork")
PATIENCE = 60
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def spend(key, amount=1, cap=None, keep=3600):
    return Spend(key, Decimal(amount), None if cap is None else Decimal(cap), keep)


def add(store, *spends):
    return store.spend(spends, commit=True)


def totals(store, *keys):
    return store.spend([spend(key) for key in keys], commit=False)


def start(target, *args):
    process = FORK.Process(target=target, args=args, daemon=True)
    process.start()
    return process


def finish(*processes):
    for process in processes:
        process.join(PATIENCE)
        process.kill()
    assert [process.exitcode for process in processes] == [0] * len(processes)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def refusal(action):
    """Everything that a log would show of the StoreError."""
    with pytest.raises(StoreError) as caught:
        action()
    return "".join(traceback.format_exception(caught.value.with_traceback(None)))


@pytest.fixture
def store(state):
    with closing(open_store(state)) as store:
        yield store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "made" / "on open" / "budgets?.sqlite"


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url, decode_responses=True) as client:
        yield client


# Both stores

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


def test_release_stops_at_zero(store):
    add(store, spend("a", 10), spend("b", 1))
    store.release([spend("a", "0.01", cap=1), spend("b", 2), spend("c", 1)])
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
    store.release([spend("brief"), spend("shortened", 0, keep=1)])
    time.sleep(1.1)
    short, long, brief = totals(store, "shortened", "lengthened", "brief")
    assert (short, brief) == (2, 0)
    assert long > 0
    assert add(store, spend("brief", 2, cap=2)) == [0]
    assert totals(store, "brief") == [2]


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_decimal_model(store, seed):
    rng = random.Random(seed)

    def number():
        size = rng.choice([1, 2, 17, 310])
        digits = "".join(rng.choices(rng.choice(["0123456789", "09", "9"]), k=rng.randint(1, 2 * size)))
        return Decimal(f"{digits}E-{size}")

    model = dict.fromkeys("abcdef", Decimal(0))
    with localcontext(prec=2000):
        for _ in range(120):
            spends = []
            for key in rng.sample(list(model), rng.randint(1, 3)):
                amount = rng.choice([number(), number(), model[key]])
                exact = model[key] + amount
                cap = rng.choice([None, exact, exact + number(), exact - Decimal(TINY), number()])
                spends.append(spend(key, amount, cap))
            action = rng.choice(["spend", "spend", "read", "release"])
            if action == "release":
                store.release(spends)
                model |= {s.key: max(model[s.key] - s.amount, Decimal(0)) for s in spends}
            else:
                assert store.spend(spends, commit=action == "spend") == [model[s.key] for s in spends]
            if action == "spend" and all(s.cap is None or model[s.key] + s.amount <= s.cap for s in spends):
                model |= {s.key: model[s.key] + s.amount for s in spends}
            assert totals(store, *model) == list(model.values())


def use_up(store):
    """Spend tenths of a cap of 10 until refused; return the total before each one that was granted."""
    granted = []
    while (before := add(store, spend("a", "0.1", 10), spend("calls"))[0]) < 10:
        granted.append(before)
    return granted


def assert_used_up_exactly(store, granted):
    assert sorted(total for share in granted for total in share) == [Decimal(n) / 10 for n in range(100)]
    assert totals(store, "a", "calls") == [10, 100]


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


# Choosing a store

MALFORMED = [
    "postgres://user:hunter2@127.0.0.1/budgets",
    " redis://:hunter2@127.0.0.1",
    Path("redis://:hunter2@127.0.0.1"),
    "redis://",
    "redis://:hunter2",
    "redis://:hunter2@127.0.0.1:port",
    "redis://:hunter2@127.0.0.1:99999",
    "redis://:hunter2@127.0.0.1/one",
    "redis://:hunter2@127.0.0.1?socket_timeout=soon",
    "redis://:hunter2@127.0.0.1?colour=red",
    "redis://:hunter2@[::1",
    "redis://user:hunter2/x@127.0.0.1",
    "redis://user:12#hunter2@127.0.0.1",
    "redis://user:12?hunter2@127.0.0.1",
    "unix://:hunter2@",
    "unix://run/redis.sock",
]


@pytest.mark.parametrize("url", MALFORMED, ids=str)
def test_a_malformed_url_fails_at_open(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "hunter2" not in refusal(lambda: open_store(url))
    assert not list(tmp_path.iterdir())


def test_redis_is_needed_only_for_a_redis_url():
    code = """
import sys
sys.modules["redis"] = None
from callvet.stores import open_store
open_store(":memory:")
open_store("redis://127.0.0.1")
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "StoreError: a Redis URL needs the `redis` extra" in run.stderr


def test_memory_stores_are_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(open_store(":memory:")) as one, closing(open_store(":memory:")) as other:
        with ThreadPoolExecutor(4) as pool:
            assert_used_up_exactly(one, pool.map(use_up, [one] * 4))
        assert totals(other, "a") == [0]
    assert not list(tmp_path.iterdir())


# SQLite

VERSION_1 = """
PRAGMA application_id = 1668703604;
PRAGMA user_version = 1;
CREATE TABLE totals (key TEXT PRIMARY KEY, total TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX totals_by_expiry ON totals (expires);
INSERT INTO totals VALUES ('a', '12.5', 32503680000), ('b', '3', 32503680000), ('old', '7', 1);
"""


def write_database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_sqlite_format(path, tmp_path):
    write_database(path, VERSION_1)
    store = open_store(path)
    assert totals(store, "a", "b", "old") == [Decimal("12.5"), 3, 0]
    add(store, spend("a", "0.250"))
    store.release([spend("old")])
    assert sql(path, "SELECT * FROM totals") == [("a", "12.75", 32503680000), ("b", "3", 32503680000)]
    open_store(tmp_path / "new")
    for query in ["SELECT sql FROM sqlite_master", "PRAGMA application_id", "PRAGMA user_version"]:
        assert sql(tmp_path / "new", query) == sql(path, query)


FOREIGN = {
    "newer": (VERSION_1 + "PRAGMA user_version = 2;", "format 2"),
    "another program's": ("CREATE TABLE orders (id);", "another program"),
    "another program's, in WAL": ("PRAGMA journal_mode = WAL; CREATE TABLE totals (id);", "another program"),
    "another program's, with no tables": ("PRAGMA user_version = 1;", "another program"),
    "text": (b"some notes\n" * 100, "not a database"),
    "one byte": (b"\n", "another program"),
}


@pytest.mark.parametrize(("content", "cause"), FOREIGN.values(), ids=FOREIGN)
def test_a_foreign_file_is_refused_untouched(tmp_path, content, cause):
    path = tmp_path / "file"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        write_database(path, content)
    before = path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns
    assert cause in refusal(lambda: open_store(path))
    assert (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["", "file/below", "pipe", "loop", "nul\0", "x" * 300], ids=lambda s: s[:10])
def test_a_path_that_cannot_be_a_file(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    assert str(tmp_path) in refusal(lambda: open_store(tmp_path / name))


def test_a_disk_that_takes_no_writes_fails_the_open_and_the_spend(path):
    store = open_store(path)
    add(store, spend("a"))

    def child():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # unlike permissions, this binds root too
        refusal(lambda: open_store(path))
        refusal(lambda: add(store, spend("a")))

    finish(start(child))
    assert totals(store, "a") == [1]


def test_a_file_that_stays_locked(path, monkeypatch):
    store = open_store(path)
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0.05)
    with closing(sqlite3.connect(path)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert "locked" in refusal(lambda: add(store, spend("a")))
    assert add(store, spend("a")) == [0]


@pytest.mark.parametrize("made_empty", [False, True])
def test_only_the_owner_can_read_the_file(tmp_path, made_empty):
    if made_empty:
        (tmp_path / "file").touch(0o644)
    add(open_store(tmp_path / "file"), spend("a"))
    assert [entry.stat().st_mode & 0o777 for entry in tmp_path.iterdir()] == [0o600]


def test_reads_and_refusals_leave_the_file_alone(path):
    write_database(path, VERSION_1)
    store = open_store(path)
    before = path.read_bytes()
    totals(store, "a", "new")
    add(store, spend("new"), spend("a", cap=1))
    assert path.read_bytes() == before


def test_old_totals_are_purged_a_few_at_a_time(path):
    store = open_store(path)
    add(store, *[spend(str(n)) for n in range(150)])
    sql(path, "UPDATE totals SET expires = 1")
    for left in [51, 1]:
        add(store, spend("a"))
        assert sql(path, "SELECT count(*) FROM totals") == [(left,)]


def test_stores_follow_a_file_that_is_deleted_or_replaced(path, tmp_path):
    one, other = open_store(path), open_store(path)
    add(one, spend("a", 5))
    shutil.rmtree(path.parent)
    finish(start(lambda: add(open_store(path), spend("a"))))
    assert [add(one, spend("a")), add(other, spend("a"))] == [[1], [2]]

    shutil.rmtree(path.parent)
    assert "is gone" in refusal(lambda: add(one, spend("a")))
    path.parent.mkdir()

    write_database(tmp_path / "backup", VERSION_1)
    (tmp_path / "backup").replace(path)
    assert [add(one, spend("b")), add(other, spend("b"))] == [[3], [4]]

    sql(path, "PRAGMA user_version = 2")
    assert "format 2" in refusal(lambda: add(one, spend("b")))


def test_a_relative_path_outlasts_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = open_store("made/budgets")
    add(store, spend("a"))
    monkeypatch.chdir("made")
    assert totals(store, "a") == [1]


# Redis


def test_redis_format(redis_url, client):
    client.execute_command("SET", "callvet:{v1}:a", "12.5", "EX", 9000)
    with closing(open_store(redis_url)) as store:
        assert add(store, spend("a", "0.250"), spend("b", "3E+1")) == [Decimal("12.5"), 0]
        totals(store, "read")
        add(store, spend("refused", cap=0))
        store.release([spend("purged"), spend("b")])
    assert {key: client.get(key) for key in client.scan_iter("callvet:{v1}:?")} == {
        "callvet:{v1}:a": "12.75",
        "callvet:{v1}:b": "29",
    }
    assert 0 < client.ttl("callvet:{v1}:b") <= 3600 < client.ttl("callvet:{v1}:a")


def test_a_server_that_is_down_and_comes_back(redis_server):
    redis_server.stop()
    open_store(redis_server.url.replace("redis:", "rediss:")).close()
    with closing(open_store(redis_server.url)) as store:
        refusal(lambda: add(store, spend("a")))
        refusal(lambda: store.release([spend("a")]))
        redis_server.start()
        assert add(store, spend("a")) == [0]
        redis_server.stop()
        redis_server.start()
        assert add(store, spend("a")) == [1]  # on a stale connection, with no scripts cached


def test_a_spend_that_times_out_is_not_sent_again(redis_server):
    with closing(open_store(f"{redis_server.url}?socket_timeout=0.5&retry_on_timeout=true")) as store:
        add(store, spend("a"))
        redis_server.process.send_signal(signal.SIGSTOP)
        resume = threading.Timer(0.75, redis_server.process.send_signal, [signal.SIGCONT])
        resume.start()
        try:
            add(store, spend("a"))
        except StoreError as error:
            assert "Timeout" in str(error)
        resume.join()
        assert totals(store, "a") in ([1], [2])


def test_a_server_that_never_answers(redis_server):
    redis_server.process.send_signal(signal.SIGSTOP)
    try:
        with closing(open_store(f"{redis_server.url}?socket_timeout=0.05")) as store:
            assert "Timeout" in refusal(lambda: add(store, spend("a")))
    finally:
        redis_server.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("options", [["--requirepass", "other"], ["--rename-command", "AUTH", ""]])
def test_a_refused_password_is_not_shown(redis_server, options):
    redis_server.stop()
    redis_server.start(*options)
    with closing(open_store(redis_server.url.replace("//", "//:hunter2@"))) as store:
        assert "hunter2" not in refusal(lambda: add(store, spend("a")))


def test_a_unix_socket_with_a_password(redis_server):
    redis_server.stop()
    redis_server.start("--unixsocket", "socket", "--requirepass", "a/b")
    with closing(open_store(f"unix://:a%2Fb@{redis_server.folder}/socket?db=1")) as store:
        assert [add(store, spend("a")), add(store, spend("a"))] == [[0], [1]]
