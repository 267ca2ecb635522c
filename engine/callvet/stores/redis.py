"""The state store in Redis, shared by many hosts. redis.lua does the whole of each operation on the server."""

import json
import os
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

from callvet.data.store import Committed, Reading, Spend, StoreError, Write
from callvet.stores.common import decode, encode, note_start, number_text
from callvet.stores.redis_connection import RedisFailure, ScriptRunner
from callvet.stores.undo_queue import GIVE_UP_SECONDS, UndoQueue

# The braces put every key in one cluster slot, as a script over several keys requires. A total's own key is a
# digest, so it cannot be taken for one of the others.
TOTAL = "callvet:{v1}:"
RECORD = "callvet:{v1}:record:"
MARKER = "callvet:{v1}:commit:"
SINCE = "callvet:{v1}:counting-since"
INDEX = "callvet:{v1}:listed"

COMMIT_MARKER_SECONDS = 3600
# Outlasts every attempt to deliver the undo, so that no attempt can repeat an earlier one.
UNDO_MARKER_SECONDS = GIVE_UP_SECONDS + 3600
# Until an operation has reached Redis, `counting_since` asks it: for this long, and at most this often.
ASK_WAIT_SECONDS = 0.25
ASK_EVERY_SECONDS = 10.0

_SCRIPT = files(__package__).joinpath("redis.lua").read_text("utf-8")
_JSON = json.JSONEncoder(ensure_ascii=False)


class _Request(NamedTuple):
    keys: list[str]
    body: bytes


class RedisStore:
    def __init__(self, url: str) -> None:
        self._runner = ScriptRunner(url, _SCRIPT)
        self._undos = UndoQueue()
        self._since: datetime | None = None
        self._next_ask = time.monotonic()
        self._closed = False
        _open_stores.add(self)

    def read(self, spends: Sequence[Spend] = (), keys: Sequence[str] = ()) -> Reading:
        self._prepare()
        totals, records = self._send(_request("read", spends=spends, records=keys))
        return Reading(_numbers(totals), [None if value is None else decode(value) for value in records])

    def commit(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> Committed:
        self._prepare()
        request = _request("commit", id, spends, writes)
        try:
            applied, totals = self._send(request)
        except BaseException as error:  # an interrupt, too, leaves the outcome unknown
            if not isinstance(error, RedisFailure) or error.may_have_run:
                self._undos.add(partial(self._cancel, id, tuple(spends), tuple(writes)))
            raise
        return Committed(bool(applied), _numbers(totals))

    def undo(self, id: str, spends: Sequence[Spend] = (), writes: Sequence[Write] = ()) -> None:
        undo = partial(self._send, _request("undo", id, spends, writes))
        try:
            self._prepare()
            undo()
        except RedisFailure as failure:
            if not failure.permanent:
                self._undos.add(undo)
            raise

    def refund(self, id: str, spends: Sequence[Spend], receipt: Write) -> bool:
        self._prepare()
        return bool(self._send(_request("refund", id, spends, [receipt])))

    def listed(self) -> list[str]:
        self._prepare()
        # The script reads keys that it cannot name beforehand. Naming a marker that never exists makes a
        # cluster hold it back while the slot is moving, when either node would have only some of those keys.
        return [decode(value) for value in self._send(_request("listed", id=""))]

    def counting_since(self) -> datetime | None:
        if self._since is None and time.monotonic() >= self._next_ask:
            self._next_ask = time.monotonic() + ASK_EVERY_SECONDS
            # On a thread, so that not even a slow name lookup holds up the caller. A late answer is kept.
            asking = threading.Thread(target=self._ask_since, name="callvet-counting-since", daemon=True)
            with suppress(RuntimeError):
                asking.start()
                asking.join(ASK_WAIT_SECONDS)
        return self._since

    def close(self) -> None:
        self._closed = True
        self._undos.close()
        self._runner.close()

    def after_fork(self) -> None:
        self._runner.after_fork()
        self._undos.after_fork()

    def _prepare(self) -> None:
        """Deliver the undos that are waiting, or raise. Nothing new is sent before them, so few can pile up."""
        if self._closed:
            raise RedisFailure("the store is closed", permanent=True)
        self._undos.flush()

    def _send(self, request: _Request) -> Any:
        since, reply = self._runner.run(request.keys, request.body)
        try:
            self._since = note_start(self._since, float(since), "Redis")
        except (ValueError, OverflowError, OSError):
            raise RedisFailure(f"{SINCE} is damaged", may_have_run=True, permanent=True) from None
        return reply

    def _cancel(self, id: str, spends: Sequence[Spend], writes: Sequence[Write]) -> None:
        """Take back a commit whose outcome is unknown.

        The first request carries only the id, so that it arrives even if the commit was too large to.
        """
        if self._send(_request("cancel", id)):
            self._send(_request("roll_back", id, spends, writes))

    def _ask_since(self) -> None:
        with suppress(StoreError):
            self.read()


_open_stores: weakref.WeakSet[RedisStore] = weakref.WeakSet()


def _after_fork() -> None:
    for store in _open_stores:
        store.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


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
        marker_ms=1000 * (COMMIT_MARKER_SECONDS if action in ("commit", "refund") else UNDO_MARKER_SECONDS),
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
    return _Request(keys, encode(_JSON.encode(body)))


def _fields(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _numbers(totals: list[bytes]) -> list[Decimal]:
    return [Decimal(total.decode()) for total in totals]
