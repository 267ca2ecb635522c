"""The index's SQLite file. It holds what calls are found by and where their lines are; the log holds the calls."""

import os
import sqlite3
from datetime import datetime
from pathlib import Path

from callvet.console.calls.terms import TOKENIZER

VERSION = 1  # raise it when the tables or the terms change, and older files are rebuilt

# A call's id is its time in seconds followed by the last digits of its line number. So ids are in order of time, a
# day is a range of them, and a link still leads to the same call after the index is rebuilt.
_IDS_A_SECOND = 10**7
# Calls are counted by the quarter of an hour, since a day in any time zone is made of whole quarters.
IDS_A_QUARTER = 900 * _IDS_A_SECOND
LAST_ID = 2**63 - 1

_TABLES = f"""
CREATE TABLE position (version, masking, offset, lines, calls, fingerprint);
CREATE TABLE calls (id INTEGER PRIMARY KEY, tool, verdict, line, offset, length, checksum);
CREATE VIRTUAL TABLE terms USING fts5(text, content='', columnsize=0, tokenize="{TOKENIZER}");
CREATE TABLE counts (quarter, tool, verdict, count, PRIMARY KEY (quarter, tool, verdict)) WITHOUT ROWID;
CREATE TABLE dry_runs (number INTEGER PRIMARY KEY, id, digest, conversation);
-- A row is a refusal or, with `retried`, the accepted retry of one.
CREATE TABLE refusals (id, list, folded, value, near, retried, PRIMARY KEY (id, list, folded)) WITHOUT ROWID;
"""


def id_at(time: datetime, line: int = 0) -> int:
    return max(int(time.timestamp()), 0) * _IDS_A_SECOND + line % _IDS_A_SECOND


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, check_same_thread=False)
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def create(path: Path, masking: str) -> None:
    """An empty index in place of whatever is there. SQLite gives its side files the mode of this one."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    for suffix in "", "-wal", "-shm":
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    connection = connect(path)
    try:
        connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_TABLES} COMMIT;")
        with connection:
            connection.execute("INSERT INTO position VALUES (?, ?, 0, 0, 0, 0)", (VERSION, masking))
    finally:
        connection.close()
