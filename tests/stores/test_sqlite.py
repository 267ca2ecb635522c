"""The SQLite file."""

import os
import resource
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from callvet.data.store import Write, new_id
from callvet.stores import open_store, sqlite
from tests.stores.support import add, finish, forks, put, records, refusal, spend, sql, start, totals

pytestmark = forks


@pytest.fixture
def path(tmp_path):
    return tmp_path / "made" / "on open" / "budgets?.sqlite"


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
    store.undo(new_id(), [spend("old")])
    assert sql(path, "SELECT * FROM totals") == [("a", "12.75", 32503680000), ("b", "3", 32503680000)]
    assert sql(path, "PRAGMA user_version") == [(1,)]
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


def test_old_records_are_purged_a_few_at_a_time(path):
    store = open_store(path)
    store.commit(new_id(), writes=[Write(str(n), None, "old", 60) for n in range(150)])
    sql(path, "UPDATE records SET expires = 1")
    for left in [50, 0]:
        add(store, spend("a"))
        assert sql(path, "SELECT count(*) FROM records") == [(left,)]


def test_listing_uses_an_index(path):
    open_store(path)
    ((*_, plan),) = sql(path, "EXPLAIN QUERY PLAN " + sqlite._LISTED.replace("?", "0"))
    assert "USING INDEX listed_records" in plan


LOSSES = {
    "deleted": (Path.unlink, "is gone"),
    "its folder deleted": (lambda path: shutil.rmtree(path.parent), "is gone"),
    "truncated": (lambda path: path.write_bytes(b""), "emptied"),
}


@pytest.mark.parametrize(("lose", "cause"), LOSSES.values(), ids=LOSSES)
def test_a_lost_file_is_an_error_until_it_is_opened_again(path, tmp_path, caplog, lose, cause):
    store = open_store(path)
    add(store, spend("a", 5))
    since = store.counting_since()
    lose(path)
    left = {entry: entry.stat().st_size for entry in tmp_path.rglob("*")}
    for action in [store.read, store.listed, lambda: add(store, spend("a")), lambda: store.undo("id")]:
        assert cause in refusal(action)
    assert {entry: entry.stat().st_size for entry in tmp_path.rglob("*")} == left
    assert (store.counting_since(), caplog.records) == (since, [])

    finish(start(lambda: add(open_store(path), spend("a"))))
    assert [add(store, spend("a")), add(store, spend("a"))] == [[1], [2]]
    assert store.counting_since() > since
    (warning,) = caplog.records
    assert (warning.name, warning.levelname) == ("callvet", "WARNING")
    assert "counting started again" in warning.message


def test_running_stores_follow_a_restored_file_that_has_only_totals(path, tmp_path):
    one, other = open_store(path), open_store(path)
    write_database(tmp_path / "backup", VERSION_1)
    (tmp_path / "backup").replace(path)
    assert one.listed() == []
    assert [add(one, spend("b")), add(other, spend("b"))] == [[3], [4]]
    assert put(one, "r", None, "new")
    assert records(other, "r") == ["new"]
    assert one.counting_since() == other.counting_since()

    sql(path, "PRAGMA user_version = 2")
    assert "format 2" in refusal(lambda: add(one, spend("b")))


def test_a_relative_path_outlasts_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = open_store("made/budgets")
    add(store, spend("a"))
    monkeypatch.chdir("made")
    assert totals(store, "a") == [1]
