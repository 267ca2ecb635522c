"""Pairing each rejected call with its retry: the conversation's next call to that tool."""

from collections import OrderedDict
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from callvet.data import paths
from callvet.data.limits import LimitError
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.rows import Row

_MOST_WAITING = 20_000
_RETRY_WINDOW = timedelta(minutes=30)


class Refused(NamedTuple):
    """A value that is not on a list, and where that list is written."""

    tool: str
    field: str
    value: str
    place: str  # of the list's first entry; empty for an enum


class Rejection(NamedTuple):
    time: datetime
    tool: str
    rules: tuple[str, ...]
    refused: tuple[tuple[str, Refused], ...]  # by path


class Retries:
    """Holds the rejections that may yet be retried. When it is full, the oldest is given up on."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[tuple[str, str], Rejection] = OrderedDict()
        self.exact = True

    def answered_by(self, row: Row, tool: str) -> list[Rejection]:
        return self.take(row.conversation[:200], tool, row.time) if row.conversation else []

    def wait(self, row: Row, rejection: Rejection) -> None:
        if row.conversation:
            self.hold(row.conversation[:200], rejection)

    def take(self, conversation: str, tool: str, time: datetime) -> list[Rejection]:
        """Remove and return the rejections that this call retries. Any call is a retry of one to an unknown tool."""
        found = []
        for name in tool, UNKNOWN:
            rejection = self._waiting.pop((conversation, name), None)
            if rejection and time - rejection.time <= _RETRY_WINDOW:
                found.append(rejection)
        return found

    def hold(self, conversation: str, rejection: Rejection) -> None:
        self._waiting[conversation, rejection.tool] = rejection
        if len(self._waiting) > _MOST_WAITING:
            oldest = self._waiting.popitem(last=False)[1]
            self.exact = self.exact and rejection.time - oldest.time > _RETRY_WINDOW


def final_value(row: Row, path: str) -> Any:
    return corrected_value(row.arguments, row.corrections, path)


def corrected_value(arguments: Any, corrections: list[dict[str, Any]], path: str) -> Any:
    """What a call had at this path once it was corrected; None if nothing."""
    for correction in reversed(corrections):
        if correction["path"] == path and correction["reason"] != "key":
            return correction.get("after")
    try:
        arguments = jsontext.parse(arguments, {})[0] if isinstance(arguments, str) else arguments
        return paths.select(arguments, paths.parse(path))[0][1]
    except (NotJSONError, LimitError, IndexError, ValueError):
        return None
