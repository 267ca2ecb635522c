"""Totals in a SQLite file, shared by the threads and processes of one host.

Each transaction opens the file and closes it again, with a rollback journal. So every process always counts
in the file that has the name now, and between transactions there is no connection for a fork to inherit.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from callvet.data.store import Spend, StoreError
from callvet.reading.numbers import EXACT, spelled

APPLICATION_ID = int.from_bytes(b"cvet")
VERSION = 1
WAIT_SECONDS = 5.0  # for other processes to let go of the file
PURGE_ROWS = 100  # per total written, so that no one call pays for a whole period's keys

_SCHEMA = (
    "CREATE TABLE totals (key TEXT PRIMARY KEY, total TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID",
    "CREATE INDEX totals_by_expiry ON totals (expires)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_READ = "SELECT total FROM totals WHERE key = ? AND expires > ?"
_WRITE = """
    INSERT INTO totals VALUES (?, ?, ?)
    ON CONFLICT (key) DO UPDATE SET total = excluded.total, expires = max(expires, excluded.expires)
"""
_PURGE = "DELETE FROM totals WHERE key IN (SELECT key FROM totals WHERE expires <= ? LIMIT ?)"

T = TypeVar("T")

# Held while any file is open, and across a fork: SQLite records its file locks in the process's memory, and a
# child that inherited one would find the file busy for ever.
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _lock.acquire(), after_in_parent=lambda: _lock.release(), after_in_child=_renew_lock
    )


class SQLiteStore:
    def __init__(self, path: str) -> None:
        self._closed = False
        self._memory: sqlite3.Connection | None = None
        if path == ":memory:":
            self._path = Path(path)
            with _lock:
                self._memory = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                _create(self._memory)
            return
        try:
            self._path = Path(path).absolute()
        except OSError as error:
            raise StoreError(f"cannot keep budgets in {path}: {error}") from error
        # Setting the version again is a real write, which proves that the file and its folder take one.
        self._transact(lambda db: db.execute(f"PRAGMA user_version = {VERSION}").close())

    def spend(self, spends: Sequence[Spend], *, commit: bool) -> list[Decimal]:
        def work(db: sqlite3.Connection) -> list[Decimal]:
            now = time.time()
            totals = [_total(db, spend.key, now) for spend in spends]
            sums = [(s, EXACT.add(total, s.amount)) for s, total in zip(spends, totals, strict=True)]
            if commit and all(s.cap is None or total <= s.cap for s, total in sums):
                db.executemany(_WRITE, [(s.key, _text(total), now + s.keep_seconds) for s, total in sums])
                db.execute(_PURGE, (now, PURGE_ROWS * len(spends)))
            return totals

        return self._transact(work)

    def release(self, spends: Sequence[Spend]) -> None:
        def work(db: sqlite3.Connection) -> None:
            now = time.time()
            for spend in spends:
                left = max(Decimal(0), EXACT.subtract(_total(db, spend.key, now), spend.amount))
                db.execute("UPDATE totals SET total = ? WHERE key = ?", (_text(left), spend.key))

        self._transact(work)

    def close(self) -> None:
        with _lock:
            self._closed = True
            if self._memory is not None:
                self._memory.close()

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Wait for a busy file outside the lock, so that it holds up neither forks nor other stores."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                with _lock:
                    return self._attempt(work)
            except (sqlite3.Error, OSError, ValueError) as error:
                busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() >= deadline:
                    raise self._error(str(error)) from error
            except (ArithmeticError, TypeError) as error:
                raise self._error("a total is damaged, or has too many digits") from error
            time.sleep(0.001)

    def _attempt(self, work: Callable[[sqlite3.Connection], T]) -> T:
        if self._closed:
            raise self._error("the store is closed")
        if self._memory is not None:
            with self._memory as db:
                db.execute("BEGIN")
                return work(db)
        if not self._path.is_file():
            self._make_file()
        with closing(sqlite3.connect(self._path, isolation_level=None, timeout=0.002)) as db, db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("BEGIN EXCLUSIVE")
            self._check_format(db)
            return work(db)

    def _make_file(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            Path(os.path.realpath(self._path)).touch(0o600, exist_ok=False)
        if not self._path.is_file():
            raise self._error("it is not a file")

    def _check_format(self, db: sqlite3.Connection) -> None:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application == APPLICATION_ID:
            if version != VERSION:
                raise self._error(f"it has format {version}, and this callvet reads only format {VERSION}")
        elif self._path.stat().st_size:
            raise self._error("it belongs to another program")
        else:
            self._path.chmod(0o600)
            _create(db)

    def _error(self, cause: str) -> StoreError:
        return StoreError(f"cannot keep budgets in {self._path}: {cause}")


def _create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)


def _total(db: sqlite3.Connection, key: str, now: float) -> Decimal:
    row = db.execute(_READ, (key, now)).fetchone()
    total = EXACT.create_decimal(row[0] if row else 0)
    if not total.is_finite() or total < 0:
        raise ArithmeticError(total)
    return total


def _text(total: Decimal) -> str:
    return spelled(EXACT.normalize(total))
