"""`amount`."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cache
from math import floor
from typing import Any

from callvet.data.plugins import Call, Fail, Fix
from callvet.kinds.protocol import Checker, Export, Field, OptionError, rule
from callvet.reading.numbers import exact, json_number, read_amount, read_plain, spelled
from callvet.wording import Phrase

_WHOLE_FLOATS = 2**53  # from here on, a float's value and its digits part ways
_NUMBERS = (int, float)
_INEXACT = Fail(Phrase("too_many_digits"), code="too_many_decimals")
_UNREADABLE = Fail(Phrase("not_an_amount"), code="invalid_amount")
_PRIVATE_FLOOR = Fail(Phrase("private_too_small"), code="too_small")
_PRIVATE_CAP = Fail(Phrase("private_too_large"), code="too_large")


def _describe(options: Mapping[str, Any]) -> Iterator[Phrase]:
    if options["min"] is None and options["above"] is None:
        yield Phrase("ui_rules_amount_above", above="0")
    yield from (
        Phrase(f"ui_rules_amount_{name}") for name in ("min", "above", "max") if options[name] is not None
    )
    if (decimals := options["decimals"]) is not None:
        yield Phrase("ui_rules_amount_" + {0: "whole", 1: "decimals_one"}.get(decimals, "decimals"))


@rule("amount", types=["number", "string"], hides_private=True, describe=_describe)
def amount(
    field: Field,
    *,
    max: Decimal | None = None,
    min: Decimal | None = None,
    above: Decimal | None = None,
    decimals: int | None = None,
) -> Checker:
    """Bound an amount exactly. It must be above 0 unless a lower bound says otherwise."""
    floors = {"min", "above"} & field.varying
    if len(floors | {name for name, bound in (("min", min), ("above", above)) if bound is not None}) > 1:
        raise OptionError(Phrase("amount_two_floors"), "above")
    if min is None and above is None and not floors:
        above = Decimal(0)
    is_empty = max is not None and ((min is not None and min > max) or (above is not None and above >= max))
    # A bound that varies may leave nothing: with a balance of 0, every amount is too large.
    if is_empty and not field.varying - {"decimals"}:
        phrase = Phrase("amount_empty", max=spelled(max or 0), floor=spelled(min or above or 0))
        raise OptionError(phrase, ("max", "min", "above"))
    if decimals is not None and not 0 <= decimals <= 100:
        raise OptionError(Phrase("amount_decimals"), "decimals")
    limits = (("min", "at_least", min), ("above", "more_than", above), ("max", "at_most", max))
    wanted = [
        Phrase(key, limit=spelled(limit))
        for option, key, limit in limits
        if limit is not None and option not in field.private
    ]
    too_small = (
        _PRIVATE_FLOOR
        if floors & field.private
        else Fail(Phrase("too_small", wanted=wanted), code="too_small")
    )
    too_large = (
        _PRIVATE_CAP if "max" in field.private else Fail(Phrase("too_large", wanted=wanted), code="too_large")
    )
    too_fine = _too_fine(None if "decimals" in field.private else decimals)
    # A float orders as its shortest digits do, so one that is well inside the bounds needs no Decimal.
    low, high = _clamped(min or above or 0), _clamped(_WHOLE_FLOATS if max is None else max)
    scale = 0 if decimals is None else 10**decimals

    def read(text: str) -> Decimal | Fail | Fix:
        if "string" in field.types and (number := read_plain(text)) is not None:
            return number
        if (number := read_amount(text)) is None:
            return _UNREADABLE
        fixed = spelled(number) if "string" in field.types else json_number(number)
        if field.accepts(text) and not field.accepts(fixed):  # the schema asks for a spelling of its own
            return number
        return _UNREADABLE if fixed is None else Fix(fixed, reason="amount")

    def check(value: Any, call: Call) -> Fail | Fix | None:
        is_inside = type(value) is not str and low < value < high and not call.digits
        if is_inside and (not scale or floor(value * scale + 0.5) / scale == value):
            return None
        return judge(value, call)

    def is_under(value: Any, call: Call, cap: Any) -> bool:
        """For a `max` that varies, which this call of the factory was not given."""
        cap = float(cap) if type(cap) is Decimal else cap
        if type(cap) not in _NUMBERS or type(value) is str or call.digits:
            return False
        return low < value < cap < _WHOLE_FLOATS and (
            not scale or floor(value * scale + 0.5) / scale == value
        )

    def judge(value: Any, call: Call) -> Fail | Fix | None:
        number = read(value) if type(value) is str else call.digits.get(value) or exact(value)
        if not isinstance(number, Decimal):
            return number
        if (min is not None and number < min) or (above is not None and number <= above):
            return too_small
        if max is not None and number > max:
            return too_large
        if decimals is not None and scale % number.as_integer_ratio()[1]:
            return too_fine
        return _INEXACT if value in call.digits else None  # the tool would get a rounded amount

    bounds = {"minimum": min, "exclusiveMinimum": above, "maximum": max}
    numbers = {keyword: json_number(bound) for keyword, bound in bounds.items() if bound is not None}
    sentences = [Phrase("export_must_be", wanted=wanted)] if wanted and "string" in field.types else []
    if decimals is not None and field.types & {"number", "string"}:
        sentences.append(Phrase("export_decimals", decimals=decimals))
    export = Export(keywords={key: n for key, n in numbers.items() if n is not None}, sentences=sentences)
    surely_passes = is_under if field.varying == {"max"} else None
    return Checker(check, export=export, filters_choices=True, drops_empty=True, surely_passes=surely_passes)


@cache
def _too_fine(decimals: int | None) -> Fail:
    key = "private_too_many_decimals" if decimals is None else "too_many_decimals"
    return Fail(Phrase(key, decimals=decimals), code="too_many_decimals")


def _clamped(bound: Decimal | int) -> float:
    return float(max(-_WHOLE_FLOATS, min(bound, _WHOLE_FLOATS)))
