"""The functions that expressions may call. `has` is not here: it looks at its argument's path, not its value."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from functools import cmp_to_key
from typing import Any, NamedTuple

from callvet.data import limits
from callvet.expressions import types, values
from callvet.expressions.objects import PLAIN, as_data
from callvet.expressions.types import ALL, BOOLEAN, COLLECTIONS, NUMBER, ORDERED, TEXT, Kinds, Type
from callvet.expressions.values import MISSING, EvaluationError, Scope, elements, identity, kind, number, text
from callvet.reading.dates import read_iso
from callvet.reading.numbers import EXACT, spelled
from callvet.schemas.patterns import whole_matcher

_NUMBER, _TEXT, _LIST = NUMBER.kinds, TEXT.kinds, frozenset({"list"})
_MOMENT = frozenset({"text", "date", "datetime"})
_ADD = values.ARITHMETIC["add"]


class Function(NamedTuple):
    run: Callable[..., Any]
    takes: tuple[Kinds, ...]
    gives: Callable[[list[Type]], Type]
    optional: int  # how many of the last arguments may be left out
    repeats: bool  # whether the last may be given many times
    items: Kinds  # what the first argument's items must be, if it is a list

    def accepts(self, count: int) -> bool:
        return len(self.takes) - self.optional <= count and (self.repeats or count <= len(self.takes))


FUNCTIONS: dict[str, Function] = {}


def _function(
    *takes: Kinds,
    gives: Type | Callable[[list[Type]], Type],
    optional: int = 0,
    repeats: bool = False,
    items: Kinds = ALL,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(run: Callable[..., Any]) -> Callable[..., Any]:
        result = gives if callable(gives) else lambda _: gives
        FUNCTIONS[run.__name__.strip("_")] = Function(run, takes, result, optional, repeats, items)
        return run

    return register


def _same_items(given: list[Type]) -> Type:
    return types.list_of(given[0].looped())


def _one_of_them(given: list[Type]) -> Type:
    return Type(types.either(*given).kinds if len(given) > 1 else given[0].looped().kinds)


@_function(COLLECTIONS | _TEXT, gives=NUMBER)
def _len(scope: Scope, value: Any) -> int:
    if type(value) not in PLAIN:
        value = as_data(value)
    return len(value if isinstance(value, str) else elements(scope, value, 0))


@_function(_LIST, gives=NUMBER, items=_NUMBER)
def _sum(scope: Scope, numbers: Iterable[Any]) -> Any:
    total: Any = 0
    for item in numbers:
        total = _ADD(scope, total, item)
    return total


@_function(COLLECTIONS, gives=_same_items)
def _sorted(scope: Scope, collection: Any) -> list[Any]:
    def compare(left: Any, right: Any) -> int:
        scope.spend(2)
        if kind(left) == kind(right) == "list":  # item by item, as Python orders lists
            left, right = as_data(left), as_data(right)
            return next(filter(None, map(compare, left, right)), len(left) - len(right))
        left, right = values.orderable(scope, left, right)
        return int(left > right) - int(left < right)

    return sorted(elements(scope, collection), key=cmp_to_key(compare))


def _extreme(scope: Scope, given: tuple[Any, ...], side: int) -> Any:
    best = MISSING
    for item in elements(scope, given[0] if len(given) == 1 else given, 3):
        pair = values.orderable(scope, item, item if best is MISSING else best)
        if best is MISSING or pair[side] < pair[1 - side]:
            best = item
    if best is MISSING:
        raise EvaluationError("an empty list has no least or greatest item")
    return best


@_function(ORDERED | _LIST, gives=_one_of_them, repeats=True, items=ORDERED)
def _min(scope: Scope, *given: Any) -> Any:
    return _extreme(scope, given, 0)


@_function(ORDERED | _LIST, gives=_one_of_them, repeats=True, items=ORDERED)
def _max(scope: Scope, *given: Any) -> Any:
    return _extreme(scope, given, 1)


@_function(_LIST, gives=BOOLEAN, items=BOOLEAN.kinds)
def _any(scope: Scope, conditions: Iterable[Any]) -> bool:
    return any(map(values.truth, conditions))


@_function(_LIST, gives=BOOLEAN, items=BOOLEAN.kinds)
def _all(scope: Scope, conditions: Iterable[Any]) -> bool:
    return all(map(values.truth, conditions))


@_function(_NUMBER | {"duration"}, gives=lambda given: Type(given[0].kinds))
def _abs(scope: Scope, value: Any) -> Any:
    if type(value) not in PLAIN and isinstance(value := as_data(value), timedelta):
        return abs(value)
    return values.ARITHMETIC["sub"](scope, 0, value) if number(value) < 0 else value


@_function(_NUMBER, _NUMBER, gives=NUMBER, optional=1)
def _round(scope: Scope, value: Any, places: Any = 0) -> Any:
    """Halves go away from zero, as they do on an invoice."""
    scope.spend(20)
    places = values.whole(places)
    if abs(places) > limits.NUMBER_DIGITS:
        raise EvaluationError("too many places to round to")
    scaled = Fraction(number(value)) * Fraction(10) ** places
    nearest = math.floor(abs(scaled) + Fraction(1, 2))
    return EXACT.scaleb(nearest if scaled >= 0 else -nearest, -places)


@_function(COLLECTIONS, ALL, gives=NUMBER, optional=1)
def _count(scope: Scope, collection: Any, wanted: Any = MISSING) -> int:
    """How many items equal `wanted`; without it, how many are neither false nor null."""
    items = elements(scope, collection)
    if wanted is MISSING:
        plain = items if PLAIN.issuperset(map(type, items)) else map(as_data, items)
        return len([item for item in plain if item is not False and item is not None])
    same = identity(scope, wanted)
    if values.may_be_uuid(wanted):
        return sum(identity(scope, item) == same or values.same_uuid(item, wanted) for item in items)
    return [identity(scope, item) for item in items].count(same)


@_function(_LIST, gives=_same_items)
def _unique(scope: Scope, collection: Any) -> list[Any]:
    return list({identity(scope, item): item for item in elements(scope, collection, 2)}.values())


def no_repeats(scope: Scope, collection: Any) -> bool:
    return len(_unique(scope, collection)) == len(elements(scope, collection, 0))


def mapping_of(scope: Scope, pairs: list[Any]) -> dict[str, Any]:
    """Of two pairs with one key, the later wins. A number becomes text, as a key in JSON is."""
    return {
        text(scope, key)
        if kind(key) == "text"
        else spelled(values.decimal(number(key)).normalize(EXACT)): value
        for key, value in pairs
    }


def _rows(given: list[Type]) -> Type:
    return types.list_of(Type(_LIST, row=tuple(column.looped() for column in given)))


@_function(_LIST, _LIST, gives=_rows, repeats=True)
def _zip(scope: Scope, *columns: Any) -> list[Any]:
    lists = [elements(scope, column) for column in columns]
    if len(set(map(len, lists))) > 1:
        raise EvaluationError("zip was given lists of unequal lengths")
    return list(zip(*lists, strict=True))


def _found_or_default(given: list[Type]) -> Type:
    name = given[1].constant
    found = given[0].key(name) if isinstance(name, str) else given[0].any_member()
    return replace(types.either(found, *given[2:], Type(frozenset())), optional=False)


@_function(COLLECTIONS, _TEXT | _NUMBER, ALL, gives=_found_or_default, optional=1)
def _get(scope: Scope, found: Any, default: Any = None) -> Any:
    """Apply `get`'s default. The compiler looks the key up, so that it can check the type of what `context` holds."""
    return default if found is None else found


