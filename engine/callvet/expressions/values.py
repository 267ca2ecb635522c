"""The values of an expression at run time, and the operators on them.

Every operator looks at its operands' kinds first, so no method of a host's own object is ever called. Only a value
that is not plain data goes through `as_data`, so plain data does not pay for it.
"""

import operator
from collections.abc import Callable, Mapping, Set
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.data.plugins import Call, Lookup
from callvet.expressions.objects import UUID_TEXT, as_data, own_key, record
from callvet.reading.dates import instant, read_iso
from callvet.reading.entries import Entries
from callvet.reading.numbers import EXACT, exact, spelled

Number = int | Decimal | Fraction

_NUMBERS = frozenset({int, float, Decimal, Fraction})
_NATIVE = frozenset({int, float})
_KINDS: dict[type, str] = {type(None): "null", bool: "boolean", str: "text", Entries: "entries"}
_KINDS |= dict.fromkeys(_NUMBERS, "number")
_KINDS |= {dict: "mapping", Mapping: "mapping", list: "list", tuple: "list", Set: "list"}
_KINDS |= {datetime: "datetime", date: "date", timedelta: "duration"}
_TEXT_ONLY = frozenset({str})
_LARGEST = 10**limits.RESULT_DIGITS
MISSING: Any = object()


class EvaluationError(Exception):
    """An expression cannot be worked out for this call. The text names no value, so it is safe to log."""


