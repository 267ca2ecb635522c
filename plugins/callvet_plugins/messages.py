"""Failures, load mistakes and descriptions in both languages."""

from collections.abc import Callable, Mapping
from typing import Any

from callvet import Fail, OptionError


def fail(en: str, zh: str, *, quotes_options: bool = False) -> Fail:
    return Fail({"en": en, "zh": zh}, quotes_options=quotes_options)


def blocked(en: str, zh: str) -> Fail:
    """The failure of an `except`. Its code stops other rules from correcting the value into an allowed one."""
    return Fail({"en": en, "zh": zh}, code="blocked", quotes_options=False)


def mistake(option: str, en: str, zh: str) -> OptionError:
    return OptionError({"en": en, "zh": zh}, option)


def description(*parts: tuple[str, str, str]) -> Callable[[Mapping[str, Any]], list[dict[str, str]]]:
    """A kind's `describe`. Each part is a condition, and its words in English and Chinese.

    The condition is an option that must be set, `not` and an option that must not be, or empty for always.
    """

    def describe(options: Mapping[str, Any]) -> list[dict[str, str]]:
        return [
            {"en": en, "zh": zh}
            for when, en, zh in parts
            if not when
            or (options[when.removeprefix("not ")] in (None, False, (), [])) == when.startswith("not ")
        ]

    return describe


class Refused(Exception):
    """Carries a failure from the middle of a parser out to the check."""

    def __init__(self, failure: Fail) -> None:
        self.failure = failure
