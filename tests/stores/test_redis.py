"""The keys in Redis, and what becomes of a commit or an undo that fails on the way."""

import socket
import threading
from contextlib import closing
from decimal import Decimal

import pytest
import redis

from callvet.data.store import Write, new_id
from callvet.stores import open_store, undo_queue
from tests.stores.support import add, ask, finish, forks, put, refusal, spend, start, totals, wait_for

pytestmark = forks


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url, decode_responses=True) as client:
        yield client


def test_redis_format(redis_url, client):
    client.execute_command("SET", "callvet:{v1}:a", "12.5", "EX", 9000)
    with closing(open_store(redis_url)) as store:
        assert add(store, spend("a", "0.250"), spend("b", "3E+1")) == [Decimal("12.5"), 0]
        totals(store, "read")
        add(store, spend("refused", cap=0))
        store.undo(new_id(), [spend("purged"), spend("b")])
    assert {key: client.get(key) for key in client.scan_iter("callvet:{v1}:?")} == {
        "callvet:{v1}:a": "12.75",
        "callvet:{v1}:b": "29",
    }
    assert 0 < client.ttl("callvet:{v1}:b") <= 3600 < client.ttl("callvet:{v1}:a")


def test_the_other_keys(redis_url, client, opened):
    writes = [Write("brief", None, "x", 60, listed=True), Write("lasting", None, "y", None)]
    opened(redis_url).commit("id", writes=writes)
    assert {key: -(-client.ttl(key) // 60) for key in client.scan_iter()} == {  # minutes, or 0 for ever
        "callvet:{v1}:record:brief": 1,
        "callvet:{v1}:record:lasting": 0,
        "callvet:{v1}:commit:id": 60,
        "callvet:{v1}:listed": 0,
        "callvet:{v1}:counting-since": 0,
    }


def test_the_index_is_purged_a_few_at_a_time(redis_url, client, opened):
    store = opened(redis_url)
    client.zadd("callvet:{v1}:listed", {f"expired {n}": 1 for n in range(150)})
    for key, left in [("one", 51), ("two", 2)]:
        put(store, key, None, key, listed=True)
        assert client.zcard("callvet:{v1}:listed") == left
    assert sorted(store.listed()) == ["one", "two"]


@pytest.mark.parametrize("option", ["decode_responses=true", "protocol=3", "retry_on_timeout=true"])
def test_client_options_change_nothing(redis_url, opened, option):
    store = opened(f"{redis_url}?{option}")
    assert store.commit("id", [spend("a")], [Write("r", None, "名", 60)]) == (True, [0])
    assert store.read([spend("a")], ["none", "r"]) == ([1], [None, "名"])


def test_lost_data_is_logged_once(redis_url, client, opened, caplog):
    store = opened(redis_url)
    add(store, spend("a"))
    since = store.counting_since()
    client.flushall()
    assert [add(store, spend("a")), add(store, spend("a"))] == [[0], [1]]
    assert store.counting_since() > since
    assert ["counting started again" in message for message in caplog.messages] == [True]


def test_counting_since_asks_briefly_and_rarely(redis_server, opened):
    store = opened(f"{redis_server.url}?socket_timeout=600")
    with redis_server.stalled():
        assert [store.counting_since() for _ in range(20)] == [None] * 20
        assert len(threads("callvet-counting-since")) == 1
    wait_for(store.counting_since)
    redis_server.stop()
    assert store.counting_since() is not None
    assert opened(redis_server.url).counting_since() is None


# Failures on the way

WAITING = Write("r", None, "waiting", None, listed=True)
DECIDED = Write("r", "waiting", "decided", 60)


EARLIER = []


@pytest.fixture(autouse=True)
def _earlier_threads():
    """Threads that other tests' stores left running are not counted."""
    EARLIER[:] = threading.enumerate()


def threads(name="callvet-undo"):
    return [thread for thread in threading.enumerate() if thread.name == name and thread not in EARLIER]


def asks_for(action):
    return lambda request: f'"action": "{action}"'.encode() in request


def never(request):
    return False


def begin(store):
    assert store.commit(new_id(), [spend("a", 5)], [WAITING]).applied
    return store


def assert_as_begun(store):
    assert store.read([spend("a")], ["r"]) == ([5], ["waiting"])
    assert store.listed() == ["waiting"]


def decide(store):
    return store.commit("decision", [spend("a", 2)], [DECIDED])


@pytest.fixture
def no_retries(monkeypatch):
    """Keeps the background thread from delivering anything."""
    monkeypatch.setattr(undo_queue, "FIRST_PAUSE_SECONDS", 600)


@pytest.mark.parametrize("then", ["read", "close"])
def test_a_commit_that_timed_out_is_undone(redis_server, opened, no_retries, then):
    store = begin(opened(f"{redis_server.url}?socket_timeout=0.5"))
    with redis_server.stalled():
        assert "Timeout" in refusal(lambda: decide(store))
    wait_for(lambda: ask(redis_server, "GET", "callvet:{v1}:a") == "7")
    getattr(store, then)()
    assert_as_begun(opened(redis_server.url))
    assert ask(redis_server, "TTL", "callvet:{v1}:record:r") == -1
    store.close()
    wait_for(lambda: not threads())


def test_other_hosts_see_the_undo_while_this_one_is_idle(proxy, opened):
    store = begin(opened(proxy.url))
    proxy.lose_reply = asks_for("commit")
    for _ in range(2):
        refusal(lambda: store.commit(new_id(), [spend("a", 2)], [DECIDED]))
        wait_for(lambda: not threads())
        assert_as_begun(opened(proxy.server.url))


def test_a_commit_that_arrives_after_its_undo_is_refused(proxy, opened):
    store, held = begin(opened(proxy.url)), []
    proxy.lose_request = lambda request: asks_for("commit")(request) and not held.append(request)
    refusal(lambda: decide(store))
    assert_as_begun(store)
    with socket.create_connection(("127.0.0.1", proxy.server.port)) as late:
        late.sendall(held[0])
        assert b"has been undone" in late.recv(1000)
    assert_as_begun(store)


@pytest.mark.parametrize(("cap", "applied"), [(7, True), (6, False)])
def test_a_commit_whose_reply_is_lost_once_is_answered_as_the_first_time(proxy, opened, cap, applied):
    store, other = begin(opened(proxy.url)), opened(proxy.server.url)

    def lose_once(request):
        proxy.lose_reply = never
        other.undo(new_id(), [spend("a", 3)])
        return True

    proxy.lose_reply = lose_once
    assert store.commit("id", [spend("a", 2, cap)], [DECIDED]) == (applied, [5])
    assert totals(store, "a") == [4 if applied else 2]


def test_undoing_a_refused_commit_takes_nothing_back(proxy, opened):
    store = begin(opened(proxy.url))
    proxy.lose_reply = asks_for("commit")
    refusal(lambda: store.commit("id", [spend("a", 2, cap=6)], [Write("r", None, "waiting", 60)]))
    assert_as_begun(store)


def test_a_commit_too_large_to_arrive_does_not_block_the_store(proxy, opened):
    store = begin(opened(proxy.url))
    proxy.lose_request = lambda request: b"x" * 1000 in request
    refusal(lambda: put(store, "large", None, "x" * 100_000))
    assert_as_begun(store)


@pytest.mark.parametrize("lost", ["lose_request", "lose_reply"])
@pytest.mark.parametrize("marker", ["kept", "expired"])
def test_an_undo_that_fails_is_delivered_once(proxy, opened, lost, marker):
    store = begin(opened(proxy.url))
    decide(store)
    if marker == "expired":
        assert ask(proxy.server, "DEL", "callvet:{v1}:commit:decision") == 1
    setattr(proxy, lost, asks_for("undo"))
    refusal(lambda: store.undo("decision", [spend("a", 2)], [DECIDED]))
    refusal(store.read)
    setattr(proxy, lost, never)
    wait_for(lambda: not threads())
    assert opened(proxy.server.url).read([spend("a")], ["r"]) == ([5], ["waiting"])
    assert ask(proxy.server, "TTL", "callvet:{v1}:commit:decision") > undo_queue.GIVE_UP_SECONDS


def test_nothing_new_is_sent_while_an_undo_waits(proxy, opened):
    store = begin(opened(proxy.url))
    store.commit("earlier", [spend("a")])
    proxy.lose_reply = asks_for("commit")
    proxy.lose_request = asks_for("cancel")
    refusal(lambda: decide(store))
    for _ in range(20):
        refusal(lambda: add(store, spend("unsent")))
    refusal(lambda: store.undo("earlier", [spend("a")]))
    assert len(threads()) == 1
    assert ask(proxy.server, "MGET", "callvet:{v1}:a", "callvet:{v1}:unsent") == ["8", None]
    proxy.lose_request = never
    assert_as_begun(store)
    assert len(ask(proxy.server, "KEYS", "*:commit:*")) == 3


def test_parent_and_child_undo_once_between_them(proxy, opened, no_retries):
    store = begin(opened(proxy.url))
    proxy.lose_reply = asks_for("commit")
    refusal(lambda: decide(store))
    finish(start(assert_as_begun, store))
    assert_as_begun(store)


def test_a_child_has_a_thread_of_its_own(proxy, opened):
    store = begin(opened(proxy.url))
    proxy.lose_request = asks_for("undo")
    refusal(lambda: store.undo("id", [spend("a")]))

    def child():
        refusal(store.read)
        assert len(threads()) == 1

    finish(start(child))


@pytest.mark.parametrize("end", ["closed", "too long", "damaged"])
def test_an_undo_that_is_given_up_is_logged(proxy, opened, no_retries, monkeypatch, caplog, end):
    store = begin(opened(proxy.url))
    if end == "too long":
        monkeypatch.setattr(undo_queue, "GIVE_UP_SECONDS", 0)
    proxy.lose_request = asks_for("undo")
    refusal(lambda: store.undo("id", [spend("a")]))
    if end == "damaged":
        ask(proxy.server, "SET", "callvet:{v1}:a", "junk")
        proxy.lose_request = never
    if end == "closed":
        store.close()
    else:
        assert add(store, spend("b")) == [0]
    assert ["may still count" in message for message in caplog.messages] == [True]


def test_an_undo_waits_for_a_full_server(redis_server, opened):
    store = begin(opened(redis_server.url))
    ask(redis_server, "CONFIG", "SET", "maxmemory", 1)
    assert "maxmemory" in refusal(lambda: decide(store))
    assert not threads()
    refusal(lambda: store.undo("id", [spend("a")]))
    ask(redis_server, "CONFIG", "SET", "maxmemory", 0)
    assert store.read([spend("a")], ["r"]) == ([4], ["waiting"])
