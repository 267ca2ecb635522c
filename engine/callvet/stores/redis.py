"""The state store in Redis, shared by many hosts. redis.lua does the whole of each operation on the server."""

import json
import uuid
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from importlib.resources import files
from typing import Any, NamedTuple

from callvet.data.store import Committed, Reading, Spend, StoreError, Write
from callvet.stores.common import decode, encode, note_start, number_text
from callvet.stores.redis_connection import ScriptRunner

# The braces put every key in one cluster slot, as a script over several keys requires. A total's own key is a
# digest, so it cannot be taken for one of the others.
TOTAL = "callvet:{v1}:"
RECORD = "callvet:{v1}:record:"
MARKER = "callvet:{v1}:commit:"
SINCE = "callvet:{v1}:counting-since"
INDEX = "callvet:{v1}:listed"

COMMIT_MARKER_SECONDS = 3600
UNDO_MARKER_SECONDS = 24 * 3600

_SCRIPT = files(__package__).joinpath("redis.lua").read_text("utf-8")


class _Request(NamedTuple):
    keys: list[str]
    body: bytes


class RedisStore:
    def __init__(self, url: str) -> None:
        self._runner = ScriptRunner(url, _SCRIPT)
        self._since: datetime | None = None
        self._closed = False

    def read(self, spends: Sequence[Spend] = (), keys: Sequence[str] = ()) -> Reading:
        totals, records = self._run(_request("read", spends=spends, records=keys))
        return Reading(_numbers(totals), [None if value is None else decode(value) for value in records])

    def commit(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> Committed:
        applied, totals = self._run(_request("commit", id, spends, writes))
        return Committed(bool(applied), _numbers(totals))

    def undo(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> None:
        self._run(_request("undo", id, spends, writes))

    def listed(self) -> list[str]:
        return [decode(value) for value in self._run(_request("listed"))]

    def counting_since(self) -> datetime | None:
        return self._since

    def spend(self, spends: Sequence[Spend], *, commit: bool) -> list[Decimal]:
        return (self.commit(uuid.uuid4().hex, spends) if commit else self.read(spends)).totals

    def release(self, spends: Sequence[Spend]) -> None:
        self.undo(uuid.uuid4().hex, spends)

    def close(self) -> None:
        self._closed = True
        self._runner.close()

    def _run(self, request: _Request) -> Any:
        if self._closed:
            raise StoreError("cannot use the state store in Redis: the store is closed")
        since, reply = self._runner.run(request.keys, request.body)
        self._since = note_start(self._since, float(since), "Redis")
        return reply


def _request(
    action: str,
    id: str | None = None,
    spends: Sequence[Spend] = (),
    writes: Sequence[Write] = (),
    records: Sequence[str] = (),
) -> _Request:
    """The script's input, which the top of redis.lua describes."""
    keys = [SINCE, INDEX]

    def declare(prefix: str, key: str | None) -> str | None:
        if key is None:
            return None
        keys.append(prefix + key)
        return keys[-1]

    body = _fields(
        action=action,
        marker=declare(MARKER, id),
        marker_ms=1000 * (COMMIT_MARKER_SECONDS if action == "commit" else UNDO_MARKER_SECONDS),
        spends=[
            _fields(
                key=declare(TOTAL, spend.key),
                extra_key=declare(TOTAL, spend.extra_key),
                amount=number_text(spend.amount),
                cap=None if spend.cap is None else number_text(spend.cap),
                keep_ms=max(spend.keep_seconds * 1000, 1),
            )
            for spend in spends
        ],
        writes=[
            _fields(
                key=declare(RECORD, write.key),
                before=write.before,
                after=write.after,
                keep_ms=None if write.keep_seconds is None else write.keep_seconds * 1000,
                listed=write.listed,
            )
            for write in writes
        ],
        records=[declare(RECORD, key) for key in records],
    )
    return _Request(keys, encode(json.dumps(body, ensure_ascii=False)))


def _fields(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _numbers(totals: list[bytes]) -> list[Decimal]:
    return [Decimal(total.decode()) for total in totals]
