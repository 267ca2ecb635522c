"""Reading the decision log. Its lines outlive releases: docs/guides/traffic.md states the format."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from callvet.data.findings import Status

VERSION = 1

_LOOK_AHEAD = 1000  # rows, from a dry run to the check that repeats it
_STATUSES = frozenset(status.value for status in Status)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("time", "revision", "language", "tool", "status", "sent_tool", "guards"), (str,)),
    **dict.fromkeys(("problems", "corrections", "lookups", "approved", "altered"), (list,)),
    **dict.fromkeys(("context", "budgets"), (dict,)),
    **dict.fromkeys(("truncated", "observed", "dry_run"), (bool,)),
    "conversation": (str, type(None)),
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

    def rows(self, lines: Iterable[tuple[int, object]]) -> Iterator[Row]:
        """The rows among numbered lines. What is not text counts as unreadable."""
        skipped = self.skipped
        for number, line in lines:
            try:
                data = json.loads(line if isinstance(line, str) else "")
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


def each_call_once(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out a dry run that a real check soon repeats. The framework adapters make both."""
    window: deque[tuple[Row, set[int]]] = deque()
    last_real: dict[int, int] = {}  # the line of each call's last real check in the window

    def oldest() -> Iterator[Row]:
        row, calls = window.popleft()
        if not row.dry_run or last_real.keys().isdisjoint(calls):
            yield row
        for call in calls:
            if last_real.get(call) == row.line:
                del last_real[call]

    for row in rows:
        if not (window or row.dry_run):
            yield row
            continue
        call = row.tool, row.status, _spelled(row.arguments)
        calls = {hash((call, row.conversation))}
        if not row.dry_run:
            calls.add(hash((call, None)))  # its dry run may not have been told the conversation
            last_real |= dict.fromkeys(calls, row.line)
        window.append((row, calls))
        if len(window) > _LOOK_AHEAD:
            yield from oldest()
    while window:
        yield from oldest()


def _spelled(arguments: Any) -> str:
    """The same, whether they came as text or as an object."""
    try:
        return json.dumps(json.loads(arguments) if isinstance(arguments, str) else arguments)
    except (ValueError, RecursionError):
        return arguments if isinstance(arguments, str) else ""


def _row(number: int, data: dict[str, Any]) -> Row:
    known = {key: value for key, value in data.items() if key in _TYPES}  # later releases may add keys
    sound = (
        data["version"] == VERSION
        and data["status"] in _STATUSES
        and all(type(value) in _TYPES[key] for key, value in known.items())
        and all(
            type(i[key]) is str for name, keys in _TEXTS.items() for i in data.get(name, ()) for key in keys
        )
    )
    time = known["time"] = datetime.fromisoformat(data["time"])
    if not sound or time.tzinfo is None or not 1 < time.year < 9999:
        raise ValueError
    return Row(number, arguments=data["arguments"], **known)
