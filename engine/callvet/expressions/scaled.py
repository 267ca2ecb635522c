"""Exact sums, products and comparisons on plain ints, where the load can tell that the operands are numbers.

19.99 is held as 19,990,000 millionths. The scale of each result is known at load, so the code is Python's own
arithmetic. A number with more places becomes a Fraction of millionths, which the same code takes.
"""

from fractions import Fraction
from math import floor
from typing import Any, NamedTuple

from callvet.expressions import values
from callvet.expressions.values import Scope
from callvet.reading.numbers import EXACT

_PLACES = 6
_ROUNDER = 1.5 * 2**52  # floats this large are whole, so adding it and taking it away rounds


class Scaled(NamedTuple):
    text: str  # code for the number times ten to the power of `places`
    places: int

    def at(self, places: int) -> str:
        return self.text if places == self.places else f"({self.text} * 10 ** {places - self.places})"

    def unscaled(self) -> str:
        return f"unscale(s, {self.text}, {self.places})"


def of_code(text: str) -> Scaled:
    return Scaled(f"millionths({text})", _PLACES)


def of_constant(text: str) -> Scaled:
    """A constant as a Scaled. `text` is code for a value that has already been through `millionths`."""
    return Scaled(text, _PLACES)


def combine(left: Scaled, sign: str, right: Scaled) -> Scaled:
    """`+`, `-` or `*`. With a comparison's sign, the result's text is the comparison."""
    if sign == "*":
        return Scaled(f"({left.text} * {right.text})", left.places + right.places)
    places = max(left.places, right.places)
    return Scaled(f"({left.at(places)} {sign} {right.at(places)})", places)


def millionths(value: Any) -> int | Fraction:
    if type(value) is float:
        nearest = value * 1e6 + _ROUNDER - _ROUNDER
        # With at most 15 digits, only one decimal gives this float, so these are the digits that were sent.
        if nearest / 1e6 == value and value > -1e9 and value < 1e9:
            return floor(nearest)
    elif type(value) is int:
        return value * 1_000_000
    fraction = Fraction(values.number(value)) * 1_000_000
    return fraction.numerator if fraction.denominator == 1 else fraction


def unscale(scope: Scope, scaled: int | Fraction, places: int) -> Any:
    if isinstance(scaled, int):
        return EXACT.scaleb(scaled, -places).normalize(EXACT)
    return values.ARITHMETIC["truediv"](scope, scaled, 10**places)
