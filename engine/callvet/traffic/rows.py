"""Reading the decision log. Its lines outlive releases: docs/reference/log.md states the format."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from operator import itemgetter
from types import UnionType
from typing import Any

import jiter

from callvet.data.findings import Status

VERSION = 1

LOOK_AHEAD = 1000  # rows, from a dry run to the check that repeats it
_STATUSES = frozenset(status.value for status in Status)
_REQUIRED = itemgetter("revision", "tool", "arguments", "status", "problems", "corrections")  # as in Row
_TYPES: dict[str, type | UnionType] = {
    **dict.fromkeys(("revision", "language", "tool", "status", "sent_tool", "guards"), str),
    **dict.fromkeys(("problems", "corrections", "lookups", "approved", "altered"), list),
    **dict.fromkeys(("context", "caller", "budgets"), dict),
    **dict.fromkeys(("truncated", "observed", "dry_run"), bool),
    "conversation": str | None,
}
_TEXTS = {
    "problems": ("path", "rule", "code", "severity", "message"),
    "corrections": ("path", "rule", "reason"),
    "lookups": ("name",),
}


@dataclass(slots=True)
class Row:
    line: int
    time: datetime
    revision: str
    tool: str
    arguments: Any
    status: str
    problems: list[dict[str, Any]]
    corrections: list[dict[str, Any]]
    language: str = "en"
    conversation: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    lookups: list[dict[str, Any]] = field(default_factory=list)
    budgets: dict[str, Any] = field(default_factory=dict)
    sent_tool: str = ""
    truncated: bool = False
    observed: bool = False  # the call went ahead as it was sent, whatever its status says
    dry_run: bool = False
    approved: list[str] = field(default_factory=list)
    altered: list[str] = field(default_factory=list)
    guards: str = ""
    caller: dict[str, Any] = field(default_factory=dict)

    @property
    def is_unknown_tool(self) -> bool:
        return any(problem["code"] == "unknown_tool" and not problem["path"] for problem in self.problems)


@dataclass
class Skipped:
    """The lines that were not rows: torn or foreign ones, and those of a later format."""

    unreadable: int = 0
    first_unreadable: int | None = None
    newer: int = 0
    newest_version: int | None = None


@dataclass
class LogReader:
    read: int = 0
    skipped: Skipped = field(default_factory=Skipped)

    def include(self, later: "LogReader") -> None:
        """Count what another reader met further on in the log."""
        own, other = self.skipped, later.skipped
        self.read += later.read
        own.unreadable += other.unreadable
        own.first_unreadable = own.first_unreadable or other.first_unreadable
        own.newer += other.newer
        own.newest_version = max(own.newest_version or 0, other.newest_version or 0) or None

    def rows(self, lines: Iterable[tuple[int, object]]) -> Iterator[Row]:
        """The rows among numbered lines. What is not text counts as unreadable."""
        skipped = self.skipped
        for number, line in lines:
            try:
                data = _parsed(line if isinstance(line, str) else "")
                if type(data["version"]) is int and data["version"] > VERSION:
                    skipped.newer += 1
                    skipped.newest_version = max(skipped.newest_version or 0, data["version"])
                    continue
                row = _row(number, data)
            except (ValueError, LookupError, TypeError, RecursionError):
                skipped.unreadable += 1
                skipped.first_unreadable = skipped.first_unreadable or number
            else:
                self.read += 1
                yield row


def each_call_once(rows: Iterable[Row], following: Iterable[Row] = ()) -> Iterator[Row]:
    """Leave out a dry run that a real check soon repeats. The framework adapters make both.

    Where `rows` are only a part of a log, that check may be among the rows `following` them.
    """
    window: deque[tuple[Row, set[int]]] = deque()
    last_real: dict[int, int] = {}  # the line of each call's last real check in the window

    def oldest() -> Iterator[Row]:
        row, calls = window.popleft()
        if not row.dry_run or last_real.keys().isdisjoint(calls):
            yield row
        for call in calls:
            if last_real.get(call) == row.line:
                del last_real[call]

    def note(row: Row) -> set[int]:
        call = row.tool, row.status, arguments_text(row.arguments)
        calls = {hash((call, row.conversation))}
        if not row.dry_run:
            calls.add(hash((call, None)))  # its dry run may not have been told the conversation
            last_real.update(dict.fromkeys(calls, row.line))
        return calls

    for row in rows:
        if not (window or row.dry_run):
            yield row
            continue
        window.append((row, note(row)))
        if len(window) > LOOK_AHEAD:
            yield from oldest()
    for ahead, row in enumerate(islice(following, LOOK_AHEAD if window else 0), 1):
        note(row)
        if len(window) + ahead > LOOK_AHEAD:
            yield from oldest()
    while window:
        yield from oldest()


def arguments_text(arguments: Any) -> str:
    """The same, whether they came as text or as an object."""
    try:
        return json.dumps(_parsed(arguments) if isinstance(arguments, str) else arguments)
    except (ValueError, RecursionError):
        return arguments if isinstance(arguments, str) else ""


def _parsed(text: str) -> Any:
    """jiter is the quicker, but refuses half of a surrogate pair, which a model may send and the log then holds."""
    try:
        return jiter.from_json(text.encode())
    except ValueError:
        return json.loads(text)


def _row(number: int, data: dict[str, Any]) -> Row:
    """Raises ValueError, LookupError or TypeError for anything but a row. Later releases may add keys."""
    time = datetime.fromisoformat(data["time"])
    if data["version"] != VERSION or time.tzinfo is None or not 1 < time.year < 9999:
        raise ValueError
    row = Row(number, time, *_REQUIRED(data))
    for key, value in data.items():
        if key in _TYPES:
            if not isinstance(value, _TYPES[key]):
                raise TypeError
            setattr(row, key, value)
    for name, keys in _TEXTS.items():
        for item in data.get(name, ()):
            for key in keys:
                if type(item[key]) is not str:
                    raise TypeError
    if row.status not in _STATUSES:
        raise ValueError
    return row