class Scope(Call):
    """What expressions can read of a check, and the `steps` of work that they may still do."""

    with_defaults: dict[str, Any]  # the arguments, with the schema's default for each omitted one
    zone: tzinfo | None
    item: Any
    memo: dict[object, Any]  # `let` values
    steps: int
    has_uuids: bool  # whether a schema declares one, so that the letter case of a UUID does not count

    def ask(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        raise NotImplementedError

    def ask_history(self, question: Lookup[..., Any], arguments: list[Any]) -> Any:
        raise NotImplementedError

    def other_spellings(self, field: tuple[str, ...], value: Any) -> list[Any]:
        """What a field's value was sent as, and the aliases of the list's entry that it is."""
        raise NotImplementedError

    def is_masked(self, field: tuple[str, ...], value: Any) -> bool:
        """Whether any of a field's value is kept out of messages."""
        raise NotImplementedError

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise LimitError("steps", limits.EXPRESSION_STEPS)


def kind(value: Any) -> str:
    found = _KINDS.get(type(value))
    if found is None:
        value = as_data(value)
        found = "mapping" if isinstance(value, dict) else _KINDS.get(type(value))
        found = found or next((name for cls, name in _KINDS.items() if isinstance(value, cls)), None)
    if found is None:
        raise EvaluationError(f"a {type(value).__name__} is not plain data")
    return found


def wrong(wanted: str, value: Any) -> EvaluationError:
    return EvaluationError(f"expected {wanted}, found {kind(value)}")


def number(value: Any) -> Number:
    if type(value) is int:
        return value
    if type(value) is float:
        value = Decimal(repr(value))
    elif type(value) is not Decimal:
        if kind(value) != "number":
            raise wrong("a number", value)
        value = as_data(value)
        if not isinstance(value, float | Decimal):
            return value if isinstance(value, Fraction) else int(value)
        value = exact(float(value) if isinstance(value, float) else value)
    if not value.is_finite():
        raise EvaluationError("a number is not finite")
    return value  # type: ignore[no-any-return]


def whole(value: Any) -> int:
    exact_value = number(value)
    if exact_value != int(exact_value):
        raise EvaluationError("expected a whole number")
    return int(exact_value)


def text(scope: Scope, value: Any) -> str:
    if type(value) is not str and not isinstance(value := as_data(value), str):
        raise wrong("text", value)
    scope.spend(len(value) >> 5)
    return value


def truth(value: Any) -> bool:
    if value is True or value is False:
        return value
    if isinstance(found := as_data(value), bool):
        return found
    raise wrong("true or false", value)


def elements(scope: Scope, value: Any, cost: int = 1) -> Any:
    """What a loop goes over: a list's items, a mapping's keys or a staff list's entries."""
    if type(value) is not list and type(value) is not tuple:
        if kind(value) not in ("list", "mapping", "entries"):
            raise wrong("a list", value)
        value = value.on(scope.now.date()).names if isinstance(value, Entries) else as_data(value)
    scope.steps -= len(value) * cost
    if scope.steps < 0:
        scope.spend(0)
    return value


def moment(scope: Scope, value: datetime) -> datetime:
    found = instant(value, scope.zone)
    if found is None:
        raise EvaluationError("a time with no offset needs settings.timezone")
    return found


def _is_uuid(scope: Scope, value: str) -> bool:
    return len(value) == 36 and scope.has_uuids and bool(UUID_TEXT.fullmatch(value))


def may_be_uuid(value: Any) -> bool:
    return len(value) == 36 if type(value) is str else isinstance(value, UUID)


def same_uuid(left: Any, right: Any) -> bool:
    """A host's UUID equals its text in any letter case, whatever the schemas declare."""
    if not isinstance(left, UUID):
        left, right = right, left
    return isinstance(left, UUID) and isinstance(right, str) and str(left) == right.lower()


def member(scope: Scope, container: Any, key: Any) -> Any:
    """The value at a key or position, or MISSING."""
    if container is None or key is None:
        return MISSING
    if type(container) is not dict:
        if type(container) is Entries:
            name = key if isinstance(key := as_data(key), str) else decimal(number(key))
            row = container.on(scope.now.date()).record(name)
            return MISSING if row is None else row
        if not isinstance(container, dict) and kind(container := as_data(container)) != "mapping":
            return _item(container, as_data(key))
    if type(key) is not str:
        return _by_other_key(scope, container, key)
    if (found := container.get(key, MISSING)) is not MISSING:
        return found
    if len(key) == 36 and _is_uuid(scope, key) and (found := _in_either_case(container, key)) is not MISSING:
        return found
    if type(container) is dict and type(next(iter(container), "")) is str:
        return MISSING
    return MISSING if (own := own_key(container, key)) is None else container.get(own, MISSING)


def _by_other_key(scope: Scope, mapping: Any, given: Any) -> Any:
    if isinstance(key := as_data(given), str):
        found = member(scope, mapping, str.__str__(key))
        return _in_either_case(mapping, key) if found is MISSING and isinstance(given, UUID) else found
    exact_key = number(key)  # JSON and YAML keys are text, but a host's may be numbers
    found = mapping.get(spelled(decimal(exact_key).normalize(EXACT)), MISSING)
    if found is MISSING and (found := mapping.get(exact_key, MISSING)) is MISSING:
        return MISSING if (own := own_key(mapping, exact_key)) is None else mapping.get(own, MISSING)
    return found


def _in_either_case(mapping: Any, uuid: str) -> Any:
    found = mapping.get(uuid.lower(), MISSING)
    return mapping.get(uuid.upper(), MISSING) if found is MISSING else found


def _item(container: Any, key: Any) -> Any:
    if not isinstance(container, list | tuple | str):
        raise wrong("a mapping or a list", container)
    if isinstance(key, str) and (fields := record(container)) is not None:  # a named tuple
        return fields.get(key, MISSING)
    index = whole(key)
    return container[index] if -len(container) <= index < len(container) else MISSING


def identity(scope: Scope, value: Any) -> Any:
    """A hashable stand-in that is equal where the values are: 1.0 is 1, and true is not."""
    if type(value) is str:
        scope.spend(len(value) >> 8)
        return value.lower() if _is_uuid(scope, value) else value
    value_kind = kind(value)
    if value_kind == "number":
        return number(value)
    value = as_data(value)
    if value_kind == "mapping":
        return frozenset((as_data(key), identity(scope, value[key])) for key in elements(scope, value, 3))
    if value_kind in ("list", "entries"):
        return ("list", *(identity(scope, item) for item in elements(scope, value, 3)))
    if value_kind == "text":
        return identity(scope, str.__str__(value))
    return value_kind, moment(scope, value) if value_kind == "datetime" else value


def equal(scope: Scope, left: Any, right: Any, mixed: bool) -> bool:
    """Values of different kinds are a mistake, unless one is null or the schema allows `mixed` kinds."""
    if left is None or right is None:
        return left is right
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        return number(left) == number(right)
    left_kind, right_kind = kind(left), kind(right)
    if isinstance(left, list) and isinstance(right, list) and len(left) != len(right):
        return False  # without reading an item, so that none goes into the log
    if left_kind == right_kind or {left_kind, right_kind} == {"list", "entries"}:
        if identity(scope, left) == identity(scope, right):
            return True
        return type(left) is not type(right) and same_uuid(left, right)
    if mixed:
        return False
    raise EvaluationError(f"{left_kind} is compared with {right_kind}")


def contains(scope: Scope, value: Any, container: Any, mixed: bool) -> bool:
    container_kind, value_kind = kind(container), kind(value)
    if container_kind == "text":
        part, whole_text = text(scope, value), text(scope, container)
        any_case = _is_uuid(scope, part) or type(value) is UUID
        return part.lower() in whole_text.lower() if any_case else part in whole_text
    if container_kind == "mapping":
        return member(scope, container, value) is not MISSING
    if container_kind == "entries":
        if container.dated:
            container = container.on(scope.now.date())
        if type(value) is not str:
            value = as_data(value)
        if value_kind == "date":
            value = value.isoformat()
        elif value_kind != "text":
            return value is not None and bool(container.covers(decimal(number(value))))
        scope.spend(len(value) >> 3)
        return bool(container.covers(value))
    if isinstance(container, Set) and value_kind == "text" and value in container:
        return True
    wanted, items = identity(scope, value), elements(scope, container)
    if any(identity(scope, item) == wanted for item in items):
        return True
    if type(value) is str and _TEXT_ONLY.issuperset(map(type, items)):
        return False
    if may_be_uuid(value) and any(same_uuid(value, item) for item in items):
        return True
    kinds = set(map(kind, items)) - {"null"}
    if kinds and not mixed and value_kind not in (*kinds, "null"):
        raise EvaluationError(f"{value_kind} is looked for among {' and '.join(sorted(kinds))}")
    return False


def ordered(scope: Scope, compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    if type(left) is type(right) is str and len(left) <= 10:  # too short to hold a time
        return compare(left, right)
    # Below 2**53 every integer is a float too, and floats order as their digits do.
    if type(left) in _NATIVE and type(right) in _NATIVE and abs(left) < 2**53 and abs(right) < 2**53:
        return compare(left, right)
    return compare(*orderable(scope, left, right))


def orderable(scope: Scope, left: Any, right: Any) -> tuple[Any, Any]:
    """The pair in a form that Python orders correctly."""
    left_kind, right_kind = kind(left), kind(right)
    if left_kind == right_kind:
        if left_kind == "number":
            return number(left), number(right)
        if type(left) not in _KINDS or type(right) not in _KINDS:
            left, right = as_data(left), as_data(right)
        if left_kind == "text":
            # Times with different offsets do not sort as text.
            times = read_iso(text(scope, left)), read_iso(right)
            if not (isinstance(times[0], datetime) and isinstance(times[1], datetime)):
                return left, right
            if times[0].tzinfo is times[1].tzinfo is None:
                return times
            return moment(scope, times[0]), moment(scope, times[1])
        if left_kind == "datetime":
            return moment(scope, left), moment(scope, right)
        if left_kind in ("date", "duration"):
            return left, right
    raise EvaluationError(f"{left_kind} and {right_kind} have no order")


def decimal(value: Number) -> Decimal:
    return EXACT.divide(value.numerator, value.denominator) if isinstance(value, Fraction) else Decimal(value)


def _arithmetic(name: str) -> Callable[..., Any]:
    apply, on_decimals = getattr(operator, name), _ON_DECIMALS.get(name)

    def calculate(scope: Scope, left: Any, right: Any) -> Any:
        try:
            left, right = number(left), number(right)
        except EvaluationError:
            return _not_numbers(scope, name, left, right)
        if on_decimals and type(left) is not Fraction and type(right) is not Fraction:
            if type(left) is not int or type(right) is not int:
                return on_decimals(left, right)
            result = apply(left, right)
        else:
            scope.spend(10)
            result = apply(Fraction(left), Fraction(right))
        if abs(result.numerator) >= _LARGEST or result.denominator >= _LARGEST:
            raise LimitError("digits", limits.RESULT_DIGITS)
        return result

    return calculate


def _not_numbers(scope: Scope, name: str, left: Any, right: Any) -> Any:
    kinds = kind(left), kind(right)
    if (name, *kinds) not in RESULTS:
        raise EvaluationError(f"cannot {name} {kinds[0]} and {kinds[1]}")
    if type(left) not in _KINDS or type(right) not in _KINDS:
        left, right = as_data(left), as_data(right)
    if kinds == ("text", "text"):
        return text(scope, left) + text(scope, right)
    if kinds == ("list", "list"):
        return [*elements(scope, left), *elements(scope, right)]
    if "date" in kinds and any(isinstance(v, timedelta) and v % timedelta(days=1) for v in (left, right)):
        raise EvaluationError("a date moves by whole days")
    left, right = (moment(scope, v) if isinstance(v, datetime) else v for v in (left, right))
    return getattr(operator, name)(left, right)


_ON_DECIMALS = {"add": EXACT.add, "sub": EXACT.subtract, "mul": EXACT.multiply}  # the others need fractions
ARITHMETIC = {name: _arithmetic(name) for name in (*_ON_DECIMALS, "truediv", "mod")}
# The kind of each operator's result, by its operands' kinds. The checks at load read this too.
RESULTS = {(name, "number", "number"): "number" for name in ARITHMETIC} | {
    ("add", "text", "text"): "text",
    ("add", "list", "list"): "list",
    **{(name, k, "duration"): k for name in ("add", "sub") for k in ("date", "datetime", "duration")},
    **{("add", "duration", k): k for k in ("date", "datetime")},
    **{("sub", k, k): "duration" for k in ("date", "datetime")},
}


def as_json(scope: Scope, value: Any) -> Any:
    """The value as plain JSON data, for a lookup or a message."""
    if type(value) is str:
        return value
    if type(value) not in _KINDS:
        value = as_data(value)
    value_kind = kind(value)
    if value_kind == "number":
        found = number(value)
        return int(found) if found == int(found) else float(found)
    if value_kind == "mapping":
        return {
            key if type(key) is str else str(as_data(key)): as_json(scope, value[key])
            for key in elements(scope, value)
        }
    if value_kind in ("list", "entries"):
        return [as_json(scope, item) for item in elements(scope, value)]
    if value_kind == "datetime":
        value = moment(scope, value).astimezone(scope.zone or value.tzinfo)
    if value_kind in ("date", "datetime"):
        return value.isoformat()
    return str(value) if value_kind == "duration" else value
