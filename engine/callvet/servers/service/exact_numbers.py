"""Numbers on their way through the engine, which judges a decimal as the nearest float.

Each is handed back as it was spelt, so `12.50` keeps its zero and a long decimal keeps every digit.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from typing import Any

import jiter

from callvet.data.limits import RESULT_DIGITS
from callvet.reading.numbers import exact

# In a text's outline, each digit and point is a 0, so that long numbers can be found by a plain search.
_CLASSES = dict.fromkeys(b"0123456789.", "0") | dict.fromkeys(b"eE", "e") | dict.fromkeys(b"+-", "-")
_OUTLINE = "".join(_CLASSES.get(byte, " ") for byte in range(256)).encode()
_LONG = b"0" * 16
_LARGE_EXPONENT = re.compile(b"e-?000")
_LAST_ZERO = re.compile(rb"\.[0-9]+0(?![0-9])")
_FRACTION = re.compile(
    rb"(?<![\w.])-?(?:0|[1-9][0-9]*)(?=\.[0-9]|[eE][-+]?[0-9])(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
)


def floats_suffice(text: bytes) -> bool:
    """True if every number in the text surely keeps its digits as a float, down to the last zero of 12.50."""
    return not (_may_round(text) or _LAST_ZERO.search(text))


def _may_round(text: bytes) -> bool:
    """Whether the text has 16 digits in a row, or an exponent of three digits."""
    outline = text.translate(_OUTLINE)
    return outline.find(_LONG) >= 0 or _LARGE_EXPONENT.search(outline) is not None


def read_exactly(spelling: str) -> float | Decimal:
    """A number outside the arguments: a float where that is exact, and else a Decimal. Raises ArithmeticError."""
    near, number = float(spelling), Decimal(spelling)
    if not math.isfinite(near) or (near == 0) != (number == 0) or len(spelling) > RESULT_DIGITS:
        raise OverflowError
    return near if exact(near) == number else number


def as_sent(checked: Any, text: bytes, long_decimals: Mapping[float, Decimal]) -> Any:
    """The checked arguments, with each float spelt as it was in the text that they came from."""
    spellings = cache(partial(_spellings, text))

    def restored(value: Any, sent: Any) -> Any:
        if type(value) is dict:
            by_key = sent if type(sent) is dict else {}
            return {key: restored(member, by_key.get(key)) for key, member in value.items()}
        if type(value) is list:
            items = sent if type(sent) is list and len(sent) == len(value) else [None] * len(value)
            return list(map(restored, value, items))
        if type(value) is not float:
            return value
        if type(sent) is jiter.LosslessFloat and float(sent) == value:
            return sent
        # A correction has moved the number, or taken it out of a text.
        spelling = str(long_decimals[value]).encode() if value in long_decimals else spellings().get(value)
        return jiter.LosslessFloat(spelling) if spelling else value

    try:
        whole = jiter.from_json(text, allow_inf_nan=False, float_mode="lossless-float")
    except ValueError:  # the engine has repaired it
        whole = None
    return restored(checked, whole)


def _spellings(text: bytes) -> dict[float, bytes | None]:
    """Each float that the text spells exactly, with that spelling, or with None if it has several."""
    found: dict[float, bytes | None] = {}
    for spelling in set(_FRACTION.findall(text)):
        with suppress(ArithmeticError):
            if type(number := read_exactly(spelling.decode())) is float:
                found[number] = None if number in found else spelling
    return found
