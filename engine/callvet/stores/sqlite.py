"""The state store in a SQLite file, shared by the threads and processes of one host.

Each transaction opens the file and closes it again, with a rollback journal. So every process always counts
in the file that has the name now, and between transactions there is no connection for a fork to inherit.
"""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from callvet.data.store import Committed, Reading, Spend, StoreError, Write
from callvet.reading.numbers import EXACT
from callvet.stores.common import decode, encode, note_start, number_text

APPLICATION_ID = int.from_bytes(b"cvet")
VERSION = 1
WAIT_SECONDS = 5.0  # for other processes to let go of the file
PURGE_ROWS = 100  # per row written, so that no one call pays for a whole period's keys

_SCHEMA = (
    "CREATE TABLE totals (key TEXT PRIMARY KEY, total TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID",
    "CREATE INDEX totals_by_expiry ON totals (expires)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
# A file of this version need not have these, so they are added whenever they are found missing.
_ADDED_SCHEMA = (
    "CREATE TABLE records (key TEXT PRIMARY KEY, expires REAL NOT NULL, listed INT NOT NULL, value BLOB NOT NULL)",
    "CREATE INDEX records_by_expiry ON records (expires)",
    "CREATE INDEX listed_records ON records (listed, expires) WHERE listed = 1",
    "CREATE TABLE counting (since REAL NOT NULL)",
)
_WRITE_TOTAL = """
    INSERT INTO totals VALUES (?, ?, ?)
    ON CONFLICT (key) DO UPDATE SET total = excluded.total, expires = max(expires, excluded.expires)
"""
_LISTED = "SELECT value FROM records WHERE listed = 1 AND expires > ?"
_PURGE = "DELETE FROM {0} WHERE key IN (SELECT key FROM {0} WHERE expires <= ? LIMIT ?)"
_RECOVERY = "Restore it, or restart to count from zero"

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
    """A transaction that fails is rolled back, so nothing here needs a commit's id."""

    def __init__(self, path: str) -> None:
        self._closed = False
        self._since: datetime | None = None
        self._memory: sqlite3.Connection | None = None
        if path == ":memory:":
            self._path = Path(path)
            with _lock:
                self._memory = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                _create(self._memory, _SCHEMA)
                self._since = note_start(None, _start_time(self._memory), path)
            return
        try:
            self._path = Path(path).absolute()
        except OSError as error:
            raise StoreError(f"cannot use the state store in {path}: {error}") from error
        # Setting the version again is a real write, which proves that the file and its folder take one.
        self._transact(lambda db, now: db.execute(f"PRAGMA user_version = {VERSION}").close(), create=True)

    def read(self, spends: Sequence[Spend] = (), keys: Sequence[str] = ()) -> Reading:
        def work(db: sqlite3.Connection, now: float) -> Reading:
            return Reading([_spent(db, s, now) for s in spends], [_record(db, key, now) for key in keys])

        return self._transact(work)

    def commit(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> Committed:
        def work(db: sqlite3.Connection, now: float) -> Committed:
            totals = [_spent(db, spend, now) for spend in spends]
            for spend, total in zip(spends, totals, strict=True):
                if spend.cap is not None and EXACT.add(total, spend.amount) > spend.cap:
                    return Committed(False, totals)
            if any(_record(db, write.key, now) != write.before for write in writes):
                return Committed(False, totals)
            for spend, spent in zip(spends, totals, strict=True):
                own = spent if spend.extra_key is None else _total(db, spend.key, now)
                total = EXACT.add(own, spend.amount)
                db.execute(_WRITE_TOTAL, (spend.key, number_text(total), now + spend.keep_seconds))
            for write in writes:
                _write_record(db, write, now)
            for table in ("totals", "records"):
                db.execute(_PURGE.format(table), (now, PURGE_ROWS * (len(spends) + len(writes))))
            return Committed(True, totals)

        return self._transact(work)

    def undo(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> None:
        def work(db: sqlite3.Connection, now: float) -> None:
            _take_back(db, spends, now)
            for write in writes:
                if _record(db, write.key, now) == write.after:
                    _write_record(db, write.reversed(), now)

        self._transact(work)

    def refund(self, id: str, spends: Sequence[Spend], receipt: Write) -> bool:
        def work(db: sqlite3.Connection, now: float) -> bool:
            if _record(db, receipt.key, now) != receipt.before:
                return False
            _take_back(db, spends, now)
            _write_record(db, receipt, now)
            return True

        return self._transact(work)

    def listed(self) -> list[str]:
        return self._transact(lambda db, now: [decode(value) for (value,) in db.execute(_LISTED, (now,))])

    def counting_since(self) -> datetime | None:
        return self._since

    def close(self) -> None:
        with _lock:
            self._closed = True
            if self._memory is not None:
                self._memory.close()

    def _transact(self, work: Callable[[sqlite3.Connection, float], T], *, create: bool = False) -> T:
        """Wait for a busy file outside the lock, so that it holds up neither forks nor other stores."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                with _lock:
                    return self._attempt(work, create)
            except (sqlite3.Error, OSError, ValueError) as error:
                busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() >= deadline:
                    raise self._error(str(error)) from error
            except (ArithmeticError, TypeError, AttributeError) as error:
                raise self._error("a value in it is damaged, or a total has too many digits") from error
            time.sleep(0.001)

    def _attempt(self, work: Callable[[sqlite3.Connection, float], T], create: bool) -> T:
        if self._closed:
            raise self._error("the store is closed")
        if self._memory is not None:
            with self._memory as db:
                db.execute("BEGIN")
                return work(db, time.time())
        if not self._path.is_file():
            if not create:
                raise self._error(f"the file is gone. {_RECOVERY}")
            self._make_file()
        existing = f"{self._path.as_uri()}?mode=rw"  # without the mode, SQLite would make a missing file
        with closing(sqlite3.connect(existing, uri=True, isolation_level=None, timeout=0.002)) as db, db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("BEGIN EXCLUSIVE")
            self._check_format(db, create)
            started = _start_time(db)
            result = work(db, time.time())
        self._since = note_start(self._since, started, self._path)
        return result

    def _make_file(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            Path(os.path.realpath(self._path)).touch(0o600, exist_ok=False)
        if not self._path.is_file():
            raise self._error("it is not a file")

    def _check_format(self, db: sqlite3.Connection, create: bool) -> None:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application == APPLICATION_ID:
            if version != VERSION:
                raise self._error(f"it has format {version}, and this callvet reads only format {VERSION}")
        elif self._path.stat().st_size:
            raise self._error("it belongs to another program")
        elif not create:
            raise self._error(f"the file has been emptied. {_RECOVERY}")
        else:
            self._path.chmod(0o600)
            _create(db, _SCHEMA)

    def _error(self, cause: str) -> StoreError:
        return StoreError(f"cannot use the state store in {self._path}: {cause}")


def _create(db: sqlite3.Connection, schema: Sequence[str]) -> None:
    for statement in schema:
        db.execute(statement)


def _start_time(db: sqlite3.Connection) -> float:
    """When counting began. A file that has only the table of totals gets the others here, and begins now."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'counting'").fetchone():
        _create(db, _ADDED_SCHEMA)
        db.execute("INSERT INTO counting VALUES (?)", (time.time(),))
    return float(db.execute("SELECT since FROM counting").fetchone()[0])


def _total(db: sqlite3.Connection, key: str, now: float) -> Decimal:
    row = db.execute("SELECT total FROM totals WHERE key = ? AND expires > ?", (key, now)).fetchone()
    total = EXACT.create_decimal(row[0] if row else 0)
    if not total.is_finite() or total < 0:
        raise ArithmeticError(total)
    return total


def _spent(db: sqlite3.Connection, spend: Spend, now: float) -> Decimal:
    """All that counts against the spend's cap so far."""
    total = _total(db, spend.key, now)
    if spend.extra_key is None:
        return total
    return Decimal(number_text(EXACT.add(total, _total(db, spend.extra_key, now))))


def _take_back(db: sqlite3.Connection, spends: Sequence[Spend], now: float) -> None:
    for spend in spends:
        left = max(Decimal(0), EXACT.subtract(_total(db, spend.key, now), spend.amount))
        db.execute("UPDATE totals SET total = ? WHERE key = ?", (number_text(left), spend.key))


def _record(db: sqlite3.Connection, key: str, now: float) -> str | None:
    row = db.execute("SELECT value FROM records WHERE key = ? AND expires > ?", (key, now)).fetchone()
    return decode(row[0]) if row else None


def _write_record(db: sqlite3.Connection, write: Write, now: float) -> None:
    if write.after is None:
        db.execute("DELETE FROM records WHERE key = ?", (write.key,))
    else:
        expires = math.inf if write.keep_seconds is None else now + write.keep_seconds
        row = write.key, expires, write.listed, encode(write.after)
        db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row)
