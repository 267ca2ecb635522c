"""Logging an exception from a plugin, a lookup or a handler, without the argument values that it may quote."""

import logging
import re
import traceback
from typing import Any

from callvet.data.paths import members

logger = logging.getLogger("callvet")

_WINDOW = 4  # this many characters in common count as a quotation
_LONGEST_TEXT = 2000


class LookupFailure(Exception):
    """A lookup gave no answer. It has been logged."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class Withheld(Exception):
    """Stands in the log for an exception whose text may quote an argument. It has the same traceback."""


def log_failure(what: str, error: BaseException, arguments: Any, to: logging.Logger = logger) -> None:
    if _may_quote(error, arguments):
        error = Withheld(f"{type(error).__name__} (its text may quote an argument)").with_traceback(
            error.__traceback__
        )
    to.error("%s failed", what, exc_info=error)


def _may_quote(error: BaseException, arguments: Any) -> bool:
    errors, texts = [error], []
    for each in errors:
        texts.append("".join(traceback.format_exception_only(each)).replace(type(each).__name__, "", 1))
        linked = (each.__cause__, each.__context__, *getattr(each, "exceptions", ()))
        errors += [other for other in linked if isinstance(other, BaseException) and other not in errors]
    text = " ".join(texts).lower()
    values, pending = set(), [arguments]
    for value in pending:
        if isinstance(value, dict | list):
            pending += [member for _, member in members(value)]
        elif not isinstance(value, bool | None):
            values.add(str(value).lower())
    short = (re.escape(value) for value in values if 0 < len(value) < _WINDOW and value in text)
    if len(text) > _LONGEST_TEXT or any(
        re.search(rf"(?<![a-z0-9]){value}(?![a-z0-9])", text) for value in short
    ):
        return True
    everything = "\0".join(values)
    return "\\" in text or any(text[i : i + _WINDOW] in everything for i in range(len(text) - _WINDOW + 1))
