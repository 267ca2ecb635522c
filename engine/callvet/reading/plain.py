"""Turning a Python object into plain JSON data that is safe to validate, or saying why it is not."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from math import isfinite, nan
from typing import Any

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.reading.numbers import exact

_UNUSABLE = re.compile("[\x00\ud800-\udfff]")
_LARGEST = 10**limits.NUMBER_DIGITS
JSON_TYPE = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class NotJSONError(ValueError):
    """`cause` names the catalogue entry that says what is wrong."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


def json_type(value: Any) -> str:
    return JSON_TYPE[type(value)]


def same(left: Any, right: Any) -> bool:
    """Equality of JSON values, where true is not 1."""
    if left is right:
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def plain(value: Any, digits: dict[float, Decimal] | None = None, depth: int = 0) -> Any:
    """A deep copy of `value`, which stands `depth` levels down. Raises NotJSONError or LimitError.

    A Decimal becomes a float; where that loses digits, `digits` keeps them.
    """
    if type(value) is dict and (copy := _copy_if_plain(value, depth)) is not None:
        return copy
    return _converted(value, digits, depth)


def _copy_if_plain(value: dict[Any, Any], depth: int) -> dict[str, Any] | None:
    """A deep copy of data that needs no converting and is within every limit, as nearly all is. Otherwise None."""
    values = len(value)
    if values > limits.ARGUMENT_VALUES or depth >= limits.DEPTH:
        return None
    texts: list[str] = []
    pending: list[tuple[Any, int]] = [(copy := value.copy(), depth + 1)]
    for container, depth in pending:
        if type(container) is dict:
            for key in container:
                if type(key) is not str:
                    return None
            texts += container
            members: Iterable[tuple[Any, Any]] = container.items()
        else:
            members = enumerate(container)
        for step, member in members:
            kind = type(member)
            if kind is str:
                texts.append(member)
            elif kind is float:
                if not isfinite(member):
                    return None
            elif kind is int:
                if member.bit_length() > 63:
                    return None
            elif kind is dict or kind is list:
                values += len(member)
                if values > limits.ARGUMENT_VALUES or depth >= limits.DEPTH:
                    return None
                container[step] = member = member.copy()
                pending.append((member, depth + 1))
            elif member is not None and kind is not bool:
                return None
    if sum(map(len, texts)) > limits.ARGUMENT_BYTES:
        return None
    text = "".join(texts)
    return None if ("\0" in text if text.isascii() else _UNUSABLE.search(text)) else copy


def _converted(value: Any, digits: dict[float, Decimal] | None, depth: int) -> Any:
    """The full path of `plain`: convert tuples, mappings, subclasses and Decimals, and raise for what is not JSON."""
    characters, values, huge = limits.ARGUMENT_BYTES, limits.ARGUMENT_VALUES, limits.HUGE_INTEGERS

    def text(value: Any) -> str:
        nonlocal characters
        if not isinstance(value, str):
            raise NotJSONError("json_key")
        characters -= len(value)
        if characters < 0:
            raise LimitError("bytes", limits.ARGUMENT_BYTES)
        if not value.isprintable() and _UNUSABLE.search(value):
            raise NotJSONError("json_character")
        return str.__str__(value)

    def copy(value: Any, depth: int) -> Any:
        nonlocal values, huge
        kind = type(value)
        if kind is not list and kind is not dict:
            if isinstance(value, str):
                return text(value)
            if value is None or kind is bool or (kind is int and -(2**63) <= value < 2**64):
                return value
            if isinstance(value, int) and value.bit_length() > 63 and (huge := huge - 1) < 0:
                raise LimitError("integers", limits.HUGE_INTEGERS)
            if isinstance(value, int | float | Decimal):
                return _number(value, digits)
            if not isinstance(value, list | tuple | Mapping):
                raise NotJSONError("json_type")
            kind = dict if isinstance(value, Mapping) else list
        values -= len(value)
        if values < 0 or depth >= limits.DEPTH:
            raise LimitError(
                *(("values", limits.ARGUMENT_VALUES) if values < 0 else ("levels", limits.DEPTH))
            )
        depth += 1
        if kind is list:
            return [copy(item, depth) for item in value]
        return {text(key): copy(item, depth) for key, item in value.items()}

    return copy(value, depth)


def _number(number: float | Decimal, digits: dict[float, Decimal] | None) -> float:
    if isinstance(number, int):
        if abs(number) >= _LARGEST:
            raise LimitError("digits", limits.NUMBER_DIGITS)
        return int(number)
    near = nan if isinstance(number, Decimal) and number.is_nan() else float(number)
    if not isfinite(near) or (near == 0) != (number == 0):
        raise NotJSONError("json_number")
    if isinstance(number, Decimal) and exact(near) != number:
        if len(number.as_tuple().digits) > limits.NUMBER_DIGITS:
            raise LimitError("digits", limits.NUMBER_DIGITS)
        if digits is not None:
            digits[near] = number
    return near
