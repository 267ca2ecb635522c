"""Showing untrusted values inside a sentence: short, on one line, and with nothing that a terminal obeys."""

import json
from collections.abc import Iterable
from json.encoder import encode_basestring
from typing import Any

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)
_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def safe_json(data: Any, indent: int | None = None) -> str:
    """JSON for a terminal or a log: any script stays readable, and control and invisible characters are escaped.

    So are lone surrogates, which means that the result can always be encoded as UTF-8.
    """
    if indent is None:
        text = _COMPACT.encode(data)
    else:
        text = json.dumps(data, ensure_ascii=False, allow_nan=False, indent=indent)
    # The encoder has escaped everything below a space, so any line break that is left is the layout's.
    if ("\x7f" not in text) if text.isascii() else text.isprintable():
        return text
    return text.translate(
        {ord(c): c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in set(text)}
    )


def printable(text: str) -> str:
    """Spell out control and invisible characters as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def clip(text: str, width: int = 80) -> str:
    if len(text) <= width and text.isprintable():
        return text
    text = printable(text[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def quote(value: Any, width: int = 80) -> str:
    """A value as JSON, clipped."""
    if isinstance(value, str):
        return clip(encode_basestring(value[:width]), width)
    if type(value) is float or type(value) is int:
        return clip(repr(value), width)
    return clip(_ENCODER.encode(value[:width] if isinstance(value, list) else value), width)


def listed(values: Iterable[Any]) -> list[str]:
    """Values for a comma-separated list: text stands bare unless it could be misread."""
    return [
        clip(value)
        if isinstance(value, str)
        and value == value.strip() != ""
        and "," not in value
        and not value.isdigit()
        else quote(value)
        for value in values
    ]
