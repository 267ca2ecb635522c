"""Failures and load mistakes in both languages."""

from callvet import Fail, OptionError


def fail(en: str, zh: str, *, quotes_options: bool = False) -> Fail:
    return Fail({"en": en, "zh": zh}, quotes_options=quotes_options)


def blocked(en: str, zh: str) -> Fail:
    """The failure of an `except`. Its code stops other rules from correcting the value into an allowed one."""
    return Fail({"en": en, "zh": zh}, code="blocked", quotes_options=False)


def mistake(option: str, en: str, zh: str) -> OptionError:
    return OptionError({"en": en, "zh": zh}, option)


class Refused(Exception):
    """Carries a failure from the middle of a parser out to the check."""

    def __init__(self, failure: Fail) -> None:
        self.failure = failure
