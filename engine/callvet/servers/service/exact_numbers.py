"""Keeping the digits of numbers on their way through the engine, which works with floats."""

import math
import re
from decimal import Decimal
from functools import cache, partial
from typing import Any

import jiter

from callvet.data.limits import RESULT_DIGITS
from callvet.reading.numbers import exact

_CLASSES = dict.fromkeys(b"0123456789.", "0") | dict.fromkeys(b"eE", "e") | dict.fromkeys(b"+-", "-")
_OUTLINE = "".join(_CLASSES.get(byte, " ") for byte in range(256)).encode()
_LONG = b"0" * 16
_LARGE_EXPONENT = re.compile(b"e-?000")
_LAST_ZERO = re.compile(rb"\.[0-9]+0(?![0-9])")
_FRACTION = re.compile(
    rb"(?<![\w.])-?(?:0|[1-9][0-9]*)(?=\.[0-9]|[eE][-+]?[0-9])(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
)


def floats_suffice(text: bytes) -> bool:
    """A quick look for what a float would lose: a 16th digit, an exponent of three, or the last zero of 12.50."""
    outline = text.translate(_OUTLINE)
    return not (_LONG in outline or _LARGE_EXPONENT.search(outline) or _LAST_ZERO.search(text))


def read_exactly(spelling: str) -> float | Decimal:
    """A float, as plugins expect, unless that would be another number. Raises ArithmeticError."""
    near, number = float(spelling), Decimal(spelling)
    if not math.isfinite(near) or (near == 0) != (number == 0) or len(spelling) > RESULT_DIGITS:
        raise OverflowError
    return near if exact(near) == number else number


def as_sent(checked: Any, text: bytes) -> Any:
    """The checked arguments, with each float spelt as it was in the text that they came from."""
    spellings = cache(partial(_spellings, text))

    def restored(value: Any, sent: Any) -> Any:
        if type(value) is dict:
            members = sent if type(sent) is dict else {}
            return {key: restored(member, members.get(key)) for key, member in value.items()}
        if type(value) is list:
            items = sent if type(sent) is list and len(sent) == len(value) else [None] * len(value)
            return list(map(restored, value, items))
        if type(value) is not float:
            return value
        if type(sent) is jiter.LosslessFloat and float(sent) == value:
            return sent
        # A correction has moved the number, or taken it out of a text.
        return jiter.LosslessFloat(spelling) if (spelling := spellings().get(value)) else value

    try:
        whole = jiter.from_json(text, allow_inf_nan=False, float_mode="lossless-float")
    except ValueError:  # the engine has repaired it
        whole = None
    return restored(checked, whole)


def _spellings(text: bytes) -> dict[float, bytes | None]:
    """Each float in the text, with its spelling, or with None if it has several."""
    found: dict[float, bytes | None] = {}
    for spelling in set(_FRACTION.findall(text)):
        found[float(spelling)] = None if float(spelling) in found else spelling
    return found
