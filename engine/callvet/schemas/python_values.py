"""Python values, such as a UUID, a date or a pydantic model, as the JSON that stands for them in a call."""

import dataclasses
import os
from collections import deque
from collections.abc import Iterator, Mapping, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from callvet.data import limits
from callvet.reading.numbers import json_number, spelled
from callvet.schemas.shape import Shape


class Field(NamedTuple):
    name: str
    keys: tuple[str, ...]  # what JSON may call it, the usual name first
    has_factory: bool


@lru_cache(maxsize=1024)
def fields_of(kind: Any) -> tuple[Field, ...]:
    """The fields that a pydantic model or a dataclass is made from."""
    if described := getattr(kind, "__pydantic_fields__", None):
        return tuple(
            Field(name, (*_aliases(info), name), info.default_factory is not None)
            for name, info in described.items()
            if info.init is not False
        )
    if dataclasses.is_dataclass(kind):
        return tuple(
            Field(each.name, (each.name,), each.default_factory is not dataclasses.MISSING)
            for each in dataclasses.fields(kind)
            if each.init
        )
    return tuple(Field(name, (name,), False) for name in getattr(kind, "_fields", ()))


def _aliases(info: Any) -> Iterator[str]:
    alias = info.validation_alias or info.alias
    return (each for each in getattr(alias, "choices", [alias]) if isinstance(each, str))


def unwrapped(value: Any) -> Any:
    """What a member of an Enum, a RootModel or a secret holds; anything else as it is."""
    kind = type(value)
    if issubclass(kind, Enum):
        return unwrapped(value.value)
    if getattr(kind, "__pydantic_root_model__", False):
        return unwrapped(value.root)
    return unwrapped(value.get_secret_value()) if hasattr(kind, "get_secret_value") else value


def as_json(value: Any, shape: Shape | None = None) -> Any:
    """The value in the form that this place of a schema wants. A part that has no JSON form is left as it is."""
    if isinstance(value := unwrapped(value), str | int | float | None):
        return value
    if isinstance(value, Decimal):
        return _decimal(value, shape)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    kind: type = type(value)
    is_array = isinstance(value, list | tuple | deque | Set)
    if is_array and not (shape and "array" not in shape.types and fields_of(kind)):
        return [as_json(item, shape and shape.child(index)) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        members = {_key(key): member for key, member in value.items()}
    elif fields_of(kind):
        members = _members(value, fields_of(kind), shape)
    else:
        return _by_pydantic(value)
    return {key: as_json(member, shape and shape.child(key)) for key, member in members.items()}


def _decimal(value: Decimal, shape: Shape | None) -> Any:
    if not value.is_finite() or abs(value.adjusted()) > limits.NUMBER_DIGITS:
        return value
    number, types = json_number(value), shape.types if shape else {"number"}
    if "string" in types and (number is None or types.isdisjoint({"number", "integer"})):
        return spelled(value)
    return value if number is None else number


def _key(key: Any) -> Any:
    found = as_json(key)
    return str(found) if type(found) in (int, float) else found


def _members(value: Any, fields: tuple[Field, ...], shape: Shape | None) -> dict[str, Any]:
    """An object's fields by their JSON keys. One that the schema lacks is left out, unless it was set explicitly."""
    members = dict(getattr(value, "__pydantic_extra__", None) or {})
    was_set = getattr(value, "__pydantic_fields_set__", [field.name for field in fields])
    for field in fields:
        key = next((key for key in field.keys if shape and key in shape.names), None)
        if key or field.name in was_set or not (shape and shape.closed):
            members[key or field.keys[0]] = getattr(value, field.name)
    return members


def _by_pydantic(value: Any) -> Any:
    """The JSON form that pydantic gives to a duration, a path, a URL and the like."""
    from pydantic import TypeAdapter

    try:
        return TypeAdapter(type(value)).dump_python(value, mode="json")
    except Exception:
        return os.fspath(value) if isinstance(value, os.PathLike) else value
