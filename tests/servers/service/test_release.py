"""`/v1/release`, and the receipts behind it, on each kind of store."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from callvet.data.store import Write, new_id
from callvet.stores import open_store
from tests.servers.service.support import APPROVER, USER, check, codes, pay, release
from tests.stores.support import add, put, records, spend, totals
from tests.support import obj, tool


def test_it_works_once_on_any_server_of_the_store(connect, state):
    first, second = connect(state=state), connect(state=state)
    kept, undone = pay(first, 39.99), pay(first, 60.01)
    assert kept["ok"] and undone["ok"] and not pay(second, 0.01)["ok"]
    first.engine.close()
    assert [release(second, undone["id"]) for _ in range(2)] == [True, False]
    assert [pay(second, amount)["ok"] for amount in (60.02, 60.01)] == [False, True]


def test_of_many_at_once_one_releases(connect, state):
    clients = [connect(state=state) for _ in range(4)]
    pay(clients[0], 90)
    id = pay(clients[0], 10)["id"]
    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(release, clients * 3, [id] * 12)) == 1
    assert [pay(clients[0], amount)["ok"] for amount in (11, 10)] == [False, True]


def test_a_call_that_spent_nothing_gives_nothing_back(connect, state):
    client = connect(state=state)
    pay(client, 90)
    verdicts = [pay(client, 5, dry_run=True), pay(client, 20), pay(client, -1), check(client, "echo", {})]
    ids = {verdict["id"] for verdict in verdicts} | {new_id()}
    assert [release(client, id) for id in ids] == [False] * 5
    assert not pay(client, 11)["ok"]


def test_an_approval_stays_used(connect, state):
    budget = {"id": "one", "budget": {"max": 1, "per": "conversation"}}
    client = connect(tool(obj(), budget, risk="critical"), state=state)
    token = check(client, "t", {}, conversation="c")["approval"]
    assert release(client, check(client, "t", {}, conversation="c", approved=token)["id"])
    assert check(client, "t", {}, conversation="c", approved=token)["status"] == "confirm"


def test_observe_mode_releases_what_it_counted(connect, state):
    client = connect(state=state, mode="observe")
    assert release(client, pay(client, 100)["id"])
    assert [pay(client, 100)["observed"]["ok"] for _ in range(2)] == [True, False]


def test_the_library_writes_no_receipt(client):
    verdict = client.engine.check("pay", {"amount": 1})
    assert (
        verdict.ok and client.engine.state.store()._memory.execute("SELECT * FROM records").fetchall() == []
    )


def test_rules_that_need_no_store_get_none(connect, tmp_path):
    client = connect(tool(obj()))
    assert not release(client, check(client, "t", {})["id"])
    assert not (tmp_path / ".callvet").exists()


@pytest.mark.parametrize("id", ["", "A" * 32, "a" * 32 + "\n", "approval:" + "a" * 23, 7])
def test_what_cannot_be_an_id_is_refused(client, id):
    response = client.post("/v1/release", json={"id": id})
    assert response.status_code == 400 and "the id of a verdict" in response.json()["message"]


def test_a_refund_is_all_or_nothing(state):
    with closing(open_store(state)) as store:
        add(store, spend("a", 5), spend("b", 5))
        put(store, "receipt", None, "text")
        spends = [spend("a", "1.5"), spend("b", 9)]
        assert not store.refund(new_id(), spends, Write("receipt", "other", None, 0))
        assert (totals(store, "a", "b"), records(store, "receipt")) == ([5, 5], ["text"])
        assert store.refund(new_id(), spends, Write("receipt", "text", None, 0))
        assert (totals(store, "a", "b"), records(store, "receipt")) == ([3.5, 0], [None])


def test_a_refund_that_reaches_redis_twice_is_made_once(redis_url):
    with closing(open_store(redis_url)) as store:
        add(store, spend("a", 5))
        put(store, "receipt", None, "text")
        assert all(store.refund("same", [spend("a")], Write("receipt", "text", None, 0)) for _ in range(2))
        assert totals(store, "a") == [4]


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_store_that_is_down_gives_a_clear_answer_and_loses_nothing(connect, tmp_path, request, kind):
    path, away = tmp_path / "state.db", tmp_path / "away.db"
    redis = request.getfixturevalue("redis_server") if kind == "redis" else None
    client = connect(state=redis.url if redis else path, inbox=True)
    id, waiting = pay(client, 100)["id"], check(client, "wipe", {}, context=USER)["approval"]

    redis.stop() if redis else os.rename(path, away)
    assert codes(pay(client, 1)) == ["store_unavailable"]
    assert check(client, "echo", {})["ok"]
    for response in (
        client.post("/v1/release", json={"id": id}),
        client.get("/v1/approvals"),
        client.post(f"/v1/approvals/{waiting}", json={"decision": "approve", "by": "m"}, headers=APPROVER),
    ):
        assert (response.status_code, response.json()["error"]) == (503, "store_unavailable")
    assert [client.get(each).status_code for each in ("/healthz", "/v1/status", "/metrics")] == [200] * 3

    redis.start() if redis else os.rename(away, path)
    assert release(client, id) and pay(client, 100)["ok"]
