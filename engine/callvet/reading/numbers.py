"""Exact numbers, and the spellings of an amount that have one reading."""

import re
from decimal import Context, Decimal, DivisionByZero, Inexact, InvalidOperation, Overflow
from fractions import Fraction

from callvet.data import limits
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import narrow

# Arithmetic that raises where it would round, whatever the host has done to decimal's own context.
EXACT = Context(
    prec=limits.RESULT_DIGITS,
    Emax=limits.RESULT_DIGITS,
    Emin=-limits.RESULT_DIGITS,
    traps=[Inexact, InvalidOperation, Overflow, DivisionByZero],
)

PLAIN = lazy_pattern(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
# One comma and no point ("1,234") is a decimal comma in much of the world.
_GROUPED = lazy_pattern(r"-?[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+\.[0-9]+|(?:,[0-9]{3}){2,})")
_UNITS = {"万": 4, "萬": 4, "亿": 8, "億": 8}
# A number as a sheet shows it, by its decimal mark. Groups are of three digits or, in India, of two and then three.
_BY_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}([{other} '’])(?:(?:[0-9]{{3}}\1)*|(?:[0-9]{{2}}\1)+)[0-9]{{3}})"
        rf"(?:[{mark}][0-9]+|(?<=[0-9]))"
    )
    for mark, other in (".,", ",.")
}


def exact(number: int | float | Decimal) -> Decimal:
    """A number as the Decimal that its shortest spelling gives: the float 0.1 is exactly one tenth."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def json_number(number: Decimal) -> int | float | None:
    """The int or float with exactly this value, if there is one."""
    if number == number.to_integral_value():
        return int(number)
    near = float(number)
    return near if exact(near) == number else None


def spelled(number: int | float | Decimal) -> str:
    """The digits, with no exponent."""
    return format(exact(number), "f")


def read_plain(text: str) -> Decimal | None:
    return Decimal(text) if len(text) <= limits.NUMBER_DIGITS and PLAIN.fullmatch(text) else None


def read_amount(text: str) -> Decimal | None:
    """Read `1,234.50`, `1.5万` or full-width digits. `1,234` and `$5` have no single reading."""
    if len(text) > limits.NUMBER_DIGITS:
        return None
    text = narrow(text).strip()
    power = _UNITS.get(text[-1:], 0)
    if power:
        text = text[:-1].rstrip()
    number = read_plain(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    return None if number is None else Decimal(spelled(EXACT.scaleb(number, power)))


def readings(text: str) -> dict[str, Decimal]:
    """What a number in a sheet means if its decimal mark is a point, and if it is a comma, where it can be."""
    if len(text) > limits.NUMBER_DIGITS:
        return {}
    text = " ".join(narrow(text).replace("−", "-").split())
    power = (_UNITS | {"%": -2}).get(text[-1:], 0)
    if power:
        text = text[:-1].rstrip()
    return {
        mark: EXACT.scaleb(Decimal(re.sub(f"[^-0-9{mark}]", "", text).replace(",", ".")), power)
        for mark, pattern in _BY_MARK.items()
        if pattern.fullmatch(text)
    }


def as_decimal(number: int | Decimal | Fraction) -> Decimal:
    """An expression's result as a Decimal. A fraction with no end of decimals is rounded to a float's digits."""
    if not isinstance(number, Fraction):
        return Decimal(number)
    return Decimal(number.numerator) if number.denominator == 1 else exact(float(number))
