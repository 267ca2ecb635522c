"""The console's own records, in one SQLite file: accounts, drafts and the history of changes."""

import hashlib
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VERSION = 1

_SCHEMA = """
create table if not exists settings (name text primary key, value text not null);
create table if not exists accounts (key text primary key, name text not null, role text not null, password text);
create table if not exists sessions (digest text primary key, account text not null, expires real not null);
create table if not exists attempts (account text not null, time real not null);
create table if not exists contents (digest text primary key, packed blob not null);
create table if not exists drafts (
    id integer primary key autoincrement, owner text not null, state text not null, version text not null,
    reason text not null default '', returned_by text not null default '', reply text not null default '',
    time real not null, edits text not null
);
create table if not exists known_files (name blob primary key, digest text not null, is_staff integer not null);
create table if not exists changes (
    id integer primary key autoincrement, time real not null, author text, reviewer text, reason text not null,
    draft text, brief text not null, whole text not null
);
"""


class DatabaseError(Exception):
    pass


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_or_none(content: bytes | None) -> str | None:
    return None if content is None else digest(content)


class Database:
    """It may be shared between threads. Raises DatabaseError if the file cannot be used."""

    def __init__(self, folder: Path) -> None:
        self.lock = threading.RLock()  # hold it to make several reads agree
        path = folder / "records.sqlite3"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            if self.all("pragma user_version")[0][0] > VERSION:
                raise DatabaseError(f"{path} was written by a later release of callvet")
            self._connection.executescript(
                f"begin immediate; {_SCHEMA} pragma user_version = {VERSION}; commit;"
            )
            self.run("insert or ignore into settings values ('secret', ?)", secrets.token_hex(32))
        except (OSError, sqlite3.Error) as error:
            raise DatabaseError(
                f"the console cannot keep its records in {path}: {error}. --records names another folder"
            ) from None
        self.secret: bytes = self.all("select value from settings where name = 'secret'")[0][0].encode()

    def all(self, query: str, *parameters: Any) -> list[sqlite3.Row]:
        with self.lock:
            return self._connection.execute(query, parameters).fetchall()

    def one(self, query: str, *parameters: Any) -> sqlite3.Row | None:
        return next(iter(self.all(query, *parameters)), None)

    def run(self, statement: str, *parameters: Any) -> int:
        """The id of the row that it inserted, if any."""
        with self.lock:
            return self._connection.execute(statement, parameters).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One that is opened inside another is a part of it."""
        with self.lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("begin immediate")
            with self._connection:
                yield

    def keep(self, content: bytes) -> str:
        """Store a file's content, and give the digest that fetches it."""
        key = digest(content)
        if not self.has(key):
            self.run("insert or ignore into contents values (?, ?)", key, zlib.compress(content, 1))
        return key

    def has(self, key: str) -> bool:
        return self.one("select 1 from contents where digest = ?", key) is not None

    def content(self, key: str | None) -> bytes | None:
        row = self.one("select packed from contents where digest = ?", key)
        return zlib.decompress(row[0]) if row else None

    def close(self) -> None:
        with self.lock:
            self._connection.close()
