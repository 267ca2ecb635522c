"""Logging an exception from a plugin, a lookup or a handler, without the argument values that it may quote."""

import logging
import traceback
from typing import Any

from callvet.checking.masking import ErrorScrubber

logger = logging.getLogger("callvet")


class LookupFailure(Exception):
    """A lookup gave no answer. It has been logged."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class Scrubbed(Exception):
    """Logged in place of an exception: the same traceback, type name and text, but with argument values masked."""


def log_failure(what: str, error: BaseException, arguments: Any, to: logging.Logger = logger) -> None:
    to.error("%s failed", what, exc_info=_without_arguments(error, arguments))


def _without_arguments(error: BaseException, arguments: Any) -> BaseException:
    """The error itself if it quotes nothing, or else a stand-in for it and for each error chained to it."""
    errors, texts = [error], {id(error): _text(error)}
    for each in errors:
        for linked in (each.__cause__, each.__context__, *_members(each)):
            if linked is not None and id(linked) not in texts:
                errors.append(linked)
                texts[id(linked)] = _text(linked)
    scrubber = ErrorScrubber(arguments)
    scrubbed = {text: scrubber.text(text) for text in set(texts.values())}
    if all(before == after for before, after in scrubbed.items()):
        return error
    made: dict[int, Exception] = {}

    def stand_in(real: BaseException) -> Exception:
        if id(real) not in made:
            text = f"{type(real).__name__}: {scrubbed[texts[id(real)]]}".removesuffix(": ")
            members = [stand_in(member) for member in _members(real)]
            made[id(real)] = ExceptionGroup(text, members) if members else Scrubbed(text)
        return made[id(real)]

    for each in errors:
        copy = stand_in(each).with_traceback(each.__traceback__)
        copy.__cause__ = None if each.__cause__ is None else stand_in(each.__cause__)
        copy.__context__ = None if each.__context__ is None else stand_in(each.__context__)
        copy.__suppress_context__ = each.__suppress_context__
    return stand_in(error)


def _members(error: BaseException) -> tuple[BaseException, ...]:
    return error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def _text(error: BaseException) -> str:
    """The error's message and notes, as a traceback prints them, without the name of its type."""
    kind = type(error)
    text = "".join(traceback.format_exception_only(error)).removeprefix(f"{kind.__module__}.")
    return text.removeprefix(kind.__qualname__).removeprefix(":").strip()
