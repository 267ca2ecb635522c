"""What rules see: the data, with the schema's default for each key that it omits."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from callvet.data.limits import LimitError
from callvet.expressions.objects import PLAIN, record
from callvet.schemas.shape import Shape


def with_defaults(shape: Shape, value: Any, most: int = sys.maxsize) -> Any:
    """The value with its missing defaults filled in. Raises LimitError past `most` defaults.

    `value` is never changed. It is copied where it needs a default, and returned as it is if it needs none.
    """
    if type(value) is dict and shape.has_only_own_defaults and len(shape.defaults) <= most:
        return _with_own_defaults(shape, value)
    return _with_all_defaults(shape, value, most)


def _with_own_defaults(shape: Shape, value: dict[str, Any]) -> dict[str, Any]:
    """The quick case: the object's own keys have defaults, but nothing nested in it has."""
    whole = value
    for key in shape.defaults:
        if key not in value:
            whole = value.copy() if whole is value else whole
            whole[key] = shape.defaults[key]
    return whole


def _with_all_defaults(shape: Shape, value: Any, most: int) -> Any:
    room = most

    def complete(shape: Shape, value: Any) -> Any:
        nonlocal room
        if type(value) is dict and shape.has_only_own_defaults:
            whole = _with_own_defaults(shape, value)
            if (room := room - len(whole) + len(value)) < 0:
                raise LimitError("values", most)
            return whole
        if type(value) is list and shape.may_need_tidying:
            items = [complete(shape.child(index), item) for index, item in enumerate(value)]
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        if type(value) is not dict and (type(value) in PLAIN or not isinstance(value, Mapping)):
            return value if type(value) in PLAIN else complete_object(shape, value)
        if shape.unions and type(value) is dict:
            with suppress(ValueError):  # context need not be JSON
                shape = shape.narrowed(value)
        filled = {key: default for key, default in shape.defaults.items() if key not in value}
        if (room := room - len(filled)) < 0:
            raise LimitError("values", most)
        declared = shape.keys_above_defaults if type(value) is dict else shape.names
        for key in declared if shape.closed or not isinstance(value, dict) else value:
            if key in value and (child := shape.child(key)).may_need_tidying and not child.integer_only:
                try:
                    member = value[key]
                except Exception:  # a host's field that cannot be had fails only the rules that read it
                    continue
                if (whole := complete(child, member)) is not member:
                    filled[key] = whole
        if not filled:
            return value
        # A host's own mapping may be lazy, so it is not read whole.
        return value | filled if type(value) is dict else ChainMap(filled, value)

    def complete_object(shape: Shape, value: Any) -> Any:
        """As `complete`, for an object in the context that is not JSON data, such as a dataclass."""
        if "object" in shape.types and (fields := record(value)) is not None:
            whole = complete(shape, fields)
            return value if whole is fields else record(value, whole.maps[0])
        # Tuples and list subclasses, such as an ORM's collections, are completed too. One with an `__iter__` of its
        # own may fetch its items lazily, so it is left unread.
        if getattr(type(value), "__iter__", None) in (list.__iter__, tuple.__iter__):
            whole = complete(shape, items := list(value))
            return value if whole is items else whole
        return value

    return complete(shape, value)
