"""Reading one JSON value as a Python type with pydantic, and proving that it still says the same.

pydantic is generous: it reads `true` as 1 and 1700000000 as a date, drops keys that it does not know, fills in
defaults, and runs validators that may rewrite a value. The rules saw none of that, so each result is compared with
the JSON that it came from.
"""

import json
from collections import deque
from collections.abc import Collection, Mapping, Set
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from callvet.checking.failures import log_failure
from callvet.data.paths import Path, exists
from callvet.reading.numbers import exact, read_plain
from callvet.schemas.annotations import alternatives, bare, for_pydantic
from callvet.schemas.python_values import Field, fields_of, unwrapped
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

Fault = tuple[Path, Phrase]

MOST_FAULTS = 20
# The sentence for each kind of pydantic error, by the start of its name. Its own text may quote the value.
_SENTENCES = {
    "datetime": "convert_datetime",
    "timezone_aware": "convert_aware",
    "timezone_naive": "convert_naive",
    "date": "convert_date",
    "time_delta": "convert_duration",
    "time": "convert_time",
    "uuid": "convert_uuid",
    "decimal_parsing": "convert_number",
    "decimal_type": "convert_number",
    "finite_number": "convert_number",
    "float": "convert_number",
    "int": "convert_integer",
    "bool": "convert_boolean",
    "string_type": "convert_text",
    "missing": "convert_missing",
    "extra_forbidden": "convert_unknown",
    "unexpected_keyword": "convert_unknown",
}
_LIMITS = ("gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length", "max_digits", "decimal_places")
_SENTENCE_FOR_TYPE = {
    bool: "convert_boolean",
    int: "convert_integer",
    float: "convert_number",
    Decimal: "convert_number",
    datetime: "convert_datetime",
    date: "convert_date",
    time: "convert_time",
    UUID: "convert_uuid",
}


class TypeReader:
    """Raises whatever pydantic raises for a type that it cannot read."""

    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation
        self._adapter: TypeAdapter[Any] = TypeAdapter(for_pydantic(annotation))
        self._adapter.rebuild()  # raises if a field's own annotation cannot be resolved
        # `date | str` takes any text as it is.
        self._as_given = {each for each in (str, int, float, bool) if each in alternatives(annotation)}

    def keys(self) -> set[str]:
        """The keys that the annotated model takes."""
        return {key for field in fields_of(bare(self._annotation)) for key in field.keys}

    def read(
        self, given: Any, path: Path, shape: Shape | None, rounded: Collection[float]
    ) -> tuple[Any, list[Fault]]:
        """The converted value and no faults, or else the value as it was given and what is wrong with it."""
        if type(given) in self._as_given:
            return given, []
        try:
            text = json.dumps(given)
        except (TypeError, ValueError, RecursionError):  # in observe mode, it may be no JSON data
            return given, [(path, Phrase("convert_refused"))]
        try:
            value = self._adapter.validate_json(text)
            _Comparison(rounded).same(given, value, path, shape)
        except _Differs as difference:
            return given, [difference.args]
        except ValidationError as error:
            return given, _faults(error, given, path)
        except Exception as error:  # a validator or `__post_init__` with a fault of its own
            log_failure("converting an argument", error, given)
            return given, [(path, Phrase("convert_refused"))]
        return value, []


def _faults(error: ValidationError, given: Any, start: Path) -> list[Fault]:
    """One for each place. Each member of a union has its own complaint, and the first stands for them all."""
    found: dict[Path, Phrase] = {}
    for each in error.errors(include_url=False, include_input=False)[:MOST_FAULTS]:
        path: Path = ()
        for step in each["loc"]:  # which also names the members of unions
            if step == "[key]":
                path = path[:-1]
            elif exists(given, (*path, step)):
                path = (*path, step)
        if each["type"] == "missing":
            path = (*path, *each["loc"][-1:])
        found.setdefault((*start, *path), _sentence(each))
    return list(found.items())


def _sentence(error: ErrorDetails) -> Phrase:
    context = error.get("ctx", {})
    if error["type"] in ("enum", "literal_error", "union_tag_invalid"):
        return Phrase("convert_choice", choices=context.get("expected") or context.get("expected_tags"))
    if limit := next((name for name in _LIMITS if name in context), None):
        return Phrase(f"convert_{limit}", limit=str(context[limit]))
    starts = (key for start, key in _SENTENCES.items() if error["type"].startswith(start))
    is_about_form = not error["type"].endswith(("_past", "_future"))
    return Phrase(next(starts, "convert_refused") if is_about_form else "convert_refused")


class _Differs(Exception):
    """Its arguments are a Fault."""


