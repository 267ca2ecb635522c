"""The thread that keeps the index in step with the log."""

import io
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from callvet.checking.failures import logger
from callvet.checking.ruleset import RuleSet
from callvet.console.calls import database
from callvet.console.calls.indexing import Batch
from callvet.console.calls.lines import fingerprint, open_log
from callvet.console.calls.masking import masking_digest
from callvet.traffic.retries import Retries

_POLL = 1.0  # seconds between looks at the log
_PATIENCE = 0.1  # seconds that a query waits for lines that have just been written
_AFTER_FAILURE = 5.0


class Follower:
    """The index holds the log's file as it stands. It starts afresh when that is rotated, truncated or deleted."""

    def __init__(self, log: Path, index: Path, rules: Callable[[], RuleSet]) -> None:
        self._log, self._index, self._rules = log, index, rules
        self.progress: float | None = 0.0
        self.failure: Literal["log", "index"] | None = None  # which of the two files cannot be used
        self._thread = threading.Thread(target=self._follow, name="callvet-call-index", daemon=True)
        self._wake, self._closing = threading.Event(), threading.Event()
        self._looked = threading.Condition()
        self._seen: object = None  # the log and the masking, as they were when the index last caught up
        self._writer: sqlite3.Connection | None = None
        self._reader: sqlite3.Connection | None = None
        self._reading = threading.Lock()  # for the reader, and for what it was masked by
        self._masking = ""
        self._is_damaged = False
        self._retries = Retries()

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._disconnect()

    def catch_up(self) -> None:
        """Wait a moment for what has changed since the last look, so that a call shows as soon as it is made."""
        with self._looked:
            if self.progress is None and not self.failure and (seen := self._seen) != self._state():
                self._wake.set()
                self._looked.wait_for(lambda: self._seen is not seen or self.progress is not None, _PATIENCE)

    @property
    def is_masked_as_the_rules_say(self) -> bool:
        return self._masking == masking_digest(self._rules())

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """A connection for queries. There is none while the index is unusable, or may hold what is now secret."""
        with self._reading:
            try:
                yield self._reader if self.is_masked_as_the_rules_say and not self._is_damaged else None
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise
                self._is_damaged, self.progress = True, 0.0
                self._wake.set()

    def _state(self) -> object:
        try:
            status = self._log.stat()
        except OSError:
            return None, masking_digest(self._rules())
        return status.st_ino, status.st_size, status.st_mtime_ns, masking_digest(self._rules())

    def _follow(self) -> None:
        while not self._closing.is_set():
            self._wake.clear()
            state = self._state()
            self._step()
            with self._looked:
                self._seen = state
                self._looked.notify_all()
            if self.failure:
                self._closing.wait(_AFTER_FAILURE)
            elif self.progress is None:
                self._wake.wait(_POLL)

    def _step(self) -> None:
        try:
            log = open_log(self._log)
        except FileNotFoundError:
            log = io.BytesIO()
        except OSError as error:
            self._fail("log", error)
            return
        try:
            with log:
                rules = self._rules()
                end, is_done = Batch(self._writer_for(log, rules), rules, self._retries).index(log)
                self.progress = None if is_done else end / max(log.seek(0, io.SEEK_END), end)
                self.failure = None
        except Exception as error:  # the thread must outlive a full disk or a damaged file
            if _is_damage(error) and not self._is_damaged:
                self._is_damaged, self.progress = True, 0.0
            else:
                self._fail("index", error)

    def _fail(self, what: Literal["log", "index"], error: Exception) -> None:
        if self.failure != what:
            logger.error("the decision log %s cannot be indexed in %s: %r", self._log, self._index, error)
        self.failure, self.progress = what, None

    def _writer_for(self, log: BinaryIO, rules: RuleSet) -> sqlite3.Connection:
        """A connection to an index of the start of this very log, masked as these rules say."""
        masking = masking_digest(rules)
        if not self._is_damaged and (self._writer or self._index.exists()):
            writer = self._writer or self._connect()
            found = writer.execute("SELECT version, masking, offset, fingerprint FROM position").fetchone()
            if found and found[:2] == (database.VERSION, masking) and found[3] == fingerprint(log, found[2]):
                self._masking = masking
                return writer
        self.progress = 0.0
        self._disconnect()
        database.create(self._index, masking)
        writer = self._connect()
        self._masking, self._is_damaged, self._retries = masking, False, Retries()
        return writer

    def _connect(self) -> sqlite3.Connection:
        self._index.chmod(0o600)
        self._writer = database.connect(self._index)
        self._reader = database.connect(self._index)
        return self._writer

    def _disconnect(self) -> None:
        with self._reading:
            for connection in filter(None, (self._reader, self._writer)):
                connection.close()
            self._reader = self._writer = None
            self._masking = ""


def _is_damage(error: Exception) -> bool:
    """Whether the file is corrupt, or is no index of ours, as against busy, full or read-only."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_ERROR:
        return str(error).startswith(
            ("no such table", "no such column", "vtable constructor", "invalid fts5", "unsupported file")
        )
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