@_function(_TEXT, gives=Type(_TEXT, lowered=True))
def _lower(scope: Scope, value: Any) -> str:
    return text(scope, value).lower()


def _affixes(scope: Scope, given: Any) -> tuple[str, ...]:
    return tuple(
        text(scope, affix) for affix in ([given] if kind(given) == "text" else elements(scope, given))
    )


@_function(_TEXT, _TEXT | _LIST | {"entries"}, gives=BOOLEAN)
def _startswith(scope: Scope, value: Any, start: Any) -> bool:
    return text(scope, value).startswith(_affixes(scope, start))


@_function(_TEXT, _TEXT | _LIST | {"entries"}, gives=BOOLEAN)
def _endswith(scope: Scope, value: Any, end: Any) -> bool:
    return text(scope, value).endswith(_affixes(scope, end))


@_function(_TEXT, _TEXT, gives=BOOLEAN)
def _matches(scope: Scope, value: Any, pattern: Any) -> bool:
    scope.spend(10)
    return whole_matcher(text(scope, pattern))(text(scope, value))


def _read(value: Any) -> date:
    found = read_iso(value) if type(value) is str or isinstance(value := as_data(value), str) else value
    if not isinstance(found, date):
        raise EvaluationError("expected a date such as 2026-06-01, or a time such as 2026-06-01T09:30:00")
    return found


@_function(_MOMENT, gives=types.of_kinds("date"))
def _date(scope: Scope, value: Any) -> date:
    found = _read(value)
    if not isinstance(found, datetime):
        return found
    if found.tzinfo and scope.zone is None:
        raise EvaluationError("the day of an instant needs settings.timezone")
    return (found.astimezone(scope.zone) if found.tzinfo else found).date()


@_function(_MOMENT, gives=types.of_kinds("datetime"))
def _datetime(scope: Scope, value: Any) -> datetime:
    found = _read(value)
    return values.moment(scope, found if isinstance(found, datetime) else datetime.combine(found, time()))


def _span(value: Any, unit: timedelta) -> Any:
    """A number of units as a duration, or a duration as a number of units."""
    microseconds = unit // timedelta.resolution
    if type(value) not in PLAIN and isinstance(value := as_data(value), timedelta):
        return Fraction(value // timedelta.resolution, microseconds)
    return timedelta(microseconds=round(Fraction(number(value)) * microseconds))


def _other_way(given: list[Type]) -> Type:
    return types.of_kinds(
        *(b for a, b in (("number", "duration"), ("duration", "number")) if a in given[0].kinds)
    )


@_function(_NUMBER | {"duration"}, gives=_other_way)
def _days(scope: Scope, value: Any) -> Any:
    scope.spend(10)
    return _span(value, timedelta(days=1))


@_function(_NUMBER | {"duration"}, gives=_other_way)
def _hours(scope: Scope, value: Any) -> Any:
    scope.spend(10)
    return _span(value, timedelta(hours=1))
