"""Values that a `format` refuses only for their spelling, and that the Python type behind it reads."""

import re
from collections.abc import Callable
from datetime import date, time
from functools import cache
from typing import Any
from urllib.parse import quote

import jsonschema_rs

from callvet.reading.lazy_pattern import lazy_pattern
from callvet.schemas.keywords import LOCAL_TIME, PYTHON_TYPE

_NUMBER = r"\d{1,20}(?:[.,]\d{1,20})?"
_CLOCK = r"(\d\d:\d\d)(?::[0-5]\d(?:[.,]\d+)?)?([Zz]|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?"
_TIME = lazy_pattern(_CLOCK, re.ASCII)
_DATE_TIME = lazy_pattern(rf"(\d{{4}}-\d\d-\d\d)(?:[Tt ]{_CLOCK})?", re.ASCII)
_DURATION = lazy_pattern(
    rf"[+-]?P(?=.)(?:{_NUMBER}Y)?(?:{_NUMBER}M)?(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
    rf"(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?",
    re.ASCII,
)
# A URL up to the end of its host, if it has one, and the rest.
_AFTER_HOST = lazy_pattern(r"([^/?#]*//[^/?#]*+|(?i:mailto|data|tel|sms|urn|file):)(.*)")
_UNESCAPED = lazy_pattern(r'[ "<>\[\]^`{|}#]|%(?![0-9A-Fa-f]{2})')
_LONGEST_PATTERN = 10_000


@cache
def has_format(name: str) -> Callable[[str], bool]:
    return jsonschema_rs.validator_for({"format": name}, validate_formats=True).is_valid


def _international(name: str) -> Callable[[str], bool]:
    """A test for non-ASCII text in this format. It refuses invisible characters, which can disguise an address."""
    return lambda text: not text.isascii() and text.isprintable() and has_format(name)(text)


def _url(text: str) -> bool:
    """A URL type escapes what a browser would, as in `?ids[]=1`, `?q=100%` or `/annual report.pdf`.

    What it would drop or rewrite, such as a tab or a backslash, stays refused: a rule would see another address.
    """
    if parts := _AFTER_HOST.fullmatch(text):
        pieces = (_UNESCAPED.sub(lambda found: quote(found[0]), piece) for piece in parts[2].split("#", 1))
        text = parts[1] + "#".join(pieces)
    return text.isprintable() and has_format("iri")(text)


def _timedelta(text: str) -> bool:
    from pydantic_core import SchemaValidator, core_schema

    return SchemaValidator(core_schema.timedelta_schema()).isinstance_python(text)


def _python_pattern(text: str) -> bool:
    """Whether the text is a Python regular expression. It is only parsed, since compiling one can take seconds."""
    try:
        return len(text) <= _LONGEST_PATTERN and re._parser.parse(text) is not None  # type: ignore[attr-defined]
    except (re.error, ValueError, OverflowError, RecursionError, Warning):
        return False


def _moment(spelling: re.Pattern[str], needs_offset: bool) -> Callable[[str], bool]:
    def test(text: str) -> bool:
        if not (found := spelling.fullmatch(text)):
            return False
        *day, clock, offset = found.groups()
        try:
            date.fromisoformat(day[0] if day else "2000-01-01")
            time.fromisoformat(clock or "00:00")
        except ValueError:
            return False
        return bool(offset) or not needs_offset

    return test


# By a format's name, and what is known of the field: that it is imported, or its PYTHON_TYPE.
_TESTS: dict[str, Callable[[str], bool]] = {
    "uri imported": _international("iri"),
    "uri-reference imported": _international("iri-reference"),
    "email imported": _international("idn-email"),
    "duration imported": lambda text: bool(_DURATION.fullmatch(text)),
    "uri typed": _url,
    "duration typed": lambda text: bool(_DURATION.fullmatch(text)) or _timedelta(text),
    "regex typed": _python_pattern,
    "time typed": _moment(_TIME, needs_offset=True),
    "time local": _moment(_TIME, needs_offset=False),
    "date-time typed": _moment(_DATE_TIME, needs_offset=True),
    "date-time local": _moment(_DATE_TIME, needs_offset=False),
}


def other_spellings(schema: dict[str, Any], imported: bool) -> Callable[[str], bool] | None:
    """A test for the text that is let through although this schema's `format` refuses it."""
    mark = schema.get(PYTHON_TYPE)
    known = "local" if mark == LOCAL_TIME else "typed" if mark else "imported" if imported else None
    return _TESTS.get(f"{schema['format']} {known}")
