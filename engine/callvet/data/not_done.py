"""How a tool says that it failed before it had any effect."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_made: ContextVar["list[NotDone] | None"] = ContextVar("callvet_not_done", default=None)


class NotDone(Exception):
    """Raise this from a tool that did nothing, so that its budgets are given back. The model is shown the text."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        if (made := _made.get()) is not None:
            made.append(self)


@contextmanager
def collecting() -> Iterator[list[NotDone]]:
    """Collect each NotDone created inside the block. Some frameworks turn a tool's exception into mere text."""
    made: list[NotDone] = []
    token = _made.set(made)
    try:
        yield made
    finally:
        _made.reset(token)
