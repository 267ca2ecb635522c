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
_PATIENCE = timedelta(minutes=30)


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
        """Any call at all is the retry of a call to a tool that does not exist."""
        if not (row.conversation and self._waiting):
            return []
        found = (self._waiting.pop((row.conversation[:200], name), None) for name in (tool, UNKNOWN))
        return [rejection for rejection in found if rejection and row.time - rejection.time <= _PATIENCE]

    def wait(self, row: Row, rejection: Rejection) -> None:
        if row.conversation:
            self._waiting[row.conversation[:200], rejection.tool] = rejection
            if len(self._waiting) > _MOST_WAITING:
                oldest = self._waiting.popitem(last=False)[1]
                self.exact &= row.time - oldest.time > _PATIENCE


def final_value(row: Row, path: str) -> Any:
    """What a call had at this path once it was corrected; None if nothing."""
    for correction in reversed(row.corrections):
        if correction["path"] == path and correction["reason"] != "key":
            return correction.get("after")
    try:
        arguments = jsontext.parse(row.arguments, {})[0] if isinstance(row.arguments, str) else row.arguments
        return paths.select(arguments, paths.parse(path))[0][1]
    except (NotJSONError, LimitError, IndexError, ValueError):
        return None
