"""`POST /v1/check`: from the request's body, through the engine, to the answer."""

import asyncio
from datetime import datetime
from decimal import Decimal
from functools import partial
from random import Random
from typing import Any

from callvet.checking.long_decimals import handing_on_digits
from callvet.checking.lookups import AsyncLookupError
from callvet.checking.threads import Busy, Workers
from callvet.data.verdict import Verdict
from callvet.history.history import History
from callvet.runtime import receipts
from callvet.runtime.engine import Engine
from callvet.servers.service import answers
from callvet.servers.service.bodies import LONG_BODY, BodySchema
from callvet.servers.service.errors import RequestError
from callvet.servers.service.exact_numbers import as_sent, floats_suffice

_SCHEMA = BodySchema("CheckRequest")
_workers = Workers(32)
_random = Random()


async def check(engine: Engine, body: bytes) -> bytes:
    """Raises RequestError."""
    receipt_ids: list[str] = []
    before = receipts.wanted.set(receipt_ids)
    try:
        with handing_on_digits() as digits:
            if len(body) < LONG_BODY:
                call = _Call(body)
                return call.answer(await engine.acheck(**call.options), receipt_ids, digits)
            # Each step may take seconds for a long body, and on the event loop every other request would wait.
            call = await asyncio.to_thread(_Call, body)
            try:
                verdict = await _workers.run(partial(engine.check, **call.options))
            except (AsyncLookupError, Busy):  # nothing has been spent, so the check can start again
                verdict = await engine.acheck(**call.options)
            return await asyncio.to_thread(call.answer, verdict, receipt_ids, digits)
    finally:
        receipts.wanted.reset(before)


class _Call:
    """One request. `options` holds the parameters for `Engine.check`."""

    def __init__(self, body: bytes) -> None:
        is_ordinary = floats_suffice(body)
        self.options = options = _SCHEMA.read(body, is_ordinary)
        if "now" in options:
            options["now"] = _time(options["now"])
        if "history" in options:
            options["history"] = _history(options["history"])
        is_exact = is_ordinary or floats_suffice(
            sent := options.get("arguments", "").encode("utf-8", "replace")
        )
        self._sent = None if is_exact else sent

    def answer(self, verdict: Verdict, receipt_ids: list[str], digits: dict[float, Decimal]) -> bytes:
        # The id of a call that spent nothing releases nothing, so it need not be hard to guess.
        id = receipt_ids[-1] if receipt_ids and verdict.ok else _random.randbytes(16).hex()
        respell = None if self._sent is None else partial(as_sent, text=self._sent, long_decimals=digits)
        return answers.verdict_json(verdict, id, respell)


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise _SCHEMA.wrong("now") from None


def _history(messages: list[Any]) -> History:
    try:
        return History.from_messages(messages)
    except ValueError as error:
        raise RequestError(400, "bad_history", detail=str(error)) from None
    except RecursionError:
        raise RequestError(400, "too_deep") from None
