"""Numbers on their way through the engine, which judges a decimal as the nearest float.

A number that a float holds exactly is handed back as it was spelt, so `12.50` keeps its zero. Any other is refused,
since the tool would get either a number that the rules did not judge, or one that the model did not send.
"""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import jiter

from callvet.checking.awaiting import no_answer
from callvet.checking.pipeline import decide
from callvet.checking.ruleset import RuleSet
from callvet.data.findings import Status
from callvet.data.limits import RESULT_DIGITS
from callvet.data.paths import Path, members
from callvet.data.request import Request
from callvet.data.verdict import Verdict
from callvet.reading.numbers import exact
from callvet.runtime.conversion import ConversionError
from callvet.wording import Phrase

_MOST_NAMED = 20  # of the numbers that one refusal names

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


class Rounded(NamedTuple):
    """The places in a call's arguments whose numbers have more digits than a float holds."""

    paths: list[Path]
    is_enforced: bool  # False if the call is only observed

    def refusing(self, verdict: Verdict) -> Verdict:
        """The verdict as a rejection. In observe mode, only the verdict that enforcing would give is changed."""
        if verdict.observed is not None:
            verdict.observed = self.refusing(verdict.observed)
            return verdict
        if verdict.status is Status.REJECT:
            return verdict
        error = ConversionError([(path, Phrase("convert_digits")) for path in self.paths])
        return error.rejection(verdict, rule="json", code="invalid_json")


def rounded_numbers(rules: RuleSet, options: dict[str, Any], text: bytes) -> Rounded | None:
    """Find them by a trial of the call, which calls no lookup, and neither spends nor logs anything.

    Only the engine knows which digits end up as numbers, since a correction may read a list out of a string.
    """
    if not _may_round(text):
        return None
    decision = decide(rules, Request(**options), no_answer)
    paths = list(islice(_places(decision.corrected, decision.digits), _MOST_NAMED)) if decision.digits else []
    return Rounded(paths, not decision.observing) if paths else None


def _places(value: Any, numbers: Collection[float], path: Path = ()) -> Iterator[Path]:
    if type(value) is float and value in numbers:
        yield path
    for key, member in members(value):
        yield from _places(member, numbers, (*path, key))


def read_exactly(spelling: str) -> float | Decimal:
    """A number outside the arguments: a float where that is exact, and else a Decimal. Raises ArithmeticError."""
    near, number = float(spelling), Decimal(spelling)
    if not math.isfinite(near) or (near == 0) != (number == 0) or len(spelling) > RESULT_DIGITS:
        raise OverflowError
    return near if exact(near) == number else number


def as_sent(checked: Any, text: bytes, is_enforced: bool) -> Any:
    """The checked arguments, with each float spelt as it was in the text that they came from.

    If the call `is_enforced`, a spelling is used only if it stands for the very number that was judged.
    """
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
            return sent if not is_enforced or sent.as_decimal() == exact(value) else value
        # A correction has moved the number, or taken it out of a text.
        return jiter.LosslessFloat(spelling) if (spelling := spellings().get(value)) else value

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
