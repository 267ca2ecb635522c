"""`amount`."""

from decimal import Decimal
from typing import Any

from callvet.data.plugins import Call, Fail, Fix
from callvet.kinds.protocol import Checker, Export, Field, OptionError, rule
from callvet.reading.numbers import exact, json_number, read_amount, read_plain, spelled
from callvet.wording import Phrase

_WHOLE_FLOATS = 2**53  # from here on, a float's value and its digits part ways


@rule("amount", types=["number", "string"])
def amount(
    field: Field,
    *,
    max: Decimal | None = None,
    min: Decimal | None = None,
    above: Decimal | None = None,
    decimals: int | None = None,
) -> Checker:
    """Bound an amount exactly. It must be above 0 unless a lower bound says otherwise."""
    if min is not None and above is not None:
        raise OptionError(Phrase("amount_two_floors"), "above")
    if min is None and above is None:
        above = Decimal(0)
    if max is not None and ((min is not None and min > max) or (above is not None and above >= max)):
        raise OptionError(Phrase("amount_empty", max=spelled(max), floor=spelled(min or above or 0)), "max")
    if decimals is not None and not 0 <= decimals <= 100:
        raise OptionError(Phrase("amount_decimals"), "decimals")
    limits = {"at_least": min, "more_than": above, "at_most": max}
    wanted = [Phrase(key, limit=spelled(limit)) for key, limit in limits.items() if limit is not None]
    too_small = Fail(Phrase("too_small", wanted=wanted), code="too_small")
    too_large = Fail(Phrase("too_large", wanted=wanted), code="too_large")
    too_fine = Fail(Phrase("too_many_decimals", decimals=decimals), code="too_many_decimals")
    inexact = Fail(Phrase("too_many_digits"), code="too_many_decimals")
    unreadable = Fail(Phrase("not_an_amount"), code="invalid_amount")
    # A float orders as its shortest digits do, so one that is well inside the bounds needs no Decimal.
    low, high = _clamped(min or above or 0), _clamped(_WHOLE_FLOATS if max is None else max)
    scale = 10 ** (decimals or 0)

    def read(text: str) -> Decimal | Fail | Fix:
        if "string" in field.types and (number := read_plain(text)) is not None:
            return number
        if (number := read_amount(text)) is None:
            return unreadable
        fixed = spelled(number) if "string" in field.types else json_number(number)
        if field.accepts(text) and not field.accepts(fixed):  # the schema asks for a spelling of its own
            return number
        return unreadable if fixed is None else Fix(fixed, reason="amount")

    def check(value: Any, call: Call) -> Fail | Fix | None:
        if type(value) is str:
            number = read(value)
            if not isinstance(number, Decimal):
                return number
        elif (
            low < value < high
            and not call.digits
            and (decimals is None or round(value * scale) / scale == value)
        ):
            return None
        else:
            number = call.digits.get(value) or exact(value)
        if (min is not None and number < min) or (above is not None and number <= above):
            return too_small
        if max is not None and number > max:
            return too_large
        if decimals is not None and scale % number.as_integer_ratio()[1]:
            return too_fine
        return inexact if value in call.digits else None  # the tool would get a rounded amount

    bounds = {"minimum": min, "exclusiveMinimum": above, "maximum": max}
    numbers = {keyword: json_number(bound) for keyword, bound in bounds.items() if bound is not None}
    sentences = [Phrase("export_must_be", wanted=wanted)] if "string" in field.types else []
    if decimals is not None and field.types & {"number", "string"}:
        sentences.append(Phrase("export_decimals", decimals=decimals))
    export = Export(keywords={key: n for key, n in numbers.items() if n is not None}, sentences=sentences)
    return Checker(check, export=export, filters_choices=True, drops_empty=True)


def _clamped(bound: Decimal | int) -> float:
    return float(max(-_WHOLE_FLOATS, min(bound, _WHOLE_FLOATS)))