class _Comparison:
    def __init__(self, rounded: Collection[float]) -> None:
        self._rounded = rounded

    def same(self, given: Any, value: Any, path: Path, shape: Shape | None) -> None:
        """Raises _Differs unless the Python value says just what the JSON value does."""
        value = unwrapped(value)
        if type(given) is dict:
            shape = shape.narrowed(given) if shape and shape.unions else shape
            compare = self._mapping if isinstance(value, Mapping) else self._object
            compare(given, value, path, shape)
        elif type(given) is list:
            self._items(given, value, path, shape)
        elif type(given) is float and isinstance(value, Decimal) and given in self._rounded:
            raise _Differs(path, Phrase("convert_digits"))
        elif not _same_scalar(given, value):
            raise _Differs(path, Phrase(_SENTENCE_FOR_TYPE.get(type(value), "convert_changed")))

    def _is_same(self, given: Any, value: Any, shape: Shape | None = None) -> bool:
        try:
            self.same(given, value, (), shape)
        except _Differs:
            return False
        return True

    def _items(self, given: list[Any], value: Any, path: Path, shape: Shape | None) -> None:
        if not isinstance(value, list | tuple | deque | Set) or len(value) != len(given):
            raise _Differs(path, Phrase("convert_repeated" if isinstance(value, Set) else "convert_changed"))
        if isinstance(value, Set):
            value = self._in_order(given, value, path, shape)
        for index, (item, member) in enumerate(zip(given, value, strict=True)):
            self.same(item, member, (*path, index), shape and shape.child(index))

    def _in_order(self, given: list[Any], members: Set[Any], path: Path, shape: Shape | None) -> list[Any]:
        """The member that each item became. Reading the item again finds it without a search."""
        left, kinds, found = {member: member for member in members}, set(map(type, members)), []
        for index, item in enumerate(given):
            place = shape and shape.child(index)
            likely = [left[each] for kind in kinds for each in _readings(kind, item) if each in left]
            matches = (member for member in chain(likely, left) if self._is_same(item, member, place))
            try:
                found.append(left.pop(next(matches)))
            except StopIteration:
                raise _Differs((*path, index), Phrase("convert_changed")) from None
        return found

    def _mapping(self, given: dict[str, Any], value: Any, path: Path, shape: Shape | None) -> None:
        keys: Collection[Any] = given
        if given.keys() != value.keys():
            if given.keys() > value.keys():
                raise _Differs((*path, min(given.keys() - value.keys())), Phrase("convert_unknown"))
            keys = value  # converted, as in `dict[UUID, int]`, and still in their order
            if len(value) != len(given) or not all(map(self._is_same, given, value)):
                raise _Differs(path, Phrase("convert_changed"))
        for (key, member), own_key in zip(given.items(), keys, strict=True):
            self.same(member, value[own_key], (*path, key), shape and shape.child(key))

    def _object(self, given: dict[str, Any], value: Any, path: Path, shape: Shape | None) -> None:
        members = dict(value.model_extra or {}) if isinstance(value, BaseModel) else {}
        kind: type = type(value)
        omitted = []
        for field in fields_of(kind):
            if (key := next((key for key in field.keys if key in given), None)) is None:
                omitted.append(field)
            else:
                members[key] = getattr(value, field.name)
        for key, member in given.items():
            if key not in members:
                raise _Differs((*path, key), Phrase("convert_unknown"))
            self.same(member, members[key], (*path, key), shape and shape.child(key))
        for field in omitted:
            if not self._may_fill(field, unwrapped(getattr(value, field.name)), shape):
                raise _Differs((*path, field.keys[0]), Phrase("convert_missing"))

    def _may_fill(self, field: Field, filled: Any, shape: Shape | None) -> bool:
        """Whether the rules saw what the class put in an omitted field: the schema's default, or nothing."""
        is_nothing = filled is None or (isinstance(filled, Collection) and not filled)
        if shape is None:
            return is_nothing or not field.has_factory
        if (key := next((key for key in field.keys if key in shape.names), None)) is None:
            return is_nothing or shape.closed  # no call may set this field, so the class may fill it
        default = shape.defaults.get(key)
        return is_nothing if default is None else self._is_same(default, filled, shape.child(key))


def _same_scalar(given: Any, value: Any) -> bool:
    if given is None or isinstance(given, bool) or value is None or isinstance(value, bool):
        return given is value
    if isinstance(value, int | float | Decimal):
        return bool(exact(value) == (read_plain(given) if isinstance(given, str) else exact(given)))
    if isinstance(value, str):
        return value == str(given)
    if not isinstance(given, str):
        return False  # a number as a time or a duration, whose unit would be a guess
    if isinstance(value, UUID):
        return str(value) == given.lower()
    if isinstance(value, date | time):
        with suppress(ValueError):
            return type(value).fromisoformat(given.upper()) == value
        return False
    return value in _readings(type(value), given)  # a path, a URL, a duration and the like


def _readings(kind: type, given: Any) -> list[Any]:
    """What this type makes of the value, with no validator of the host's around it: one value, or none."""
    try:
        return [_adapter(kind).validate_json(json.dumps(given))]
    except Exception:  # a class that pydantic knows only through the host's validator
        with suppress(Exception):
            return [kind(given)]
        return []


@lru_cache(maxsize=1024)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
