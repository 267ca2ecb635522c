"""Choosing a store from `state`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from callvet.stores import check_state, open_store
from tests.stores.support import assert_used_up_exactly, refusal, totals, use_up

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


MISTAKES = {
    "": "is empty",
    " \t\n": "is empty",
    "\u3000": "is empty",
    Path(""): "is empty",
    "localhost:6379": "host:port",
    " cache.internal:6379\n": "host:port",
    "127.0.0.1：6379": "host:port",
    "redis:6379": "host:port",
    ":6379": "host:port",
    "[::1]:6379": "host:port",
    "::1:6379": "host:port",
    "localhost:6379/0": "host:port",
    Path("localhost:6379/0"): "host:port",
    "//localhost:6379/0": "host:port",
    "localhost:6379/0?password=hunter2": "host:port",
    "one:6379,two:6379": "host:port",
    "user:hunter2@localhost:6379": "host:port",
    ":hunter2/@x@localhost:6379/1": "host:port",
    "hunter2@localhost:6379": "host:port",
    "redis:/:hunter2@localhost": "starts with redis://",
    "redis:localhost": "starts with redis://",
    "redis//localhost:6379": "starts with redis://",
    "redis：//localhost": "starts with redis://",
    '"redis://localhost"': "starts with redis://",
    "sqlite:///state.db": "starts with redis://",
}


@pytest.mark.parametrize("where", MISTAKES, ids=ascii)
@pytest.mark.parametrize("action", [check_state, open_store])
def test_a_mistaken_state_is_named_and_makes_no_file(action, where, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = refusal(lambda: action(where))
    assert MISTAKES[where] in message
    assert "hunter2" not in message
    assert not list(tmp_path.iterdir())


GOOD = [":memory:", "state.db", "6379", "redis/state", "./host:6379", "at 12:30.db", "me@work/state"]
GOOD += ["C:\\state\\1", "C:/1", "redis://127.0.0.1:1/0", "unix:///no/socket", Path("made/state")]


@pytest.mark.parametrize("where", GOOD, ids=str)
def test_checking_a_good_state_opens_nothing(where, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_state(where)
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
