"""An engine's tools, and the code that carries them out."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from callvet.checking.threads import Workers
from callvet.history.history import History
from callvet.runtime.conversion import Converter
from callvet.runtime.engine import Engine
from callvet.runtime.handlers import check_handler
from callvet.toolbox.retries import RetryCounter
from callvet.toolbox.session import Session
from callvet.toolbox.steps import Setup
from callvet.toolbox.tickets import Sealer

MOST_THREADS = 256  # for each plain handler


class Toolbox:
    """Pairs tools with handlers, plain or async, which get the checked arguments as keywords.

    Make one for the process, and a session for each conversation. Times are in seconds. A tool that fails in
    `hide_after` responses in a row is left out of that session's definitions for `hide_for`. Pending calls and
    cards last for `expire_after`, and are signed with `secret`.
    """

    def __init__(
        self,
        engine: Engine,
        handlers: Mapping[str, Callable[..., Any]],
        *,
        timeout: float | None = 15,
        retries: int = 2,
        hide_after: int = 5,
        hide_for: float = 300,
        expire_after: float = 86400,
        secret: str | bytes = b"",
    ) -> None:
        for name, handler in handlers.items():
            check_handler(engine.rules, name, handler)
        if (timeout is not None and timeout <= 0) or min(hide_after, expire_after) <= 0:
            raise ValueError("timeout, hide_after and expire_after must be above 0")
        if min(retries, hide_for) < 0:
            raise ValueError("retries and hide_for must not be negative")
        workers = {name: Workers(MOST_THREADS) for name in handlers}
        converters = {name: Converter(handler) for name, handler in handlers.items()}
        self._setup = Setup(
            engine, dict(handlers), converters, workers, timeout, expire_after, Sealer(secret)
        )
        self._retry_counter = partial(RetryCounter, retries, hide_after, hide_for)

    def session(
        self,
        *,
        context: Mapping[str, Any] | None = None,
        id: str | None = None,
        history: History | Sequence[Any] | None = None,
    ) -> Session:
        """A conversation. To resume its pending calls somewhere else, give the same `id` there.

        `history` is what has happened in it so far, for a session that does not start at its beginning.
        """
        return Session(
            self._setup, self._retry_counter(), uuid.uuid4().hex if id is None else str(id), context, history
        )
