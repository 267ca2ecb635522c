"""Adding the log's next lines to the index, a batch at a time."""

import json
import sqlite3
import time
import zlib
from collections import Counter
from hashlib import blake2b
from typing import Any, BinaryIO

from callvet.checking.ruleset import RuleSet
from callvet.console.calls import refusals
from callvet.console.calls.database import IDS_A_QUARTER, id_at
from callvet.console.calls.lines import fingerprint, read_call, verdict_of, whole_lines
from callvet.console.calls.masking import masked
from callvet.console.calls.terms import terms_of
from callvet.data.quoting import clip
from callvet.reading.text import fold
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.facts import is_word
from callvet.traffic.retries import Refused, Rejection, Retries, final_value
from callvet.traffic.rows import LOOK_AHEAD, Row, arguments_text

_BATCH_BYTES = 2**21

_LINES_BETWEEN_PAUSES = 8
_MOST_REFUSALS = 5  # of one call


class Batch:
    """The next lines of the log. They go in with the new position as one transaction, so a crash loses nothing."""

    def __init__(self, database: sqlite3.Connection, rules: RuleSet, retries: Retries) -> None:
        self._database, self._rules, self._retries = database, rules, retries
        self._calls: dict[int, tuple[Any, ...]] = {}
        self._terms: dict[int, str] = {}
        self._refusals: list[tuple[Any, ...]] = []
        self._repeated: list[int] = []  # the ids of dry runs that a real check has repeated
        self._dry_runs: dict[bytes, list[tuple[int, int, bytes]]] = {}  # number, id and conversation, by call

    def index(self, log: BinaryIO) -> tuple[int, bool]:
        """The offset that was reached, and whether that is the end of the log's whole lines."""
        database = self._database
        start, lines, calls = database.execute("SELECT offset, lines, calls FROM position").fetchone()
        for number, id_, digest, conversation in database.execute("SELECT * FROM dry_runs").fetchall():
            self._dry_runs.setdefault(digest, []).append((number, id_, conversation))
        end = start
        for line, end in whole_lines(log, start):
            lines += 1
            if call := read_call(lines, line):
                calls += 1
                self._add(call, calls, (lines, end - len(line), len(line), zlib.crc32(line)))
            if end - start >= _BATCH_BYTES:
                break
            if lines % _LINES_BETWEEN_PAUSES == 0:
                # Let a page's thread run. It would otherwise wait 5 ms after each of its reads and writes.
                time.sleep(0)
        if end > start:
            with database:
                moved = database.execute(
                    "UPDATE position SET offset = ?, lines = ?, calls = ?, fingerprint = ? WHERE offset = ?",
                    (end, lines, calls, fingerprint(log, end), start),
                )
                if moved.rowcount:  # else another console on the same index has added these lines
                    self._write(calls)
        return end, end - start < _BATCH_BYTES

    def _add(self, logged: Row, number: int, place: tuple[int, ...]) -> None:
        id_, call = id_at(logged.time, logged.line), masked(logged, self._rules)
        if logged.dry_run or self._dry_runs:
            self._match_dry_runs(logged, number, id_)
        is_made_up = call.tool not in self._rules.tools and call.is_unknown_tool
        tool = UNKNOWN if is_made_up else clip(call.tool, 200)
        self._calls[id_] = (id_, tool, verdict_of(call), *place)
        self._terms[id_] = terms_of(call)
        self._note_refusals(call, id_, tool)

    def _match_dry_runs(self, call: Row, number: int, id_: int) -> None:
        digest = _digest(call.tool, call.status, arguments_text(call.arguments))
        conversation = _digest(call.conversation)
        if call.dry_run:
            self._dry_runs.setdefault(digest, []).append((number, id_, conversation))
            return
        for dry_run in self._dry_runs.pop(digest, ()):
            if number - dry_run[0] > LOOK_AHEAD:
                continue
            if dry_run[2] in (conversation, _digest(None)):  # it may not have been told the conversation
                self._repeated.append(dry_run[1])
            else:
                self._dry_runs.setdefault(digest, []).append(dry_run)

    def _note_refusals(self, call: Row, id_: int, tool: str) -> None:
        """Note the values that a list lacked, and what the conversation's next accepted call used in their place."""
        waiting = [each for rejection in self._retries.answered_by(call, tool) for each in rejection.refused]
        if call.status != "reject":
            for path, earlier in waiting:
                if is_word(used := final_value(call, path)):
                    self._refusals.append((id_, earlier.place, fold(earlier.value), earlier.value, "", used))
            return
        for problem in [p for p in refusals.unlisted(call) if p["severity"] == "reject"][:_MOST_REFUSALS]:
            name, value, offered = refusals.logged_list(problem), problem["value"], problem.get("suggestions")
            near = offered[0] if type(offered) is list and offered else ""
            near = near if is_word(near) else ""
            self._refusals.append((id_, name, fold(value), value, near, None))
            waiting.insert(0, (problem["path"], Refused(tool, problem["path"], value, name)))
        if waiting and not call.observed:  # the model was told nothing, so its next call is no retry
            self._retries.wait(call, Rejection(call.time, tool, (), tuple(waiting[:_MOST_REFUSALS])))

    def _write(self, calls: int) -> None:
        database = self._database
        counts: Counter[tuple[int, str, str]] = Counter()
        for id_ in self._repeated:
            if self._calls.pop(id_, None):
                del self._terms[id_]
                continue
            # Its terms stay, and lead to no call.
            gone = database.execute("SELECT tool, verdict FROM calls WHERE id = ?", (id_,))
            counts.subtract((id_ // IDS_A_QUARTER, tool, verdict) for tool, verdict in gone.fetchall())
            database.execute("DELETE FROM calls WHERE id = ?", (id_,))
        counts.update(
            (id_ // IDS_A_QUARTER, tool, verdict) for id_, tool, verdict, *_ in self._calls.values()
        )
        database.executemany("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", self._calls.values())
        database.executemany("INSERT INTO terms (rowid, text) VALUES (?, ?)", sorted(self._terms.items()))
        database.executemany(
            "INSERT INTO counts VALUES (?, ?, ?, ?) "
            "ON CONFLICT (quarter, tool, verdict) DO UPDATE SET count = count + excluded.count",
            [(*key, count) for key, count in counts.items()],
        )
        database.executemany("INSERT OR IGNORE INTO refusals VALUES (?, ?, ?, ?, ?, ?)", self._refusals)
        database.executemany(
            "DELETE FROM refusals WHERE id = ? AND retried IS NULL", [(id_,) for id_ in self._repeated]
        )
        database.execute("DELETE FROM dry_runs")
        database.executemany(
            "INSERT INTO dry_runs VALUES (?, ?, ?, ?)",
            [
                (number, id_, digest, conversation)
                for digest, dry_runs in self._dry_runs.items()
                for number, id_, conversation in dry_runs
                if calls - number < LOOK_AHEAD
            ],
        )


def _digest(*data: Any) -> bytes:
    return blake2b(json.dumps(data).encode(), digest_size=12).digest()
